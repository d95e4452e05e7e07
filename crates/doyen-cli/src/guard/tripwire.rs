//! Pipes through which the kernel kills a process group when the guard dies.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use nix::fcntl::OFlag;
use nix::sys::prctl;
use nix::unistd::{Pid, Uid, geteuid, getpgid, pipe2, seteuid};

use super::sys;

/// The tripwires of one group, by the user who laid each.
///
/// That kill heeds no capability: it reaches that user's processes, and all only for the host's root.
pub(super) struct Tripwires {
    group: Pid,
    laid: HashMap<Uid, (OwnedFd, OwnedFd)>,
}

/// Whether this is root in a user namespace, whose job may become a user that its kill misses.
pub(super) fn needs_one_for_each_user() -> bool {
    let partial = |map: String| !map.split_whitespace().eq(["0", "0", "4294967295"]);
    geteuid().is_root() && fs::read_to_string("/proc/self/uid_map").is_ok_and(partial)
}

impl Tripwires {
    pub fn new(group: Pid) -> io::Result<Self> {
        let laid = HashMap::from([(geteuid(), lay(group)?)]);
        Ok(Self { group, laid })
    }

    /// Lays one as each further user that has one of these processes in the group.
    pub fn follow_users(&mut self, processes: &[Pid]) -> io::Result<()> {
        for &process in processes {
            if getpgid(Some(process)) == Ok(self.group)
                && let Ok(entry) = fs::metadata(format!("/proc/{process}"))
                && let user = Uid::from_raw(entry.uid())
                && !self.laid.contains_key(&user)
                // A change of user clears it.
                && let Ok(parent_died) = prctl::get_pdeathsig()
                && seteuid(user).is_ok()
            {
                let tripwire = lay(self.group);
                seteuid(Uid::from_raw(0))?;
                prctl::set_pdeathsig(parent_died)?;
                // The group may have emptied meanwhile.
                self.laid.extend(tripwire.map(|tripwire| (user, tripwire)));
            }
        }
        Ok(())
    }
}

/// Whichever end the kernel closes first, the other kills the group.
fn lay(group: Pid) -> io::Result<(OwnedFd, OwnedFd)> {
    let ends = pipe2(OFlag::O_CLOEXEC)?;
    sys::kill_on_hangup(ends.0.as_fd(), group)?;
    sys::kill_on_hangup(ends.1.as_fd(), group)?;
    Ok(ends)
}
