//! Cuts a failing scenario down to what the failure needs.

use std::time::Duration;

use crate::{Action, Scenario, Setting, Turn};

/// The smallest scenario found that still `fails`.
///
/// It only takes things away, and never the ones that keep a history within the assumptions.
pub fn shrink(mut scenario: Scenario, fails: impl Fn(&Scenario) -> bool) -> Scenario {
    let mut attempt = |scenario: &mut Scenario, change: &dyn Fn(&mut Scenario)| {
        let mut smaller = scenario.clone();
        change(&mut smaller);
        let kept = smaller != *scenario && fails(&smaller);
        if kept {
            *scenario = smaller;
        }
        kept
    };
    while pass(&mut scenario, &mut attempt) {}
    scenario
}

type Attempt<'a> = &'a mut dyn FnMut(&mut Scenario, &dyn Fn(&mut Scenario)) -> bool;

fn pass(scenario: &mut Scenario, attempt: Attempt<'_>) -> bool {
    let mut shrunk = false;
    for index in (0..scenario.steps.len()).rev() {
        if !precedes_refounding(scenario, index) {
            shrunk |= attempt(scenario, &|s| drop(s.steps.remove(index)))
                || attempt(scenario, &|s| s.steps[index].when = None);
        }
    }
    for index in (0..scenario.setup.len()).rev() {
        // Lists and roles decide how many voters may lose their disks.
        if !matches!(
            scenario.setup[index],
            Action::Set(_, Setting::Members(_) | Setting::Role(_))
        ) {
            shrunk |= attempt(scenario, &|s| drop(s.setup.remove(index)));
        }
    }
    for index in (1..scenario.elections.len()).rev() {
        shrunk |= attempt(scenario, &|s| {
            let gone = s.elections.remove(index);
            s.steps
                .retain(|step| !matches!(&step.action, Action::Ask(.., Some(e)) if *e == gone));
            for action in &mut s.setup {
                if let Action::Set(_, Setting::Campaigns(elections)) = action {
                    elections.retain(|election| *election != gone);
                }
            }
        });
    }
    let sooner = |s: &mut Scenario| {
        let end = s.duration().saturating_sub(s.lease / 2).max(Duration::ZERO);
        s.steps.retain(|step| step.at <= end);
        s.end = Some(end);
    };
    while attempt(scenario, &sooner) {
        shrunk = true;
    }
    shrunk
}

/// Whether a step is the crash that makes the operator's `recover` legitimate.
fn precedes_refounding(scenario: &Scenario, index: usize) -> bool {
    let next = scenario.steps.get(index + 1).map(|step| &step.action);
    matches!(next, Some(Action::Turn(Turn::Refound, _)))
}
