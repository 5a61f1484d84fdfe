//! The operate module.
