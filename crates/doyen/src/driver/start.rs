//! Brings a node's threads up, and down again.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use doyen_core::{Config, Node as Core, Standing};
use tokio::sync::{oneshot, watch};

use super::{Campaigns, Counters, Disk, Driver, Life, Mailbox, Wire};
use crate::crew::Crew;
use crate::node::Handle;
use crate::report::{self, Report};
use crate::stream::Readers;
use crate::sys::{self, Sleeper};
use crate::{Error, Node};

/// What a node runs on.
pub(crate) struct Equipment {
    pub disk: Disk,
    pub wire: Wire,
}

/// Starts the node's thread, on which `equip` may block: no heartbeat is due yet.
pub(crate) async fn start(
    config: Config,
    real_time: bool,
    equip: impl FnOnce(&Config, &Arc<Mailbox>) -> Result<Equipment, Error> + Send + 'static,
) -> Result<Node, Error> {
    let mailbox = Arc::new(Mailbox::new().map_err(Error::System)?);
    let readers = Arc::new(Readers::new());
    let (life, watched) = watch::channel(Life::default());
    let (started, starting) = oneshot::channel();
    let parts = (config.clone(), mailbox.clone(), readers.clone());
    let thread = thread::Builder::new().name("doyen-node".to_owned());
    let thread = thread.spawn(move || {
        let (config, mailbox, readers) = parts;
        let crew = Crew::new();
        let assembled = equip(&config, &mailbox)
            .and_then(|equipment| assemble(config, equipment, mailbox, readers, &life, &crew));
        let (mut driver, sleeper) = match assembled {
            Ok(assembled) => assembled,
            Err(error) => {
                // The caller may try again at once, so the directory must be free.
                crew.wait();
                return drop(started.send(Err(error)));
            }
        };
        let _ = started.send(Ok(()));
        // The driver is only dropped after a panic, and that tells every holder to stop.
        let ended = catch_unwind(AssertUnwindSafe(|| driver.run(sleeper, real_time)));
        let name_in_use = driver.name_in_use.take();
        driver.reports.push(match (&name_in_use, ended) {
            (Some(clash), _) => Report::Warning(format!("stopping: {clash}")),
            (None, Err(_)) => Report::Warning("stopping: the node's thread panicked".to_owned()),
            (None, Ok(())) => Report::Stopped,
        });
        driver.pass_on_reports();
        life.send_modify(|life| life.name_in_use = name_in_use);
        drop(driver);
        crew.wait();
        life.send_modify(|life| life.stopped = true);
    });
    // Made before the wait, so that a caller who gives up stops the thread.
    let node = Node::new(Handle {
        config,
        mailbox,
        readers,
        life: watched,
        thread: Some(thread.map_err(Error::System)?),
    });
    starting.await.unwrap_or(Err(Error::Stopped))?;
    Ok(node)
}

fn assemble(
    config: Config,
    Equipment { disk, wire }: Equipment,
    mailbox: Arc<Mailbox>,
    readers: Arc<Readers>,
    life: &watch::Sender<Life>,
    crew: &Crew,
) -> Result<(Driver, Sleeper), Error> {
    let stored = disk.load(&config.name)?;
    let seed =
        getrandom::u64().map_err(|error| Error::System(io::Error::other(error.to_string())))?;
    let socket = wire.udp().map(AsFd::as_fd);
    let sleeper = Sleeper::new(&mailbox.bell, socket).map_err(Error::System)?;
    let herald = report::start(crew, config.name.clone(), &disk, readers)?;
    let disk = disk.start(crew, config.name.clone(), mailbox.clone())?;
    // After the lock and the port are ours: the quiet period must not begin while an earlier
    // start of this node can still make promises.
    let now = sys::now();
    let core = Core::new(config.clone(), stored, seed, now, sys::wall());
    let mut driver = Driver {
        reports: Vec::new(),
        core,
        now,
        campaigns: Campaigns::default(),
        config,
        wire,
        scratch: Vec::new(),
        mailbox,
        tasks: VecDeque::new(),
        requests: HashMap::new(),
        disk,
        writing_since: None,
        write_error: None,
        herald,
        report_at: None,
        life: life.clone(),
        names: HashMap::new(),
        counters: Counters::default(),
        next_survey: now,
        greeting: (now, Vec::new()),
        closing: None,
        name_in_use: None,
    };
    let listening = driver
        .wire
        .udp()
        .map(|udp| Report::Listening(udp.local_addr()));
    driver.reports.extend(listening);
    driver.follow_roster();
    // The core takes up its stored state in its first step, and reports any standing but this one.
    driver.carry_out();
    if driver.core.standing() == Standing::Founding {
        driver.follow_standing();
    }
    Ok((driver, sleeper))
}
