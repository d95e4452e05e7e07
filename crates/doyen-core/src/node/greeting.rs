//! Greetings: how a node learns who is there, and with what settings.

use super::Node;
use crate::{
    CharterId, Hello, Hindrance, Instant, Message, NodeId, Profile, Roster, Standing, Welcome,
};

/// The most nodes outside the roster to remember: hosts that are about to be added.
const MAX_GUESTS: usize = 256;
/// The most characters of a note, and the most unreachable members, that a greeting carries.
const MAX_NOTE: usize = 160;
const MAX_UNREACHABLE: usize = 16;
/// How many members a node of a large cluster greets in a round, when it needs nothing of them.
const SAMPLE: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Greeting {
    pub round_at: Instant,
    /// When timers were last looked at.
    pub checked_at: Instant,
    /// This node has chosen a new voter set, so it is the one to tell everybody.
    pub spread_charter: bool,
    pub note: String,
    cursor: usize,
}

impl Greeting {
    pub fn new(now: Instant) -> Self {
        Self {
            round_at: now,
            checked_at: now,
            spread_charter: false,
            note: String::new(),
            cursor: 0,
        }
    }
}

impl Node {
    pub(super) fn profile(&self) -> Profile {
        let local = &self.local;
        Profile {
            boot: local.boot,
            lease: local.timing.lease,
            algorithm: self.algorithm,
            quorum: local.quorum,
            priority: local.priority(),
            members: local.roster.digest(),
            listed_voters: self.admission.listed.voters_digest(),
            charter: local.charter,
            standing: self.admission.standing,
            hindrance: self.hindrance,
            highest: local.highest,
            cannot_reach: local.peers.suspects().take(MAX_UNREACHABLE).collect(),
            note: self.greeting.note.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            stalled: self.admission.stalled,
        }
    }

    pub(super) fn greet(&mut self, to: NodeId) {
        if to == self.local.id {
            return;
        }
        let hello = Hello {
            sent_at: self.local.now,
            profile: self.profile(),
        };
        self.local.peers.table.entry(to).or_default().greeted_at = Some(self.local.now);
        self.local.send(to, Message::Hello(Box::new(hello)));
        if self.local.roster.has(to) {
            self.local.expect_answer(to);
        }
    }

    pub(super) fn greet_unless_just_greeted(&mut self, to: NodeId) {
        let (local, peer) = (&self.local, self.local.peers.table.get(&to));
        let greeted_at = peer.and_then(|peer| peer.greeted_at);
        if greeted_at.is_none_or(|at| local.now - at >= local.timing.gathering().resend()) {
            self.greet(to);
        }
    }

    pub(super) fn greet_all(&mut self, roster: &Roster) {
        for &member in roster.ids() {
            self.greet(member);
        }
    }

    /// Greets every member that has not just been greeted, so that their statuses are fresh.
    pub fn survey(&mut self, now: Instant) {
        self.stir(now);
        for &member in self.local.roster.clone().ids() {
            self.greet_unless_just_greeted(member);
        }
    }

    /// Sets the text that other members show beside this one, cut to 160 characters.
    pub fn set_note(&mut self, note: String) {
        let note: String = note.chars().take(MAX_NOTE).collect();
        if note != self.greeting.note {
            self.greeting.note = note;
            self.greeting.round_at = self.local.now;
        }
    }

    /// Passes on a change in this node. In a large cluster others ask when they need to know.
    pub(super) fn announce(&mut self) {
        if self.local.is_small() {
            self.greet_all(&self.local.roster.clone());
        } else if self.admission.standing == Standing::Quiet {
            self.greet(self.admission.founder());
        }
        self.greeting.round_at = self.greeting.round_at.min(self.next_round());
    }

    /// Whether this node is held up until it hears from other voters.
    fn is_in_need(&self) -> bool {
        matches!(
            self.admission.standing,
            Standing::Founding | Standing::Joining
        ) || matches!(
            self.hindrance,
            Some(Hindrance::NoMajority | Hindrance::QuorumMismatch)
        )
    }

    fn next_round(&self) -> Instant {
        let timing = self.local.timing;
        self.local.now
            + if self.is_in_need() {
                timing.gathering().patience()
            } else {
                timing.lease
            }
    }

    pub(super) fn handle_greeting_timeout(&mut self) {
        let now = self.local.now;
        for late in self.local.peers.overdue(now, self.local.timing) {
            if !self.holder.remind(&self.local, late) {
                self.greet(late);
            }
        }
        let checked_at = std::mem::replace(&mut self.greeting.checked_at, now);
        let quiet_is_over =
            (self.admission.quiet_until()).is_some_and(|at| checked_at < at && at <= now);
        if now < self.greeting.round_at
            && !(quiet_is_over && self.admission.standing == Standing::Joining)
        {
            return;
        }
        self.greeting.round_at = self.next_round();
        let (roster, founder) = (self.local.roster.clone(), self.admission.founder());
        let bystander = self.admission.standing == Standing::Founding && self.local.id != founder;
        // An heir keeps its links warm, so that its claim waits for no handshake.
        if self.local.is_small() || (self.is_in_need() && !bystander) || self.voter.is_heir() {
            return self.greet_all(&roster);
        }
        if bystander {
            self.greet(founder);
        }
        let start = roster.position(self.local.id).unwrap_or_default() + 1;
        for _ in 0..SAMPLE {
            self.greet(roster.ids()[(start + self.greeting.cursor) % roster.ids().len()]);
            self.greeting.cursor = (self.greeting.cursor + 1) % roster.ids().len();
        }
    }

    /// Records what a peer says of itself, and returns whether that bears on votes.
    fn meet(&mut self, from: NodeId, profile: Profile) -> bool {
        let (peers, roster) = (&mut self.local.peers, &self.local.roster);
        let full = peers.table.len() >= roster.ids().len() + MAX_GUESTS;
        if full && !roster.has(from) && !peers.table.contains_key(&from) {
            return false;
        }
        let gist = |p: &Profile| (p.boot, p.charter, p.standing, p.stalled);
        let known = &mut peers.table.entry(from).or_default().profile;
        let news = known.as_deref().map(gist) != Some(gist(&profile));
        let highest = profile.highest;
        let cluster = |charter: Option<CharterId>| charter.map(|charter| charter.cluster);
        let ours =
            self.local.charter.is_some() && cluster(profile.charter) == cluster(self.local.charter);
        *known = Some(Box::new(profile));
        peers.note(from, news);
        if ours {
            self.local.hear_of(highest);
        }
        news
    }

    pub(super) fn handle_hello(&mut self, from: NodeId, Hello { sent_at, profile }: Hello) {
        let welcome = Welcome {
            boot: profile.boot,
            echo: sent_at,
            profile: self.profile(),
            knows_you: self.local.roster.has(from),
            testimony: self
                .admission
                .testify(&self.local, &self.disk, (from, &profile)),
        };
        self.local.send(from, Message::Welcome(Box::new(welcome)));
        let wanted = self.local.peers.is_suspect(from)
            || CharterId::lags(self.local.charter, profile.charter);
        let news = self.meet(from, profile);
        if news && (wanted || self.is_in_need()) {
            self.greet(from);
        } else if wanted {
            self.greet_unless_just_greeted(from);
        }
    }

    pub(super) fn handle_welcome(&mut self, from: NodeId, welcome: Welcome) {
        if welcome.boot != self.local.boot || !self.local.peers.table.contains_key(&from) {
            return;
        }
        self.local.answered(from, welcome.echo);
        let peer = self.local.peers.table.entry(from).or_default();
        let stranger = std::mem::replace(&mut peer.stranger, !welcome.knows_you);
        self.local.peers.note(from, stranger == welcome.knows_you);
        if let Some(testimony) = welcome.testimony {
            (self.admission).learn(
                &self.local,
                &mut self.disk,
                (from, &welcome.profile),
                welcome.echo,
                testimony,
            );
            // At once, or a greeting answered next would pair the old set's id with the new voters.
            self.follow_charter();
        }
        self.meet(from, welcome.profile);
    }
}
