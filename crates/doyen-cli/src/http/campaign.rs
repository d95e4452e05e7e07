//! Leadership for a program that speaks HTTP.
//!
//! The client is a candidate while its stream is open. Once elected it pings, and each answer is
//! a grant, counted from when the client sent that request; so no delay can stretch one. The node
//! releases the election only when the client resigns or its last grant has run out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use doyen::{Election, Instant, Leadership, Name, Reason};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};
use utoipa::{IntoParams, ToSchema};

use super::route::{Route, routes};
use super::{Api, Failure, KEEP_ALIVE};

/// The share of a span that a client may count on, since its clock may run 5% slow.
const TRUSTED: f64 = 0.95;

pub fn routes() -> Vec<Route> {
    routes![campaign, ping, resign]
}

/// One line of a campaign's stream.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum CampaignEvent {
    /// Nothing has changed. It keeps proxies from closing the stream.
    Alive,
    /// The client leads, for as long as its grants say.
    Elected(Elected),
    /// The client must stop its work and then resign.
    Stop {
        #[schema(value_type = String)]
        reason: Reason,
    },
}

/// The terms of one leadership.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Elected {
    /// The id with which to ping and resign.
    pub campaign: String,
    /// The node that holds the lease for the client.
    #[schema(value_type = String)]
    pub node: Name,
    /// The fencing token. There is none without a quorum.
    pub token: Option<u64>,
    /// The first grant, counted from when the client sent the campaign request.
    pub valid_ms: u64,
    /// Begin to stop when no more than this is left of the latest grant.
    pub grace_ms: u64,
    /// Ping this often.
    pub ping_ms: u64,
    /// After a stop, grants go on for at most this long.
    pub stop_timeout_ms: u64,
}

/// The answer to a ping.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    /// The work must have stopped this long after the client sent the ping.
    pub valid_ms: u64,
    /// If set, the client must stop its work and then resign.
    #[schema(value_type = Option<String>)]
    pub stop: Option<Reason>,
}

enum Call {
    Ping(oneshot::Sender<Grant>),
    Resign,
}

/// The clients that lead, by the id of their campaign.
#[derive(Default)]
pub struct Campaigns(Mutex<HashMap<String, mpsc::Sender<Call>>>);

impl Campaigns {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Call>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn call(&self, id: &str, call: Call) -> Result<(), Failure> {
        let holder = self.lock().get(id).cloned().ok_or_else(over)?;
        holder.send(call).await.map_err(|_| over())
    }
}

fn over() -> Failure {
    Failure::new(
        StatusCode::GONE,
        "this campaign is over; stop the work, then campaign again",
    )
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Manner {
    /// Behave as a lock: nodes take turns whatever their priorities, and nobody preempts.
    #[serde(default)]
    lock: bool,
}

/// Stands for election while the stream is open. It ends when one leadership has ended.
#[utoipa::path(post, path = "/v1/elections/{election}/campaign", params(("election" = String, Path), Manner), security(("token" = [])), responses(
    (status = 200, description = "One JSON object on each line", content_type = "application/x-ndjson", body = CampaignEvent),
    (status = 409, description = "This node is a witness", body = Failure),
    (status = 503, description = "This node is shutting down", body = Failure),
))]
async fn campaign(
    State(api): State<Arc<Api>>,
    Path(name): Path<Name>,
    Query(manner): Query<Manner>,
) -> Result<impl IntoResponse, Failure> {
    let asked = doyen::now();
    // Subscribing first means that a shutdown either waits for this campaign or refuses it.
    let stopping = api.stopping.subscribe();
    if *stopping.borrow() {
        return Err(doyen::Error::Stopped.into());
    }
    let live = api.live();
    if live.witness {
        let error = format!(
            "{} is a witness, so it never leads; use another node",
            api.node.name()
        );
        return Err(Failure::new(StatusCode::CONFLICT, error));
    }
    let election = api.node.election(name).grace(live.terms.grace);
    let election = if manner.lock {
        election.take_turns().preempt(None)
    } else {
        election.preempt(live.terms.preempt)
    };
    // Random, so that a late resignation cannot end a campaign made after a restart.
    let id =
        getrandom::u64().map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let id = format!("{id:016x}");
    // A campaign has two events at most, so sending never waits for a slow reader.
    let (events, receiver) = mpsc::channel(2);
    let client = Candidate {
        id,
        asked,
        events,
        stopping,
        stop_timeout: live.terms.stop_timeout,
    };
    tokio::spawn(client.stand(api, election));
    let lines = futures_util::stream::unfold(receiver, async |mut receiver| {
        let event = tokio::time::timeout(KEEP_ALIVE, receiver.recv()).await;
        let line = serde_json::to_string(&event.unwrap_or(Some(CampaignEvent::Alive))?);
        Some((line.map(|line| line + "\n"), receiver))
    });
    let headers = [
        (header::CONTENT_TYPE.as_str(), "application/x-ndjson"),
        super::UNBUFFERED,
    ];
    Ok((headers, Body::from_stream(lines)))
}

/// Renews an elected client's grant.
#[utoipa::path(post, path = "/v1/campaigns/{campaign}/ping", params(("campaign" = String, Path)), security(("token" = [])), responses(
    (status = 200, body = Grant),
    (status = 410, description = "There will be no more grants", body = Failure),
))]
async fn ping(State(api): State<Arc<Api>>, Path(id): Path<String>) -> Result<Json<Grant>, Failure> {
    let (ping, grant) = oneshot::channel();
    api.campaigns.call(&id, Call::Ping(ping)).await?;
    grant.await.map(Json).map_err(|_| over())
}

/// Releases the election at once. Send it only when the work has stopped.
#[utoipa::path(delete, path = "/v1/campaigns/{campaign}", params(("campaign" = String, Path)), security(("token" = [])), responses(
    (status = 204, description = "The campaign is over, or already was"),
))]
async fn resign(State(api): State<Arc<Api>>, Path(id): Path<String>) -> StatusCode {
    let _ = api.campaigns.call(&id, Call::Resign).await;
    StatusCode::NO_CONTENT
}

/// A client, from its request until the release of what it won.
struct Candidate {
    id: String,
    asked: Instant,
    events: mpsc::Sender<CampaignEvent>,
    /// A shutdown waits until this is dropped.
    stopping: watch::Receiver<bool>,
    stop_timeout: Duration,
}

impl Candidate {
    async fn stand(mut self, api: Arc<Api>, election: Election) {
        let leadership = tokio::select! {
            biased;
            () = self.events.closed() => return,
            _ = self.stopping.changed() => return,
            won = election.campaign() => won,
        };
        let Ok(leadership) = leadership else { return };
        let (holder, calls) = mpsc::channel(4);
        api.campaigns.lock().insert(self.id.clone(), holder);
        let reason = self.hold(&leadership, calls).await;
        leadership.release(reason);
        api.campaigns.lock().remove(&self.id);
    }

    /// Returns only when the client's work must have stopped.
    async fn hold(&mut self, leadership: &Leadership, mut calls: mpsc::Receiver<Call>) -> Reason {
        let lease = leadership.node().lease();
        // Without a quorum the lease need not end, but a grant must.
        let furthest = || leadership.deadline().min(doyen::now() + lease);
        let valid_ms = |span: Duration| span.mul_f64(TRUSTED).as_millis() as u64;
        let mut granted = furthest();
        let _ = self.events.try_send(CampaignEvent::Elected(Elected {
            campaign: self.id.clone(),
            node: leadership.node().name().clone(),
            token: leadership.token(),
            valid_ms: valid_ms(granted - self.asked),
            grace_ms: leadership.grace().as_micros().div_ceil(1000) as u64,
            ping_ms: (lease / 10).as_millis().max(1) as u64,
            stop_timeout_ms: self.stop_timeout.as_millis() as u64,
        }));
        let mut stop: Option<(Reason, Instant)> = None;
        let mut connected = true;
        loop {
            // The extra tenth is the time that voters, too, leave a leader for the kill.
            let expiry = tokio::time::sleep(granted + lease / 10 - doyen::now());
            tokio::select! {
                biased;
                reason = leadership.lost(), if stop.is_none() => {
                    stop = Some((reason, doyen::now() + self.stop_timeout));
                    let _ = self.events.try_send(CampaignEvent::Stop { reason });
                }
                Ok(()) = self.stopping.changed() => leadership.step_down(Reason::Shutdown),
                Some(call) = calls.recv() => match call {
                    Call::Resign => return Reason::Resigned,
                    Call::Ping(answer) if connected => {
                        let end = stop.map_or(furthest(), |(_, by)| furthest().min(by));
                        granted = granted.max(end);
                        if granted <= doyen::now() {
                            continue;
                        }
                        let stop = stop.map(|(reason, _)| reason);
                        let _ = answer.send(Grant { valid_ms: valid_ms(granted - doyen::now()), stop });
                    }
                    Call::Ping(_) => {}
                },
                () = self.events.closed(), if connected => {
                    connected = false;
                    leadership.step_down(Reason::Silent);
                }
                () = expiry => return Reason::Silent,
            }
        }
    }
}
