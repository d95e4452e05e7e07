//! How a failure reaches the user: one message on stderr, and an exit code as `env` gives them.

use std::io::{self, Write};
use std::process::ExitCode;

/// Doyen itself failed, as opposed to the job.
pub const DOYEN_FAILED: u8 = 125;

/// `is-leader` failed. To systemd's `ExecCondition=`, every lower code is a silent "no".
pub const CANNOT_TELL: u8 = 255;

/// An error that ends the process with a code other than [`DOYEN_FAILED`].
#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
pub struct WithCode {
    /// The exit code.
    pub code: u8,
    /// What went wrong.
    pub error: anyhow::Error,
}

/// Prints an error with its causes, and gives the code to exit with.
pub fn report(error: &anyhow::Error) -> ExitCode {
    let _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::from(code(error))
}

/// The code with which an error ends the process.
pub fn code(error: &anyhow::Error) -> u8 {
    error
        .downcast_ref::<WithCode>()
        .map_or(DOYEN_FAILED, |coded| coded.code)
}

/// Prints help, the version or a mistake in the arguments, and gives the code to exit with.
pub fn usage(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    ExitCode::from(match std::env::args_os().nth(1) {
        _ if !error.use_stderr() => 0,
        Some(command) if command == "is-leader" => CANNOT_TELL,
        _ => DOYEN_FAILED,
    })
}
