//! The triage module.
