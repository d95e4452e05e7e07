//! `/metrics`, in the text format that every Prometheus reads.
//!
//! Label values are names and fixed words, whose alphabet needs no escaping.

use std::fmt::{Display, Write};
use std::sync::Arc;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use doyen::Name;
use futures_util::future::join_all;

use super::route::{Route, routes};
use super::{Api, Failure};

/// The elections that get a label of their own. Those of clients never do: they come and go.
const LABELLED_ELECTIONS: usize = 100;

#[derive(Default)]
struct Page(String);

impl Page {
    fn describe(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let _ = writeln!(
            self.0,
            "# HELP doyen_{name} {help}\n# TYPE doyen_{name} {kind}"
        );
    }

    fn one(&mut self, name: &str, help: &str, value: impl Display) {
        self.describe(name, help);
        let _ = writeln!(self.0, "doyen_{name} {value}");
    }

    fn by(
        &mut self,
        name: &str,
        label: &str,
        help: &str,
        values: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) {
        self.describe(name, help);
        for (key, value) in values {
            let _ = writeln!(self.0, "doyen_{name}{{{label}=\"{key}\"}} {value}");
        }
    }
}

pub fn routes() -> Vec<Route> {
    routes![metrics]
}

/// Counters and gauges for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, content_type = "text/plain", body = String)))]
async fn metrics(State(api): State<Arc<Api>>) -> Result<impl IntoResponse, Failure> {
    let node = api.node.metrics().await?;
    let mut labelled: Vec<Name> = api
        .jobs
        .read()
        .keys()
        .take(LABELLED_ELECTIONS)
        .cloned()
        .collect();
    if labelled.is_empty() {
        labelled.push(Name::default_election());
    }
    let views = join_all(labelled.iter().map(async |name| {
        let election = api.node.election(name);
        let (leads, leader) = tokio::join!(election.is_leader(), election.leader());
        (
            name,
            u8::from(leads),
            u8::from(matches!(leader, Ok(Some(_)))),
        )
    }));
    let views = views.await;
    let leads = views.iter().map(|(name, leads, _)| (name, leads));
    let led = views.iter().map(|(name, _, led)| (name, led));
    let changes = node
        .changes
        .iter()
        .map(|(reason, count)| (crate::word(reason), count));
    let round_trips = node
        .round_trips
        .iter()
        .map(|(member, time)| (member, time.as_secs_f64()));
    let lease_left = node.lease_left.unwrap_or_default().as_secs_f64();

    let mut page = Page::default();
    page.by(
        "build_info",
        "version",
        "The version of Doyen.",
        [(env!("CARGO_PKG_VERSION"), 1)],
    );
    page.one("ready", "Whether the node can vote.", u8::from(node.ready));
    page.by("is_leader", "election", "Whether this node leads.", leads);
    page.by(
        "has_leader",
        "election",
        "Whether this node knows of a leader.",
        led,
    );
    let failing = api
        .jobs
        .read()
        .values()
        .filter(|job| job.state().health.is_some())
        .count();
    page.one(
        "checks_failing",
        "Elections whose health check fails on this node.",
        failing,
    );
    page.one(
        "campaigns",
        "Elections in which this node stands.",
        node.campaigns,
    );
    page.one(
        "leases",
        "Elections whose lease this node holds.",
        node.leading,
    );
    page.one(
        "lease_left_seconds",
        "Time left of the held lease that ends first, or 0.",
        lease_left,
    );
    page.by(
        "leader_changes_total",
        "reason",
        "New leaders, by why the last one ended.",
        changes,
    );
    page.one(
        "backstops_total",
        "Claims made without nomination.",
        node.backstops,
    );
    page.one("voters", "Members that vote.", node.voters);
    page.one(
        "voters_reachable",
        "Voters that answer, this node included.",
        node.voters_reachable,
    );
    page.by(
        "round_trip_seconds",
        "member",
        "The last round trip to a member.",
        round_trips,
    );
    page.one(
        "loop_lag_seconds",
        "How late the election loop last woke.",
        node.loop_lag.as_secs_f64(),
    );
    page.one(
        "loop_lag_max_seconds",
        "The latest that it ever woke.",
        node.loop_lag_max.as_secs_f64(),
    );
    page.one("packets_sent_total", "Datagrams sent.", node.packets_sent);
    page.one(
        "packets_received_total",
        "Datagrams received.",
        node.packets_received,
    );
    page.one("sent_bytes_total", "UDP payload sent.", node.bytes_sent);
    page.one(
        "received_bytes_total",
        "UDP payload received.",
        node.bytes_received,
    );
    page.by(
        "packets_dropped_total",
        "cause",
        "Datagrams dropped.",
        node.packets_dropped,
    );
    page.one(
        "state_write_failures_total",
        "Failed writes of the state file.",
        node.state_write_failures,
    );
    Ok((
        [(
            header::CONTENT_TYPE,
            "text/plain; version=0.0.4; charset=utf-8",
        )],
        page.0,
    ))
}
