//! Single calls and lock handovers, on three nodes in this process.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use doyen::blocking::Wait;
use doyen::{Election, Error, Mark, Node};

use crate::{NAMES, Outcome, cpu, prepare, spread, start};

const RUN: Duration = Duration::from_secs(3);

fn cluster() -> Outcome<(tempfile::TempDir, Vec<Node>)> {
    let directory = prepare()?;
    let nodes = NAMES.iter().map(|name| start(name, directory.path()));
    let nodes = nodes.collect::<Outcome<Vec<_>>>()?;
    nodes.iter().try_for_each(|node| node.ready().wait())?;
    Ok((directory, nodes))
}

/// Gives each call its number, from 1.
fn time<T>(name: &str, calls: u32, call: impl Fn(u32) -> Result<T, Error>) -> Outcome {
    let (began, used) = (Instant::now(), cpu());
    for number in 1..=calls {
        black_box(call(number)?);
    }
    let (took, used) = (began.elapsed() / calls, (cpu() - used) / calls);
    println!("{name}: {took:.1?} a call, {used:.1?} of CPU");
    Ok(())
}

pub fn calls() -> Outcome {
    let (_directory, nodes) = cluster()?;
    let (node, election) = (&nodes[0], nodes[0].election("default"));
    let lead = election.campaign().wait()?;
    time("is_valid", 20_000_000, |_| {
        assert!(black_box(&lead).is_valid());
        Ok(())
    })?;
    time("is_leader", 20_000, |_| {
        assert!(election.is_leader().wait());
        Ok(())
    })?;
    time("leader", 20_000, |_| election.leader().wait())?;
    time("status", 5_000, |_| node.status().wait())?;
    time("elections", 5_000, |_| node.elections().wait())?;
    time("metrics", 5_000, |_| node.metrics().wait())?;
    time("history", 1_000, |_| node.history().wait())?;
    time("farewell", 1_000, |_| lead.farewell().wait())?;
    time("last_mark", 1_000, |_| election.last_mark().wait())?;
    time("mark", 300, |number| {
        let slot = number.into();
        election.mark(Mark { slot, stage: 0 }).wait()
    })?;
    time("drain and undrain", 100, |_| {
        node.drain("b").wait()?;
        node.undrain("b").wait()
    })?;
    assert!(lead.is_valid() && election.is_leader().wait());
    Ok(())
}

/// Has each of these take and release the lock for a while, all at once.
fn contend(name: &str, locks: &[Election]) -> Outcome {
    let (began, used) = (Instant::now(), cpu());
    let turns = |lock: &Election| -> Outcome<u64> {
        let mut turns = 0;
        while began.elapsed() < RUN {
            lock.campaign().wait()?.resign();
            turns += 1;
        }
        Ok(turns)
    };
    let turns: Vec<u64> = thread::scope(|scope| {
        let threads = Vec::from_iter(locks.iter().map(|lock| scope.spawn(|| turns(lock))));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect::<Outcome<_>>()
    })?;
    let count = turns.iter().sum::<u64>() as f64;
    let (rate, used) = (
        count / began.elapsed().as_secs_f64(),
        (cpu() - used).div_f64(count),
    );
    println!("lock, {name}: {rate:.0} handovers a second, {used:.0?} of CPU each, turns {turns:?}");
    Ok(())
}

pub fn locks() -> Outcome {
    let (_directory, nodes) = cluster()?;
    let locks = Vec::from_iter(nodes.iter().map(|node| node.election("lock").take_turns()));
    for (name, lock) in NAMES.iter().zip(&locks) {
        contend(
            &format!("uncontended on {name}"),
            std::slice::from_ref(lock),
        )?;
    }
    contend("contended on three nodes", &locks)?;
    contend("contended on one node", &vec![locks[0].clone(); 3])?;

    // From an idle cluster, as a real handover is: every thread on the way has to be woken.
    let mut lead = nodes[0].election("relay").campaign().wait()?;
    let mut times = Vec::new();
    for node in nodes.iter().cycle().skip(1).take(300) {
        let election = node.election("relay");
        let next = thread::spawn(move || (election.campaign().wait(), Instant::now()));
        thread::sleep(Duration::from_millis(20));
        let released = Instant::now();
        lead.resign();
        let (won, woke) = next.join().unwrap();
        times.push(woke - released);
        lead = won?;
    }
    println!("release to the next leader's wake-up: {}", spread(times));
    Ok(())
}
