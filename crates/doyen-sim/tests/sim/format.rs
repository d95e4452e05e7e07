//! Scenarios as text.

use std::time::Duration;

use doyen_sim::{ParseError, Scenario, Span};
use proptest::prelude::*;

use crate::EVERYTHING;

fn read(text: &str) -> Scenario {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

fn duration(text: &str) -> Duration {
    read(&format!("nodes 1\nend {text}")).duration()
}

#[test]
fn every_kind_of_line_is_written_as_it_was_read() {
    assert_eq!(read(EVERYTHING).to_string(), EVERYTHING);
}

#[test]
fn a_file_as_people_save_and_type_it_reads_as_a_clean_one() {
    let clean =
        "nodes 1..5\nalgorithm ring\nloss 5% on 1 -> 2\nat 1.5s partition 1,2 | 3..5\nat 90s heal";
    let typed = "\u{feff}# A comment\r\n\r\n  ALGORITHM\tRing  # another\r\nLoss 5 % ON 1->2\r\n\
        At 1500 MS: Partition 2 , 1|3-5\r\nat 1 minute 30 seconds heal \r\nNodes 1 ..= 5\r\n";
    assert_eq!(read(typed), read(clean));
}

#[test]
fn durations_are_read_in_their_usual_spellings() {
    for spelling in [
        "1.5s",
        "1.5 s",
        "1500ms",
        "1s500ms",
        "1s 500ms",
        "1.5 sec",
        "1.5 Seconds",
        "1500000us",
        "1500000µs",
    ] {
        assert_eq!(
            duration(spelling),
            Duration::from_millis(1500),
            "{spelling}"
        );
    }
    assert_eq!(duration("0"), Duration::ZERO);
}

#[test]
fn a_mistake_is_shown_at_its_words() {
    for (line, words, message) in [
        ("at 1s crsh 3", "crsh", "is it `crash`?"),
        ("algoritm ring", "algoritm", "is it `algorithm`?"),
        ("algorithm raft", "raft", "bully, ring, invitation"),
        (
            "at 1s crash 2,9",
            "2,9",
            "there is no node 9: the nodes are 1..5",
        ),
        ("at 1s crash 4..2", "4..2", "write 2..4"),
        ("at 1 crash 3", "1", "a duration with its unit"),
        ("at -1s crash 3", "-1s", "cannot be negative"),
        ("at 9000h crash 3", "9000h", "at most a year"),
        ("at 11s crash 3", "at 11s", "after the end, at 10s"),
        ("crash 3", "crash 3", "write `at 0s crash 3`"),
        ("at 1s crash", "", "the line ends"),
        ("at 1s crash 3 now", "now", "expected the end of the line"),
        ("at 1s cut 1 2", "", "`<->` for both ways"),
        ("loss 0.05", "", "expected `%`"),
        ("loss 101%", "101%", "from 0% to 100%"),
        ("loss nan%", "nan%", "from 0% to 100%"),
        ("lease 1ms", "1ms", "from 7ms to 600s"),
        ("nodes 1..5", "nodes 1..5", "stated twice"),
        ("nodes 1..3000", "1..3000", "at most 2000 nodes"),
        ("at 0s resign 1 in other", "other", "`elections` line"),
        ("when 1 sends okay: crash 1", "okay", "a kind of message"),
        ("at 0s repeat 0 every 1s heal", "0", "1 to 100000 times"),
        ("title a\u{1b}[2J", "title", "control character"),
    ] {
        let text = format!("\u{feff}nodes 1..5\r\nend 10s\r\n{line}\r\n");
        let error = text.parse::<Scenario>().expect_err(line);
        assert_eq!(
            (error.line, &text[error.span.clone()]),
            (3, words),
            "{line}"
        );
        assert!(error.message.contains(message), "{line}: {error}");
    }
}

#[test]
fn a_text_without_nodes_or_past_the_limit_is_refused() {
    let refusal = |text: &str| text.parse::<Scenario>().unwrap_err().message;
    assert!(refusal("").contains("nodes are missing"));
    assert!(refusal(&"#".repeat(Scenario::MAX_BYTES + 1)).contains("at most"));
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_duration_is_written_exactly(nanos in 0..30_000_000_000_000_000_u64, shift in 0..50) {
        let exact = Duration::from_nanos(nanos >> shift);
        prop_assert_eq!(duration(&Span(exact).to_string()), exact);
    }

    #[test]
    fn a_damaged_file_reads_back_or_is_refused_at_a_place_within_it(
        at in 0..EVERYTHING.len(), removed in 0..8_usize, inserted in "[ a-z0-9.,|:%<>#é\n-]{0,4}",
    ) {
        let text = [&EVERYTHING[..at], &inserted, EVERYTHING.get(at + removed..).unwrap_or("")].concat();
        match text.parse::<Scenario>() {
            Ok(scenario) => prop_assert_eq!(scenario.to_string().parse(), Ok(scenario)),
            Err(ParseError { span, .. }) => prop_assert!(text.get(span).is_some()),
        }
    }
}
