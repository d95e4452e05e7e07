//! Confines a whole run, so that it touches no real network and leaves nothing behind.
//!
//! The run has its own process, mount and network namespaces, and none that it makes has a name.
//! However it ends, SIGKILL included, the kernel takes them all down with its first process.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const SCRATCH: &str = "DOYEN_LAB_SCRATCH";

/// The first process. It reaps orphans while it waits, and is sent TERM if its parents die.
/// A second signal must not cut its cleaning short.
const INIT: &str = r#"
export DOYEN_LAB_SCRATCH="$(mktemp -d -t doyen-lab.XXXXXX)"
trap 'kill -KILL -1 2>/dev/null; sleep 0.2; umount -qla -t tmpfs; rm -rf "$DOYEN_LAB_SCRATCH"' EXIT
trap 'trap "" INT TERM HUP; exit 130' INT TERM HUP
mount -t tmpfs lab /run || exit
"$@" &
wait $!
"#;

/// Returns inside the sandbox. Outside, it runs this program again in one, and exits as that does.
pub fn enter() -> Result<()> {
    if env::var_os(SCRATCH).is_some() {
        return Ok(());
    }
    let root = fs::metadata("/proc/self")?.uid() == 0;
    ensure!(root, "the lab makes network namespaces: run it as root");
    require(&[("ip", "iproute2"), ("nft", "nftables")])?;
    let status = Command::new("setpriv")
        .args(["--pdeathsig=KILL", "unshare", "--kill-child=TERM"])
        .args(["--pid", "--mount-proc", "--net", "sh", "-c", INIT, "init"])
        .arg(env::current_exe()?)
        .args(env::args_os().skip(1))
        .status()
        .context("running setpriv, from util-linux")?;
    process::exit(status.code().unwrap_or(1))
}

/// Fails, naming the Debian packages to install, unless all these programs are on the path.
pub fn require(programs: &[(&str, &str)]) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = |program| env::split_paths(&path).any(|folder| folder.join(program).exists());
    let missing = programs.iter().filter(|(program, _)| !found(program));
    let packages = missing.map(|entry| entry.1).collect::<Vec<_>>().join(" ");
    ensure!(
        packages.is_empty(),
        "programs are missing; on Debian: apt-get install {packages}"
    );
    Ok(())
}

/// A new directory on the real disk, which lasts until the run ends.
pub fn on_disk() -> Result<PathBuf> {
    fresh(Path::new(&env::var(SCRATCH)?))
}

/// A new directory in memory, where no write waits for the disk.
pub fn in_memory() -> Result<PathBuf> {
    fresh(Path::new("/run"))
}

fn fresh(parent: &Path) -> Result<PathBuf> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let path = parent.join(COUNT.fetch_add(1, Ordering::Relaxed).to_string());
    fs::create_dir(&path)?;
    Ok(path)
}

/// Copies a program into the run, so that a rebuild cannot change it halfway.
pub fn pin(program: &Path) -> Result<PathBuf> {
    let copy = on_disk()?.join(program.file_name().context("a program needs a name")?);
    fs::copy(program, &copy).with_context(|| format!("reading {}", program.display()))?;
    Ok(copy)
}
