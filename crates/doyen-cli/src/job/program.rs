//! Looks a program up as `exec` will, so that a standby can report a missing one.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use nix::unistd::{AccessFlags, access};

use crate::exit::WithCode;
use crate::guard::{NOT_FOUND, NOT_RUNNABLE};

/// Fails, with the exit code that `env` would give, unless `argv` names something executable.
pub fn verify(argv: &[OsString], directory: Option<&Path>) -> anyhow::Result<()> {
    let program = argv.first().filter(|program| !program.is_empty());
    let program = Path::new(program.context("it is empty")?);
    let has = |byte: u8| program.as_os_str().as_bytes().contains(&byte);
    anyhow::ensure!(
        !argv.iter().any(|word| word.as_bytes().contains(&0)),
        "it holds a NUL character"
    );
    let base = directory.unwrap_or(Path::new(""));
    let places: Vec<PathBuf> = if has(b'/') {
        vec![base.join(program)]
    } else {
        let path = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        let place = |entry: PathBuf| base.join(entry).join(program);
        env::split_paths(&path).map(place).collect()
    };
    let runnable = |place: &PathBuf| place.is_file() && access(place, AccessFlags::X_OK).is_ok();
    if places.iter().any(runnable) {
        return Ok(());
    }
    let (code, error) = match places.iter().find(|place| place.exists()) {
        Some(place) if place.is_dir() => (NOT_RUNNABLE, anyhow!("{place:?} is a directory")),
        Some(place) => (
            NOT_RUNNABLE,
            anyhow!("{place:?} is not executable: try chmod +x"),
        ),
        None if has(b' ') => (
            NOT_FOUND,
            anyhow!(
                "{program:?} was not found: no shell is used, so give each word apart, or use sh -c"
            ),
        ),
        None if has(b'/') => (NOT_FOUND, anyhow!("{:?} was not found", places[0])),
        None if base.join(program).is_file() => (
            NOT_FOUND,
            anyhow!("{program:?} was not found on the PATH: for the file here, put ./ before it"),
        ),
        None => (NOT_FOUND, anyhow!("{program:?} was not found on the PATH")),
    };
    Err(WithCode { code, error }.into())
}
