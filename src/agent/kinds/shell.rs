//! Any command, run as it is written. It finds the prompt in `$PROMPT`.

use serde_json::Value;

use super::description::{Description, Setting};
use crate::agent::stream::{Reader, Reading};
use crate::config::Price;

pub(super) static KIND: Description = Description {
    name: "shell",
    arguments: |_, _, _| Vec::new(),
    files: &[],
    cli: None,
    shell_tool: None,
    removed_variables: &[],
    reader: None,
    session_files: None,
    price: Price { input: 10.0, cached: 1.0, output: 50.0 },
    unsupported: &[
        Setting::Model,
        Setting::AllowedTools,
        Setting::MaxTurns,
        Setting::MaxRunTokens,
        Setting::Reserve,
    ],
};

/// The command may start any CLI with its JSON flag. Each kind's reader passes over the events of the others.
pub(super) struct AnyCli {
    readers: Vec<Box<dyn Reader>>,
    /// The one that the last event named.
    conversation: Option<String>,
}

impl AnyCli {
    pub fn new(readers: Vec<Box<dyn Reader>>) -> AnyCli {
        AnyCli { readers, conversation: None }
    }
}

impl Reader for AnyCli {
    fn event(&mut self, event: &Value, reading: &mut Reading) {
        if let Some(id) = event["session_id"].as_str().or(event["thread_id"].as_str())
            && self.conversation.replace(id.to_owned()).is_some_and(|last| last != id)
        {
            reading.meter.begin_another();
        }
        self.readers.iter_mut().for_each(|reader| reader.event(event, reading));
    }
}
