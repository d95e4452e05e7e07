//! Real delay and jitter, from VDE's `wirefilter`, which unlike netem needs no kernel module.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use doyen_lab::wait_for;

use super::namespace::Namespace;
use crate::sandbox;

/// Each packet is held for a time that is uniform within `mean ± jitter`, so packets overtake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delay {
    pub mean: Duration,
    pub jitter: Duration,
}

/// Sits between one host's cable and its port on the switch.
pub struct DelayLine {
    console: PathBuf,
}

impl DelayLine {
    /// The `ip` commands for its two taps: one is bridged to the cable, and the other is the port.
    pub fn links(index: usize, cable: &str) -> String {
        format!(
            "tuntap add tap{index} mode tap\ntuntap add port{index} mode tap\n\
             link add line{index} up type bridge mcast_snooping 0\n\
             link set {cable} master line{index}\nlink set tap{index} master line{index} up\n"
        )
    }

    pub fn start(switch: &Namespace, index: usize, delay: Delay) -> Result<Self> {
        sandbox::require(&[
            ("vde_switch", "vde-switch"),
            ("wirefilter", "vde-wirefilter"),
        ])?;
        let directory = sandbox::in_memory()?;
        // A wire must not wait for a processor. Both tools exit at the end of their standard input.
        let script = format!(
            "echo -20 > /proc/self/autogroup; renice -20 $$
             sleep infinity | vde_switch --hub --tap tap{index} --sock $PWD/hub &
             until [ -S hub/ctl ]; do sleep 0.01; done
             sleep infinity | wirefilter --nofifo -M console -v $PWD/hub:tap://port{index} &"
        );
        let mut command = Command::new("sh");
        command.args(["-c", &script]).current_dir(&directory);
        let log = File::create(directory.join("log"))?;
        switch.spawn(&command, log)?.wait()?;
        let console = directory.join("console");
        let line = Self { console };
        wait_for("wirefilter", Duration::from_secs(30), || {
            line.set(delay).ok()
        })?;
        Ok(line)
    }

    pub fn set(&self, delay: Delay) -> Result<()> {
        let [mean, jitter] = [delay.mean, delay.jitter].map(|time| time.as_secs_f64() * 1e3);
        let mut console = UnixStream::connect(&self.console)?;
        console.write_all(format!("delay {mean}+{jitter}\n").as_bytes())?;
        for line in BufReader::new(console).lines() {
            if line?.contains("1000 Success") {
                return Ok(());
            }
        }
        bail!("wirefilter refused a delay of {delay:?}")
    }
}
