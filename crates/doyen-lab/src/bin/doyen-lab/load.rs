//! Load on the machine that all hosts share.

use std::fs::File;
use std::process::Command;

use anyhow::Result;

use crate::hosts::Network;

/// Busy loops and disk writes, which last as long as this value.
pub struct Load(#[expect(dead_code, reason = "dropping it kills them")] Network);

impl Load {
    /// Each loop has its own session, or the scheduler would weigh them all as one.
    pub fn start(busy_loops: usize, disk_writes: bool) -> Result<Self> {
        let network = Network::new(1, None)?;
        let host = &network.hosts[0];
        let writer = "while :; do dd if=/dev/zero of=load bs=1M count=256 conv=fsync; done";
        let loops = std::iter::repeat_n("while :; do :; done", busy_loops);
        for script in loops.chain(disk_writes.then_some(writer)) {
            let mut command = Command::new("sh");
            command.args(["-c", script]).current_dir(&host.disk);
            host.start_with_output("load", &command, File::create("/dev/null")?)?;
        }
        Ok(Self(network))
    }
}
