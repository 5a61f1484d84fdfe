//! The rights that a command needs, which decide where it is carried out when a run types it.

/// Every command has to say, so that a new one is not allowed by oversight.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    /// Only the files and programs of whoever types it, so it never goes to the supervisor.
    Nothing,
    /// As for `Nothing`, except that the command itself sends its report to the supervisor at the end.
    ToReport,
    ToRead,
    /// The board's guard sees each of its writes, and masks the secrets in it.
    ToWriteCards,
    /// What it is given goes into a message, so its arguments are masked.
    ToWrite,
    Coordinator,
    Reviewer,
    Owner,
    AnotherConfig,
}
