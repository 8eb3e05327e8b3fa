//! What surrounds every page.

use askama::Template;
use axum::response::Html;
use dissent_service::{Result, Role, http::Viewer};

pub type Rendered = Result<Html<String>>;

pub struct Frame {
    pub viewer: Viewer,
    /// The address of the navigation's current entry.
    section: &'static str,
}

impl Frame {
    pub fn new(viewer: Viewer, section: &'static str) -> Self {
        Self { viewer, section }
    }

    /// The address and name of each page that the viewer may open, and whether it is this one.
    pub fn navigation(&self) -> Vec<(&'static str, &'static str, bool)> {
        let pages = [
            ("/", "Overview", false),
            ("/bugs", "Bugs", true),
            ("/matrix", "Matrix", false),
            ("/campaigns", "Campaigns", false),
            ("/coverage", "Coverage", false),
            ("/corpus", "Corpus", true),
        ];
        let open = pages.into_iter().filter(|&(.., public)| public || self.viewer.may(Role::Read));
        open.map(|(address, name, _)| (address, name, address == self.section)).collect()
    }

    pub fn is_public(&self) -> bool {
        self.viewer.holder.is_none()
    }

    pub fn may_triage(&self) -> bool {
        self.viewer.may(Role::Triage)
    }

    /// The name under which the browser is logged in.
    pub fn user(&self) -> Option<&str> {
        self.viewer.session.as_ref().and(self.viewer.holder.as_ref()).map(|holder| holder.name.as_str())
    }

    pub fn asset(&self, name: &str) -> String {
        format!("/assets/{name}?v={}", *crate::assets::VERSION)
    }

    pub fn version(&self) -> &'static str {
        env!("CARGO_PKG_VERSION")
    }
}

pub fn render(page: impl Template) -> Rendered {
    Ok(Html(page.render().map_err(std::io::Error::other)?))
}
