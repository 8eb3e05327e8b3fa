//! The HTTP server: the JSON API, and whatever pages it is given.

mod access;
mod api;
mod downloads;
mod guard;
mod metrics;

use std::{net::TcpListener, sync::Arc, time::Duration};

pub use access::{Access, Reader, Reporter, SESSION_COOKIE, Triager, Viewer};
use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{StatusCode, Uri},
    middleware,
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use tokio::sync::{Semaphore, watch};

use crate::{Error, Result, Store, db::RUNTIME, limits};

/// What every handler is given.
#[derive(Clone)]
pub struct App {
    store: Store,
    access: Access,
    metrics: Arc<metrics::Metrics>,
    /// Each archive that is being sent holds a thread.
    archives: Arc<Semaphore>,
    error_page: ErrorPage,
}

/// Shows a failure to a browser.
pub type ErrorPage = fn(&Viewer, &Uri, StatusCode, &str) -> Response;

/// The routes outside `/api`.
pub struct Pages {
    pub routes: Router<App>,
    pub error_page: ErrorPage,
}

impl App {
    /// Runs `work` where it may block.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> Result<T> + Send + 'static) -> Result<T> {
        let store = self.store.clone();
        let done = tokio::task::spawn_blocking(move || work(&store)).await;
        done.unwrap_or_else(|failure| Err(std::io::Error::other(failure).into()))
    }
}

/// A running server. Dropping it lets the requests under way finish, for a few seconds at most.
pub struct Server {
    stop: watch::Sender<()>,
    task: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl Server {
    /// Any address but loopback needs tokens, whatever `access` says.
    pub fn start(listener: TcpListener, store: Store, access: Access, pages: Pages) -> Result<Self> {
        let access = if listener.local_addr()?.ip().is_loopback() { access } else { Access::Tokens };
        let (metrics, archives) = (Arc::default(), Arc::new(Semaphore::new(4)));
        let app = App { store, access, metrics, archives, error_page: pages.error_page };
        let router = api::routes()
            .merge(pages.routes)
            .layer(DefaultBodyLimit::max(limits::REQUEST))
            .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
            .with_state(app);

        let _runtime = RUNTIME.enter();
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (stop, mut stopped) = watch::channel(());
        let serving = axum::serve(listener, router).with_graceful_shutdown(async move { _ = stopped.changed().await });
        Ok(Self { stop, task: RUNTIME.spawn(serving.into_future()) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.send_replace(());
        RUNTIME.block_on(async { _ = tokio::time::timeout(Duration::from_secs(5), &mut self.task).await });
    }
}

/// As plain text, like axum's own refusals. The guard gives them all their final form.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::DiskFull(_) => StatusCode::INSUFFICIENT_STORAGE,
            Self::Database(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Open { .. } | Self::Newer { .. } | Self::Io(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_server_error() {
            tracing::error!("{self}");
        }
        (status, self.to_string()).into_response()
    }
}
