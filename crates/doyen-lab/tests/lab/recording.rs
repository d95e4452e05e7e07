use std::process::{Child, Command};
use std::time::Duration;

use doyen_lab::{JOB, Record};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

const LIMIT: Duration = Duration::from_secs(20);

fn record() -> (TempDir, Record) {
    let directory = TempDir::new().unwrap();
    let record = Record::create(directory.path().join("record")).unwrap();
    (directory, record)
}

fn start(record: &Record, host: &str, token: &str, options: &[&str]) -> Child {
    let mut job = Command::new(JOB);
    job.arg(record.path()).args(options);
    job.env("DOYEN_NODE", host).env("DOYEN_TOKEN", token);
    job.spawn().unwrap()
}

#[test]
fn jobs_in_turn_pass_until_a_token_falls() {
    let (_directory, record) = record();
    let run = |host, token| start(&record, host, token, &["--for", "3", "--exit", "7"]).wait();
    assert_eq!(run("a", "4").unwrap().code(), Some(7));
    run("b", "9").unwrap();
    record.judge().check().unwrap();
    run("c", "8").unwrap();
    let verdict = record.judge();
    assert_eq!((verdict.runs, verdict.overlaps.len()), (3, 0));
    assert_eq!(verdict.disorders[0].later.host, "c");
}

#[test]
fn an_overlap_far_shorter_than_the_interval_is_caught() {
    let (_directory, record) = record();
    let mut first = start(&record, "a", "1", &["--every", "60000"]);
    let stat = format!("/proc/{}/stat", first.id());
    record.wait(LIMIT, |run| run.host == "a").unwrap();
    doyen_lab::wait_for("the job to sleep", LIMIT, || {
        let state = std::fs::read_to_string(&stat).unwrap();
        state.contains(") S ").then_some(())
    })
    .unwrap();
    start(&record, "b", "2", &["--for", "0"]).wait().unwrap();
    let woken = record.wait(LIMIT, |run| run.host == "a" && run.last > run.first);
    first.kill().unwrap();
    first.wait().unwrap();
    woken.unwrap();
    assert_eq!(record.judge().overlaps.len(), 1);
}

#[test]
fn a_draining_job_works_on_after_term() {
    let (_directory, record) = record();
    let mut job = start(&record, "a", "1", &["--drain", "50"]);
    record.running(LIMIT).unwrap();
    let told = doyen_lab::now();
    kill(Pid::from_raw(job.id() as i32), Signal::SIGTERM).unwrap();
    assert!(job.wait().unwrap().success());
    assert!(record.runs()[0].last > told + Duration::from_millis(40));
}
