//! Serves a page to this machine's browser alone, and to no other site that the browser has open.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::Context;
use axum::Router;
use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{Next, from_fn, map_response};
use axum::response::Response;

use super::{Failure, access, listen};

/// A browser opens six.
const CONNECTIONS: usize = 64;

/// Serves on a thread of its own, and gives the page's address. Port 0 is any that is free.
pub fn serve(port: u16, routes: Router) -> anyhow::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    let address = format!("http://{}/", listener.local_addr()?);
    let routes = routes
        .layer(from_fn(own_page))
        .layer(map_response(access::plain));
    listen::tcp(listener, || routes, CONNECTIONS)?;
    Ok(address)
}

async fn own_page(request: Request, next: Next) -> Result<Response, Failure> {
    if !is_from_own_page(request.headers()) {
        let why = "only this server's own page may use it, at 127.0.0.1 or localhost";
        return Err(Failure::new(StatusCode::FORBIDDEN, why));
    }
    Ok(next.run(request).await)
}

/// Another site's page shows in `Origin` or, if it points its own DNS name at loopback, in `Host`.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST);
    let Some(host) = host.and_then(|host| Authority::try_from(host.as_bytes()).ok()) else {
        return false;
    };
    let origin = headers.get(header::ORIGIN);
    ["127.0.0.1", "localhost", "[::1]"].contains(&host.host())
        && origin.is_none_or(|origin| *origin == format!("http://{host}"))
}
