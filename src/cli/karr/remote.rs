//! `karr remote`

use anyhow::Result;
use serde_json::json;

use super::context::Context;
use crate::base::text::one_line;
use crate::cli::asking::Needs;
use crate::git::{Remote, Repo, Sharing};

/// Show or set the git remote that this clone shares its board through; uses no network
///
/// Whoever can read that remote can read every card, and the name and e-mail address of each writer. The default
/// is origin.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr remote\n  karr remote cards\n  karr remote --none")]
pub struct Args {
    /// A remote that `git remote` lists
    name: Option<String>,
    /// Keep the board in this clone
    #[arg(long, conflicts_with = "name")]
    none: bool,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.name.is_some() || self.none { Needs::Owner } else { Needs::ToRead }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let repo = context.board.repo();
    if let Some(choice) = args.name.clone().map(Sharing::Through).or(args.none.then_some(Sharing::Local)) {
        repo.set_sharing(&choice)?;
    }
    let remote = repo.remote()?;
    let json =
        json!({"remote": remote.as_ref().map(Remote::name), "url": remote.as_ref().and_then(Remote::url)});
    context.print(json, &whereabouts(repo)?);
    Ok(())
}

/// Where this clone's cards go, and how to change that.
pub fn whereabouts(repo: &Repo) -> Result<String> {
    Ok(match (repo.remote()?, repo.sharing()?) {
        (Some(remote), _) => format!(
            "Cards go to {}, with your name and e-mail address. Whoever can read that remote can read them.\n\
             `karr remote --none` keeps them in this clone, and `karr remote NAME` chooses another remote.",
            one_line(&remote.to_string())
        ),
        (None, Some(_)) => "Cards stay in this clone. `karr remote NAME` shares them.".to_owned(),
        (None, None) => "Cards stay in this clone until it has a remote named origin, and then go there.\n\
                         `karr remote --none` keeps them here for good, and `karr remote NAME` chooses another remote."
            .to_owned(),
    })
}
