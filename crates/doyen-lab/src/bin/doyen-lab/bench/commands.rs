//! How long commands and HTTP routes take, on a small cluster and on a crowded one.

use std::time::Duration;

use anyhow::{Context, Result};
use doyen_lab::{Run, now};
use reqwest::Method;

use super::report::Row;
use crate::cluster::{Cluster, Setup};
use crate::http::{Api, block_on};
use crate::sandbox;

const ELECTIONS: usize = 10_000;
const STREAMS: usize = 1_000;
const UPKEEP_ROUNDS: usize = 6;

const COMMANDS: [&str; 8] = [
    "is-leader",
    "status",
    "status --json",
    "history",
    "check",
    "reload",
    "lock bench -- true",
    "keygen",
];
const ROUTES: [&str; 7] = [
    "/leader",
    "/healthz",
    "/readyz",
    "/metrics",
    "/openapi.json",
    "/v1/status",
    "/v1/history",
];

/// The samples of each thing that is timed, in the order of their first.
#[derive(Default)]
struct Times(Vec<(String, Vec<Duration>)>);

impl Times {
    fn note(&mut self, name: &str, start: Duration) {
        let time = now() - start;
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, times)) => times.push(time),
            None => self.0.push((name.into(), vec![time])),
        }
    }

    fn of<T>(&mut self, name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = now();
        work().inspect(|_| self.note(name, start))
    }

    async fn awaiting<T>(
        &mut self,
        name: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let start = now();
        work.await.inspect(|_| self.note(name, start))
    }
}

pub fn measure(trials: usize, base: &Setup) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (elections, count) in [(1, trials), (ELECTIONS, trials.div_ceil(6))] {
        let cluster = Cluster::new(base.clone())?;
        let metric = format!("with {elections} election(s)");
        let timed = on(&cluster, elections, count).with_context(|| cluster.network.logs(10))?;
        let row = |(name, times)| Row::times(name, &metric, times);
        rows.extend(timed.0.into_iter().map(row));
    }
    Ok(rows)
}

fn on(cluster: &Cluster, elections: usize, count: usize) -> Result<Times> {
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
    let (run, mut times) = (cluster.settle([])?, Times::default());
    let leader = cluster.place(&run);
    for words in COMMANDS {
        for _ in 0..count {
            times.of(&format!("doyen {words}"), || cluster.ask(leader, words))?;
        }
    }
    for _ in 0..count {
        let file = sandbox::on_disk()?.join("doyen.toml");
        let words = format!("init --config {} a b c", file.display());
        times.of("doyen init", || cluster.ask(leader, &words))?;
    }
    block_on(routes(cluster, &run, count, &mut times))?;
    for _ in 0..count {
        times.of("doyen transfer", || cluster.ask(leader, "transfer"))?;
    }
    block_on(fan_out(cluster, count, &mut times))?;
    upkeep(cluster, count.min(UPKEEP_ROUNDS), &mut times)?;
    Ok(times)
}

async fn routes(cluster: &Cluster, run: &Run, count: usize, times: &mut Times) -> Result<()> {
    let leader = Api::of(cluster, cluster.place(run))?;
    let follower = Api::of(cluster, cluster.others(run)[0])?;
    let asked = ROUTES.map(|route| (&leader, route));
    for (api, route) in [(&follower, "/follower")].into_iter().chain(asked) {
        for _ in 0..count {
            let name = format!("GET {route}");
            times.awaiting(&name, api.get(route)).await?;
        }
    }
    for _ in 0..count {
        let lock = times.awaiting("POST a campaign", leader.lock("bench"));
        let lock = lock.await?;
        let path = format!("/v1/campaigns/{}/ping", lock.0);
        let ping = async { Ok(leader.send(Method::POST, &path).await?.bytes().await?) };
        times.awaiting("POST a ping", ping).await?;
        let unlock = times.awaiting("DELETE a campaign", leader.unlock(lock));
        unlock.await?;
    }
    Ok(())
}

/// Each host in turn is drained, and leaves the voters and rejoins them. At last all are recovered.
fn upkeep(cluster: &Cluster, rounds: usize, times: &mut Times) -> Result<()> {
    for index in cluster.all().cycle().take(rounds) {
        let (host, asker) = (cluster.host(index), (index + 1) % cluster.setup.hosts);
        for (words, member) in [
            ("drain", &host.name),
            ("undrain", &host.name),
            ("member remove", &host.name),
            ("member add", &format!("{}={}", host.name, host.address)),
        ] {
            // A change of voters waits until the one before it is a lease old.
            cluster.pause(if words.starts_with("member") {
                1.1
            } else {
                0.2
            });
            let ask = || cluster.ask(asker, &format!("{words} {member}"));
            times.of(&format!("doyen {words}"), ask)?;
        }
    }
    cluster.all().try_for_each(|index| cluster.stop(index))?;
    let recover = |index| times.of("doyen recover", || cluster.ask(index, "recover").map(drop));
    cluster.all().try_for_each(recover)
}

/// From the order until the last stream has told of the new leader.
async fn fan_out(cluster: &Cluster, count: usize, times: &mut Times) -> Result<()> {
    let (api, mut streams) = (Api::of(cluster, 0)?, Vec::new());
    for _ in 0..STREAMS {
        let start = now();
        let mut stream = api.send(Method::GET, "/v1/events?election=default").await?;
        stream.chunk().await?;
        times.note("GET /v1/events, to its first event", start);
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
        times.note(&format!("a transfer, seen on {STREAMS} streams"), start);
    }
    Ok(())
}
