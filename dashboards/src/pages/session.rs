//! Logging a browser in with a token, and out again.

use askama::Template;
use axum::{
    Form,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use dissent_service::{
    Result, SESSION_SECONDS,
    http::{App, SESSION_COOKIE, Viewer},
};
use serde::Deserialize;

use crate::frame::{Frame, Rendered, render};

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage<'a> {
    frame: Frame,
    next: &'a str,
    refused: bool,
}

/// The form, which leads to `next`.
pub fn page(viewer: Viewer, next: &str, refused: bool) -> Rendered {
    render(LoginPage { frame: Frame::new(viewer, ""), next, refused })
}

pub async fn form(viewer: Viewer) -> Rendered {
    page(viewer, "/", false)
}

#[derive(Deserialize)]
pub struct Login {
    token: String,
    #[serde(default)]
    next: String,
}

pub async fn log_in(
    State(app): State<App>,
    viewer: Viewer,
    headers: HeaderMap,
    Form(login): Form<Login>,
) -> Result<Response> {
    let Login { token, next } = login;
    // A browser takes `//host` and `/\host` for another site.
    let is_own = next.starts_with('/') && !next[1..].starts_with(['/', '\\']);
    let next = if is_own && next.bytes().all(|byte| byte.is_ascii_graphic()) { &next } else { "/" };
    Ok(match app.run(move |store| store.log_in(token.trim())).await? {
        Some(secret) => with_cookie(next, &secret, SESSION_SECONDS, &headers),
        None => (StatusCode::UNAUTHORIZED, page(viewer, next, true)?).into_response(),
    })
}

pub async fn log_out(State(app): State<App>, viewer: Viewer, headers: HeaderMap) -> Result<Response> {
    if let Some(session) = viewer.session {
        app.run(move |store| store.log_out(&session)).await?;
    }
    Ok(with_cookie("/login", "", 0, &headers))
}

fn with_cookie(next: &str, secret: &str, seconds: i64, request: &HeaderMap) -> Response {
    let is_https = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    let secure = if is_https { "; Secure" } else { "" };
    let cookie = format!("{SESSION_COOKIE}={secret}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}
