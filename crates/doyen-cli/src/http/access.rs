//! Who may do what over TCP. The control socket needs none of this: only its owner can connect.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::{Api, Failure};

/// Endings that nobody can register in the public DNS.
const PRIVATE_SUFFIXES: [&str; 5] = [".localhost", ".local", ".internal", ".home.arpa", ".svc"];

#[derive(Clone, Default, PartialEq)]
pub struct Access {
    /// Without a token, nothing can be changed over TCP.
    pub token: Option<String>,
    /// The DNS names that are known to be ours, in lower case.
    pub hosts: HashSet<String>,
}

/// Marks a request that came over TCP without the token, and so gets a limited share of the node.
#[derive(Clone, Copy)]
pub struct Anonymous;

impl Access {
    fn has_token(&self, headers: &HeaderMap) -> bool {
        let offered = text(headers, header::AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let both = self.token.as_ref().zip(offered);
        both.is_some_and(|(token, (_, offered))| {
            token.as_bytes().ct_eq(offered.trim().as_bytes()).into()
        })
    }

    /// A page that points its own DNS name at this node is "same origin" to a browser. The name
    /// still shows in `Host`.
    fn is_ours(&self, host: &str) -> bool {
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || !host.contains('.')
            || PRIVATE_SUFFIXES.iter().any(|suffix| host.ends_with(suffix))
            || self.hosts.contains(host)
    }

    fn may_read(&self, headers: &HeaderMap) -> Result<(), Failure> {
        match text(headers, header::HOST).map(host_of) {
            Some(host) if !self.is_ours(&host) => Err(Failure::new(
                StatusCode::MISDIRECTED_REQUEST,
                format!(
                    "this node does not know itself as {host}; add that name to http-host, or use its IP address"
                ),
            )),
            _ => Ok(()),
        }
    }

    fn may_change(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let refuse = |status, why| Err(Failure::new(status, why));
        let foreign = text(headers, header::ORIGIN).is_some_and(|origin| {
            let origin = origin.split_once("://").map_or(origin, |(_, rest)| rest);
            Some(origin) != text(headers, header::HOST) && !self.hosts.contains(&host_of(origin))
        });
        if foreign {
            refuse(
                StatusCode::FORBIDDEN,
                "another site's page cannot change anything here; if the site is a proxy for this node, add its name to http-host",
            )
        } else if self.token.is_none() {
            refuse(
                StatusCode::FORBIDDEN,
                "this node allows no changes over TCP; use its control socket, or set http-token-file",
            )
        } else if !self.has_token(headers) {
            refuse(
                StatusCode::UNAUTHORIZED,
                "changes need the token in http-token-file, as `Authorization: Bearer TOKEN`",
            )
        } else {
            Ok(())
        }
    }
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    // A value that is not text must not pass for an absent one.
    headers
        .get(name)
        .map(|value| value.to_str().unwrap_or("unreadable.invalid"))
}

fn host_of(authority: &str) -> String {
    let parsed = authority.parse::<Authority>();
    parsed
        .as_ref()
        .map_or(authority, Authority::host)
        .trim_end_matches('.')
        .to_lowercase()
}

/// Every method but GET, HEAD and OPTIONS needs the token, whatever its route.
pub async fn token(State(api): State<Arc<Api>>, mut request: Request, next: Next) -> Response {
    let live = api.live();
    if !request.method().is_safe()
        && let Err(failure) = live.access.may_change(request.headers())
    {
        return (
            [(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))],
            failure,
        )
            .into_response();
    }
    if !live.access.has_token(request.headers()) {
        request.extensions_mut().insert(Anonymous);
    }
    next.run(request).await
}

/// Keeps the cluster's details from pages that rebind their DNS name to this node.
pub async fn known_host(
    State(api): State<Arc<Api>>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if request.extensions().get::<Anonymous>().is_some() {
        api.live().access.may_read(request.headers())?;
    }
    Ok(next.run(request).await)
}

/// No answer may be cached, since leadership moves, or be taken by a browser for a page.
pub async fn plain(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}
