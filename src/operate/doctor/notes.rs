//! What the checks find, and how they note it.

use serde::Serialize;

use crate::base::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Work goes on, though perhaps not as it was meant to.
    Warning,
    /// Work stops or is lost.
    Fault,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub level: Level,
    pub subject: String,
    pub message: String,
    /// Absent only if all is well.
    pub remedy: Option<String>,
}

/// The findings about one subject.
pub struct Notes {
    subject: String,
    findings: Vec<Finding>,
}

impl Notes {
    /// What `check` finds; if that is nothing, the good news that it returns.
    pub fn about(subject: &str, check: impl FnOnce(&mut Notes) -> Option<String>) -> Vec<Finding> {
        let mut notes = Notes { subject: subject.to_owned(), findings: Vec::new() };
        if let Some(message) = check(&mut notes)
            && notes.findings.is_empty()
        {
            notes.findings.push(Finding { level: Level::Ok, subject: notes.subject, message, remedy: None });
        }
        notes.findings
    }

    pub fn add(&mut self, level: Level, message: impl Into<String>, remedy: impl Into<String>) {
        let (subject, remedy) = (self.subject.clone(), Some(remedy.into()));
        self.findings.push(Finding { level, subject, message: message.into(), remedy });
    }

    /// For one of this program's own messages, which end in `; WHAT TO DO` where they can tell.
    pub fn relay(&mut self, level: Level, message: &str, otherwise: &str) {
        let (message, remedy) = message.rsplit_once("; ").unwrap_or((message, otherwise));
        self.add(level, message, remedy);
    }
}

impl Finding {
    /// The level's word, and the text that goes beside it.
    pub fn columns(&self) -> (&'static str, String) {
        let remedy = self.remedy.as_ref().map(|remedy| format!("\n{:9}-> {}", "", one_line(remedy)));
        let text = one_line(&format!("{}: {}", self.subject, self.message)) + &remedy.unwrap_or_default();
        (["ok", "warning", "FAULT"][self.level as usize], text)
    }
}
