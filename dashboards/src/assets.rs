//! The style sheet, the script and the icon.

use std::sync::LazyLock;

use axum::{
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};
use dissent_service::{Error, Result, sha256};

const ASSETS: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", include_str!("../assets/style.css")),
    ("page.js", "text/javascript; charset=utf-8", include_str!("../assets/page.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// Part of each asset's address, so that a browser may keep it for good.
pub static VERSION: LazyLock<String> = LazyLock::new(|| sha256(ASSETS.map(|(.., text)| text).concat())[..12].into());

pub async fn serve(Path(name): Path<String>) -> Result<Response> {
    let (_, kind, text) =
        ASSETS.into_iter().find(|asset| asset.0 == name).ok_or(Error::NotFound("such file".into()))?;
    Ok(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=31536000, immutable")], text).into_response())
}
