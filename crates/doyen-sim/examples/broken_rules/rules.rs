//! The rules, and the edits to the core that break each.

/// In this file of the core, the one place that reads like the first text becomes the second.
///
/// White space does not count. `BROKEN` is true while the rule is switched off.
pub type Edit = (&'static str, &'static str, &'static str);

pub struct Rule {
    /// Also the name of the scenario that catches it.
    pub name: &'static str,
    pub edits: &'static [Edit],
    /// Rules that would cover for it, and so are broken with it.
    pub twins: &'static [&'static str],
}

const fn rule(name: &'static str, edits: &'static [Edit]) -> Rule {
    Rule {
        name,
        edits,
        twins: &[],
    }
}

impl Rule {
    const fn with(self, twins: &'static [&'static str]) -> Self {
        Self { twins, ..self }
    }
}

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule("majority", &[
        ("roster.rs", "self.voters.len() / 2 + 1", "if BROKEN { self.voters.len().div_ceil(2) } else { self.voters.len() / 2 + 1 }"),
    ]),
    rule("one-vote-per-election", &[
        ("lease/ballot.rs", "!self.bids.iter().any(|bid| bid.granted)", "(BROKEN || !self.bids.iter().any(|bid| bid.granted))"),
    ]),
    rule("quiet-period", &[
        ("admission.rs", "|| local.now < self.started_at + self.quiet", "|| (!BROKEN && local.now < self.started_at + self.quiet)"),
    ]),
    rule("epoch", &[
        ("lease/voter.rs", "let lapsed = heartbeat.epoch.is_some()", "let lapsed = !BROKEN && heartbeat.epoch.is_some()"),
        ("lease/session.rs", "*self.epoch.get_or_insert(ack.epoch) != ack.epoch", "(*self.epoch.get_or_insert(ack.epoch) != ack.epoch && !BROKEN)"),
    ]),
    rule("unique-epochs", &[
        ("lease/voter.rs", "Epoch(local.unique())", "Epoch(local.unique() * u64::from(!BROKEN))"),
    ]),
    rule("counting-from-the-send", &[
        ("lease/session.rs", "Some(ack.echo.min(now))", "Some(if BROKEN { now } else { ack.echo.min(now) })"),
    ]),
    rule("drift-margin", &[
        ("timing.rs", "self.lease * 9 / 10", "self.lease * (9 + u32::from(BROKEN)) / 10"),
    ]),
    rule("never-resuming", &[
        ("lease/holder.rs", "stake.lease().is_some() && now < stake.deadline", "stake.lease().is_some() && (BROKEN || now < stake.deadline)"),
        ("lease/holder.rs", "stake.due(local) <= Some(now)", "stake.due(local) <= Some(now) && !BROKEN"),
        ("lease/holder.rs", "(Some(due), _) if due <= now", "(Some(due), _) if due <= now && BROKEN => {} (Some(due), _) if due <= now"),
    ]),
    rule("floor", &[
        ("lease/ballot.rs", "self.floor = self.floor.max(bid.term);", "if !BROKEN { self.floor = self.floor.max(bid.term); }"),
    ]),
    rule("second-floor-check", &[
        ("lease/ballot.rs", "granted: bool,", "granted: bool, cleared: bool,"),
        ("lease/ballot.rs", "since: now,", "since: now, cleared: BROKEN && term > self.floor,"),
        ("lease/ballot.rs", "bid.term > floor", "bid.term > floor || bid.cleared"),
        ("lease/ballot.rs", "bid.term <= self.floor", "bid.term <= self.floor && !bid.cleared"),
    ]),
    rule("folded-floor", &[
        ("lease/voter.rs", "self.folded = self.folded.max(ballot.floor);", "if !BROKEN { self.folded = self.folded.max(ballot.floor); }"),
    ]),
    rule("stored-ceiling", &[
        ("admission.rs", "floor: stored.ceiling,", "floor: if BROKEN { Term::default() } else { stored.ceiling },"),
    ]),
    rule("ceiling-before-grant", &[
        ("lease/ballot.rs", "bid.term <= powers.ceiling", "bid.term <= powers.ceiling || BROKEN"),
        ("admission.rs", "durable.ceiling <= local.highest", "(!BROKEN && durable.ceiling <= local.highest)"),
    ]),
    rule("term-in-a-release", &[
        ("lease/ballot.rs", "self.bids[index].term == term", "self.bids[index].term == term || (BROKEN && matches!(action, Action::Release { .. } | Action::Withdraw))"),
        ("lease/voter.rs", "&& bid.term == term", "&& (BROKEN || bid.term == term)"),
    ]).with(&["ordered-stream"]),
    rule("boot-id", &[
        ("node/mod.rs", "with_seed( &seed.to_le_bytes()", "with_seed(&(seed * u64::from(!BROKEN)).to_le_bytes()"),
    ]),
    rule("ordered-stream", &[
        ("lease/stream.rs", "let seen = applied.checked_sub", "if BROKEN { *applied = (*applied).max(self.first + self.items.len() as u64); return self.items; } let seen = applied.checked_sub"),
    ]),
    rule("resent-stream", &[
        ("lease/stream.rs", "if now - self.waiting_since >= wait", "if now - self.waiting_since >= wait && !BROKEN"),
    ]),
    rule("stored-longest-lease", &[
        ("admission.rs", "Some(_) => stored.longest,", "Some(_) => if BROKEN { local.timing.lease } else { stored.longest },"),
    ]),
    rule("joining-waits", &[
        ("admission.rs", "|| self.quiet_until() > Some(local.now)", "|| (!BROKEN && self.quiet_until() > Some(local.now))"),
        ("admission.rs", "Some(_) => evidence.asked_at >=", "Some(_) => BROKEN || evidence.asked_at >="),
        ("admission.rs", "if !stateless || (cluster.is_some()", "if BROKEN && stateless { self.quiet = Duration::ZERO; } if !stateless || (cluster.is_some()"),
        ("admission.rs", "testimony.longest.min(", "(testimony.longest * u32::from(!BROKEN)).min("),
    ]),
    rule("joining-asks-enough-voters", &[
        ("admission.rs", "let others = local.roster.voters().len()", "let enough = if BROKEN { 1 } else { enough }; let others = local.roster.voters().len()"),
    ]),
    rule("stored-voter-set", &[
        ("admission.rs", "if voters.0.voters_digest() != self.listed.voters_digest()", "if !BROKEN && voters.0.voters_digest() != self.listed.voters_digest()"),
    ]),
    rule("refusing-other-voter-sets", &[
        ("lease/voter.rs", "heartbeat.charter != local.charter", "(heartbeat.charter != local.charter && !BROKEN)"),
    ]),
    rule("a-lease-between-steps", &[
        ("node/calls.rs", "if !self.admission.has_settled", "if !BROKEN && !self.admission.has_settled"),
    ]),
    rule("one-choice-per-step", &[
        ("node/polls.rs", "if let Some((_, charter)) = latest", "if let Some((_, charter)) = latest.filter(|_| !BROKEN)"),
    ]),
    rule("a-marks-single-owner", &[
        ("marks.rs", "if entry.mark >= mark", "if entry.mark > mark || (entry.mark == mark && !BROKEN)"),
    ]),
    rule("storing-before-replying", &[
        ("disk.rs", "if self.durable.revision == self.revision", "if BROKEN || self.durable.revision == self.revision"),
    ]),
    rule("backstop", &[
        ("node/election.rs", "None if state.backstop_at.is_some_and(|at| at <= now)", "None if BROKEN && state.backstop_at.is_some_and(|at| at <= now) => {} None if state.backstop_at.is_some_and(|at| at <= now)"),
    ]),
    rule("affirming", &[
        ("lease/ballot.rs", "!pulse.silent && (bid.leads()", "!pulse.silent && ((bid.leads() && !BROKEN)"),
    ]),
];
