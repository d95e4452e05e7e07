//! How long commands and HTTP routes take, on a small cluster and on a crowded one.

use std::time::Duration;

use anyhow::{Context, Result};
use doyen_lab::now;
use reqwest::Method;

use super::report::Row;
use crate::cluster::{Cluster, Setup};
use crate::http::{Api, block_on};

const ELECTIONS: usize = 10_000;
const STREAMS: usize = 1_000;

const COMMANDS: [&str; 7] = [
    "is-leader",
    "status",
    "status --json",
    "history",
    "check",
    "reload",
    "lock bench -- true",
];
const ROUTES: [&str; 6] = [
    "/leader",
    "/healthz",
    "/readyz",
    "/metrics",
    "/v1/status",
    "/v1/history",
];

fn time(count: usize, mut work: impl FnMut() -> Result<()>) -> Result<Vec<Duration>> {
    let timed = |_| {
        let start = now();
        work().map(|()| now() - start)
    };
    (0..count).map(timed).collect()
}

pub fn measure(trials: usize, base: &Setup) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (elections, count) in [(1, trials), (ELECTIONS, trials.div_ceil(6))] {
        let cluster = Cluster::new(base.clone())?;
        let metric = format!("with {elections} election(s)");
        let timed = on(&cluster, elections, count).with_context(|| cluster.network.logs(10))?;
        rows.extend(
            timed
                .into_iter()
                .map(|(name, times)| Row::times(name, &metric, times)),
        );
    }
    Ok(rows)
}

fn on(cluster: &Cluster, elections: usize, count: usize) -> Result<Vec<(String, Vec<Duration>)>> {
    let command = cluster.record.command();
    let mut tables = cluster.members(cluster.all());
    tables += &format!("[elections.default]\ncommand = {command:?}\n");
    tables.extend((1..elections).map(|number| format!("[elections.e{number}]\n")));
    for index in cluster.all() {
        cluster.configure(index, &tables)?;
        cluster.serve(index)?;
    }
    cluster.settle(cluster.all())?;
    cluster.pause(2.0);
    let leader = cluster.place(&cluster.settle([])?);
    let mut timed = Vec::new();
    for words in COMMANDS {
        let times = time(count, || cluster.ask(leader, words).map(drop))?;
        timed.push((format!("doyen {words}"), times));
    }
    let api = Api::of(cluster, leader)?;
    block_on(async {
        for route in ROUTES {
            let mut times = Vec::new();
            for _ in 0..count {
                let start = now();
                api.get(route).await?;
                times.push(now() - start);
            }
            timed.push((format!("GET {route}"), times));
        }
        Ok(())
    })?;
    let transfers = time(count, || cluster.ask(leader, "transfer").map(drop))?;
    timed.push(("doyen transfer".into(), transfers));
    let times = block_on(fan_out(cluster, count))?;
    timed.push((format!("a transfer, seen on {STREAMS} streams"), times));
    Ok(timed)
}

/// From the order until the last stream has told of the new leader.
async fn fan_out(cluster: &Cluster, count: usize) -> Result<Vec<Duration>> {
    let (api, mut streams, mut times) = (Api::of(cluster, 0)?, Vec::new(), Vec::new());
    for _ in 0..STREAMS {
        let mut stream = api.send(Method::GET, "/v1/events?election=default").await?;
        stream.chunk().await?;
        streams.push(stream);
    }
    for _ in 0..count {
        let start = now();
        api.send(Method::POST, "/v1/elections/default/transfer")
            .await?;
        let run = cluster
            .record
            .started_after(start, crate::cluster::PATIENCE)?;
        let token = format!("\"token\":{}", run.token.context("it has no token")?);
        for stream in &mut streams {
            while !String::from_utf8_lossy(&stream.chunk().await?.context("a stream ended")?)
                .contains(&token)
            {}
        }
        times.push(now() - start);
    }
    Ok(times)
}
