//! What a job is given, and what follows when it ends by itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGHUP, SIGTERM, SIGUSR1, SIGUSR2};

use crate::support::*;

#[test]
fn on_exit_exit_gives_the_code_that_a_shell_would() {
    let mut cluster = Cluster::new(&["a"], "lease = '200ms'\non-exit = 'exit'");
    let script = cluster.path("script");
    fs::write(&script, "#!/no/such/interpreter\n").unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    for (job, code) in [("exit 7", 7), ("kill -TERM $$", 143), ("kill -40 $$", 168)] {
        cluster.start("a", &["run", "sh", "-c", job]);
        assert_eq!(cluster.node("a").wait(), code);
    }
    cluster.start("a", &["run", "./script"]);
    assert_eq!(cluster.node("a").wait(), 127);
    assert!(cluster.log("a").contains("cannot run \"./script\""));
}

#[test]
fn a_command_that_cannot_run_is_reported_by_a_node_that_does_not_lead() {
    let mut cluster = Cluster::new(&["a", "b", "c"], "");
    let cases = [
        ("no-such-program", 127, "not found"),
        ("echo hello", 127, "no shell"),
        ("./doyen.toml", 126, "not executable"),
        ("/", 126, "a directory"),
    ];
    for (program, code, cause) in cases {
        cluster.start("a", &["run", program]);
        assert_eq!(cluster.node("a").wait(), code);
        assert!(cluster.log("a").lines().last().unwrap().contains(cause));
    }
}

#[test]
fn a_crash_loop_moves_round_the_nodes_ever_more_slowly_and_all_still_vote() {
    let cluster = Cluster::running(&["--for", "0", "--exit", "7"]);
    for name in cluster.names() {
        let runs = wait_for("four runs on each node", || {
            let mut runs = cluster.record.runs();
            runs.retain(|run| run.host == name);
            (runs.len() >= 4).then_some(runs)
        });
        for (pair, wait) in runs.windows(2).zip([100, 200, 400]) {
            assert!(pair[1].first - pair[0].last >= Duration::from_millis(wait));
        }
        assert!(cluster.log(name).contains("exited with code 7"));
    }
    cluster.await_ready();
}

#[test]
fn on_exit_restart_keeps_the_lead_and_its_token() {
    let cluster = Cluster::of_three("on-exit = 'restart'", &["run", "$JOB", "--for", "20"]);
    let first = cluster.record.wait(LIMIT, |_| true).unwrap();
    let third = cluster.successor(&cluster.successor(&first));
    assert_eq!((third.host, third.token), (first.host, first.token));
}

#[test]
fn a_job_that_exits_takes_what_it_started_with_it() {
    let job = r#"setsid "$JOB" "$RECORD" --drain 50 & sleep 0.2"#;
    let cluster = Cluster::of_three("", &["run", "sh", "-c", job]);
    cluster.successor(&cluster.successor(&cluster.leader()));
}

#[test]
fn a_job_gets_its_variables_and_stdio_and_nothing_else_of_the_nodes() {
    let mut cluster = Cluster::new(&["a"], "");
    let node = r#"trap '' USR1 TTIN; DOYEN_KEY_FILE=doyen.key DOYEN_SLOT=1 NOTIFY_SOCKET=none \
        exec "$DOYEN" run "$JOB" "$RECORD" <doyen.toml >out 7<doyen.key"#;
    let mut command = cluster.command("a", "sh");
    command.args(["-c", node]);
    cluster.launch("a", command);
    let run = cluster.leader();
    let job = children(cluster.node("a").guard())[0];
    let read = |file: &str| fs::read_to_string(format!("/proc/{job}/{file}")).unwrap();

    let environment = read("environ");
    let variables: Vec<_> = environment.split('\0').collect();
    let token = format!("DOYEN_TOKEN={}", run.token.unwrap());
    for wanted in ["DOYEN_NODE=a", "DOYEN_ELECTION=default", &token] {
        assert!(variables.contains(&wanted), "{wanted}");
    }
    for withheld in ["DOYEN_KEY", "DOYEN_SLOT", "NOTIFY_SOCKET"] {
        assert!(!environment.contains(withheld), "{withheld}");
    }

    let descriptors = fs::read_dir(format!("/proc/{job}/fd")).unwrap();
    let open = descriptors.map(|entry| fs::read_link(entry.unwrap().path()).unwrap());
    let expected = ["doyen.toml", "out", "a.log", "record"].map(|name| cluster.path(name));
    assert_eq!(open.collect::<Vec<_>>(), expected);

    // The recording job, being Rust, ignores SIGPIPE by itself.
    let status = read("status");
    assert!(status.contains("SigBlk:\t0000000000000000"), "{status}");
    assert!(status.contains("SigIgn:\t0000000000001000"), "{status}");
    let scheduling = |pid| stat(pid).map(|stat| [18, 39, 40].map(|field| stat[field].clone()));
    assert_eq!(scheduling(job), scheduling(cluster.node("a").pid()));
}

#[test]
fn signals_are_passed_on_and_the_stop_signal_may_be_chosen() {
    let job = r#"for signal in HUP USR1 USR2; do trap "echo $signal >>got" $signal; done
        trap 'echo QUIT >>got; exit' QUIT; echo >got; while :; do sleep 0.01 & wait; done"#;
    let mut cluster = Cluster::new(&["a"], "stop-signal = 'quit'");
    // The tests themselves may run under `nohup`.
    let mut command = cluster.command("a", "env");
    command.args(["--default-signal=HUP", DOYEN, "run", "sh", "-c", job]);
    cluster.launch("a", command);
    let steps = [
        ("", SIGHUP),
        ("HUP", SIGUSR1),
        ("USR1", SIGUSR2),
        ("USR2", SIGTERM),
    ];
    for (last, next) in steps {
        wait_until(last, || cluster.read("got").lines().last() == Some(last));
        cluster.node("a").signal(next);
    }
    cluster.node("a").wait();
    assert_eq!(cluster.read("got"), "\nHUP\nUSR1\nUSR2\nQUIT\n");
}

#[test]
fn a_job_that_outlasts_the_stop_timeout_is_killed() {
    let mut cluster = Cluster::new(&["a"], "stop-timeout = '100ms'");
    cluster.start("a", &["run", "$JOB", STUBBORN[0], STUBBORN[1]]);
    cluster.leader();
    cluster.node("a").signal(SIGTERM);
    assert_eq!(cluster.node("a").wait(), 137);
}

#[test]
fn term_to_every_process_at_once_still_drains_the_job() {
    let mut cluster = Cluster::new(&["a"], "");
    cluster.start("a", &["run", "$JOB", "--drain", "100", "--exit", "5"]);
    cluster.leader();
    cluster.node("a").signal_all(SIGTERM);
    assert_eq!(cluster.node("a").wait(), 5);
}

#[test]
fn an_election_with_nothing_to_run_is_led_without_a_guard() {
    let mut cluster = Cluster::new(&["a"], "[elections.default]");
    cluster.start("a", &["serve"]);
    wait_until("the node to lead", || cluster.leads("a"));
    assert!(children(cluster.node("a").pid()).is_empty());
    cluster.node("a").signal(SIGTERM);
    assert_eq!(cluster.node("a").wait(), 0);
}
