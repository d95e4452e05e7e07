//! Keeps the trace, if one is wanted. Nothing here changes what happens.

use doyen_core::{Event, Message, Nomination};

use super::host::Input;
use super::network::Packet;
use super::{Time, World};
use crate::narration::narrate;
use crate::{
    Action, Beat, Detail, FailureKind, Fate, Flight, Life, Links, Nodes, Number, Numbers, State,
    Trace,
};

#[derive(Clone, Debug)]
enum Clause {
    Said(String),
    /// One message, by its label, to these nodes.
    Sends(String, Vec<Number>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Recorder {
    detail: Detail,
    trace: Trace,
    entries: usize,
    /// The beat that is being told: its time and host, and its clauses so far.
    teller: (Time, usize),
    clauses: Vec<(Detail, Clause)>,
    /// Whether a timer began the beat, and the words for that if the algorithm then acts.
    timed_out: bool,
    prelude: Option<String>,
    /// By host, as last recorded.
    lives: Vec<Option<Life>>,
    states: Vec<Option<State>>,
    /// By host, the node that has not acknowledged its ring token.
    hops: Vec<Option<Number>>,
}

impl World<'_> {
    pub(super) fn start_recording(&mut self) {
        let (Some(detail), hosts) = (self.options.trace, self.hosts.len()) else {
            return;
        };
        self.recorder = Some(Box::new(Recorder {
            detail,
            lives: vec![None; hosts],
            states: vec![None; hosts],
            hops: vec![None; hosts],
            ..Recorder::default()
        }));
        (0..hosts).for_each(|place| self.record_rest(place));
    }

    pub(super) fn finish_recording(&mut self) -> Option<Trace> {
        self.end_beat();
        Some(self.recorder.take()?.trace)
    }

    /// Adds this many entries to the trace.
    fn write(&mut self, entries: usize, add: impl FnOnce(&mut Trace)) {
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        add(&mut recorder.trace);
        recorder.entries += entries;
        if recorder.entries > self.options.max_trace {
            let limit = self.options.max_trace;
            self.fail(
                FailureKind::Limit,
                format!("the trace is past its limit of {limit} entries"),
            );
        }
    }

    fn end_beat(&mut self) {
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        let prelude = recorder.prelude.take();
        recorder.timed_out = false;
        let Some(least) = recorder.clauses.iter().map(|(detail, _)| *detail).min() else {
            return;
        };
        let told = recorder
            .clauses
            .drain(..)
            .map(|(detail, clause)| match clause {
                Clause::Said(text) => (detail, text),
                Clause::Sends(label, mut to) => {
                    to.sort_unstable();
                    to.dedup();
                    (detail, format!("sends {label} to {}", Numbers(&to)))
                }
            });
        let clauses = prelude
            .filter(|_| least == Detail::Algorithm)
            .map(|text| (least, text))
            .into_iter()
            .chain(told)
            .collect();
        let (at, place) = recorder.teller;
        let beat = Beat {
            at: self.since_zero(at),
            node: Some(self.hosts[place].number),
            clauses,
        };
        self.write(1, |trace| trace.beats.push(beat));
    }

    /// The recorder, ready for more of this host's beat, if this detail is recorded.
    fn telling(&mut self, place: usize, detail: Detail) -> Option<&mut Recorder> {
        let teller = (self.now, place);
        if self
            .recorder
            .as_ref()
            .filter(|recorder| detail <= recorder.detail)?
            .teller
            != teller
        {
            self.end_beat();
        }
        let recorder = self.recorder.as_deref_mut()?;
        recorder.teller = teller;
        Some(recorder)
    }

    fn say(&mut self, place: usize, detail: Detail, clause: impl Into<String>) {
        if let Some(recorder) = self.telling(place, detail) {
            recorder.clauses.push((detail, Clause::Said(clause.into())));
        }
    }

    /// Gives the message's place in the trace.
    #[inline]
    pub(super) fn record_send(
        &mut self,
        packet: &Packet,
        arrives: Time,
        fate: Fate,
        copy: bool,
    ) -> Option<u32> {
        self.recorder.as_ref()?;
        self.record_flight(packet, arrives, fate, copy)
    }

    fn record_flight(
        &mut self,
        packet: &Packet,
        arrives: Time,
        fate: Fate,
        copy: bool,
    ) -> Option<u32> {
        let (from, message) = (usize::from(packet.from), &packet.message);
        let (to, detail) = (
            self.hosts[usize::from(packet.to)].number,
            Detail::of(message.class()),
        );
        self.telling(from, detail)?;
        let flight = Flight {
            from: self.hosts[from].number,
            to,
            kind: message.kind(),
            class: message.class(),
            note: self.note(from, message),
            sent: self.now(),
            arrives: self.since_zero(arrives),
            fate,
            copy,
            bytes: self.scratch.len(),
        };
        let (recorder, label) = (self.recorder.as_mut()?, flight.label());
        let is_token = matches!(message, Message::Nomination(Nomination::Ring(_)))
            && detail == Detail::Algorithm;
        let skipped = is_token.then(|| recorder.hops[from].replace(to)).flatten();
        if recorder.timed_out && recorder.prelude.is_none() {
            recorder.prelude = match skipped {
                Some(skipped) => Some(format!("hears nothing from {skipped}")),
                None => (flight.kind == "election").then(|| "starts an election".to_owned()),
            };
        }
        let same = recorder
            .clauses
            .iter_mut()
            .rev()
            .find_map(|(_, clause)| match clause {
                Clause::Sends(told, receivers) if *told == label => Some(receivers),
                _ => None,
            });
        match same {
            _ if copy => {}
            Some(receivers) => receivers.push(to),
            None => recorder
                .clauses
                .push((detail, Clause::Sends(label, vec![to]))),
        }
        let place = recorder.trace.flights.len();
        self.write(1, |trace| trace.flights.push(flight));
        u32::try_from(place).ok()
    }

    pub(super) fn record_fate(&mut self, packet: &Packet, fate: Fate) {
        if let (Some(recorder), Some(flight)) = (&mut self.recorder, packet.flight) {
            recorder.trace.flights[flight as usize].fate = fate;
        }
    }

    pub(super) fn record_input(&mut self, place: usize, input: &Input) {
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        match input {
            Input::Message(packet) => {
                if packet.message.kind() == "received" {
                    recorder.hops[place] = None;
                }
                if let Some(flight) = packet.flight.map(|at| &recorder.trace.flights[at as usize]) {
                    let clause = format!("gets {} from {}", flight.label(), flight.from);
                    self.say(place, Detail::of(packet.message.class()), clause);
                }
            }
            Input::Timeout => {
                let prelude = self.what_ran_out(place);
                if let Some(recorder) = self.telling(place, Detail::Algorithm) {
                    (recorder.timed_out, recorder.prelude) = (true, prelude);
                }
            }
            _ => {}
        }
    }

    pub(super) fn record_event(&mut self, place: usize, event: &Event) {
        if self.recorder.is_none() {
            return;
        }
        if let Event::Regrouped(group) = event
            && group.id.coordinator == self.hosts[place].id
        {
            let (at, group) = (self.now(), self.group_view(group));
            self.write(1 + group.members.len() / 16, |trace| {
                trace.groups.push((at, group))
            });
        }
        if let Some((detail, clause)) = self.clause(place, event) {
            self.say(place, detail, clause);
        }
    }

    pub(super) fn record_work_end(&mut self, place: usize, election: usize, killed: bool) {
        if self.recorder.is_some() {
            let within = self.within(&self.scenario.elections[election]);
            let how = if killed {
                "has its work killed at the deadline"
            } else {
                "stops working"
            };
            self.say(place, Detail::Algorithm, format!("{how}{within}"));
        }
    }

    pub(super) fn record_start(&mut self, place: usize) {
        if let Some(recorder) = &mut self.recorder {
            recorder.hops[place] = None;
        }
        self.say(place, Detail::Lease, "starts");
    }

    pub(super) fn record_exit(&mut self, place: usize) {
        self.say(place, Detail::Algorithm, "exits");
        self.record_rest(place);
    }

    /// A node has done all that it does for now.
    #[inline]
    pub(super) fn record_rest(&mut self, place: usize) {
        if self.recorder.is_some() {
            self.end_beat();
            self.record_state(place);
        }
    }

    fn record_state(&mut self, place: usize) {
        let (host, at) = (&self.hosts[place], self.now());
        let number = host.number;
        let life = match (&host.node, &host.paused) {
            (None, _) => Life::Down,
            (_, Some(_)) => Life::Paused,
            (_, None) => Life::Up,
        };
        let state = self.options.states.then(|| self.state(place));
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        let new_life = recorder.lives[place].replace(life) != Some(life);
        let new_state = state.filter(|state| recorder.states[place].as_ref() != Some(state));
        if let Some(state) = new_state {
            recorder.states[place] = Some(state.clone());
            self.write(1, |trace| trace.states.push((at, number, state)));
        }
        if new_life {
            self.write(1, |trace| trace.lives.push((at, number, life)));
        }
    }

    fn state(&self, place: usize) -> State {
        let host = &self.hosts[place];
        let Some(node) = &host.node else {
            return State::default();
        };
        let activity = node.activity(&self.scenario.elections[0]);
        let timer = activity.and_then(|(_, due)| due);
        State {
            standing: Some(node.standing()),
            activity: activity.map(|(doing, _)| doing),
            timer: timer.map(|due| self.since_zero(host.clock.reaches(due))),
            follows: self.followed(place, 0),
            group: node.group().map(|group| self.group_view(&group)),
        }
    }

    pub(super) fn record_action(&mut self, action: &Action) {
        if self.recorder.is_none() {
            return;
        }
        self.end_beat();
        let resolve = |nodes: &mut Nodes| {
            if matches!(nodes, Nodes::Leader | Nodes::Followers) {
                let places = self.select(nodes).into_iter();
                *nodes = Nodes::Listed(places.map(|place| self.hosts[place].number).collect());
            }
        };
        let mut action = action.clone();
        match &mut action {
            Action::Turn(_, nodes) | Action::Set(nodes, _) | Action::Ask(nodes, ..) => {
                resolve(nodes)
            }
            Action::Partition(sides) => sides.iter_mut().for_each(resolve),
            Action::Cut(links)
            | Action::Heal(links)
            | Action::Shape(links, _)
            | Action::Lose(_, links) => {
                let Links { from, to, .. } = links;
                [from, to].into_iter().for_each(resolve);
            }
            Action::Recount | Action::Expect(_) => {}
        }
        let at = self.now();
        let beat = Beat {
            at,
            node: None,
            clauses: vec![(Detail::Algorithm, narrate(&action))],
        };
        self.write(2, |trace| {
            trace.beats.push(beat);
            trace.actions.push((at, action));
        });
    }

    pub(super) fn record_links(&mut self) {
        if self.recorder.is_none() || !self.options.states {
            return;
        }
        let places = 0..self.hosts.len();
        let pairs = places
            .clone()
            .flat_map(|from| places.clone().map(move |to| (from, to)));
        let down = pairs.filter(|(from, to)| from != to && self.network.link(*from, *to).is_down());
        let down: Vec<_> = down
            .map(|(from, to)| (self.hosts[from].number, self.hosts[to].number))
            .collect();
        let at = self.now();
        self.write(1 + down.len() / 16, |trace| trace.cuts.push((at, down)));
    }
}
