//! The options that `karr create` and `karr edit` share.

use std::path::PathBuf;

use anyhow::{Result, bail};
use chrono::NaiveDate;

use super::values;
use crate::base::files::MEGABYTE;
use crate::board::{Content, Update};
use crate::cli::console::Usage;
use crate::cli::user_files;

#[derive(clap::Args)]
pub struct Fields {
    /// One of the board's priorities
    #[arg(long)]
    priority: Option<String>,
    /// One of the board's classes of service
    #[arg(long)]
    class: Option<String>,
    /// Who should do it
    #[arg(long, value_name = "NAME")]
    assignee: Option<String>,
    /// The due date, as YYYY-MM-DD
    #[arg(long, value_name = "DATE", value_parser = values::date)]
    due: Option<NaiveDate>,
    /// How long it should take, in any words
    #[arg(long, value_name = "TEXT")]
    estimate: Option<String>,
    /// The description, in Markdown
    #[arg(long, value_name = "TEXT")]
    body: Option<String>,
    /// Read the description from this file, or from standard input for `-`
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    body_file: Option<PathBuf>,
}

impl Fields {
    /// This reads `--body-file`, so it is called once, before the board is touched.
    pub fn read(&self) -> Result<Content> {
        Ok(Content {
            priority: self.priority.clone(),
            class: self.class.clone(),
            assignee: self.assignee.clone(),
            due: self.due.map(Update::Set),
            estimate: self.estimate.clone(),
            body: self.read_body()?,
            ..Content::default()
        })
    }

    fn read_body(&self) -> Result<Option<String>> {
        let Some(path) = &self.body_file else { return Ok(self.body.clone()) };
        let file = if path.as_os_str() == "-" { None } else { Some(path.as_path()) };
        let (source, text) = user_files::read_input(file, MEGABYTE)?;
        // As with an empty argument, a command that printed nothing must not wipe a card's body.
        if text.trim().is_empty() {
            bail!(Usage(format!("--body-file: {source} is empty, so nothing was changed")));
        }
        Ok(Some(text.replace("\r\n", "\n")))
    }
}
