//! Which of a remote's URLs a push goes to: the one that leads to the repository that is fetched from.

use anyhow::Result;

use super::push::Order;
use super::remote::{Target, Urls, shown};
use super::{PushError, Remote};
use crate::base::text;

/// The key of git's configuration that remembers, as a digest, two URLs that lead to one repository.
const SAME_REPOSITORY: &str = "karr.sameRepository";

impl Remote<'_> {
    /// Asks whether the remote lets this clone begin a push, and changes nothing. A hook there, which is how
    /// some forges refuse a reader, is not reached.
    pub fn probe_push(&self) -> Result<(), PushError> {
        let urls = self.urls()?;
        let Some(target) = self.known_target(&urls).or_else(|| targets(&urls).next()) else { return Ok(()) };
        self.push(target, &Order::of(["--dry-run", ":refs/karr-probe/write-access"]))
    }

    /// Whether it is known that pushes reach the repository that is fetched from.
    pub fn is_one_repository(&self) -> Result<bool> {
        Ok(self.known_target(&self.urls()?).is_some())
    }

    /// The URL to push to.
    pub(super) fn target<'u>(&self, urls: &'u Urls) -> Result<Target<'u>, PushError> {
        self.known_target(urls).map_or_else(|| self.find_target(urls), Ok)
    }

    fn known_target<'u>(&self, urls: &'u Urls) -> Option<Target<'u>> {
        let proven = self.repo.setting(SAME_REPOSITORY);
        targets(urls).find(|target| target.url() == urls.fetch || proven == Some(pair_digest(urls, *target)))
    }

    /// Two URLs may be https and ssh for one repository, or an upstream and its fork, and their spelling cannot
    /// tell which. So an empty ref is pushed through the one and looked for through the other.
    fn find_target<'u>(&self, urls: &'u Urls) -> Result<Target<'u>, PushError> {
        let (name, commit) =
            (format!("refs/karr-probe/{:016x}", fastrand::u64(..)), self.repo.store_anonymous()?);
        for target in targets(urls) {
            self.push(target, &Order::of([format!("{commit}:{name}")]))?;
            let has_arrived = self.has(&name);
            // One that stays behind says nothing, and is in nobody's way.
            let _ = self.push(target, &Order::of([format!(":{name}")]));
            if has_arrived? {
                self.repo.set_setting(SAME_REPOSITORY, Some(&pair_digest(urls, target)))?;
                return Ok(target);
            }
        }
        let pushes: Vec<String> = urls.push.iter().map(|url| shown(url)).collect();
        Err(PushError::Misdirected(format!(
            "{} fetches from {} but pushes to another repository, {}. Give the board a remote with one URL \
             (`git remote add cards URL`, then `karr remote cards`), or none (`karr remote --none`)",
            self.name(),
            shown(&urls.fetch),
            pushes.join(" and ")
        )))
    }
}

fn targets(urls: &Urls) -> impl Iterator<Item = Target<'_>> {
    urls.push
        .iter()
        .map(|url| if urls.push.len() == 1 { Target::Only(url) } else { Target::OneOfSeveral(url) })
}

fn pair_digest(urls: &Urls, target: Target) -> String {
    text::digest(format!("{}\n{}", shown(&urls.fetch), shown(target.url())))
}
