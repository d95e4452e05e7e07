//! What only root can set up: a PID namespace, and a delegated cgroup.

use std::fs;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal::{SIGKILL, SIGSTOP, SIGTERM};
use rustix::fs::{XattrFlags, setxattr};

use crate::support::*;

#[test]
#[ignore = "needs root"]
fn as_pid_1_the_node_reaps_orphans_and_drains_on_term() {
    let mut cluster = Cluster::new(&["a"], "");
    let mut command = cluster.command("a", "unshare");
    command.args(["--pid", "--fork", "--mount-proc", DOYEN, "run"]);
    command.args(cluster.record.command());
    command.args(["--drain", "50", "--exit", "3"]);
    cluster.launch("a", command);
    let run = cluster.leader();
    let node = children(cluster.node("a").pid())[0];

    // As `docker exec` does, leave it a process that is no job's.
    let mut visit = cluster.command("a", "nsenter");
    visit.args(["--pid", "--target", &node.to_string(), "sh", "-c"]);
    visit.arg("while ! [ -e leave ]; do sleep 0.01; done &");
    assert!(visit.status().unwrap().success());
    assert_eq!(children(node).len(), 2);
    cluster.touch("leave");
    wait_until("the orphan to be reaped", || children(node).len() == 1);

    cluster.assert_running(&run);
    send(node, SIGTERM);
    assert_eq!(cluster.node("a").wait(), 3);
}

/// A cgroup as systemd makes it for `Delegate=yes`.
struct Delegated(PathBuf);

impl Delegated {
    fn new() -> Self {
        let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
        let own = memberships
            .lines()
            .find_map(|line| line.strip_prefix("0::/"));
        let mut mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"]
            .map(Path::new)
            .into_iter();
        let mount = mounts.find(|mount| mount.join("cgroup.controllers").exists());
        let name = format!("doyen-test-{}", std::process::id());
        let cgroup = Self(mount.unwrap().join(own.unwrap()).join(name));
        fs::create_dir(&cgroup.0).unwrap();
        setxattr(&cgroup.0, "user.delegate", b"1", XattrFlags::empty()).unwrap();
        cgroup
    }
}

impl Drop for Delegated {
    fn drop(&mut self) {
        let _ = fs::write(self.0.join("cgroup.kill"), "1");
        wait_for("the cgroup to empty", || {
            for entry in fs::read_dir(&self.0).ok()?.flatten() {
                let _ = fs::remove_dir(entry.path());
            }
            fs::remove_dir(&self.0).ok()
        });
    }
}

#[test]
#[ignore = "needs root"]
fn in_a_delegated_cgroup_the_next_start_ends_what_outlived_node_and_guard() {
    let cgroup = Delegated::new();
    let mut cluster = Cluster::new(&["a"], "");
    let start = |cluster: &mut Cluster| {
        let line = r#"echo $$ >"$0"; exec $DOYEN run sh -c 'setsid $JOB $RECORD & wait'"#;
        let mut command = cluster.command("a", "sh");
        command
            .args(["-c", line])
            .arg(cgroup.0.join("cgroup.procs"));
        cluster.launch("a", command);
    };
    start(&mut cluster);
    let first = cluster.leader();
    let node = cluster.node("a");
    let guard = node.guard();
    node.signal(SIGSTOP);
    send(guard, SIGKILL);
    node.signal(SIGKILL);
    node.wait();
    cluster.assert_running(&first);
    start(&mut cluster);
    let second = cluster.successor(&first);
    cluster.assert_running(&second);
}
