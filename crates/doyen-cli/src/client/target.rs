//! Finds the node that runs on this host.

use std::ffi::OsString;
use std::fs;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::bail;

use crate::daemon::{SOCKET_NAME, SocketPath};
use crate::settings::{self, Config};

/// The flags that say which node is meant.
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
    /// The state directory of the running node.
    pub fn running(&self) -> anyhow::Result<PathBuf> {
        let listens = |directory: &Path| {
            let connected =
                SocketPath::new(directory).and_then(|socket| UnixStream::connect(socket.get()));
            connected.is_ok()
        };
        // With only one socket there is no choice to make, and its own error says more.
        self.find(
            "running node",
            |directory| directory.join(SOCKET_NAME).exists(),
            listens,
        )
    }

    /// The state directory of a node that may have stopped.
    pub fn stored(&self) -> anyhow::Result<PathBuf> {
        self.find("node's state", Path::is_dir, |_| true)
    }

    fn find(
        &self,
        what: &str,
        eligible: impl Fn(&Path) -> bool,
        preferred: impl Fn(&Path) -> bool,
    ) -> anyhow::Result<PathBuf> {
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
        let node = self
            .node
            .clone()
            .filter(|node| !node.trim().is_empty())
            .or(listed_node);
        let roots = settings::state_roots();
        for root in &roots {
            let entries = fs::read_dir(root).into_iter().flatten().flatten();
            let named = entries.filter(|entry| {
                node.as_ref()
                    .is_none_or(|node| entry.file_name().eq_ignore_ascii_case(node.trim()))
            });
            let mut found: Vec<PathBuf> = named
                .map(|entry| entry.path())
                .filter(|path| eligible(path))
                .collect();
            if found.len() > 1 {
                found.retain(|path| preferred(path));
                found.sort();
            }
            match &found[..] {
                [] => {}
                [directory] => return Ok(directory.clone()),
                several => {
                    let names = several.iter().filter_map(|path| path.file_name()?.to_str());
                    bail!(
                        "this host has several nodes ({}); choose one with --node",
                        names.collect::<Vec<_>>().join(", ")
                    );
                }
            }
        }
        let roots: Vec<_> = roots.iter().map(|root| root.to_string_lossy()).collect();
        bail!(
            "found no {what}{} in {}; if it was started with --state-dir, give that here too, and if by another user, try sudo",
            node.map(|node| format!(" called {node}"))
                .unwrap_or_default(),
            roots.join(" or ")
        )
    }
}
