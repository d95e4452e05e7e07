//! Makes `crates/doyen-cli/layout.txt`: patterns for the functions that the linker keeps together.

mod trace;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use self::trace::Hit;
use crate::hosts::output;
use crate::sandbox;

/// The bytes of other functions that a pattern may take in, to be shorter and to outlast edits.
const SLACK: u64 = 400;

struct Function {
    address: u64,
    size: u64,
    /// Its symbol, without the hashes that differ from build to build.
    name: String,
}

/// From what every host runs to what few do.
const GROUPS: [&str; 5] = [
    "A guard. `doyen-lab layout` makes this file, and build.rs reads it.",
    "A node",
    "A node that is probed",
    "A node that is asked for more",
    "The commands that ask",
];

/// Functions with the same code are merged under one of their names, and builds differ in which.
/// So the list is made from several builds.
pub fn run(builds: &[PathBuf]) -> Result<()> {
    sandbox::require(&[("nm", "binutils")])?;
    let mut groups = GROUPS.map(|_| BTreeSet::new());
    for build in builds {
        let doyen = sandbox::pin(build)?;
        let mut rest = functions(&doyen)?;
        ensure!(!rest.is_empty(), "{} has no symbols", build.display());
        let addresses = rest.iter().map(|function| function.address).collect();
        let hits = trace::hits(include_str!("scene.sh"), &doyen, &addresses)?;
        for (prefixes, used) in groups.iter_mut().zip(used_by_groups(&hits)) {
            cover(prefixes, &mut rest, &used);
        }
    }
    for (title, prefixes) in GROUPS.iter().zip(groups) {
        println!("# {title}");
        prefixes.iter().for_each(|prefix| println!("{prefix}*"));
    }
    Ok(())
}

fn used_by_groups(hits: &[Hit]) -> [HashSet<u64>; GROUPS.len()] {
    let split_at = |command: &str| {
        let first = hits.iter().position(|hit| hit.role == command);
        hits.split_at(first.unwrap_or(hits.len()))
    };
    let (unasked, asked) = split_at("is-leader");
    [
        (unasked, "--guard"),
        (unasked, "run"),
        (split_at("status").0, "run"),
        (hits, "run"),
        (asked, ""),
    ]
    .map(|(hits, role)| {
        let own = hits.iter().filter(|hit| hit.role.starts_with(role));
        own.map(|hit| hit.address).collect()
    })
}

/// Every function, in order of name.
fn functions(binary: &Path) -> Result<Vec<Function>> {
    let table = output(Command::new("nm").arg("-S").arg(binary))?;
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
    let mut all: Vec<_> = table.lines().filter_map(read).collect();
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

/// Adds prefixes for the functions at these addresses, and takes out all that they match.
fn cover(prefixes: &mut BTreeSet<String>, functions: &mut Vec<Function>, used: &HashSet<u64>) {
    let is_used = |function: &&Function| used.contains(&function.address);
    let waste = |prefix: &str| {
        let from = functions.partition_point(|function| function.name.as_str() < prefix);
        let matched = functions[from..].iter();
        let matched = matched.take_while(|function| function.name.starts_with(prefix));
        let unused = matched.filter(|function| !is_used(function));
        unused.map(|function| function.size).sum::<u64>()
    };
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
}
