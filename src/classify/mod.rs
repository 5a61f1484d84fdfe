//! The classify module.
