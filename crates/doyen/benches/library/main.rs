//! Times the library on loopback: `cargo bench -p doyen`, or `cargo bench -p doyen -- NAME` for one
//! of `calls`, `locks` and `elections`.

mod calls;
mod elections;

use std::env;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use doyen::blocking::Wait;
use doyen::{Key, Node};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const NAMES: [&str; 3] = ["a", "b", "c"];

fn main() -> Outcome {
    let words: Vec<String> = env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        ["host", name, directory, elections] => {
            elections::host(name, directory, elections.parse()?)
        }
        ["calls"] => calls::calls(),
        ["locks"] => calls::locks(),
        ["elections"] => elections::run(&[10_000, 100_000]),
        ["elections", count] => elections::run(&[count.parse()?]),
        [] => {
            calls::calls()?;
            calls::locks()?;
            elections::run(&[10_000, 100_000])
        }
        _ => Err("choose calls, locks, elections or elections COUNT".into()),
    }
}

/// Makes the directory of one cluster, with its key and a loopback address of this process's own.
fn prepare() -> Outcome<tempfile::TempDir> {
    let directory = tempfile::tempdir()?;
    let ip = Ipv4Addr::from_bits(0x7f80_0000 | std::process::id());
    let peers = NAMES
        .iter()
        .zip(7370..)
        .map(|(name, port)| format!("{name}={ip}:{port}"));
    std::fs::write(
        directory.path().join("peers"),
        Vec::from_iter(peers).join(","),
    )?;
    std::fs::write(directory.path().join("key"), Key::generate().to_text())?;
    Ok(directory)
}

fn start(name: &str, directory: &Path) -> Outcome<Node> {
    let read = |file| std::fs::read_to_string(directory.join(file));
    let builder = Node::builder(name)
        .peers(read("peers")?)
        .key(read("key")?.parse::<Key>()?);
    Ok(builder.state_dir(directory.join(name)).start().wait()?)
}

/// The processor time of all of this process's threads.
fn cpu() -> Duration {
    let time = nix::time::ClockId::CLOCK_PROCESS_CPUTIME_ID.now();
    time.expect("Linux has this clock").into()
}

fn spread(mut times: Vec<Duration>) -> String {
    times.sort_unstable();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100];
    format!(
        "median {:.1?}, p99 {:.1?}, worst {:.1?} of {}",
        at(50),
        at(99),
        at(100),
        times.len()
    )
}
