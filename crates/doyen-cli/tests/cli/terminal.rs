//! A job at a real terminal.

use std::fs::File;
use std::io::{Read, Write};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::pty::openpty;
use nix::sys::signal::Signal::SIGKILL;
use nix::sys::termios::{LocalFlags, tcgetattr};

use crate::support::*;

/// A script with a terminal of its own. Having no job control, it repairs nothing after Doyen.
struct Session {
    keyboard: File,
    screen: String,
    shell: Process,
}

impl Session {
    fn start(cluster: &Cluster, line: &str) -> Self {
        let terminal = openpty(None, None).unwrap();
        fcntl(&terminal.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let side = || terminal.slave.try_clone().unwrap();
        let script = format!("trap : INT; {line}; echo code=$?; read line; echo shell=$line");
        let mut command = cluster.command("a", "setsid");
        command.args(["--ctty", "sh", "-c", &script]);
        Self {
            shell: Process::spawn(command.stdin(side()).stdout(side()).stderr(side())),
            keyboard: terminal.master.into(),
            screen: String::new(),
        }
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn expect(&mut self, text: &str) {
        let shown = doyen_lab::wait_for(text, LIMIT, || {
            let _ = self.keyboard.read_to_string(&mut self.screen);
            self.screen.contains(text).then_some(())
        });
        assert!(shown.is_ok(), "no {text:?} in:\n{}", self.screen);
    }

    #[track_caller]
    fn assert_ends_with(mut self, code: u8) {
        self.expect(&format!("code={code}\r"));
        let modes = tcgetattr(&self.keyboard).unwrap().local_flags;
        assert!(modes.contains(LocalFlags::ECHO));
        self.press("back\n");
        self.expect("shell=back");
    }
}

/// Takes the terminal, and leaves it in a bad state.
const READER: &str = "sh -c 'stty -echo; while read line; do echo job=$line; done'";

fn alone() -> Cluster {
    Cluster::new(&["a"], "")
}

#[test]
fn a_job_reads_the_terminal_and_ctrl_c_ends_the_node_and_restores_it() {
    let cluster = alone();
    let mut session = Session::start(&cluster, &format!("$DOYEN run -- {READER}"));
    session.press("one\n");
    session.expect("job=one");
    session.press("\x1atwo\n");
    session.expect("job=two");
    session.press("\x03");
    session.assert_ends_with(0);
}

#[test]
fn ctrl_c_drains_a_job_with_the_stop_signal_whether_or_not_it_has_the_terminal() {
    for reads in ["", "stty -echo;"] {
        let cluster = alone();
        let job = format!("trap \"\" INT; {reads} exec $JOB $RECORD --drain 50 --exit 9");
        let mut session = Session::start(&cluster, &format!("$DOYEN run -- sh -c '{job}'"));
        cluster.leader();
        session.press("\x03");
        session.assert_ends_with(9);
    }
}

#[test]
fn the_terminal_comes_back_from_a_lock_even_if_its_guard_is_killed() {
    let mut cluster = alone();
    cluster.start("a", &["serve"]);
    cluster.await_ready();
    let mut session = Session::start(&cluster, &format!("$DOYEN lock door -- {READER}"));
    session.press("one\n");
    session.expect("job=one");
    send(children(children(session.shell.pid())[0])[0], SIGKILL);
    session.assert_ends_with(137);
}
