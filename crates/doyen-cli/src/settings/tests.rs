use std::fmt::Write;

use clap::Parser;
use doyen::Role;

use super::*;
use crate::job::{OnExit, Probe};

const MEMBERS: &str = "[members]\na = '127.0.0.1:1'\nb = '127.0.0.1:2'\n";

#[derive(Parser)]
struct Typed {
    #[command(flatten)]
    flags: Flags<true>,
}

fn read(flags: &str, text: &str) -> anyhow::Result<Settings> {
    let words = ["doyen"].into_iter().chain(flags.split_whitespace());
    let overrides = Typed::try_parse_from(words)?.flags.0;
    Sources {
        overrides,
        ..Sources::default()
    }
    .parse(Some("/srv/doyen.toml".as_ref()), text)
}

const FULL: &str = r#"key-file = "doyen.key"
lease = "2s"
algorithm = "ring"
stop-timeout = "1m"

[members]
web1 = { address = "127.0.0.1", priority = 10 }
web2 = "127.0.0.2"
tiny = { address = "localhost:9", role = "non-voter" }

[elections.relay]
command = ["./relay", "--Verbose "]
preempt = "never"
on-exit = "restart"
check = { command = ["./healthy"], interval = "5s", fall = 1 }
on-start = "ip addr add '127.0.0.9/8' dev lo"

[elections.backup]
schedule = "0 3 * * *"
stop-timeout = "1h"
candidates = ["web2"]
command = ["backup"]
"#;

#[test]
fn a_file_with_any_one_character_lost_is_read_or_refused_with_a_message() {
    let mut refused = 0;
    for place in 0..FULL.len() {
        let text = [&FULL[..place], &FULL[place + 1..]].concat();
        if let Err(error) = Sources::default().parse(None, &text) {
            assert!(!error.to_string().is_empty());
            refused += 1;
        }
    }
    assert!((FULL.len() / 2..FULL.len()).contains(&refused), "{refused}");
}

#[test]
fn a_full_file_is_read() {
    let settings = read("", FULL).unwrap();
    assert_eq!(settings.key_file.unwrap(), Path::new("/srv/doyen.key"));
    let members: Vec<_> = settings
        .members
        .iter()
        .map(|m| (m.address.as_str(), m.priority, m.role))
        .collect();
    assert_eq!(
        members,
        [
            ("127.0.0.1:7370", 10, Role::Voter),
            ("127.0.0.2:7370", 0, Role::Voter),
            ("localhost:9", 0, Role::NonVoter)
        ]
    );
    let [relay, backup] = &settings.elections[..] else {
        panic!()
    };
    assert_eq!(
        relay.spec.command.clone().unwrap(),
        ["/srv/relay", "--Verbose "]
    );
    assert_eq!(
        relay.spec.on_start.clone().unwrap(),
        ["ip", "addr", "add", "127.0.0.9/8", "dev", "lo"]
    );
    assert_eq!(
        (relay.spec.preempt, relay.spec.on_exit),
        (None, OnExit::Restart)
    );
    assert_eq!(relay.spec.grace, Duration::from_millis(500));
    let check = relay.spec.check.as_ref().unwrap();
    assert_eq!(
        (
            &check.probe,
            check.interval.as_secs(),
            check.fall,
            check.rise
        ),
        (&Probe::Command(vec!["/srv/healthy".into()]), 5, 1, 2)
    );
    assert_eq!(
        (
            relay.spec.stop_timeout.as_secs(),
            backup.spec.stop_timeout.as_secs()
        ),
        (60, 3600)
    );
    assert!(backup.spec.schedule.is_some());
    assert_eq!(backup.candidates.as_ref().unwrap()[0].as_str(), "web2");
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let clean = format!("{:?}", read("", FULL).unwrap());
    let variants = [
        FULL.replace('\n', "\r\n"),
        format!("\u{feff}{FULL}"),
        FULL.replace('\n', " \t\n  ")
            .replace("\"2s\"", "\" 2000 MS \""),
        FULL.replace("[members]", "[Members]")
            .replace("lease", "LEASE")
            .replace("\"ring\"", "\"Ring \""),
        FULL.replace("key-file", "key_file")
            .replace("non-voter", "Non_Voter")
            .replace("never", "Never"),
        FULL.replace("[\"web2\"]", "\" WEB2, \"")
            .replace("= 10", "= \"10\""),
    ];
    for text in variants {
        assert_eq!(format!("{:?}", read("", &text).unwrap()), clean, "{text}");
    }
}

#[test]
fn flags_say_all_that_the_members_table_can() {
    let flags = "--peers a=127.0.0.1,b=127.0.0.2 --peers c=127.0.0.3 --priority a=10,b=-1 --witness c --non-voter B --node A";
    let settings = read(flags, FULL.split("[elections").next().unwrap()).unwrap();
    let members: Vec<_> = settings
        .members
        .iter()
        .map(|m| (m.name.as_str(), m.priority, m.role))
        .collect();
    assert_eq!(
        members,
        [
            ("a", 10, Role::Voter),
            ("b", -1, Role::NonVoter),
            ("c", 0, Role::Witness)
        ]
    );
    assert_eq!(settings.identify().unwrap().as_str(), "a");
}

#[test]
fn each_mistake_is_shown_at_its_place_with_a_remedy() {
    let top = |line: &str| format!("{line}\n{MEMBERS}");
    let end = |lines: &str| format!("{MEMBERS}{lines}\n");
    let cases = [
        (top("leese = '1s'"), "1:1", "did you mean `lease`?"),
        (top("lease = 1500"), "1:9", "has no unit"),
        (top("lease = 1.5s"), "1:", "straight quotes"),
        (top("lease\u{a0}= '1s'"), "1:", "U+00A0"),
        (top("lease = '1ms'"), "1:9", "from 7ms to 10m"),
        (top("lease = '1s'\nLease = '2s'"), "2:1", "given twice"),
        (
            top("grace = '1s'"),
            "1:9",
            "at most 750ms, or a lease of 2s",
        ),
        (top("algorithm = 'raft'"), "1:13", "bully, ring, invitation"),
        (top("node = 'c'"), "1:8", "choose from a, b"),
        (top("command = ['x']"), "1:1", "[elections.default]"),
        (top("http = 'everywhere'"), "1:8", "an IP address"),
        (top("priority = 10"), "1:12", "NAME=NUMBER"),
        (top("witness = ['a', 'b']"), "2:1", "none could lead"),
        (end("a = '127.0.0.3'"), "4:1", "given twice"),
        (end("A = '127.0.0.3'"), "4:1", "listed twice"),
        (end("c = '127.0.0.1:1'"), "1:1", "own host or port"),
        (end("c = '127.0.0.1:99999'"), "4:5", "1 to 65535"),
        (
            end("c = { adress = 'x' }"),
            "4:7",
            "did you mean `address`?",
        ),
        (end("c.example.com = '127.0.0.3'"), "4:3", "needs quotes"),
        (end("algorithm = 'ring'"), "4:1", "above the first table"),
        (end("witness = 'b'"), "4:11", "above the first table"),
        (
            end("[elections.x]\nlease = '1s'"),
            "5:1",
            "above the first table",
        ),
        (end("[elections.x]\ncommand = 'a > log'"), "5:11", "sh -c"),
        (end("[elections.x]\ncommand = []"), "5:11", "empty"),
        (
            end("[elections.x]\nschedule = '* * * * *'"),
            "5:12",
            "nothing to run",
        ),
        (
            end("[elections.x]\ncheck = { fall = 2 }"),
            "5:9",
            "exactly one of",
        ),
        (end("[elections.'a b']"), "4:12", "is not a name"),
    ];
    for (text, place, remedy) in cases {
        let error = read("", &text).unwrap_err().to_string();
        assert!(
            error.contains(&format!("/srv/doyen.toml:{place}")) && error.contains(remedy),
            "{text}\n{error}"
        );
    }
    let error = read("--lease soon", MEMBERS).unwrap_err().to_string();
    assert!(
        error.starts_with("--lease: \"soon\" is not a duration"),
        "{error}"
    );
}

#[test]
fn a_host_that_could_be_several_members_is_asked_which() {
    let error = read("", MEMBERS)
        .unwrap()
        .identify()
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("(a, b)") && error.contains("--node"),
        "{error}"
    );
}

#[test]
fn a_thousand_members_and_ten_thousand_elections_fit() {
    let mut text = "[members]\n".to_owned();
    for member in 1..=1000 {
        writeln!(text, "node{member} = '127.0.0.1:{member}'").unwrap();
    }
    for election in 0..10_000 {
        writeln!(text, "[elections.shard{election}]\ncommand = ['worker', '{election}']\ncandidates = ['node9']").unwrap();
    }
    let settings = read("", &text).unwrap();
    assert_eq!(
        (settings.members.len(), settings.elections.len()),
        (1000, 10_000)
    );
}

#[test]
fn deep_nesting_is_refused() {
    for depth in [20, 100_000] {
        let text = format!("peers = {}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(read("", &text).unwrap_err().to_string().len() < 2000);
    }
}

#[test]
fn the_reference_lists_the_real_settings_commands_and_flags() {
    use clap::CommandFactory;
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference.md");
    let page = std::fs::read_to_string(page).unwrap();
    let rows = |heading: &str| -> Vec<&str> {
        let section = page
            .split("\n## ")
            .find(|section| section.starts_with(heading))
            .unwrap();
        section
            .lines()
            .filter_map(|line| line.strip_prefix("| `"))
            .collect()
    };
    let first_word = |row: &&str| row.split([' ', '`']).next().unwrap().to_owned();
    let settings: Vec<_> = table::SETTINGS.iter().map(|setting| setting.name).collect();
    assert_eq!(
        rows("Settings").iter().map(first_word).collect::<Vec<_>>(),
        settings
    );

    let (mut cli, rows) = (
        crate::Cli::command().disable_help_subcommand(true),
        rows("Commands"),
    );
    cli.build();
    for row in &rows {
        assert!(
            cli.find_subcommand(first_word(row)).is_some(),
            "no such command: {row}"
        );
    }
    for command in cli
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        let text: String = rows
            .iter()
            .filter(|row| first_word(row) == command.get_name())
            .copied()
            .collect();
        assert!(!text.is_empty(), "{} is not listed", command.get_name());
        let family = || [command].into_iter().chain(command.get_subcommands());
        let flags: Vec<_> = family()
            .flat_map(|command| command.get_arguments())
            .filter(|flag| !flag.is_hide_set())
            .filter_map(|flag| flag.get_long())
            .collect();
        for named in text
            .split("--")
            .skip(1)
            .filter_map(|rest| rest.split([' ', '`', ']']).next())
        {
            assert!(
                named.is_empty() || flags.contains(&named),
                "{} has no --{named}",
                command.get_name()
            );
        }
        // The simulator and the demo have pages of their own.
        let shared = |flag: &str| {
            settings.contains(&flag)
                || ["config", "help"].contains(&flag)
                || ["sim", "demo"].contains(&command.get_name())
        };
        for flag in flags.iter().filter(|flag| !shared(flag)) {
            assert!(
                text.contains(&format!("--{flag}")),
                "{} --{flag} is not listed",
                command.get_name()
            );
        }
    }
}
