//! A cgroup for the job, where the service manager has delegated one.
//!
//! No descendant can leave it or fork faster than it is killed. It also outlasts the guard and the
//! node, so the next start finds whatever survived them both.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nix::unistd::Pid;

use super::sys;

pub(super) struct Cgroup(PathBuf);

impl Cgroup {
    /// Makes or finds the cgroup with this name below this process's own, and empties it.
    pub fn open(name: &str) -> Option<Self> {
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let mut lines = memberships.lines();
        let own = lines.find_map(|line| line.strip_prefix("0::/"))?;
        // A cgroup that is merely writable belongs to somebody else. systemd flags those it gives away.
        let delegated = |path: &PathBuf| {
            File::open(path).is_ok_and(|directory| sys::is_flagged(directory, c"user.delegate"))
        };
        let places = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"];
        let places = places.map(|mount| Path::new(mount).join(own));
        let cgroup = Self(places.into_iter().find(delegated)?.join(name));
        fs::create_dir_all(&cgroup.0).ok()?;
        cgroup.kill();
        Some(cgroup)
    }

    /// Moves a process in. If that fails, the guard still finds it as a descendant.
    pub fn admit(&self, process: Pid) {
        let _ = fs::write(self.0.join("cgroup.procs"), process.to_string());
    }

    /// Kills every process in it.
    pub fn kill(&self) {
        let _ = fs::write(self.0.join("cgroup.kill"), "1");
    }
}
