//! A handler with the path and methods that its `utoipa::path` states.

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::routing::MethodRouter;
use utoipa::openapi::OpenApi;
use utoipa_axum::PathItemExt;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::Api;

/// Lists handlers of the calling module as [`Route`]s.
macro_rules! routes {
    ($($handler:ident),+ $(,)?) => {
        pastey::paste! {
            vec![$({
                // A closure would share its symbol with the ones that a node keeps resident.
                fn describe() -> $crate::http::route::Description {
                    utoipa_axum::routes!($handler)
                }
                $crate::http::route::Route::new::<[<__path_ $handler>], _>($handler, describe)
            }),+]
        }
    };
}
pub(super) use routes;

pub type Description = UtoipaMethodRouter<Arc<Api>>;

/// Its description is made only on demand: an idle node has no use for the memory of the schemas.
#[derive(Clone)]
pub struct Route {
    path: String,
    methods: MethodRouter<Arc<Api>>,
    describe: fn() -> Description,
}

impl Route {
    pub fn new<Path: utoipa::Path, Arguments: 'static>(
        handler: impl Handler<Arguments, Arc<Api>>,
        describe: fn() -> Description,
    ) -> Self {
        let mut methods = MethodRouter::new();
        for method in Path::methods() {
            methods = methods.on(method.to_method_filter(), handler.clone());
        }
        Self {
            path: Path::path(),
            methods,
            describe,
        }
    }
}

pub fn router(routes: Vec<Route>) -> Router<Arc<Api>> {
    let add = |router: Router<_>, route: Route| router.route(&route.path, route.methods);
    routes.into_iter().fold(Router::new(), add)
}

pub fn describe(routes: &[Route]) -> OpenApi {
    let add = |all: OpenApiRouter<_>, route: &Route| all.routes((route.describe)());
    routes.iter().fold(OpenApiRouter::new(), add).into_openapi()
}
