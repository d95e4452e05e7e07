//! Passes on what the node's thread reports: to the readers of changes, the history and the log.
//!
//! The disk and the log each have a thread to themselves, so that one that stalls holds up nothing.

use std::mem;
use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use doyen_core::{Name, Reason, Roster, Standing};
use tokio::sync::oneshot;
use tracing::{Level, info, warn};

use crate::crew::Crew;
use crate::driver::{Disk, Survey};
use crate::explain::{WAITING, list};
use crate::store::history::{Archive, History};
use crate::stream::Readers;
use crate::{Change, Error, locked};

/// The lines that may wait for a slow log. Later ones are counted and dropped.
const LOG_BACKLOG: usize = 256;

/// A pause after each write of the history, so that a storm of changes costs few of them.
const WRITE_PAUSE: Duration = Duration::from_millis(10);

pub(crate) enum Report {
    Change(Change),
    Deposed {
        election: Name,
        reason: Reason,
    },
    Backstop {
        election: Name,
    },
    Listening(SocketAddr),
    Standing(Standing),
    Roster(Arc<Roster>),
    Survey(Box<Survey>),
    Warning(String),
    Stopped,
    /// A question, which goes this way round so that its answer holds every change before it.
    History(oneshot::Sender<Vec<Arc<Change>>>),
}

enum Line {
    Change(Arc<Change>),
    Info(String),
    Warning(String),
}

struct Herald {
    readers: Arc<Readers>,
    history: Arc<Mutex<History>>,
    archivist: Option<SyncSender<()>>,
    log: SyncSender<Line>,
    unlogged: u64,
    /// What the log was last told.
    troubles: Vec<String>,
    voters: String,
}

pub(crate) fn start(
    crew: &Crew,
    node: Name,
    disk: &Disk,
    readers: Arc<Readers>,
) -> Result<Sender<Vec<Report>>, Error> {
    let (log, lines) = mpsc::sync_channel(LOG_BACKLOG);
    crew.spawn("doyen-log", move || write_log(&node, &lines))?;
    let mut herald = Herald {
        readers,
        history: Arc::default(),
        archivist: None,
        log,
        unlogged: 0,
        troubles: Vec::new(),
        voters: String::new(),
    };
    if let Disk::Directory(directory) = disk {
        let (archive, history) = Archive::open(directory.clone())?;
        herald.history = Arc::new(Mutex::new(history));
        let (archivist, calls) = mpsc::sync_channel(1);
        herald.archivist = Some(archivist);
        let (history, log) = (herald.history.clone(), herald.log.clone());
        crew.spawn("doyen-history", move || {
            write_history(archive, &history, &calls, &log);
        })?;
    }
    let (sender, batches) = mpsc::channel::<Vec<Report>>();
    crew.spawn("doyen-changes", move || {
        for report in batches.into_iter().flatten() {
            herald.handle(report);
        }
        herald.readers.close();
    })?;
    Ok(sender)
}

impl Herald {
    fn handle(&mut self, report: Report) {
        let line = match report {
            Report::Change(change) => return self.announce(Arc::new(change)),
            Report::History(caller) => return drop(caller.send(locked(&self.history).since(0))),
            Report::Survey(survey) => return self.compare(survey.troubles()),
            Report::Listening(address) => Line::Info(format!("listening on UDP {address}")),
            Report::Deposed { election, reason } => {
                Line::Info(format!("{election}: this node must stop leading: {reason}"))
            }
            Report::Backstop { election } => Line::Warning(format!(
                "{election}: claiming the lease unnominated, after a long vacancy"
            )),
            Report::Standing(standing) => Line::Info(describe(standing).to_owned()),
            Report::Roster(roster) => {
                let voters = roster.members().iter().filter(|m| m.role.votes());
                let voters = list(voters.map(|member| &member.name)).unwrap_or_default();
                if mem::replace(&mut self.voters, voters) == self.voters {
                    return;
                }
                Line::Info(format!("the voters are {}", self.voters))
            }
            Report::Warning(warning) => Line::Warning(warning),
            Report::Stopped => Line::Info("stopped: the node was shut down".to_owned()),
        };
        self.log(line);
    }

    fn announce(&mut self, change: Arc<Change>) {
        locked(&self.history).push(&change);
        self.readers.send(&change);
        if let Some(archivist) = &self.archivist {
            let _ = archivist.try_send(());
        }
        // Whoever records a run knows more about it, and logs it.
        if !matches!(*change, Change::Run(_)) && tracing::enabled!(Level::INFO) {
            self.log(Line::Change(change));
        }
    }

    /// Logs each trouble once when it begins and once when it ends.
    fn compare(&mut self, troubles: Vec<String>) {
        let before = mem::take(&mut self.troubles);
        // A wait whose sentence changes goes on for fewer members, and its end is logged as a standing.
        let ended = |old: &&String| !troubles.contains(old) && !old.starts_with(WAITING);
        for trouble in before.iter().filter(ended) {
            let (fact, _remedy) = trouble.split_once(';').unwrap_or((trouble, ""));
            self.log(Line::Info(format!("resolved: {fact}")));
        }
        for trouble in troubles.iter().filter(|new| !before.contains(new)) {
            self.log(Line::Warning(trouble.clone()));
        }
        self.troubles = troubles;
    }

    fn log(&mut self, line: Line) {
        if self.unlogged > 0 {
            let gap = format!("{} lines were dropped: the log was too slow", self.unlogged);
            if self.log.try_send(Line::Warning(gap)).is_ok() {
                self.unlogged = 0;
            }
        }
        self.unlogged += u64::from(self.log.try_send(line).is_err());
    }
}

fn describe(standing: Standing) -> &'static str {
    match standing {
        Standing::Founding => "looking for a cluster to join or to found: there is no stored state",
        Standing::Joining => "joining the cluster: there is no stored state",
        Standing::Quiet => "not voting for one lease: promises from before this start may stand",
        Standing::Ready => "ready",
    }
}

fn write_log(node: &Name, lines: &Receiver<Line>) {
    for line in lines {
        match line {
            Line::Change(change) => match &*change {
                Change::Leader(details) => info!(
                    %node,
                    election = details.election.as_str(),
                    reason = ?details.reason,
                    "{change}"
                ),
                _ => info!(%node, "{change}"),
            },
            Line::Info(text) => info!(%node, "{text}"),
            Line::Warning(text) => warn!(%node, "{text}"),
        }
    }
}

fn write_history(
    mut archive: Archive,
    history: &Mutex<History>,
    calls: &Receiver<()>,
    log: &SyncSender<Line>,
) {
    let mut failing = false;
    for () in calls {
        let result = archive.update(history);
        if let (Err(error), false) = (&result, failing) {
            let _ = log.try_send(Line::Warning(error.to_string()));
        }
        failing = result.is_err();
        thread::sleep(WRITE_PAUSE);
    }
}
