//! Finds the node that runs on this host.

use std::ffi::OsString;
use std::fs;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::bail;

use crate::http::SocketPath;
use crate::settings::{self, Config};

// The flags that say which node is meant.
#[derive(clap::Args)]
#[command(next_help_heading = "Finding the node")]
pub struct Target {
    /// The node's state directory [default: that of the node running on this host]
    #[arg(
        long,
        env = "DOYEN_STATE_DIR",
        hide_env_values = true,
        value_name = "PATH",
        global = true
    )]
    state_dir: Option<OsString>,
    /// Which node, if several run on this host
    #[arg(
        long,
        env = "DOYEN_NODE",
        hide_env_values = true,
        value_name = "NAME",
        global = true
    )]
    node: Option<String>,
    #[command(flatten)]
    config: Config,
}

impl Target {
    /// The node's name, if it was given.
    pub fn node(&self) -> Option<&str> {
        self.node
            .as_deref()
            .map(str::trim)
            .filter(|node| !node.is_empty())
    }

    /// The state directory of the node that is meant. It need not be running.
    pub fn state_dir(&self) -> anyhow::Result<PathBuf> {
        if let Some(directory) = self
            .state_dir
            .as_ref()
            .filter(|directory| !directory.is_empty())
        {
            return Ok(directory.into());
        }
        let (listed_node, state_dir) = settings::whereabouts(&self.config)?;
        if let Some(directory) = state_dir {
            return Ok(directory);
        }
        let node = self.node().or(listed_node.as_deref());
        let roots = settings::state_roots();
        // The first root with a node ends the search, so that while one node is down its commands
        // never reach another cluster's.
        let mut found = roots
            .iter()
            .map(|root| nodes_in(root, node))
            .find(|found| !found.is_empty())
            .unwrap_or_default();
        if found.len() > 1 && found.iter().any(|directory| listens(directory)) {
            found.retain(|directory| listens(directory));
        }
        match &found[..] {
            [directory] => Ok(directory.clone()),
            [] => {
                let roots: Vec<_> = roots.iter().map(|root| root.to_string_lossy()).collect();
                let remedy = if nix::unistd::geteuid().is_root() {
                    "run this as that user"
                } else {
                    "try sudo"
                };
                bail!(
                    "found no node{} in {}; if it was started with --state-dir, give that here too, and if by another user, {remedy}",
                    node.map(|node| format!(" called {node}"))
                        .unwrap_or_default(),
                    roots.join(" or ")
                )
            }
            several => {
                let names: Vec<_> = several
                    .iter()
                    .filter_map(|path| path.file_name()?.to_str())
                    .collect();
                bail!(
                    "this host has several nodes ({}); choose one with --node",
                    names.join(", ")
                )
            }
        }
    }
}

/// The state directories in `root`, of any node or of one.
fn nodes_in(root: &Path, node: Option<&str>) -> Vec<PathBuf> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let named = entries
        .filter(|entry| node.is_none_or(|node| entry.file_name().eq_ignore_ascii_case(node)));
    let mut found: Vec<PathBuf> = named
        .map(|entry| entry.path())
        .filter(|path| path.join("lock").exists())
        .collect();
    found.sort();
    found
}

fn listens(state_dir: &Path) -> bool {
    SocketPath::new(state_dir)
        .and_then(|socket| UnixStream::connect(socket.get()))
        .is_ok()
}
