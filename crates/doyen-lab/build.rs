//! Builds the recording job here, because Cargo builds no binaries for a crate's dependents.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/job.rs");
    let variable = |name: &str| env::var(name).expect("Cargo sets it");
    let build = |linkage: &str| {
        Command::new(variable("RUSTC"))
            .args(["src/job.rs", "--edition=2024", "-O", "-Cpanic=abort"])
            .args(["-Cstrip=symbols", "--target", &variable("TARGET"), linkage])
            .args(["--out-dir", &variable("OUT_DIR")])
            .status()
            .expect("rustc runs")
            .success()
    };
    // Static, so that no loader runs before its first record. Some systems ship no static libc.
    assert!(build("-Ctarget-feature=+crt-static") || build("-Ctarget-feature=-crt-static"));
}
