//! What an operator can change. Each request waits for its outcome.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use doyen::{Member, Name, Role};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use utoipa::{IntoParams, IntoResponses, ToSchema};

use super::route::{Route, routes};
use super::{Api, Failure};

pub fn routes() -> Vec<Route> {
    routes![transfer, drain, undrain, add_member, remove_member, reload]
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it only describes the answers")]
enum Outcome {
    /// It has been carried out.
    #[response(status = 204)]
    Done,
    /// The cluster refused, or did not answer in time.
    #[response(status = 409)]
    Refused(Failure),
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Successor {
    /// The next leader. By default, the best other candidate.
    to: Option<String>,
}

/// Hands an election over in order.
#[utoipa::path(post, path = "/v1/elections/{election}/transfer", params(("election" = String, Path), Successor), responses(Outcome), security(("token" = [])))]
async fn transfer(
    State(api): State<Arc<Api>>,
    Path(election): Path<Name>,
    Query(successor): Query<Successor>,
) -> Result<StatusCode, Failure> {
    api.node
        .election(election)
        .transfer(successor.to.as_deref())
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Hands over all that a member leads, and keeps it from leading, across its restarts.
#[utoipa::path(post, path = "/v1/members/{member}/drain", params(("member" = String, Path)), responses(Outcome), security(("token" = [])))]
async fn drain(
    State(api): State<Arc<Api>>,
    Path(member): Path<Name>,
) -> Result<StatusCode, Failure> {
    api.node.drain(member).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Lets a drained member lead again.
#[utoipa::path(post, path = "/v1/members/{member}/undrain", params(("member" = String, Path)), responses(Outcome), security(("token" = [])))]
async fn undrain(
    State(api): State<Arc<Api>>,
    Path(member): Path<Name>,
) -> Result<StatusCode, Failure> {
    api.node.undrain(member).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// A member that is to vote.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Voter {
    /// `host` or `host:port`.
    pub address: String,
    /// `voter`, or `witness` if it is never to lead.
    #[serde(default)]
    #[schema(value_type = String)]
    pub role: Role,
    /// Its priority, until a node's own list gives one.
    #[serde(default)]
    pub priority: i32,
}

/// Adds a voter to the stored set.
#[utoipa::path(put, path = "/v1/members/{member}", params(("member" = String, Path)), request_body = Voter, responses(Outcome), security(("token" = [])))]
async fn add_member(
    State(api): State<Arc<Api>>,
    Path(name): Path<Name>,
    Json(voter): Json<Voter>,
) -> Result<StatusCode, Failure> {
    let Voter {
        address,
        role,
        priority,
    } = voter;
    if !role.votes() {
        let error = "only voters are stored; to add a non-voter, list it on each host and reload";
        return Err(Failure::new(StatusCode::BAD_REQUEST, error));
    }
    api.node
        .add_voter(Member {
            name,
            address,
            priority,
            role,
        })
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Removes a voter from the stored set.
#[utoipa::path(delete, path = "/v1/members/{member}", params(("member" = String, Path)), responses(Outcome), security(("token" = [])))]
async fn remove_member(
    State(api): State<Arc<Api>>,
    Path(member): Path<Name>,
) -> Result<StatusCode, Failure> {
    api.node.remove_voter(member).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// What a reload did.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Reloaded {
    /// The changes that are now in force.
    pub applied: Vec<String>,
    /// The settings that differ and keep their old values until the node restarts.
    pub needs_restart: Vec<String>,
}

/// Asks the daemon to reload, and takes its answer.
pub type Reload = oneshot::Sender<anyhow::Result<Reloaded>>;

/// Reads the settings again and applies what can change live.
#[utoipa::path(post, path = "/v1/reload", security(("token" = [])), responses(
    (status = 200, body = Reloaded),
    (status = 422, description = "The settings have a mistake, and nothing was changed", body = Failure),
))]
async fn reload(State(api): State<Arc<Api>>) -> Result<Json<Reloaded>, Failure> {
    let (request, answer) = oneshot::channel();
    api.reloads
        .send(request)
        .await
        .map_err(|_| doyen::Error::Stopped)?;
    let outcome = answer.await.map_err(|_| doyen::Error::Stopped)?;
    outcome
        .map(Json)
        .map_err(|error| Failure::new(StatusCode::UNPROCESSABLE_ENTITY, error))
}
