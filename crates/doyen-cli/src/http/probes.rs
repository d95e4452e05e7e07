//! Yes or no, as 200 or 503, for load balancers and orchestrators.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use doyen::{Name, Standing};

use super::Api;
use super::route::{Route, routes};

/// A node whose thread takes longer than this to answer counts as dead.
const STALLED: Duration = Duration::from_secs(1);

/// The answer where a probe has probably left out the election's name, or misspelt it.
pub const NO_SUCH_JOB: &str = "not leader, and this node's jobs are in other elections\n";

type Verdict = (StatusCode, &'static str);

pub fn routes() -> Vec<Route> {
    routes![leader, leader_of, follower, follower_of, healthz, readyz]
}

async fn verdict(
    question: impl Future<Output = bool>,
    yes: &'static str,
    no: &'static str,
) -> Verdict {
    match tokio::time::timeout(STALLED, question).await {
        Ok(true) => (StatusCode::OK, yes),
        _ => (StatusCode::SERVICE_UNAVAILABLE, no),
    }
}

/// Whether this node leads the default election.
#[utoipa::path(method(get, head, options), path = "/leader", responses(
    (status = 200, description = "It leads"),
    (status = 503, description = "It does not, or has been told to stop"),
))]
async fn leader(api: State<Arc<Api>>) -> Verdict {
    leader_of(api, Path(Name::default_election())).await
}

/// Whether this node leads a named election.
#[utoipa::path(method(get, head, options), path = "/leader/{election}", params(("election" = String, Path)), responses(
    (status = 200, description = "It leads"),
    (status = 503, description = "It does not, or has been told to stop"),
))]
async fn leader_of(State(api): State<Arc<Api>>, Path(election): Path<Name>) -> Verdict {
    let job = api.jobs.get(&election);
    let no = if job.is_none() && !api.jobs.read().is_empty() {
        NO_SUCH_JOB
    } else {
        "not leader\n"
    };
    let serving = job.is_none_or(|job| job.is_serving());
    let leads =
        async { serving && !api.is_stopping() && api.node.election(election).is_leader().await };
    verdict(leads, "leader\n", no).await
}

/// Whether this node hears another one lead the default election.
#[utoipa::path(method(get, head, options), path = "/follower", responses(
    (status = 200, description = "It does"),
    (status = 503, description = "It leads, hears no leader, or is shutting down"),
))]
async fn follower(api: State<Arc<Api>>) -> Verdict {
    follower_of(api, Path(Name::default_election())).await
}

/// Whether this node hears another one lead a named election.
#[utoipa::path(method(get, head, options), path = "/follower/{election}", params(("election" = String, Path)), responses(
    (status = 200, description = "It does"),
    (status = 503, description = "It leads, hears no leader, or is shutting down"),
))]
async fn follower_of(State(api): State<Arc<Api>>, Path(election): Path<Name>) -> Verdict {
    let follows = async {
        let leader = api.node.election(election).leader().await;
        !api.is_stopping() && matches!(leader, Ok(Some(leader)) if leader.node != *api.node.name())
    };
    verdict(follows, "follower\n", "not follower\n").await
}

/// Whether the election loop is alive.
#[utoipa::path(method(get, head, options), path = "/healthz", responses(
    (status = 200, description = "It answered within a second"),
    (status = 503, description = "It has stalled or stopped"),
))]
async fn healthz(State(api): State<Arc<Api>>) -> Verdict {
    verdict(
        async { api.node.standing().await.is_ok() },
        "alive\n",
        "stalled\n",
    )
    .await
}

/// Whether the node can vote, as leader or standby.
#[utoipa::path(method(get, head, options), path = "/readyz", responses(
    (status = 200, description = "It takes its full part"),
    (status = 503, description = "It is founding, joining, keeping quiet after a start, or shutting down"),
))]
async fn readyz(State(api): State<Arc<Api>>) -> Verdict {
    let ready =
        async { !api.is_stopping() && matches!(api.node.standing().await, Ok(Standing::Ready)) };
    verdict(ready, "ready\n", "not ready\n").await
}
