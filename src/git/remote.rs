//! Which remote a clone shares its cards, leases and hub through, and the URLs behind its name.

use anyhow::{Context, Result, bail};

use super::Repo;

/// The remote of the code, and of the cards unless the owner has chosen otherwise.
pub const ORIGIN: &str = "origin";

/// The key of git's configuration that holds the owner's choice.
const CHOICE: &str = "karr.remote";

/// Stands for no remote, as it does in git's own `branch.NAME.remote`.
const THIS_CLONE: &str = ".";

/// The owner's choice.
#[derive(Clone, Debug, PartialEq)]
pub enum Sharing {
    /// Nothing leaves this clone.
    Local,
    Through(String),
}

/// A remote that the clone's configuration knows.
pub struct Remote<'a> {
    pub(super) repo: &'a Repo,
    name: String,
    pub(super) cargo: Cargo,
}

/// What a push carries.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cargo {
    /// Cards, leases and the hub, which the owner's hooks are not meant for.
    Bookkeeping,
    Code,
}

/// A remote's URLs after git's own rewriting. They may hold credentials.
#[derive(Default)]
pub(super) struct Urls {
    pub fetch: String,
    pub push: Vec<String>,
}

/// One of a remote's URLs for pushes.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Only(&'a str),
    /// Git would push to all of them, and the others may be public mirrors.
    OneOfSeveral(&'a str),
}

impl<'a> Target<'a> {
    pub fn url(self) -> &'a str {
        let (Target::Only(url) | Target::OneOfSeveral(url)) = self;
        url
    }
}

impl Repo {
    /// `None` if the owner has not chosen.
    pub fn sharing(&self) -> Result<Option<Sharing>> {
        Ok(self.settings()?.get(CHOICE).map(|choice| match choice {
            THIS_CLONE => Sharing::Local,
            name => Sharing::Through(name.to_owned()),
        }))
    }

    pub fn set_sharing(&self, sharing: &Sharing) -> Result<()> {
        self.check_sharing(sharing)?;
        let choice = match sharing {
            Sharing::Local => THIS_CLONE,
            Sharing::Through(name) => name,
        };
        self.set_setting(CHOICE, Some(choice))
    }

    /// Fails if it names a remote that this clone lacks.
    pub fn check_sharing(&self, sharing: &Sharing) -> Result<()> {
        if let Sharing::Through(name) = sharing
            && self.remote_named(name)?.is_none()
        {
            bail!(
                "{} has no remote named {:?}; `git remote` lists those that it has, and `git remote add` adds one",
                self.root().display(),
                super::without_userinfo(name)
            );
        }
        Ok(())
    }

    /// The remote for cards, leases and the hub. A chosen one that has gone is an error, since falling back
    /// to `origin` could publish what was meant for a private remote.
    pub fn remote(&self) -> Result<Option<Remote<'_>>> {
        match self.sharing()? {
            None => self.remote_named(ORIGIN),
            Some(Sharing::Local) => Ok(None),
            Some(Sharing::Through(name)) => self.remote_named(&name)?.map(Some).with_context(|| {
                format!(
                    "the board's remote {name:?} no longer exists. Choose another with `karr remote NAME`, \
                     or keep the board in this clone with `karr remote --none`"
                )
            }),
        }
    }

    /// [`Repo::remote`] for a caller that has seen that there is one.
    pub fn require_remote(&self) -> Result<Remote<'_>> {
        self.remote()?.context("the board is no longer shared; `karr remote NAME` shares it again")
    }

    /// Also true if the remote cannot be told, so that the next sync says why.
    pub fn has_remote(&self) -> bool {
        !matches!(self.remote(), Ok(None))
    }

    pub fn remote_named(&self, name: &str) -> Result<Option<Remote<'_>>> {
        let exists = self.settings()?.get(&format!("remote.{name}.url")).is_some();
        Ok(exists.then(|| Remote { repo: self, name: name.to_owned(), cargo: Cargo::Bookkeeping }))
    }

    /// Where the board's pushes go, without userinfo.
    pub fn push_url(&self) -> Option<String> {
        self.remote().ok()??.push_url()
    }
}

impl Remote<'_> {
    /// The same remote, with the owner's hooks in force.
    pub fn for_code(self) -> Self {
        Remote { cargo: Cargo::Code, ..self }
    }

    /// The URL to fetch from, with any credentials in it.
    pub fn secret_url(&self) -> Result<String> {
        Ok(self.urls()?.fetch)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where its refs are fetched from, without userinfo.
    pub fn url(&self) -> Option<String> {
        Some(shown(&self.urls().ok()?.fetch))
    }

    /// Its first URL for pushes, without userinfo.
    pub fn push_url(&self) -> Option<String> {
        self.urls().ok()?.push.first().map(|url| shown(url))
    }

    pub(super) fn urls(&self) -> Result<Urls> {
        let (settings, section) = (self.repo.settings()?, format!("remote.{}.", self.name));
        let own = Vec::from_iter(settings.under(&section).filter(|(key, _)| key.ends_with("url")));
        // With one URL and nothing to rewrite it, git need not be asked.
        if let ([("url", url)], None) = (&own[..], settings.under("url.").next()) {
            return Ok(Urls { fetch: (*url).to_owned(), push: vec![(*url).to_owned()] });
        }
        let listing = self.repo.git(["remote", "--verbose"]).succeed()?;
        let mut urls = Urls::default();
        for line in listing.lines().filter_map(|line| line.strip_prefix(&self.name)?.strip_prefix('\t')) {
            // A partial clone's filter may follow the word `fetch`.
            match (line.strip_suffix(" (push)"), line.rsplit_once(" (fetch)")) {
                (Some(url), _) => urls.push.push(url.to_owned()),
                (None, Some((url, _))) => urls.fetch = url.to_owned(),
                (None, None) => {}
            }
        }
        Ok(urls)
    }
}

/// The name and, in brackets, the URL.
impl std::fmt::Display for Remote<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.url().map_or(Ok(()), |url| write!(f, " ({url})"))
    }
}

/// The URL as it may be printed or stored.
pub(super) fn shown(url: &str) -> String {
    userinfo(url).map_or_else(|| url.to_owned(), |userinfo| url.replacen(userinfo, "", 1))
}

/// The `user:password@` of a URL, or the `user@` of scp's `user@host:path`.
pub(super) fn userinfo(url: &str) -> Option<&str> {
    let rest = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest,
        None => url.split_once(':')?.0,
    };
    Some(&rest[..=rest.rfind('@')?])
}

#[cfg(test)]
mod tests {
    use super::userinfo;

    #[test]
    fn userinfo_is_found_in_both_url_forms_and_not_in_paths() {
        assert_eq!(userinfo("https://jo:p@ss@host/x.git"), Some("jo:p@ss@"));
        assert_eq!(userinfo("git@host:x.git"), Some("git@"));
        assert_eq!(userinfo("/srv/jo@work/x.git"), None);
        assert_eq!(userinfo("file:///srv/jo@work/x.git"), None);
    }
}
