//! What surrounds every request: who asks, the form of errors, the browser's rules, and the clock.

use std::time::Instant;

use axum::{
    Json,
    extract::{MatchedPath, Request, State},
    http::{HeaderValue, StatusCode, Uri, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{App, Viewer};
use crate::limits;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Serialize, ToSchema)]
pub(super) struct Problem {
    error: String,
}

pub(super) async fn guard(State(app): State<App>, mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let (uri, route) = (request.uri().clone(), request.extensions().get::<MatchedPath>().cloned());
    let length = request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    let (viewer, mut response) = match Viewer::identify(&app, request.method(), request.headers()).await {
        Err(error) => (Viewer::default(), error.into_response()),
        Ok(viewer) if length.is_some_and(|length: usize| length > limits::REQUEST) => {
            let message = format!("a request may have {} bytes at most", limits::REQUEST);
            (viewer, (StatusCode::PAYLOAD_TOO_LARGE, message).into_response())
        }
        Ok(viewer) => {
            request.extensions_mut().insert(viewer.clone());
            (viewer, next.run(request).await)
        }
    };
    let status = response.status();
    let is_plain =
        response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if (status.is_client_error() || status.is_server_error()) && is_plain {
        response = explain(&app, &viewer, &uri, response).await;
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    app.metrics.request(route.as_ref().map_or("", MatchedPath::as_str), status, started.elapsed());
    response
}

/// Turns a plain refusal into JSON for the API, and into a page elsewhere.
async fn explain(app: &App, viewer: &Viewer, uri: &Uri, refusal: Response) -> Response {
    let (parts, body) = refusal.into_parts();
    let body = axum::body::to_bytes(body, limits::NOTE).await.unwrap_or_default();
    let error = match &*String::from_utf8_lossy(&body) {
        "" => parts.status.canonical_reason().unwrap_or_default().to_lowercase(),
        message => message.to_owned(),
    };
    let mut response = match uri.path() {
        path if path.starts_with("/api/") || ["/healthz", "/metrics"].contains(&path) => {
            (parts.status, Json(Problem { error })).into_response()
        }
        _ => (app.error_page)(viewer, uri, parts.status, &error),
    };
    if let Some(methods) = parts.headers.get(header::ALLOW) {
        response.headers_mut().insert(header::ALLOW, methods.clone());
    }
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
