//! A refusal or a failure, as a page.

use askama::Template;
use axum::{
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use dissent_service::http::Viewer;

use super::session;
use crate::frame::{Frame, render};

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    frame: Frame,
    status: StatusCode,
    message: &'a str,
}

pub fn show(viewer: &Viewer, uri: &Uri, status: StatusCode, message: &str) -> Response {
    let page = match status {
        StatusCode::UNAUTHORIZED => {
            let asked = uri.path_and_query().map_or("/", |asked| asked.as_str());
            session::page(viewer.clone(), asked.trim_end_matches("/merge").trim_end_matches("/split"), false)
        }
        _ => render(FailurePage { frame: Frame::new(viewer.clone(), ""), status, message }),
    };
    (status, page).into_response()
}
