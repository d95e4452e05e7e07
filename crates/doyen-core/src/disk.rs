//! Keeps track of what is on disk, so that nothing is relied on before it is there.

use std::time::Duration;

use crate::local::Local;
use crate::{CharterId, Effect, Message, NodeId, Stored, Term};

/// The most replies that wait for a write. Callers ask again, so the rest can be dropped.
const MAX_HELD: usize = 4096;

/// The parts of one revision of the state that permit something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Durable {
    revision: u64,
    pub charter: Option<CharterId>,
    pub ceiling: Term,
    pub longest: Duration,
    pub groups: u64,
}

impl Durable {
    fn of(stored: &Stored, revision: u64) -> Self {
        Self {
            revision,
            charter: stored.charter.as_ref().map(|charter| charter.id),
            ceiling: stored.ceiling,
            longest: stored.longest,
            groups: stored.groups,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Disk {
    state: Stored,
    revision: u64,
    writing: Option<Durable>,
    durable: Durable,
    held: Vec<(u64, NodeId, Message)>,
}

impl Disk {
    pub fn new(state: Stored) -> Self {
        Self {
            durable: Durable::of(&state, 0),
            state,
            revision: 0,
            writing: None,
            held: Vec::new(),
        }
    }

    /// The state as it will be once the writes have caught up.
    pub fn state(&self) -> &Stored {
        &self.state
    }

    pub fn edit(&mut self) -> &mut Stored {
        self.revision += 1;
        &mut self.state
    }

    /// Writes only if the change alters something, for callers that repeat themselves.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut Stored) -> T) -> T {
        let mut state = self.state.clone();
        let result = change(&mut state);
        if state != self.state {
            *self.edit() = state;
        }
        result
    }

    /// What a restart would find, whichever of the outstanding writes had landed.
    pub fn durable(&self) -> Durable {
        let writing = self.writing.unwrap_or(self.durable);
        Durable {
            longest: (self.durable.longest.min(writing.longest)).min(self.state.longest),
            ..self.durable
        }
    }

    /// Sends a message once everything changed so far is on disk.
    pub fn send_when_stored(&mut self, local: &mut Local, to: NodeId, message: Message) {
        if self.durable.revision == self.revision {
            return local.send(to, message);
        }
        let repeat = (self.held.iter()).any(|held| held.1 == to && held.2 == message);
        if !repeat && self.held.len() < MAX_HELD {
            self.held.push((self.revision, to, message));
        }
    }

    pub fn handle_stored(&mut self, local: &mut Local) {
        let Some(written) = self.writing.take() else {
            return;
        };
        self.durable = written;
        for (_, to, message) in (self.held).extract_if(.., |held| held.0 <= written.revision) {
            local.send(to, message);
        }
    }

    pub fn flush(&mut self, local: &mut Local) {
        if self.writing.is_none() && self.durable.revision < self.revision {
            self.writing = Some(Durable::of(&self.state, self.revision));
            let state = Box::new(self.state.clone());
            local.effects.push_back(Effect::Store(state));
        }
    }
}
