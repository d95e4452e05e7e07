//! Everything that this node knows under one name: addresses, handshakes and the link.

use std::collections::VecDeque;
use std::net::SocketAddr;

use doyen_core::{Instant, Name, NodeId};

use super::contest::{Contest, NameInUse};
use super::dialer::Dialer;
use super::link::Link;
use super::local::{LOG_INTERVAL, LinkEvent, Local};
use super::noise::{self, Session};
use super::pace::Gate;
use super::report::{DropCause, LinkTrouble, PeerLink};
use super::wire::{Frame, Header, Kind, MAX_DATAGRAM, Packet, Route};

/// Replayed hellos take a place each, so a real one needs some to spare.
const MAX_OFFERS: usize = 4;

/// What may wait for a handshake, besides the newest message.
const MAX_WAITING_BYTES: usize = 128 << 10;

pub struct Peer {
    pub name: Name,
    /// Whether it is in the member list.
    pub listed: bool,
    /// The time under which the machine has filed it.
    pub timer: Option<Instant>,
    /// Whether the machine has it among those to advance.
    pub touched: bool,
    /// Limits the replies that packets in its name can draw without proving anything.
    pub replies: Gate,
    addresses: Vec<SocketAddr>,
    unresolved: Option<String>,
    trouble: Option<LinkTrouble>,
    complaints: Gate,
    dialer: Dialer,
    offers: VecDeque<Offer>,
    link: Option<Link>,
    contest: Option<Box<Contest>>,
    waiting: VecDeque<(Instant, Vec<u8>)>,
    waiting_bytes: usize,
}

/// An answered hello. It may be a replay, so it changes nothing until data arrives under it.
pub struct Offer {
    pub session: Session,
    pub process: u64,
    pub welcome: Vec<u8>,
}

impl Peer {
    pub fn new(name: Name) -> Self {
        Self {
            name,
            listed: false,
            timer: None,
            touched: false,
            replies: Gate::default(),
            addresses: Vec::new(),
            unresolved: None,
            trouble: None,
            complaints: Gate::default(),
            dialer: Dialer::default(),
            offers: VecDeque::new(),
            link: None,
            contest: None,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
        }
    }

    pub fn report(&self) -> PeerLink {
        let unresolved = self.unresolved.as_ref().filter(|_| self.link.is_none());
        let unresolved = unresolved.map(|why| LinkTrouble::Unresolved(why.clone()));
        PeerLink {
            address: self.routes().next().map(|route| route.remote),
            linked: self.link.is_some(),
            trouble: self.trouble.clone().or(unresolved),
        }
    }

    /// Where it was last heard, and then where it is listed.
    pub fn routes(&self) -> impl Iterator<Item = Route> {
        routes(self.link.as_ref(), &self.addresses)
    }

    pub fn heard_at(&self) -> Option<Instant> {
        self.link.as_ref().map(|link| link.heard_at)
    }

    /// A failed look-up keeps the last addresses: DNS fails more often than hosts move.
    pub fn set_addresses(
        &mut self,
        now: Instant,
        local: &mut Local,
        found: Result<Vec<SocketAddr>, String>,
    ) {
        match found {
            Ok(addresses) => {
                self.unresolved = None;
                if addresses != self.addresses {
                    self.addresses = addresses;
                    self.dialer.restart();
                }
            }
            Err(why) if self.addresses.is_empty() => {
                self.complain(now, local, &LinkTrouble::Unresolved(why.clone()));
                self.unresolved = Some(why);
            }
            Err(_) => {}
        }
    }

    pub fn forget_addresses(&mut self) {
        self.addresses.clear();
        self.unresolved = None;
    }

    /// Notes what an unauthenticated packet suggests, unless a working link says otherwise.
    pub fn suspect(&mut self, now: Instant, local: &mut Local, trouble: LinkTrouble) {
        let recent = |at| now - at < 2 * local.pace.silence;
        if !self.heard_at().is_some_and(recent) {
            self.complain(now, local, &trouble);
            self.trouble = Some(trouble);
        }
    }

    fn complain(&mut self, now: Instant, local: &mut Local, trouble: &LinkTrouble) {
        if self.complaints.admit(now, LOG_INTERVAL, 1) {
            local.warn(format!("{} {trouble}", self.name));
        }
    }

    pub fn dial(&mut self) {
        self.dialer.want();
    }

    /// Gives the sessions under removed keys a little while to be replaced.
    pub fn review_keys(&mut self, now: Instant, local: &Local) {
        let removed = |session: &Session| !local.keys.keys().contains(&session.key);
        let newcomer = self.contest.as_mut().map(|contest| &mut contest.newcomer);
        let linked = self
            .link
            .iter_mut()
            .chain(newcomer)
            .flat_map(|link| &mut link.sessions);
        for session in linked.chain(self.offers.iter_mut().map(|offer| &mut offer.session)) {
            let expires = session.expires.unwrap_or(now + local.pace.patience);
            session.expires = removed(session).then_some(expires);
        }
        self.dialer.restart();
    }

    pub fn send(&mut self, now: Instant, local: &mut Local, message: &[u8]) {
        if let Some(link) = &mut self.link {
            link.send(now, local, message);
            if link.is_silent(now, local) {
                self.dialer.want();
            }
        } else {
            while self.waiting_bytes > MAX_WAITING_BYTES {
                self.drop_oldest(local);
            }
            self.waiting_bytes += weight(message);
            self.waiting
                .push_back((now + local.pace.patience, message.to_vec()));
            self.dialer.want();
        }
    }

    fn drop_oldest(&mut self, local: &mut Local) {
        if let Some((_, message)) = self.waiting.pop_front() {
            self.waiting_bytes -= weight(&message);
            local.traffic.count(DropCause::Unsent);
        }
    }

    pub fn offer(&mut self, offer: Offer) {
        self.offers.truncate(MAX_OFFERS - 1);
        self.offers.push_front(offer);
    }

    /// The answer that a hello got, unless data has followed it.
    pub fn welcome(&self, session: u64) -> Option<&[u8]> {
        let offer = self.offers.iter().find(|o| o.session.id == session)?;
        Some(&offer.welcome)
    }

    pub fn handle_welcome(
        &mut self,
        now: Instant,
        local: &mut Local,
        route: Route,
        packet: &Packet,
    ) -> Result<(), DropCause> {
        let header = packet.header;
        let handshake = self.dialer.handshake(header.session);
        let handshake = handshake.ok_or(DropCause::UnknownLink)?;
        noise::check_stamp(&local.keys, packet).map_err(|_| DropCause::Forged)?;
        let payload = handshake.read(packet)?;
        let handshake = self.dialer.stop().ok_or(DropCause::UnknownLink)?;
        let peer = local.meet(header.from, &payload)?;
        if header.from != local.id {
            self.establish(now, local, route, peer.process, handshake.finish())
                .push(&Frame::Confirm);
        } else if let Some(refused) = peer.observed
            && peer.process != local.process
            && peer.uptime > local.uptime(now)
        {
            // A node calls its own listed address when it starts, to find just this.
            local.events.push_back(LinkEvent::NameInUse(NameInUse {
                name: peer.from,
                running: route.remote,
                refused,
            }));
        }
        Ok(())
    }

    pub fn handle_data(
        &mut self,
        now: Instant,
        local: &mut Local,
        route: Route,
        packet: &Packet,
    ) -> Result<(), DropCause> {
        let id = packet.header.session;
        let mut buffer = [0; MAX_DATAGRAM];
        let newcomer = self.contest.as_mut().map(|contest| &mut contest.newcomer);
        let mut links = self.link.iter_mut().chain(newcomer);
        let known = links.find_map(|link| Some((link.process, link.session(id)?)));
        let (process, opened) = match known {
            Some((process, session)) => (process, session.open(packet, &mut buffer)?),
            None => {
                let place = self.offers.iter().position(|o| o.session.id == id);
                let place = place.ok_or(DropCause::UnknownLink)?;
                let opened = self.offers[place].session.open(packet, &mut buffer)?;
                let offer = self.offers.remove(place).ok_or(DropCause::UnknownLink)?;
                self.establish(now, local, route, offer.process, offer.session);
                (offer.process, opened)
            }
        };
        self.trouble = None;
        match (&mut self.link, &mut self.contest) {
            (Some(link), _) if link.process == process => {
                link.receive(now, local, route, &opened, true)
            }
            (_, Some(contest)) => contest.newcomer.receive(now, local, route, &opened, false),
            _ => Err(DropCause::UnknownLink),
        }
    }

    /// Files a session that is proven fresh, and gives the link that it joined.
    fn establish(
        &mut self,
        now: Instant,
        local: &mut Local,
        route: Route,
        process: u64,
        session: Session,
    ) -> &mut Link {
        local.traffic.handshakes += 1;
        self.trouble = None;
        let fresh = || Link::new(now, NodeId::of(&self.name), process, route);
        // Two processes cannot hold one address, so a new one there is a restart.
        let replaced =
            |link: &mut Link| link.process != process && link.route.remote == route.remote;
        if self.link.take_if(replaced).is_some() {
            // A pong from before this process started does not show that the two overlap.
            self.contest = None;
        }
        let known = self.link.get_or_insert_with(fresh);
        let link = if known.process == process {
            self.dialer.stop();
            known
        } else {
            self.contest
                .take_if(|contest| contest.newcomer.process != process);
            let contest = || Box::new(Contest::new(now, local, fresh()));
            &mut self.contest.get_or_insert_with(contest).newcomer
        };
        link.add(now, route, session);
        link
    }

    pub fn handle_rejection(
        &mut self,
        now: Instant,
        local: &mut Local,
        header: Header,
    ) -> Result<(), DropCause> {
        let of_hello = self.dialer.handshake(header.session).is_some();
        let of_data = self
            .link
            .as_ref()
            .is_some_and(|link| link.uses(header.session));
        match header.kind {
            Kind::UnknownLink if of_data => match &mut self.contest {
                Some(contest) => contest.cut_short(now),
                None => self.dialer.want(),
            },
            Kind::OtherKey if of_hello => {
                if !self.dialer.try_next_key(now, local) {
                    self.suspect(now, local, LinkTrouble::OtherKey);
                }
            }
            Kind::OtherVersion if of_hello || of_data => {
                self.suspect(now, local, LinkTrouble::OtherVersion(header.version));
            }
            Kind::OtherName if of_hello => self.suspect(now, local, LinkTrouble::OtherName),
            Kind::OtherName if of_data => self.dialer.want(),
            _ => return Err(DropCause::UnknownLink),
        }
        Ok(())
    }

    /// Runs its timers and sends what is ready. Gives the time at which to do so again.
    pub fn advance(&mut self, now: Instant, local: &mut Local) -> Option<Instant> {
        self.offers
            .retain(|o| o.session.expires.is_none_or(|at| now < at));
        while self.waiting.front().is_some_and(|first| now >= first.0) {
            self.drop_oldest(local);
        }
        if let Some(link) = &mut self.link {
            self.contest
                .take_if(|contest| contest.advance(now, local, &self.name, link));
            for (_, message) in std::mem::take(&mut self.waiting) {
                link.send(now, local, &message);
            }
            self.waiting_bytes = 0;
            link.advance(now, local);
            if link.is_outdated() {
                self.dialer.want();
            }
            if link.sessions.is_empty() {
                self.link = self.contest.take().map(|contest| contest.newcomer);
            }
        }
        let routes = routes(self.link.as_ref(), &self.addresses);
        self.dialer.advance(now, local, &self.name, routes);
        let timers = [
            self.dialer.poll_timeout(),
            self.link.as_ref().and_then(Link::poll_timeout),
            self.contest.as_ref().map(|contest| contest.poll_timeout()),
            self.waiting.front().map(|first| first.0),
            self.offers.iter().filter_map(|o| o.session.expires).min(),
        ];
        timers.into_iter().flatten().min()
    }
}

fn routes(link: Option<&Link>, addresses: &[SocketAddr]) -> impl Iterator<Item = Route> {
    // A hello leaves from whichever address the system picks: the last one may be gone.
    let heard = link.map(|link| link.route.remote);
    let listed = addresses.iter().copied().filter(move |&a| Some(a) != heard);
    heard.into_iter().chain(listed).map(Route::from)
}

/// The memory that a waiting message takes.
fn weight(message: &[u8]) -> usize {
    message.len() + 64
}
