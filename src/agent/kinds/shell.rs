//! Any command, run as it is written. It finds the prompt in `$PROMPT`.

use super::{Description, Setting};

pub(super) static KIND: Description = Description {
    name: "shell",
    arguments: |_, _| Vec::new(),
    files: &[],
    cli: None,
    shell_tool: None,
    removed_variables: &[],
    reader: None,
    // A money budget does work, for a command that ends with a report.
    unsupported: &[
        Setting::Model,
        Setting::AllowedTools,
        Setting::MaxTurns,
        Setting::MaxRunTokens,
        Setting::Reserve,
    ],
};
