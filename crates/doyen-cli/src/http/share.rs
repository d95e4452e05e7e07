//! Bounds the time and memory that readers without the token can take from the node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use super::Failure;
use super::access::Anonymous;

/// An answer up to this size goes into the socket's buffer, whether or not the client reads.
const SMALL_ANSWER: u64 = 16 * 1024;
/// The bytes of larger answers that may be waiting for their readers.
const UNREAD_BYTES: usize = 64 * 1024 * 1024;
/// An answer that took less than this to make delays no heartbeat.
const CHEAP: Duration = Duration::from_millis(1);

pub struct Share {
    turn: Arc<Mutex<()>>,
    streams: Arc<Semaphore>,
    unread: Arc<Semaphore>,
}

impl Share {
    /// Streams leave an eighth of the `connections` for probes and operators.
    pub fn new(connections: usize) -> Self {
        Self {
            turn: Arc::default(),
            streams: Arc::new(Semaphore::new(connections - connections / 8)),
            unread: Arc::new(Semaphore::new(UNREAD_BYTES)),
        }
    }
}

struct Counted {
    bytes: Bytes,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Answers one such reader at a time, and after a costly answer rests for twice as long.
pub async fn limit(
    State(share): State<Arc<Share>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if request.extensions().get::<Anonymous>().is_none() {
        return Ok(next.run(request).await);
    }
    let turn = share.turn.clone().lock_owned().await;
    // As a task, the work keeps its turn even if its client hangs up.
    let (answer, answered) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let began = Instant::now();
        let _ = answer.send(next.run(request).await);
        if began.elapsed() > CHEAP {
            tokio::time::sleep(began.elapsed() * 2).await;
        }
        drop(turn);
    });
    let busy = |what| {
        Failure::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{what}; try again later"),
        )
    };
    let (head, body) = answered
        .await
        .map_err(|_| busy("the request failed"))?
        .into_parts();
    let body = match body.size_hint().exact() {
        Some(..=SMALL_ANSWER) => body,
        Some(size) => {
            let permit = share.unread.clone().try_acquire_many_owned(size as u32);
            let _permit = permit.map_err(|_| busy("too many large answers are unread"))?;
            let bytes = axum::body::to_bytes(body, UNREAD_BYTES)
                .await
                .map_err(|_| busy("the request failed"))?;
            Body::from(Bytes::from_owner(Counted { bytes, _permit }))
        }
        None => {
            let permit = share
                .streams
                .clone()
                .try_acquire_owned()
                .map_err(|_| busy("too many streams are open"))?;
            Body::from_stream(body.into_data_stream().inspect(move |_| {
                let _held_by_the_stream = &permit;
            }))
        }
    };
    Ok(Response::from_parts(head, body))
}
