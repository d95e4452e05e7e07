//! One module for each command, or each family of commands.

pub mod completions;
