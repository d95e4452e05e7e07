//! A cluster of real processes on loopback, and the record that its jobs write.

mod process;
mod relay;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use doyen_lab::{JOB, Record, Run, now};
pub use process::{Process, children, descendants, is_alive, processes, send, stat};
use relay::Relay;
use serde_json::Value;
use tempfile::TempDir;

pub const DOYEN: &str = env!("CARGO_BIN_EXE_doyen");
pub const LEASE: Duration = Duration::from_millis(500);
/// Only a failing test waits this long.
pub const LIMIT: Duration = Duration::from_secs(30);
/// A `--drain` for a job that ignores the stop signal.
pub const STUBBORN: [&str; 2] = ["--drain", "600000"];

/// Polls until `probe` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    doyen_lab::wait_for(what, LIMIT, probe).unwrap()
}

/// Polls until `probe` is true.
#[track_caller]
pub fn wait_until(what: &str, mut probe: impl FnMut() -> bool) {
    wait_for(what, || probe().then_some(()));
}

/// Nodes that share one `doyen.toml`. Dropping it judges the record, and kills what is left.
pub struct Cluster {
    pub record: Record,
    names: Vec<&'static str>,
    nodes: Vec<Option<Process>>,
    relay: Relay,
    directory: TempDir,
}

impl Cluster {
    /// Writes the file and starts nothing. In `settings`, `$JOB` is the recording job's two words.
    pub fn new(names: &[&'static str], settings: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let cluster = Self {
            record: Record::create(directory.path().join("record")).unwrap(),
            names: names.to_vec(),
            nodes: names.iter().map(|_| None).collect(),
            relay: Relay::new(names.len()),
            directory,
        };
        let key = cluster.path("doyen.key");
        fs::write(&key, doyen::Key::generate().to_text().as_bytes()).unwrap();
        fs::set_permissions(key, Permissions::from_mode(0o600)).unwrap();
        cluster.configure(settings);
        cluster
    }

    /// Three nodes, a, b and c, each started with these arguments.
    pub fn of_three(settings: &str, arguments: &[&str]) -> Self {
        let mut cluster = Self::new(&["a", "b", "c"], settings);
        cluster.start_all(arguments);
        cluster
    }

    /// Three nodes that `run` the recording job with these options.
    pub fn running(options: &[&str]) -> Self {
        Self::of_three("", &[&["run", "--", "$JOB"], options].concat())
    }

    /// Rewrites the file. The lease is [`LEASE`] unless the settings begin with their own.
    pub fn configure(&self, settings: &str) {
        let mut text = String::from("key-file = 'doyen.key'\n");
        if !settings.starts_with("lease") {
            text += &format!("lease = '{}ms'\n", LEASE.as_millis());
        }
        let job = format!("{JOB:?}, {:?}", self.record.path());
        text += &(settings.replace("$JOB", &job) + "\n[members]\n");
        for (index, name) in self.names.iter().enumerate() {
            text += &format!("{name} = '{}'\n", self.relay.listed(index));
        }
        fs::write(self.path("doyen.toml"), text).unwrap();
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.names.clone()
    }

    /// A path in the directory where the nodes run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A file in that directory, or nothing if it is not there yet.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn touch(&self, name: &str) {
        fs::write(self.path(name), "").unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Where a node's stderr goes. A test that fails prints it.
    pub fn log_file(&self, node: &str) -> File {
        let log = self.path(&format!("{node}.log"));
        File::options().append(true).create(true).open(log).unwrap()
    }

    pub fn log(&self, node: &str) -> String {
        self.read(&format!("{node}.log"))
    }

    /// A program whose `doyen` commands mean this node. `$DOYEN`, `$JOB` and `$RECORD` are set.
    pub fn command(&self, node: &str, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars().filter(|(name, _)| name.starts_with("DOYEN_")) {
            command.env_remove(name);
        }
        let bind = self.relay.bound(self.index(node)).to_string();
        command
            .current_dir(self.directory.path())
            .envs([("DOYEN", DOYEN), ("JOB", JOB)])
            .envs([("DOYEN_NODE", node), ("DOYEN_BIND", &bind)])
            .env("RECORD", self.record.path())
            .env("DOYEN_STATE_DIR", self.path(node))
            .stdin(Stdio::null());
        command
    }

    /// `doyen` on this node. The argument `$JOB` is the recording job's two words.
    pub fn doyen(&self, node: &str, arguments: &[&str]) -> Command {
        let mut command = self.command(node, DOYEN);
        for &argument in arguments {
            match argument {
                "$JOB" => command.args(self.record.command()),
                _ => command.arg(argument),
            };
        }
        command
    }

    /// What a command prints with `--json`, or null if it fails.
    pub fn json(&self, node: &str, command: &str) -> Value {
        let output = self.doyen(node, &[command, "--json"]).output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    /// Whether `is-leader` says yes.
    pub fn leads(&self, node: &str) -> bool {
        let answer = self.doyen(node, &["is-leader"]).output();
        answer.unwrap().status.success()
    }

    /// Starts a node, in place of any earlier one of that name.
    pub fn start(&mut self, node: &str, arguments: &[&str]) {
        self.launch(node, self.doyen(node, arguments));
    }

    pub fn start_all(&mut self, arguments: &[&str]) {
        for node in self.names() {
            self.start(node, arguments);
        }
    }

    /// [`Self::start`], for a command that has been prepared.
    pub fn launch(&mut self, node: &str, mut command: Command) {
        let index = self.index(node);
        self.nodes[index] = None;
        self.nodes[index] = Some(Process::spawn(command.stderr(self.log_file(node))));
    }

    /// A node's process.
    pub fn node(&mut self, node: &str) -> &mut Process {
        let index = self.index(node);
        self.nodes[index].as_mut().expect("it was started")
    }

    /// Waits until every node that runs can vote.
    pub fn await_ready(&self) {
        let started = self.names.iter().zip(&self.nodes);
        for (node, _) in started.filter(|(_, process)| process.is_some()) {
            wait_until("a node to be ready", || {
                self.json(node, "status")["standing"] == "ready"
            });
        }
    }

    /// Waits for a job that is at work now.
    #[track_caller]
    pub fn leader(&self) -> Run {
        self.record.running(LIMIT).unwrap()
    }

    /// Waits for the job that follows this one.
    #[track_caller]
    pub fn successor(&self, run: &Run) -> Run {
        self.record.started_after(run.first, LIMIT).unwrap()
    }

    /// A run as the record shows it by now.
    pub fn latest(&self, run: &Run) -> Run {
        let mut runs = self.record.runs().into_iter();
        runs.find(|other| other.first == run.first).unwrap()
    }

    /// Fails unless this job is still at work.
    #[track_caller]
    pub fn assert_running(&self, run: &Run) {
        let time = now();
        let seen = self.record.wait(LIMIT, |other| other.last > time).unwrap();
        assert_eq!(seen.first, run.first, "{run} gave way to {seen}");
    }

    /// Drops every packet to and from a node.
    pub fn cut_off(&self, node: &str) {
        self.relay.set_cut(self.index(node), true);
    }

    pub fn heal(&self, node: &str) {
        self.relay.set_cut(self.index(node), false);
    }

    fn index(&self, node: &str) -> usize {
        self.names.iter().position(|name| *name == node).unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let verdict = self.record.judge().check();
        if thread::panicking() || verdict.is_err() {
            for node in &self.names {
                eprintln!("--- {node}\n{}", self.log(node));
            }
        }
        if !thread::panicking() {
            verdict.unwrap();
        }
    }
}
