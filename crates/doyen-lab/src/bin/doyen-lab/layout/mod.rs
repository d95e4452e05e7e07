//! Makes `crates/doyen-cli/layout.txt`: patterns for the functions that the linker keeps together.

mod trace;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::sandbox;

/// The bytes of other functions that a pattern may take in, to be shorter and to outlast edits.
const SLACK: u64 = 400;

struct Function {
    address: u64,
    size: u64,
    /// Its symbol, without the hashes that differ from build to build.
    name: String,
}

pub fn run(doyen: &Path) -> Result<()> {
    sandbox::require(&[("nm", "binutils")])?;
    let mut rest = functions(doyen)?;
    ensure!(!rest.is_empty(), "the binary has no symbols");
    let addresses = rest.iter().map(|function| function.address).collect();
    let hits = trace::hits(include_str!("scene.sh"), doyen, &addresses)?;
    let before = |command: &str| {
        let first = hits.iter().position(|hit| hit.role == command);
        &hits[..first.unwrap_or(hits.len())]
    };
    // From what every host runs to what few do.
    for (title, hits, role) in [
        (
            "A guard. `doyen-lab layout` makes this file, and build.rs reads it.",
            before("is-leader"),
            "--guard",
        ),
        ("A node", before("is-leader"), "run"),
        ("A node that is probed", before("status"), "run"),
        ("A node that is asked for more", &hits, "run"),
        (
            "The commands that ask",
            &hits[before("is-leader").len()..],
            "",
        ),
    ] {
        let own = hits.iter().filter(|hit| hit.role.starts_with(role));
        let patterns = cover(&mut rest, &own.map(|hit| hit.address).collect());
        println!("# {title}");
        patterns.iter().for_each(|pattern| println!("{pattern}*"));
    }
    Ok(())
}

/// Every function, in order of name.
fn functions(binary: &Path) -> Result<Vec<Function>> {
    let table = Command::new("nm").arg("-S").arg(binary).output()?.stdout;
    let read = |line: &str| {
        let [address, size, "t" | "T", symbol] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Function {
            address: u64::from_str_radix(address, 16).ok()?,
            size: u64::from_str_radix(size, 16).ok()?,
            name: without_hashes(symbol),
        })
    };
    let mut all: Vec<_> = String::from_utf8(table)?.lines().filter_map(read).collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

/// Rust's older symbols end in a hash. The newer ones have one before the name of each crate.
fn without_hashes(symbol: &str) -> String {
    if !symbol.starts_with("_R") {
        return symbol
            .rsplit_once("17h")
            .map_or(symbol, |split| split.0)
            .into();
    }
    let mut parts = symbol.split('.').next().unwrap_or(symbol).split("Cs");
    let start = parts.next().unwrap_or_default().to_owned();
    let after_hash = parts.map(|part| part.split_once('_').map_or(part, |split| split.1));
    after_hash.fold(start, |name, part| name + "Cs*" + part)
}

/// Chooses prefixes for the functions at these addresses, and takes out all that they match.
fn cover(functions: &mut Vec<Function>, used: &HashSet<u64>) -> BTreeSet<String> {
    let is_used = |function: &&Function| used.contains(&function.address);
    let waste = |prefix: &str| {
        let from = functions.partition_point(|function| function.name.as_str() < prefix);
        let matched = functions[from..].iter();
        let matched = matched.take_while(|function| function.name.starts_with(prefix));
        let unused = matched.filter(|function| !is_used(function));
        unused.map(|function| function.size).sum::<u64>()
    };
    let mut prefixes = BTreeSet::<String>::new();
    for Function { name, .. } in functions.iter().filter(is_used) {
        if !prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            let word_ends = name
                .char_indices()
                .filter(|(_, next)| !next.is_alphabetic());
            let mut shorter = word_ends.map(|(end, _)| &name[..end]);
            let limit = waste(name) + SLACK;
            let prefix = shorter.find(|prefix| waste(prefix) <= limit);
            prefixes.insert(prefix.unwrap_or(name).trim_end_matches('*').into());
        }
    }
    functions.retain(|one| !prefixes.iter().any(|prefix| one.name.starts_with(prefix)));
    prefixes
}
