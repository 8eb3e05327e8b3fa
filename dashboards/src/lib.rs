//! The dashboard: pages rendered on the server, with their assets compiled in. They work without scripts.

mod assets;
mod chart;
mod evidence;
mod frame;
mod links;
mod pages;
mod show;

use axum::{
    Router,
    routing::{get, post},
};
use dissent_service::http::Pages;

use crate::pages::*;

/// What [`dissent_service::http::Server`] serves beside the API.
pub fn pages() -> Pages {
    let routes = Router::new()
        .route("/", get(overview::show))
        .route("/bugs", get(lists::bugs))
        .route("/bugs/{id}", get(bug::show).post(triage::change))
        .route("/bugs/{id}/merge", post(triage::merge))
        .route("/bugs/{id}/split", post(triage::split))
        .route("/matrix", get(lists::matrix))
        .route("/corpus", get(lists::corpus))
        .route("/campaigns", get(campaigns::show))
        .route("/coverage", get(coverage::show))
        .route("/login", get(session::form).post(session::log_in))
        .route("/logout", post(session::log_out))
        .route("/assets/{name}", get(assets::serve));
    Pages { routes, error_page: failure::show }
}
