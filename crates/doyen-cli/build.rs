//! Links a release build so that an idle host keeps little of it resident.
//!
//! Linux maps a program in runs of 64 KiB. Strewn over the binary, the third of it that a node runs
//! would make nearly all of it resident, and a guard's few functions would take a page fault each.
//! So the functions in `layout.txt` go side by side. A stale list costs memory and nothing else.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// Takes the unwinder in, so that no process loads `libgcc_s` for it.
const UNWINDER: &str = "-Wl,--push-state,--whole-archive,-lgcc_eh,--pop-state";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=layout.txt");
    if variable("PROFILE") != "release" {
        return Ok(());
    }
    let directory = variable("OUT_DIR");
    let path = Path::new(&directory).join("layout.ld");
    fs::write(&path, script(&fs::read_to_string("layout.txt")?))?;
    for argument in [&format!("-T{}", path.display()), UNWINDER] {
        if links_with(argument, Path::new(&directory))? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// A script that adds to the linker's own. Each `#` line of the list begins a group.
fn script(list: &str) -> String {
    let group = |group: &str| {
        let names = group.lines().skip(1).flat_map(str::split_whitespace);
        let patterns = names.map(|name| format!("\".text.{name}\" \".text.unlikely.{name}\" "));
        format!("*({})\n", patterns.collect::<String>())
    };
    let groups: String = list.split('#').skip(1).map(group).collect();
    // Assembly has no section for each function. It is the program's entry, and the cipher.
    format!("SECTIONS {{ .text.resident : {{\n*(.text)\n{groups}}} }} INSERT BEFORE .text;\n")
}

/// gold and mold take no such script, and not every toolchain has that unwinder.
fn links_with(argument: &str, directory: &Path) -> io::Result<bool> {
    let source = directory.join("probe.rs");
    fs::write(&source, "fn main() {}")?;
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(source).arg("--out-dir").arg(directory);
    rustc.args([
        "--target",
        &variable("TARGET"),
        &format!("-Clink-arg={argument}"),
    ]);
    rustc.args(flags.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.output()?.status.success())
}
