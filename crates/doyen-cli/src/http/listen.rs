//! Accepts connections, within limits, on a thread for each listener.
//!
//! The threads keep a crowd on the TCP port from delaying the control socket, and both from
//! delaying the deadlines that the main thread passes to the guards.

use std::io;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::sync::Semaphore;

/// Connections open at once on one listener.
const MOST_CONNECTIONS: u64 = 4096;
/// The size of a request's line and headers.
const LARGEST_HEAD: usize = 16 * 1024;
/// How long a client may take to send a request's head, sit idle, or leave an answer unread.
pub const PATIENCE: Duration = Duration::from_secs(15);

/// Makes a listener's routes, for its first client. Many nodes never have one.
pub trait MakeRouter: FnOnce() -> Router + Send + 'static {}

impl<F: FnOnce() -> Router + Send + 'static> MakeRouter for F {}

/// Raises the limit on open files as far as the listeners need, and says how many connections
/// each may have: together never over half, so that the node can always open its state file.
pub fn connection_limit() -> io::Result<usize> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let files = soft.max(hard.min(4 * MOST_CONNECTIONS));
    setrlimit(Resource::RLIMIT_NOFILE, files, hard)?;
    Ok((files / 4).min(MOST_CONNECTIONS) as usize)
}

pub fn tcp(listener: TcpListener, router: impl MakeRouter, connections: usize) -> io::Result<()> {
    // Accepted sockets inherit both options.
    setsockopt(&listener, sockopt::TcpNoDelay, &true)?;
    setsockopt(
        &listener,
        sockopt::TcpUserTimeout,
        &(PATIENCE.as_millis() as u32),
    )?;
    // The standard library's backlog of 128 would drop a crowd that connects at once.
    nix::sys::socket::listen(&listener, nix::sys::socket::Backlog::MAXCONN)?;
    listener.set_nonblocking(true)?;
    let adopt = || tokio::net::TcpListener::from_std(listener);
    spawn("http", adopt, router, connections, |_| true)
}

pub fn control(
    listener: UnixListener,
    router: impl MakeRouter,
    connections: usize,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let adopt = || tokio::net::UnixListener::from_std(listener);
    // The socket's mode says the same, but only from a moment after it is made.
    let owner = nix::unistd::geteuid().as_raw();
    spawn("control", adopt, router, connections, move |stream| {
        stream
            .peer_cred()
            .is_ok_and(|peer| [0, owner].contains(&peer.uid()))
    })
}

fn spawn<L: Listener>(
    name: &str,
    adopt: impl FnOnce() -> io::Result<L>,
    router: impl MakeRouter,
    connections: usize,
    welcome: impl Fn(&L::Io) -> bool + Send + 'static,
) -> io::Result<()> {
    let runtime = crate::runtime()?;
    let mut listener = {
        let _context = runtime.enter();
        adopt()?
    };
    let places = Arc::new(Semaphore::new(connections));
    let mut server = http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(LARGEST_HEAD);
    let router = LazyLock::new(router);
    let accept = async move {
        loop {
            let (stream, _) = listener.accept().await;
            let place = places.clone().try_acquire_owned();
            if place.is_err() || !welcome(&stream) {
                continue;
            }
            let service = TowerToHyperService::new(Router::clone(&router));
            let connection = server.serve_connection(TokioIo::new(stream), service);
            tokio::spawn(async move {
                if let Err(error) = connection.await {
                    tracing::debug!("an HTTP connection ended: {error}");
                }
                drop(place);
            });
        }
    };
    std::thread::Builder::new()
        .name(name.to_owned())
        .spawn(move || runtime.block_on(accept))?;
    Ok(())
}
