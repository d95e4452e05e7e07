//! Builds the recording job here, because Cargo builds no binaries for a crate's dependents, and
//! likewise the library that the lab preloads into nodes.

use std::env;
use std::process::Command;

fn build(source: &str, option: &str) -> bool {
    println!("cargo::rerun-if-changed={source}");
    let variable = |name: &str| env::var(name).expect("Cargo sets it");
    Command::new(variable("RUSTC"))
        .args([source, option, "--edition=2024", "-O", "-Cpanic=abort"])
        .args(["-Cstrip=symbols", "--target", &variable("TARGET")])
        .args(["--out-dir", &variable("OUT_DIR")])
        .status()
        .expect("rustc runs")
        .success()
}

fn main() {
    // Static, so that no loader runs before its first record. Some systems ship no static libc.
    let job = |linkage| build("src/job.rs", linkage);
    assert!(job("-Ctarget-feature=+crt-static") || job("-Ctarget-feature=-crt-static"));
    assert!(build("src/preload.rs", "-Ctarget-feature=-crt-static"));
}
