//! Messages that are too long for one datagram.
//!
//! They cross a link one at a time, in pieces that are acknowledged and resent. Sent in one go,
//! a long message would overflow the receiver's socket, and any loss at all would waste it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use doyen_core::Instant;

use super::pace::Pace;
use super::report::DropCause;
use super::wire::{MAX_MESSAGE, MAX_PIECE, Piece};

/// Pieces in flight. They leave most of Linux's default socket buffer to heartbeats.
const WINDOW: usize = 32;

/// The long messages that wait for one peer.
#[derive(Default)]
pub struct Sender {
    queue: VecDeque<Vec<u8>>,
    /// The transfer of the message at the front.
    transfer: Option<Transfer>,
    last_id: u64,
}

struct Transfer {
    next: u16,
    flying: BTreeSet<u16>,
    progress_at: Instant,
    resend_at: Instant,
}

impl Sender {
    const MAX_QUEUED: usize = 64;
    const MAX_QUEUED_BYTES: usize = 2 * MAX_MESSAGE;

    /// Queues a message, unless too much waits. The sender's own repeats are folded into one.
    pub fn push(&mut self, message: &[u8]) -> Result<(), DropCause> {
        if self.queue.iter().any(|queued| queued == message) {
            return Ok(());
        }
        let bytes = self.queue.iter().map(Vec::len).sum::<usize>() + message.len();
        if self.queue.len() == Self::MAX_QUEUED || bytes > Self::MAX_QUEUED_BYTES {
            return Err(DropCause::Unsent);
        }
        self.queue.push_back(message.to_vec());
        Ok(())
    }

    pub fn handle_receipt(&mut self, now: Instant, pace: &Pace, id: u64, index: u16) {
        let current = self.transfer.as_mut().filter(|_| id == self.last_id);
        let Some(transfer) = current else { return };
        if transfer.flying.remove(&index) {
            transfer.progress_at = now;
            transfer.resend_at = now + pace.retry;
        }
        if transfer.flying.is_empty() && transfer.next == piece_count(&self.queue[0]) {
            self.queue.pop_front();
            self.transfer = None;
        }
    }

    /// Emits the pieces that are due. It fails when it gives up on a silent peer.
    pub fn advance(
        &mut self,
        now: Instant,
        pace: &Pace,
        mut emit: impl FnMut(Piece),
    ) -> Result<(), DropCause> {
        let Some(message) = self.queue.front() else {
            return Ok(());
        };
        let transfer = self.transfer.get_or_insert_with(|| {
            // The clock keeps ids growing when this end's link is made anew and the other's is not.
            self.last_id = now.as_nanos().max(self.last_id + 1);
            Transfer {
                next: 0,
                flying: BTreeSet::new(),
                progress_at: now,
                resend_at: now,
            }
        });
        let stalled = now - transfer.progress_at;
        if stalled >= pace.patience {
            self.queue.clear();
            self.transfer = None;
            return Err(DropCause::Unsent);
        }
        let count = piece_count(message);
        let mut send = |index: u16| {
            let rest = &message[usize::from(index) * MAX_PIECE..];
            emit(Piece {
                transfer: self.last_id,
                index,
                count,
                bytes: rest[..rest.len().min(MAX_PIECE)].into(),
            });
        };
        if now >= transfer.resend_at {
            transfer.flying.iter().copied().for_each(&mut send);
            transfer.resend_at = now + (stalled / 2).clamp(pace.retry, pace.slowest_retry);
        }
        while transfer.flying.len() < WINDOW && transfer.next < count {
            send(transfer.next);
            transfer.flying.insert(transfer.next);
            transfer.next += 1;
        }
        Ok(())
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.transfer.as_ref().map(|transfer| transfer.resend_at)
    }
}

fn piece_count(message: &[u8]) -> u16 {
    message.len().div_ceil(MAX_PIECE) as u16
}

/// Limits the half-received messages of all peers together. Each holds a clone while it lasts.
#[derive(Clone, Default)]
pub struct Room(Arc<()>);

impl Room {
    /// At most 64 MiB. A sender that finds no room tries again.
    const PLACES: usize = 32;

    fn reserve(&self) -> Option<Self> {
        (Arc::strong_count(&self.0) <= Self::PLACES).then(|| self.clone())
    }
}

/// The long message that is arriving from one peer.
#[derive(Default)]
pub struct Receiver {
    assembly: Option<Assembly>,
    /// Transfers up to this one are complete or were given up by their sender.
    finished: u64,
}

struct Assembly {
    id: u64,
    count: u16,
    pieces: BTreeMap<u16, Vec<u8>>,
    expires: Instant,
    _place: Room,
}

impl Receiver {
    /// Takes a piece, and gives the message if that completes it. `Ok` earns a receipt.
    pub fn handle_piece(
        &mut self,
        expires: Instant,
        room: &Room,
        piece: &Piece,
    ) -> Result<Option<Vec<u8>>, DropCause> {
        let too_long = usize::from(piece.count) > MAX_MESSAGE.div_ceil(MAX_PIECE);
        if too_long || piece.index >= piece.count || piece.bytes.len() > MAX_PIECE {
            return Err(DropCause::Undecodable);
        }
        if piece.transfer <= self.finished {
            return Ok(None);
        }
        self.finished = piece.transfer - 1;
        let current = self.assembly.take();
        let current = current.filter(|a| (a.id, a.count) == (piece.transfer, piece.count));
        let mut assembly = match current {
            Some(assembly) => assembly,
            None => Assembly {
                id: piece.transfer,
                count: piece.count,
                pieces: BTreeMap::new(),
                expires,
                _place: room.reserve().ok_or(DropCause::Overloaded)?,
            },
        };
        assembly.expires = expires;
        assembly.pieces.insert(piece.index, piece.bytes.to_vec());
        if assembly.pieces.len() < usize::from(assembly.count) {
            self.assembly = Some(assembly);
            return Ok(None);
        }
        self.finished = piece.transfer;
        let pieces: Vec<Vec<u8>> = assembly.pieces.into_values().collect();
        Ok(Some(pieces.concat()))
    }

    pub fn advance(&mut self, now: Instant) {
        self.assembly.take_if(|assembly| now >= assembly.expires);
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.assembly.as_ref().map(|assembly| assembly.expires)
    }
}
