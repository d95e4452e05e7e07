//! A holder's conversation with one member.

use std::mem::take;

use super::stream::{Outbox, WINDOW};
use crate::local::Local;
use crate::{Ack, Answer, Epoch, Heartbeat, Instant, Message, NodeId, Order, SessionId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Session {
    pub id: SessionId,
    /// The first epoch that the member acknowledged in. Nothing from another epoch counts.
    epoch: Option<Epoch>,
    /// A closed session only knocks. Queueing orders for a member that is away would have no bound.
    pub open: bool,
    orders: Outbox<Order>,
    applied: u64,
    /// How many of the applied answers the member has been told of.
    reported: u64,
    /// When the newest acknowledged heartbeat was sent.
    pub support: Option<Instant>,
    /// When the session began or was last acknowledged.
    pub heard_at: Instant,
    owes_heartbeat: bool,
}

impl Session {
    pub fn new(local: &mut Local, open: bool) -> Self {
        local.serial += 1;
        Self {
            id: SessionId {
                boot: local.boot,
                number: local.serial,
            },
            epoch: None,
            open,
            orders: Outbox::new(),
            applied: 0,
            reported: 0,
            support: None,
            heard_at: local.now,
            owes_heartbeat: true,
        }
    }

    pub fn order(&mut self, order: Order) {
        if self.open {
            self.orders.push(order);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.orders.is_empty()
    }

    pub fn is_behind(&self) -> bool {
        self.orders.len() > WINDOW
    }

    /// Has a heartbeat sent, with any orders that seem lost.
    pub fn beat(&mut self, local: &Local) {
        self.owes_heartbeat = true;
        (self.orders).rewind_if_stuck(local.now, local.timing.gathering().resend());
    }

    /// Returns the answers that are new, or `None` if the acknowledgement is not for this session.
    pub fn handle_ack(&mut self, ack: Ack, now: Instant) -> Option<Vec<Answer>> {
        if ack.session != self.id || *self.epoch.get_or_insert(ack.epoch) != ack.epoch {
            return None;
        }
        self.heard_at = now;
        self.support = self.support.max(Some(ack.echo.min(now)));
        self.orders.acknowledge(ack.applied, now);
        let answers = ack.answers.unseen(&mut self.applied);
        self.owes_heartbeat |= self.applied - self.reported >= WINDOW as u64 / 4;
        Some(answers)
    }

    pub fn flush(&mut self, local: &mut Local, to: NodeId) {
        while take(&mut self.owes_heartbeat) || self.orders.has_unsent() {
            self.reported = self.applied;
            let heartbeat = Heartbeat {
                session: self.id,
                epoch: self.epoch,
                charter: local.charter,
                sent_at: local.now,
                lease: local.timing.lease,
                priority: local.priority(),
                highest: local.highest,
                applied: self.applied,
                orders: self.orders.next_batch(local.now),
            };
            local.send(to, Message::Heartbeat(Box::new(heartbeat)));
            local.expect_answer(to);
        }
    }
}
