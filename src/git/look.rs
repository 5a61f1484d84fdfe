//! A look at a remote: its refs at one moment, without any object. One round trip tells of the cards, the leases and
//! the code, and mostly shows that nothing has to be fetched.

use anyhow::{Result, bail};

use super::packing::OURS;
use super::push_error::OTHER_HASH;
use super::{Oid, Refs, Remote, parse_oid};
use crate::base::clock::{self, Time};

/// Of the remote's refs only these are kept. A forge may list a great many others.
const OF_INTEREST: [&str; 2] = [OURS, "refs/heads/"];

#[derive(Debug)]
pub struct Look {
    pub taken: Time,
    remote: String,
    refs: Refs,
    default_branch: Option<String>,
}

impl Look {
    /// Reads what `git ls-remote --symref` prints.
    pub fn parse(remote: &str, listing: &str, taken: Time) -> Look {
        let lines = listing.lines().filter_map(|line| line.split_once('\t'));
        let branch = |(target, name): (&str, &str)| {
            if name == "HEAD" { target.strip_prefix("ref: refs/heads/").map(str::to_owned) } else { None }
        };
        let is_wanted = |name: &str| OF_INTEREST.iter().any(|start| name.starts_with(start));
        let wanted = lines.clone().filter(|(_, name)| is_wanted(name));
        Look {
            taken,
            remote: remote.to_owned(),
            refs: wanted.filter_map(|(id, name)| Some((name.to_owned(), parse_oid(id)?))).collect(),
            default_branch: lines.take(1).find_map(branch),
        }
    }

    pub fn is_at(&self, remote: &Remote) -> bool {
        self.remote == remote.name()
    }

    pub fn target(&self, name: &str) -> Option<Oid> {
        self.refs.get(name).copied()
    }

    /// `None` if the remote has no commits yet.
    pub fn default_branch(&self) -> Option<&str> {
        self.default_branch.as_deref()
    }

    /// The refs whose names start with `prefix`, with that taken off. The names are as the remote sent them, valid or not.
    pub fn below(&self, prefix: &str) -> Refs {
        let from_there = self.refs.range(prefix.to_owned()..);
        from_there.map_while(|(name, &oid)| Some((name.strip_prefix(prefix)?.to_owned(), oid))).collect()
    }
}

impl Remote<'_> {
    pub fn look(&self) -> Result<Look> {
        let look = Look::parse(self.name(), &self.list_refs()?, clock::now());
        let ours = self.repo.raw().object_format();
        if look.refs.values().next().is_some_and(|theirs| theirs.object_format() != ours) {
            bail!("cannot fetch from {}: {OTHER_HASH}", self.name());
        }
        Ok(look)
    }

    /// [`Remote::fetch_all`], unless `look` shows that this clone has it all. Each refspec is `+THERE:HERE`.
    pub fn fetch_if_changed(&self, look: Option<&Look>, refspecs: &[&str]) -> Result<()> {
        let Some(look) = look.filter(|look| look.is_at(self)) else { return self.fetch_all(refspecs) };
        for (there, here) in
            refspecs.iter().filter_map(|refspec| refspec.trim_start_matches('+').split_once(':'))
        {
            let is_current = match there.strip_suffix('*').zip(here.strip_suffix('*')) {
                Some((there, here)) => look.below(there) == self.repo.list_below(here)?,
                None => look.target(there).is_some() && look.target(there) == self.repo.target(here)?,
            };
            if !is_current {
                return self.fetch_all(refspecs);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_keeps_only_our_refs_and_the_branches() {
        let id = "a".repeat(64);
        let names = ["HEAD", "refs/heads/trunk", "refs/karr/config"];
        let lines = names.into_iter().chain(["refs/pull/1/head"]).map(|name| format!("{id}\t{name}\n"));
        let look = Look::parse(
            "origin",
            &format!("ref: refs/heads/trunk\tHEAD\n{}", String::from_iter(lines)),
            Time::UNIX_EPOCH,
        );
        assert_eq!(Vec::from_iter(look.refs.keys()), ["refs/heads/trunk", "refs/karr/config"]);
        assert_eq!(look.below("refs/karr/"), Refs::from([("config".to_owned(), parse_oid(id).unwrap())]));
        assert_eq!(look.default_branch(), Some("trunk"));
    }
}
