//! The opening side of a handshake, and the pace of its repeats.

use std::time::Duration;

use doyen_core::{Instant, Name, NodeId};

use super::local::Local;
use super::noise::{self, Handshake};
use super::wire::{Header, Kind, Route};

/// The hellos that one need for a link pays for. Each further message pays for at most one more,
/// so a dead peer costs nothing once the node stops writing to it.
const FIRST_TRIES: u8 = 4;

/// A hello is repeated as it is, which costs neither side any cryptography and lets a slow answer
/// still count. It is replaced after this long, in case the other side has forgotten it.
const HELLO_LIFE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Dialer {
    attempt: Option<Attempt>,
    /// A link is wanted, and none has come up since.
    wanted: bool,
    tries_left: u8,
    tries_made: u32,
    due: Instant,
    /// Which key of the ring to try.
    key: usize,
}

struct Attempt {
    handshake: Handshake,
    hello: Vec<u8>,
    made_at: Instant,
}

impl Dialer {
    pub fn want(&mut self) {
        let tries = if self.wanted { 1 } else { FIRST_TRIES };
        self.tries_left = self.tries_left.max(tries);
        self.wanted = true;
    }

    /// Starts over if a link is wanted, since the addresses or the keys have changed.
    pub fn restart(&mut self) {
        let wanted = std::mem::take(self).wanted;
        if wanted {
            self.want();
        }
    }

    /// Stops, since a link is up, and gives the handshake that was under way.
    pub fn stop(&mut self) -> Option<Handshake> {
        std::mem::take(self).attempt.map(|a| a.handshake)
    }

    /// The handshake under way, if it has this id.
    pub fn handshake(&mut self, id: u64) -> Option<&mut Handshake> {
        let handshake = &mut self.attempt.as_mut()?.handshake;
        (handshake.id == id).then_some(handshake)
    }

    /// Moves on in the ring, so that the order of keys does not matter during a rotation.
    /// Says whether any key is untried.
    pub fn try_next_key(&mut self, now: Instant, local: &Local) -> bool {
        let keys = local.keys.keys().len();
        self.key += 1;
        if keys > 1 {
            self.attempt = None;
        }
        if self.key < keys {
            self.due = now;
            self.want();
        }
        self.key < keys
    }

    /// Sends a hello on every route, if one is due.
    pub fn advance(
        &mut self,
        now: Instant,
        local: &mut Local,
        to: &Name,
        routes: impl Iterator<Item = Route>,
    ) {
        if self.tries_left == 0 || now < self.due {
            return;
        }
        let id = NodeId::of(to);
        let mut routes = routes.peekable();
        if self.tries_made > 0 || routes.peek().is_none() {
            local.sought.push(id);
        }
        let wait = local.pace.retry * (1 << self.tries_made.min(8));
        self.due = now + wait.min(local.pace.slowest_retry);
        self.tries_left -= 1;
        self.tries_made = self.tries_made.saturating_add(1);
        self.attempt.take_if(|a| now - a.made_at >= HELLO_LIFE);
        for route in routes {
            let attempt = self.attempt.get_or_insert_with(|| {
                let keys = local.keys.keys();
                let header = Header::new(Kind::Hello, local.id, id, noise::random());
                let introduction = local.introduce(now, to, None);
                let (handshake, hello) =
                    Handshake::open(&keys[self.key % keys.len()], header, &introduction);
                Attempt {
                    handshake,
                    hello,
                    made_at: now,
                }
            });
            local.transmits.push_back((route, attempt.hello.clone()));
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        (self.tries_left > 0).then_some(self.due)
    }
}
