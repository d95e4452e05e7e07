//! `doyen demo`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, tcgetattr};
use tempfile::TempDir;

use crate::support::*;

/// A demo with a temporary directory of its own, which also marks its processes.
struct Demo {
    process: Process,
    home: TempDir,
}

impl Demo {
    fn start(arguments: &[&str]) -> Self {
        Self::start_with(Command::new(DOYEN), arguments, |command, home| {
            let output = File::create(home.path().join("output")).unwrap();
            let errors = output.try_clone().unwrap();
            command.stdin(Stdio::null()).stdout(output).stderr(errors);
        })
    }

    fn start_with(
        mut command: Command,
        arguments: &[&str],
        connect: impl FnOnce(&mut Command, &TempDir),
    ) -> Self {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join("tmp")).unwrap();
        command.args(["demo", "--lease", "500ms"]).args(arguments);
        command
            .env("TMPDIR", home.path().join("tmp"))
            .env("TERM", "xterm");
        // Settings meant for a real node must not reach the demo's.
        command.env("DOYEN_PEERS", "not a list");
        connect(&mut command, &home);
        let process = Process::spawn(&mut command);
        Self { process, home }
    }

    fn output(&self) -> String {
        fs::read_to_string(self.home.path().join("output")).unwrap()
    }

    fn processes(&self) -> Vec<i32> {
        let mark = format!("TMPDIR={}", self.home.path().display());
        let environment = |pid| fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        processes()
            .filter(|&pid| String::from_utf8_lossy(&environment(pid)).contains(&mark))
            .collect()
    }

    fn is_gone(&self) -> bool {
        let mut files = fs::read_dir(self.home.path().join("tmp")).unwrap();
        self.processes().is_empty() && files.next().is_none()
    }

    #[track_caller]
    fn finish(mut self, code: i32) -> String {
        let exit = doyen_lab::wait_for("the demo's end", LIMIT * 3, || self.process.code());
        assert_eq!(exit.ok(), Some(code), "{}", self.output());
        assert!(self.is_gone());
        self.output()
    }
}

#[test]
fn without_a_terminal_it_plays_every_fault_and_finds_no_overlap() {
    let output = Demo::start(&[]).finish(0);
    for fault in ["killed", "cut off", "stopped", "powered off", "frozen"] {
        assert_eq!(
            output.matches(&format!(" is {fault}\n")).count(),
            1,
            "{output}"
        );
    }
    assert!(output.matches("overlap 0 ms\n").count() >= 5, "{output}");
    assert!(output.ends_with("no two ever ran at once.\n"), "{output}");
    assert!(!output.contains('\x1b'));
}

#[test]
fn without_a_quorum_it_measures_the_overlap_of_a_leader_that_is_cut_off() {
    let output =
        Demo::start(&["--nodes", "3", "--quorum", "none", "--algorithm", "Ring"]).finish(0);
    assert!(output.starts_with("doyen demo: 3 nodes on loopback, ring"));
    assert!(output.contains("two ran at once for"), "{output}");
}

#[test]
fn it_ends_on_time() {
    let output = Demo::start(&["--nodes", "3", "--for", "1s"]).finish(0);
    assert!(output.contains("failover"), "{output}");
}

#[test]
fn it_runs_the_users_job_shows_its_output_as_text_and_ends_on_term() {
    let job = r"printf 'on %s\033[2J\n' $DOYEN_NODE >&2; exec sleep 600";
    let demo = Demo::start(&["--nodes", "3", "--manual", "--", "sh", "-c", job]);
    wait_until("the job's output", || demo.output().contains("| on node"));
    demo.process.signal(Signal::SIGTERM);
    assert!(!demo.finish(0).contains('\x1b'));
}

#[test]
fn sigkill_while_a_node_is_frozen_leaves_no_process_and_no_file() {
    let job = "trap '' TERM; setsid sleep 600 & echo ready; exec sleep 600";
    let demo = Demo::start(&["--nodes", "3", "--manual", "--", "sh", "-c", job]);
    wait_until("the job", || demo.output().contains("| ready"));
    let hosts = children(demo.process.pid());
    assert_eq!(hosts.len(), 3);
    for pid in hosts.into_iter().flat_map(descendants) {
        send(pid, Signal::SIGSTOP);
    }
    assert!(demo.processes().len() > 9);
    demo.process.signal(Signal::SIGKILL);
    wait_until("everything to go", || demo.is_gone());
}

#[test]
fn bad_arguments_start_nothing() {
    for (arguments, code, error) in [
        (&["--", "./no-such-job"][..], 127, "was not found"),
        (&["--nodes", "2"], 125, "3..=25"),
        (&["--for", "10"], 125, "has no unit"),
    ] {
        let output = Demo::start(arguments).finish(code);
        assert!(output.contains(error), "{output}");
    }
}

#[test]
fn keys_break_and_revive_nodes_and_quitting_restores_the_terminal() {
    let size = Winsize {
        ws_row: 24,
        ws_col: 80,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let terminal = openpty(&size, None).unwrap();
    fcntl(&terminal.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    let mut command = Command::new("setsid");
    command.args(["--ctty", DOYEN]);
    let mut demo = Demo::start_with(command, &["--nodes", "3"], |command, _| {
        let side = || terminal.slave.try_clone().unwrap();
        command.stdin(side()).stdout(side()).stderr(side());
    });
    let mut keyboard = File::from(terminal.master);
    for (keys, expected) in [
        ("", "leads, with token"),
        ("1k2f", "1 of 3 nodes are up"),
        ("2k", "node2 is frozen; revive it first"),
        ("r", "Every node is up"),
        ("q", "no two ever ran at once"),
    ] {
        keyboard.write_all(keys.as_bytes()).unwrap();
        let mut screen = Vec::new();
        wait_until(expected, || {
            let _ = keyboard.read_to_end(&mut screen);
            String::from_utf8_lossy(&screen).contains(expected)
        });
    }
    assert_eq!(demo.process.wait(), 0);
    assert!(demo.is_gone());
    let modes = tcgetattr(&keyboard).unwrap().local_flags;
    assert!(modes.contains(LocalFlags::ECHO | LocalFlags::ICANON));
}
