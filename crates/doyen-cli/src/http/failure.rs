//! How a request fails.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Why a request was not carried out.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    #[serde(skip)]
    status: StatusCode,
    /// The cause and, where there is one, the remedy.
    pub error: String,
}

impl Failure {
    pub fn new(status: StatusCode, error: impl Display) -> Self {
        Self {
            status,
            error: format!("{error:#}"),
        }
    }
}

impl From<doyen::Error> for Failure {
    fn from(error: doyen::Error) -> Self {
        let status = match error {
            doyen::Error::Refused(_) => StatusCode::CONFLICT,
            doyen::Error::UnknownMember(_) => StatusCode::NOT_FOUND,
            doyen::Error::Stopped => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
