//! Where the file, the secrets and the state are when nobody says.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::given::Fields;
use super::mistake::Mistake;

pub const FILE_NAME: &str = "doyen.toml";
pub const KEY_NAME: &str = "doyen.key";

/// 1,000 members and 10,000 elections take about a tenth of this.
const LARGEST_FILE: u64 = 16 * 1024 * 1024;

// The flag that names the file.
#[derive(Clone, Default, clap::Args)]
pub struct Config {
    /// The settings file [default: ./doyen.toml, else /etc/doyen/doyen.toml]
    #[arg(
        long,
        short,
        env = "DOYEN_CONFIG",
        hide_env_values = true,
        value_name = "PATH",
        global = true
    )]
    pub config: Option<std::ffi::OsString>,
}

impl Config {
    /// The path and text of the file. Only one that was asked for has to exist.
    pub(super) fn read(&self) -> anyhow::Result<Option<(PathBuf, String)>> {
        let usual = [FILE_NAME.into(), Path::new("/etc/doyen").join(FILE_NAME)];
        let asked = self
            .config
            .as_ref()
            .filter(|path| !path.is_empty())
            .map(PathBuf::from);
        let Some(path) = asked.or_else(|| {
            usual
                .into_iter()
                .find(|path| path.symlink_metadata().is_ok())
        }) else {
            return Ok(None);
        };
        let text = read_text(&path, LARGEST_FILE)
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Some((path, text)))
    }
}

/// Reads a text file of at most `limit` bytes, without its byte-order mark.
pub(super) fn read_text(path: &Path, limit: u64) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= limit,
        "it is larger than the limit of {} KiB",
        limit / 1024
    );
    let text = str::from_utf8(&bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    let text = text.context("it is not UTF-8 text; save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// What the paths in a file are relative to.
pub(super) fn directory_of(file: Option<&Path>) -> anyhow::Result<PathBuf> {
    let Some(file) = file else {
        return Ok(PathBuf::new());
    };
    let mut directory = std::path::absolute(file)?;
    directory.pop();
    Ok(directory)
}

/// The file that holds a secret.
///
/// A systemd credential beats the settings file, whose path the service's own user cannot read.
pub(super) fn secret(
    overrides: &Fields<'_>,
    top: &Fields<'_>,
    name: &str,
    credential: &str,
    directory: &Path,
) -> Result<Option<PathBuf>, Mistake> {
    let path = |fields: &Fields<'_>| {
        fields
            .get(name)
            .map(|given| given.path(directory))
            .transpose()
    };
    let credential = variable("CREDENTIALS_DIRECTORY").map(|directory| directory.join(credential));
    Ok(path(overrides)?
        .or(credential.filter(|path| path.exists()))
        .or(path(top)?))
}

/// The directories in which each node gets one of its own. A node uses the first; a client looks in all.
pub fn state_roots() -> Vec<PathBuf> {
    let systemd = variable("STATE_DIRECTORY").and_then(|list| env::split_paths(&list).next());
    let chosen = variable("XDG_STATE_HOME").map(|directory| directory.join("doyen"));
    let home = env::home_dir().map(|home| home.join(".local/state/doyen"));
    let personal = home.filter(|_| !nix::unistd::geteuid().is_root());
    let system = Some("/var/lib/doyen".into());
    [systemd, chosen, personal, system]
        .into_iter()
        .flatten()
        .collect()
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
}
