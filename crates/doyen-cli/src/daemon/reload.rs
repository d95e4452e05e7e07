//! Applies what can change while the node runs, and names what cannot.

use std::time::Duration;

use anyhow::Context;
use doyen::Name;

use super::{Daemon, live};
use crate::http::{Reload, Reloaded};
use crate::settings::{Local, Sources};

/// Reads the settings again, for the same node. It blocks on the disk.
pub fn read(sources: &Sources, name: &Name, lease: Duration) -> anyhow::Result<Local> {
    let mut local = Local::new(sources.load()?, name)?;
    if local.settings.lease != lease {
        // The running lease stays until a restart, and each job's grace must fit that one.
        let pinned = Sources {
            overrides: sources.overrides.with_lease(lease),
            ..sources.clone()
        };
        let fitted = Local::new(
            pinned.load().context("the new lease needs a restart")?,
            name,
        )?;
        (local.jobs, local.settings.terms) = (fitted.jobs, fitted.settings.terms);
    }
    Ok(local)
}

impl Daemon {
    pub(super) async fn reload(&mut self, read: anyhow::Result<Local>, answer: Reload) {
        let outcome = async { self.apply(read?).await }.await;
        match &outcome {
            Ok(reloaded) => {
                tracing::info!(
                    "reloaded the settings: {} change(s)",
                    reloaded.applied.len()
                );
                for setting in &reloaded.needs_restart {
                    tracing::warn!(
                        "{setting} has changed, and keeps its old value until a restart"
                    );
                }
            }
            Err(error) => tracing::warn!("kept the running settings: {error:#}"),
        }
        let _ = answer.send(outcome);
    }

    /// Nothing is changed unless all of the new settings are good.
    async fn apply(&mut self, mut new: Local) -> anyhow::Result<Reloaded> {
        self.node
            .reload(new.settings.members.clone(), new.keys.clone())
            .await?;
        let (old, live) = (&mut self.local, live(&new));
        let (was, is) = (&old.settings, &new.settings);
        let applied = [
            ("the member list is updated", was.members != is.members),
            ("the keys are updated", old.keys != new.keys),
            (
                "HTTP access is updated",
                self.api.live().access != live.access,
            ),
            (
                "the terms for HTTP clients are updated",
                self.api.live().terms != live.terms,
            ),
        ];
        let needs_restart = [
            (
                "node",
                is.node
                    .as_ref()
                    .is_some_and(|node| *node != old.member.name),
            ),
            (
                "this node's own address",
                old.member.address != new.member.address,
            ),
            ("bind", old.bind != new.bind),
            ("algorithm", was.algorithm != is.algorithm),
            ("quorum", was.quorum != is.quorum),
            ("lease", was.lease != is.lease),
            ("state-dir", old.state_dir != new.state_dir),
            ("http", was.http != is.http),
            ("log-format", was.log_format != is.log_format),
            ("log-level", was.log_level != is.log_level),
        ];
        let those = |all: &[(&str, bool)]| {
            all.iter()
                .filter(|(_, differs)| *differs)
                .map(|(what, _)| (*what).to_owned())
                .collect()
        };
        let mut reloaded = Reloaded {
            applied: those(&applied),
            needs_restart: those(&needs_restart),
        };
        reloaded
            .applied
            .extend(self.jobs.set(std::mem::take(&mut new.jobs)));
        self.api.set_live(live);
        (old.settings.members, old.keys) = (new.settings.members, new.keys);
        Ok(reloaded)
    }
}
