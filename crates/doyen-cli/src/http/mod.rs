//! The HTTP API. The control socket has all of it; over TCP, changes need the token.

mod access;
mod campaign;
mod failure;
mod listen;
pub mod local;
mod metrics;
mod orders;
mod probes;
mod reports;
mod route;
mod share;
mod socket;

use std::io;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_response};
use axum::{Json, Router};
use doyen::Node;
use tokio::sync::{mpsc, watch};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Info, OpenApi};

pub use access::Access;
pub use campaign::{CampaignEvent, Elected, Grant};
pub use failure::Failure;
pub use listen::{PATIENCE, connection_limit};
pub use orders::{Reload, Reloaded, Voter};
pub use probes::NO_SUCH_JOB;
pub use reports::{Event, Opening, Report};
pub use socket::SocketPath;

use self::route::{Route, router, routes};
use crate::job::{Running, Spec};
use crate::web;

/// The size of a request's body.
const LARGEST_BODY: usize = 16 * 1024;
/// A stream says something this often, well inside the idle limits of proxies.
const KEEP_ALIVE: Duration = Duration::from_secs(5);
/// Asks nginx to pass a stream on as it comes.
const UNBUFFERED: (&str, &str) = ("x-accel-buffering", "no");

/// What the routes share.
pub struct Api {
    node: Node,
    jobs: Running,
    live: watch::Sender<Arc<Live>>,
    reloads: mpsc::Sender<Reload>,
    campaigns: campaign::Campaigns,
    /// Each campaign holds a receiver until it has ended.
    stopping: watch::Sender<bool>,
}

/// The settings of the API that a reload may change.
pub struct Live {
    pub access: Access,
    /// The terms on which clients campaign.
    pub terms: Spec,
    pub witness: bool,
}

impl Api {
    pub fn new(node: Node, jobs: Running, live: Live, reloads: mpsc::Sender<Reload>) -> Arc<Self> {
        Arc::new(Self {
            node,
            jobs,
            live: watch::Sender::new(Arc::new(live)),
            reloads,
            campaigns: campaign::Campaigns::default(),
            stopping: watch::Sender::new(false),
        })
    }

    pub fn live(&self) -> Arc<Live> {
        self.live.borrow().clone()
    }

    pub fn set_live(&self, live: Live) {
        self.live.send_replace(Arc::new(live));
    }

    fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    /// Turns the probes to 503, refuses new campaigns, and tells the clients that lead to stop.
    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    /// After [`Self::stop`], waits until no client can still be at work.
    pub async fn stopped(&self) {
        self.stopping.closed().await;
    }

    pub fn serve_control(
        self: &Arc<Self>,
        listener: UnixListener,
        connections: usize,
    ) -> io::Result<()> {
        let api = self.clone();
        listen::control(listener, move || api.finish(router(all())), connections)
    }

    pub fn serve_tcp(
        self: &Arc<Self>,
        listener: TcpListener,
        connections: usize,
    ) -> io::Result<()> {
        let api = self.clone();
        listen::tcp(
            listener,
            move || api.public_router(connections),
            connections,
        )
    }

    fn public_router(self: &Arc<Self>, connections: usize) -> Router {
        // Load balancers and Prometheus address a node by any name, so their routes accept any.
        let details = router(details()).layer(from_fn_with_state(self.clone(), access::known_host));
        let share = from_fn_with_state(Arc::new(share::Share::new(connections)), share::limit);
        let shared = router(metrics::routes()).merge(details).layer(share);
        let routes = router(probes::routes()).merge(shared);
        let routes = routes.merge(web::routes(web::DASHBOARD));
        let routes = routes.layer(from_fn_with_state(self.clone(), access::token));
        self.finish(routes)
    }

    fn finish(self: &Arc<Self>, routes: Router<Arc<Self>>) -> Router {
        routes
            .fallback(async || {
                Failure::new(
                    StatusCode::NOT_FOUND,
                    "there is no such route; /openapi.json lists them",
                )
            })
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .layer(map_response(access::plain))
            .with_state(self.clone())
    }
}

fn all() -> Vec<Route> {
    [probes::routes(), metrics::routes(), details()].concat()
}

fn details() -> Vec<Route> {
    [
        reports::routes(),
        campaign::routes(),
        orders::routes(),
        routes![openapi],
    ]
    .concat()
}

/// This description.
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, content_type = "application/json")))]
async fn openapi() -> Json<&'static OpenApi> {
    static DESCRIPTION: LazyLock<OpenApi> = LazyLock::new(|| {
        let mut description = route::describe(&all());
        description.info = Info::new("Doyen", env!("CARGO_PKG_VERSION"));
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        description
            .components
            .get_or_insert_default()
            .add_security_scheme("token", bearer);
        // Operations must have distinct ids, and a probe's three methods share one function.
        for path in description.paths.paths.values_mut() {
            for operation in [&mut path.head, &mut path.options].into_iter().flatten() {
                operation.operation_id = None;
            }
        }
        description
    });
    Json(&DESCRIPTION)
}
