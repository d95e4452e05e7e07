//! A working link to one process: its sessions, its address, and the frames on their way to it.

use std::time::Duration;

use doyen_core::{Instant, NodeId};

use super::bulk;
use super::contest::NameInUse;
use super::local::{LinkEvent, Local};
use super::noise::{Opened, Session};
use super::report::DropCause;
use super::wire::{self, Frame, Header, Kind, MAX_FRAMES, MAX_PIECE, Route};

/// Two from simultaneous opens, and two more while those are being replaced.
const MAX_SESSIONS: usize = 4;

pub struct Link {
    peer: NodeId,
    pub process: u64,
    pub route: Route,
    /// The last one sends, and all receive. A link with none is dropped.
    pub sessions: Vec<Session>,
    pub heard_at: Instant,
    /// The nonce of the last pong, and the uptime that it stated.
    pub pong: Option<(u64, Duration)>,
    /// When the first message since `heard_at` was sent.
    unanswered_since: Option<Instant>,
    /// When the first ping since `heard_at` was sent.
    pinged_at: Option<Instant>,
    /// The frames of each datagram to be sent.
    batches: Batches,
    sender: bulk::Sender,
    receiver: bulk::Receiver,
}

#[derive(Default)]
struct Batches(Vec<Vec<u8>>);

impl Batches {
    fn push(&mut self, frame: &Frame) {
        let Some(batch) = self.0.last_mut() else {
            self.0.push(Vec::with_capacity(128));
            return self.push(frame);
        };
        let start = batch.len();
        wire::append(frame, batch);
        if batch.len() > MAX_FRAMES {
            let overflow = batch.split_off(start);
            self.0.push(overflow);
        }
    }
}

impl Link {
    pub fn new(now: Instant, peer: NodeId, process: u64, route: Route) -> Self {
        Self {
            peer,
            process,
            route,
            sessions: Vec::new(),
            heard_at: now,
            pong: None,
            unanswered_since: None,
            pinged_at: None,
            batches: Batches::default(),
            sender: bulk::Sender::default(),
            receiver: bulk::Receiver::default(),
        }
    }

    /// Takes a session whose other end has just been heard on `route`.
    pub fn add(&mut self, now: Instant, route: Route, session: Session) {
        if self.sessions.len() == MAX_SESSIONS {
            self.sessions.remove(0);
        }
        self.sessions.push(session);
        // Those under a removed key go first, so that they are the last resort for sending.
        self.sessions.sort_by_key(|s| s.expires.is_none());
        self.route = route;
        self.hear(now);
    }

    pub fn session(&mut self, id: u64) -> Option<&mut Session> {
        self.sessions.iter_mut().find(|session| session.id == id)
    }

    /// Whether it sends with this session.
    pub fn uses(&self, id: u64) -> bool {
        self.sessions.last().is_some_and(|session| session.id == id)
    }

    /// Whether it sends under a key that has left the ring.
    pub fn is_outdated(&self) -> bool {
        self.sessions.last().is_some_and(|s| s.expires.is_some())
    }

    /// Whether the peer has left a ping unanswered for a while.
    pub fn is_silent(&self, now: Instant, local: &Local) -> bool {
        self.pinged_at
            .is_some_and(|at| now - at >= local.pace.silence)
    }

    fn hear(&mut self, now: Instant) {
        self.heard_at = now;
        self.unanswered_since = None;
        self.pinged_at = None;
    }

    pub fn push(&mut self, frame: &Frame) {
        self.batches.push(frame);
    }

    pub fn send(&mut self, now: Instant, local: &mut Local, message: &[u8]) {
        // Many messages get no answer by design, so only an ignored ping shows a broken link.
        let unanswered = now - *self.unanswered_since.get_or_insert(now);
        if unanswered >= local.pace.silence && self.batches.0.is_empty() {
            self.pinged_at.get_or_insert(now);
            self.push(&Frame::Ping(0));
        }
        if message.len() <= MAX_PIECE {
            self.push(&Frame::Message(message.into()));
        } else if let Err(cause) = self.sender.push(message) {
            local.traffic.count(cause);
        }
    }

    /// Acts on an authentic packet. Unless `trusted`, its messages are dropped.
    pub fn receive(
        &mut self,
        now: Instant,
        local: &mut Local,
        route: Route,
        opened: &Opened,
        trusted: bool,
    ) -> Result<(), DropCause> {
        self.hear(now);
        if opened.newest {
            self.route = route;
        }
        let mut outcome = Ok(());
        let mut decoder = minicbor::Decoder::new(opened.frames);
        while decoder.position() < opened.frames.len() {
            let frame = decoder.decode().map_err(|_| DropCause::Undecodable)?;
            outcome = outcome.and(match frame {
                Frame::Message(_) | Frame::Piece(_) if !trusted => Err(DropCause::NameInUse),
                frame => self.handle_frame(now, local, frame),
            });
        }
        outcome
    }

    fn handle_frame(
        &mut self,
        now: Instant,
        local: &mut Local,
        frame: Frame,
    ) -> Result<(), DropCause> {
        let from = self.peer;
        match frame {
            Frame::Message(bytes) => {
                let bytes = bytes.to_vec();
                local.events.push_back(LinkEvent::Message { from, bytes });
            }
            Frame::Piece(piece) => {
                let expires = now + local.pace.patience;
                if let Some(bytes) = self.receiver.handle_piece(expires, &local.room, &piece)? {
                    local.events.push_back(LinkEvent::Message { from, bytes });
                }
                let (transfer, index) = (piece.transfer, piece.index);
                self.push(&Frame::Receipt { transfer, index });
            }
            Frame::Receipt { transfer, index } => {
                self.sender
                    .handle_receipt(now, &local.pace, transfer, index);
            }
            Frame::Ping(nonce) => {
                let uptime = local.uptime(now);
                self.push(&Frame::Pong { nonce, uptime });
            }
            Frame::Pong { nonce: 0, .. } | Frame::Confirm => {}
            Frame::Pong { nonce, uptime } => self.pong = Some((nonce, uptime)),
            Frame::NameInUse { running, refused } => {
                local.events.push_back(LinkEvent::NameInUse(NameInUse {
                    name: local.name.clone(),
                    running,
                    refused,
                }));
            }
        }
        Ok(())
    }

    /// Runs its timers, and seals and sends what is batched.
    pub fn advance(&mut self, now: Instant, local: &mut Local) {
        self.sessions
            .retain(|s| s.expires.is_none_or(|at| now < at));
        self.receiver.advance(now);
        let emit = |piece: wire::Piece<'_>| self.batches.push(&Frame::Piece(piece));
        if let Err(cause) = self.sender.advance(now, &local.pace, emit) {
            local.traffic.count(cause);
        }
        let Some(session) = self.sessions.last_mut() else {
            return;
        };
        let header = Header::new(Kind::Data, local.id, self.peer, session.id);
        for frames in self.batches.0.drain(..) {
            let datagram = session.seal(header, &frames);
            local.transmits.push_back((self.route, datagram));
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let expiries = self.sessions.iter().filter_map(|session| session.expires);
        let transfers = [self.sender.poll_timeout(), self.receiver.poll_timeout()];
        expiries.chain(transfers.into_iter().flatten()).min()
    }
}
