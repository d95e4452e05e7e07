//! Many elections on three processes, at the default lease. Every node campaigns in every election,
//! with one Tokio task for each.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use doyen::blocking::Wait;
use doyen::{DEFAULT_LEASE, Election};
use serde::{Deserialize, Serialize};

use crate::{NAMES, Outcome, cpu, prepare, start};

const IDLE: Duration = Duration::from_secs(6);
const GIVE_UP: Duration = Duration::from_secs(60);

static LEADING: AtomicU64 = AtomicU64::new(0);
static TERMS: AtomicU64 = AtomicU64::new(0);
static LAST_WON: AtomicU64 = AtomicU64::new(0);

#[derive(Default, Serialize, Deserialize)]
struct Reading {
    leading: u64,
    terms: u64,
    last_won: u64,
    resident: u64,
    cpu: Duration,
    packets: u64,
    bytes: u64,
    lag_max: Duration,
    backstops: u64,
    took: Duration,
}

async fn work(election: Election) {
    loop {
        let Ok(lead) = election.campaign().await else {
            return;
        };
        LAST_WON.store(doyen::now().as_nanos(), SeqCst);
        TERMS.fetch_add(1, SeqCst);
        LEADING.fetch_add(1, SeqCst);
        lead.lost().await;
        LEADING.fetch_sub(1, SeqCst);
    }
}

/// One node. It answers each line of its input with a reading. With 0 elections it has its own one.
pub fn host(name: &str, directory: &str, elections: usize) -> Outcome {
    let node = start(name, Path::new(directory))?;
    node.ready().wait()?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let tasks = runtime.handle().clone();
    let mut runtime = Some(runtime);
    for question in io::stdin().lines() {
        let (began, mut reading) = (Instant::now(), Reading::default());
        match question?.as_str() {
            "spawn" if elections == 0 => drop(tasks.spawn(work(node.election(name)))),
            "spawn" => (0..elections).for_each(|shard| {
                tasks.spawn(work(node.election(format!("shard-{shard}"))));
            }),
            "campaign" => {
                let runtime = runtime.take().ok_or("already campaigning")?;
                thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
            }
            "status" => assert_eq!(node.status().wait()?.elections.len(), elections),
            "metrics" => {
                let metrics = node.metrics().wait()?;
                (reading.packets, reading.bytes) = (metrics.packets_sent, metrics.bytes_sent);
                (reading.lag_max, reading.backstops) = (metrics.loop_lag_max, metrics.backstops);
            }
            _ => {}
        }
        let pages = fs::read_to_string("/proc/self/statm")?;
        let reading = Reading {
            took: began.elapsed(),
            leading: LEADING.load(SeqCst),
            terms: TERMS.load(SeqCst),
            last_won: LAST_WON.load(SeqCst),
            resident: pages
                .split(' ')
                .nth(1)
                .ok_or("no resident size")?
                .parse::<u64>()?
                * 4096,
            cpu: cpu(),
            ..reading
        };
        println!("{}", serde_json::to_string(&reading)?);
    }
    std::process::exit(0)
}

struct Host(Child, BufReader<ChildStdout>);

impl Drop for Host {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn ask(hosts: &mut [Host], question: &str) -> Outcome<Vec<Reading>> {
    for Host(child, _) in hosts.iter_mut() {
        writeln!(child.stdin.as_ref().ok_or("no input")?, "{question}")?;
    }
    let read = |Host(_, output): &mut Host| {
        Ok(serde_json::from_str(
            &output.lines().next().ok_or("a node has died")??,
        )?)
    };
    hosts.iter_mut().map(read).collect()
}

fn total(readings: &[Reading], part: fn(&Reading) -> u64) -> u64 {
    readings.iter().map(part).sum()
}

/// Waits until this many elections have leaders, and returns when the last one was won.
fn all_led(hosts: &mut [Host], elections: usize) -> Outcome<doyen::Instant> {
    let (began, mut led) = (Instant::now(), 0);
    while began.elapsed() < GIVE_UP {
        thread::sleep(Duration::from_millis(100));
        let readings = ask(hosts, "count")?;
        led = total(&readings, |r| r.leading);
        if led == elections as u64 {
            let last = readings.iter().map(|reading| reading.last_won).max();
            return Ok(doyen::Instant::from_nanos(last.unwrap_or(0)));
        }
    }
    Err(format!("only {led} of {elections} elections have leaders").into())
}

pub fn run(counts: &[usize]) -> Outcome {
    println!("one election on each node");
    let baseline = measure(0)?;
    for &count in counts {
        println!("{count} elections");
        let bytes = measure(count)?;
        println!(
            "  idle bytes against one on each node: {:+.1}%",
            (bytes / baseline - 1.0) * 100.0
        );
    }
    Ok(())
}

/// Returns the idle traffic in bytes a second.
fn measure(elections: usize) -> Outcome<f64> {
    let directory = prepare()?;
    let mut hosts = Vec::new();
    for name in NAMES {
        let mut command = Command::new(env::current_exe()?);
        command
            .args(["host", name])
            .arg(directory.path())
            .arg(elections.to_string());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("no output")?);
        hosts.push(Host(child, output));
    }
    let empty = ask(&mut hosts, "count")?;
    let spawned = ask(&mut hosts, "spawn")?;
    let began = doyen::now();
    ask(&mut hosts, "campaign")?;
    let led = all_led(&mut hosts, elections.max(NAMES.len()))?;
    println!(
        "  all have leaders {:.1?} after the first campaign",
        led - began
    );

    thread::sleep(DEFAULT_LEASE * 2);
    let before = ask(&mut hosts, "metrics")?;
    thread::sleep(IDLE);
    let after = ask(&mut hosts, "metrics")?;
    let rate =
        |part| (total(&after, part) - total(&before, part)) as f64 / IDLE.as_secs_f64() / 3.0;
    println!(
        "  idle, a node: {:.1} packets and {:.0} bytes a second, {:.3}% of a core, {:.1} MiB",
        rate(|r| r.packets),
        rate(|r| r.bytes),
        rate(|r| r.cpu.as_micros() as u64) / 1e4,
        total(&after, |r| r.resident) as f64 / 3.0 / f64::from(1 << 20),
    );
    if elections > 0 {
        let each = |readings| total(readings, |r| r.resident) / 3 / elections as u64;
        println!(
            "  memory, a node: {} bytes an election, and {} for the caller's task",
            each(&after) - each(&spawned),
            each(&spawned) - each(&empty),
        );
        println!(
            "  leaders: {:?}",
            Vec::from_iter(after.iter().map(|r| r.leading))
        );
        println!("  status: {:.1?}", ask(&mut hosts[..1], "status")?[0].took);

        // The fixed waits above would always meet the heartbeat at the same phase.
        thread::sleep(Duration::from_nanos(
            doyen::now().as_nanos() % 1000 * 150_000,
        ));
        let unharmed = ask(&mut hosts[..2], "count")?;
        let killed = doyen::now();
        hosts.pop();
        let again = all_led(&mut hosts, elections)? - killed;
        let end = ask(&mut hosts, "metrics")?;
        println!(
            "  a node is killed: all have leaders {again:.3?} later (lease {DEFAULT_LEASE:?})"
        );
        let used = |readings| total(readings, |r| r.cpu.as_millis() as u64);
        println!(
            "  survivors: {} ms of CPU, {} terms lost, {} backstops, worst loop lag {:.1?}",
            used(&end) - used(&unharmed),
            total(&end, |r| r.terms - r.leading),
            total(&end, |r| r.backstops),
            end.iter()
                .map(|reading| reading.lag_max)
                .max()
                .unwrap_or_default(),
        );
    }
    Ok(rate(|r| r.bytes))
}
