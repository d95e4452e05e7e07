//! The pages: the dashboard, the demo's page and the playground. Their source is in `web/src`.

pub mod demo;
mod files;
mod local;
pub mod offline;
pub mod playground;
mod replay;

use axum::Router;

/// The dashboard, which reads and orders through the API that is served beside it.
pub fn dashboard<S: Clone + Send + Sync + 'static>() -> Router<S> {
    files::routes(files::DASHBOARD)
}
