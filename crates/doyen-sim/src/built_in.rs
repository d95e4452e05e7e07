//! The scenarios that ship with the simulator. They are the files in `scenarios/`.

use crate::Scenario;

/// A scenario that ships with the simulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuiltIn {
    /// What `doyen sim run` calls it.
    pub name: &'static str,
    /// Its file.
    pub text: &'static str,
}

macro_rules! files {
    ($($name:literal,)+) => {
        &[$(BuiltIn { name: $name, text: include_str!(concat!("../scenarios/", $name, ".scenario")) },)+]
    };
}

impl BuiltIn {
    /// All of them, in an order fit for teaching.
    pub const ALL: &'static [Self] = files![
        "bully",
        "bully-best-case",
        "bully-worst-case",
        "bully-second-crash",
        "bully-comeback",
        "bully-crossed-announcements",
        "ring",
        "ring-two-initiators",
        "ring-lost-token",
        "ring-initiator-dies",
        "ring-winner-dies",
        "invitation",
        "invitation-split",
        "invitation-crash",
        "split-brain",
        "split-brain-lease",
        "frozen-leader",
        "frozen-leader-lease",
        "failover",
        "fast-failover",
    ];

    /// The one with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|known| known.name.eq_ignore_ascii_case(name))
    }

    /// Its scenario.
    pub fn scenario(self) -> Scenario {
        self.text
            .parse()
            .expect("a test reads every built-in scenario")
    }
}
