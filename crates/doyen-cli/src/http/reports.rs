//! The status, the changes as they happen, and the history.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use doyen::{Change, ElectionStatus, Name, Reason, Status};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::route::{Route, routes};
use super::{Api, Failure, KEEP_ALIVE, UNBUFFERED};
use crate::job;

pub fn routes() -> Vec<Route> {
    routes![status, events, history]
}

/// A node's status, with its jobs.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Report {
    #[serde(flatten)]
    pub status: Status,
    /// How many elections match the search. `elections` holds the first of them.
    pub election_count: usize,
    /// How many of those have no leader.
    pub leaderless_count: usize,
    /// This node's jobs for the election in focus and those in `elections`.
    pub jobs: Vec<job::State>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StatusQuery {
    /// The election in focus. By default, `default`.
    #[param(value_type = Option<String>)]
    election: Option<Name>,
    /// List only the elections whose name holds this text.
    search: Option<String>,
    /// List at most this many elections, those without a leader before the others. By default, all.
    limit: Option<usize>,
}

/// The leader, the members and the elections, or why there is no leader.
#[utoipa::path(get, path = "/v1/status", params(StatusQuery), responses((status = 200, body = Report)))]
async fn status(
    State(api): State<Arc<Api>>,
    Query(query): Query<StatusQuery>,
) -> Result<Json<Report>, Failure> {
    let focus = query.election.unwrap_or_else(Name::default_election);
    let mut status = api.node.election(&focus).status().await?;
    let mut elections = api.node.elections().await?;
    // A lock that has been released is no vacancy that anybody should worry about.
    elections.retain(|each| {
        let released =
            each.leader.is_none() && !each.candidate && matches!(each.reason, Reason::Resigned);
        !released || api.jobs.get(&each.election).is_some()
    });
    if let Some(search) = query.search.map(|search| search.to_lowercase()) {
        elections.retain(|each| each.election.as_str().to_lowercase().contains(&search));
    }
    let election_count = elections.len();
    let leaderless_count = elections
        .iter()
        .filter(|each| each.leader.is_none())
        .count();
    if let Some(limit) = query.limit.filter(|limit| *limit < election_count) {
        elections.sort_by_key(|each| each.leader.is_some());
        elections.truncate(limit);
    }
    let others = elections
        .iter()
        .map(|each| &each.election)
        .filter(|name| **name != focus);
    let jobs = [&focus]
        .into_iter()
        .chain(others)
        .filter_map(|name| api.jobs.get(name))
        .map(|job| job.state())
        .collect();
    status.elections = elections;
    Ok(Json(Report {
        status,
        election_count,
        leaderless_count,
        jobs,
    }))
}

/// The data of one server-sent event.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Event {
    Change(Change),
    Opening(Opening),
}

/// How things stand when the stream opens.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Opening {
    Status(ElectionStatus),
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct EventsQuery {
    /// Report this election alone. By default, all.
    #[param(value_type = Option<String>)]
    election: Option<Name>,
}

/// Changes as they happen, after one event of the kind `status` for the election, or for `default`.
#[utoipa::path(get, path = "/v1/events", params(EventsQuery), responses((status = 200, content_type = "text/event-stream", body = Event)))]
async fn events(
    State(api): State<Arc<Api>>,
    Query(query): Query<EventsQuery>,
) -> Result<impl IntoResponse, Failure> {
    let focus = api.node.election(
        query
            .election
            .clone()
            .unwrap_or_else(Name::default_election),
    );
    // Subscribing before looking means that no change falls between the two.
    let changes = match query.election {
        Some(_) => focus.changes()?,
        None => api.node.changes(),
    };
    let opening = Event::Opening(Opening::Status(focus.status().await?.focus));
    let events = stream::iter([opening]).chain(changes.map(Event::Change));
    let events = Sse::new(events.map(|event| sse::Event::default().json_data(event)));
    Ok((
        [UNBUFFERED],
        events.keep_alive(KeepAlive::new().interval(KEEP_ALIVE)),
    ))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct HistoryQuery {
    /// Report this election alone. By default, all.
    #[param(value_type = Option<String>)]
    election: Option<Name>,
    /// Report only the newest so many.
    limit: Option<usize>,
}

/// Past changes of leader and scheduled runs, as this node saw them, oldest first.
#[utoipa::path(get, path = "/v1/history", params(HistoryQuery), responses((status = 200, body = Vec<Change>)))]
async fn history(
    State(api): State<Arc<Api>>,
    Query(query): Query<HistoryQuery>,
) -> Result<Json<Vec<Change>>, Failure> {
    let mut changes = match query.election {
        Some(election) => api.node.election(election).history().await?,
        None => api.node.history().await?,
    };
    changes.drain(
        ..changes
            .len()
            .saturating_sub(query.limit.unwrap_or(usize::MAX)),
    );
    Ok(Json(changes))
}
