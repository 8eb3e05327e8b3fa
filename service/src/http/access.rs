//! Who is asking, and what they may do.

use std::net::IpAddr;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, Method, header, request::Parts, uri::Authority},
};

use super::App;
use crate::{Error, Holder, Result, Role, Scope};

pub const SESSION_COOKIE: &str = "dissent_session";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Whoever reaches the loopback address may do everything.
    Local,
    /// Without a token, only published bugs can be read.
    Tokens,
}

#[derive(Clone, Debug, Default)]
pub struct Viewer {
    /// `None` for the public.
    pub holder: Option<Holder>,
    /// The secret of the browser session, if that is how the holder is known.
    pub session: Option<String>,
}

impl Viewer {
    pub fn may(&self, role: Role) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.role >= role)
    }

    pub fn scope(&self) -> Scope {
        if self.may(Role::Read) { Scope::All } else { Scope::Published }
    }

    fn require(self, role: Role) -> Result<Holder> {
        match self.holder {
            Some(holder) if holder.role >= role => Ok(holder),
            Some(holder) => {
                Err(Error::Forbidden(format!("this needs the role `{role}`, and the token has `{}`", holder.role)))
            }
            None => Err(Error::Unauthenticated),
        }
    }

    pub(super) async fn identify(app: &App, method: &Method, headers: &HeaderMap) -> Result<Self> {
        check_origin(method, headers)?;
        if app.access == Access::Local {
            check_local(headers)?;
        }
        if headers.contains_key(header::AUTHORIZATION) {
            let credentials = text(headers, "authorization").and_then(|value| value.split_once(' '));
            let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            // Any other scheme is a proxy's business.
            if let Some(token) = bearer.map(|(_, token)| token.trim().to_owned()) {
                let holder = app.run(move |store| store.token_holder(&token)).await?;
                return Ok(Self { holder: Some(holder.ok_or(Error::Unauthenticated)?), session: None });
            }
        }
        if app.access == Access::Local {
            return Ok(Self { holder: Some(Holder { name: "local".to_owned(), role: Role::Triage }), session: None });
        }
        let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let mut cookies = lines.flat_map(|line| line.split(';')).filter_map(|cookie| cookie.trim().split_once('='));
        let Some(session) = cookies.find(|(name, _)| *name == SESSION_COOKIE).map(|(_, secret)| secret.to_owned())
        else {
            return Ok(Self::default());
        };
        let secret = session.clone();
        let holder = app.run(move |store| store.session_holder(&secret)).await?;
        Ok(Self { session: holder.is_some().then_some(session), holder })
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Keeps other sites from acting through the user's browser. They may link to a page.
fn check_origin(method: &Method, headers: &HeaderMap) -> Result<()> {
    let site = text(headers, "sec-fetch-site");
    let is_own = match text(headers, "origin") {
        // The browser's word also holds behind a proxy that rewrites Host.
        Some(_) if site == Some("same-origin") => true,
        Some(origin) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host")),
        None => method.is_safe() || matches!(site, None | Some("same-origin" | "none")),
    };
    if is_own { Ok(()) } else { Err(Error::Forbidden("the request comes from another site".into())) }
}

/// Keeps out a name that was rebound to loopback, and the users of a proxy.
fn check_local(headers: &HeaderMap) -> Result<()> {
    let host = text(headers, "host").and_then(|host| host.parse::<Authority>().ok());
    let host = host.as_ref().map_or("", Authority::host);
    let is_loopback = host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let is_forwarded = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"]
        .iter()
        .any(|name| headers.contains_key(*name));
    if is_loopback && !is_forwarded {
        return Ok(());
    }
    let advice = "to reach it by another name or through a proxy, start it with `dissent serve --require-tokens`";
    Err(Error::Forbidden(format!("this server answers only at localhost: {advice}")))
}

impl FromRequestParts<App> for Viewer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        Ok(parts.extensions.get().cloned().unwrap_or_default())
    }
}

macro_rules! roles {
    ($($name:ident needs $role:ident;)*) => {$(
        #[doc = concat!("Refuses a request, before its body is read, unless it has [`Role::", stringify!($role), "`].")]
        pub struct $name(pub Holder);

        impl FromRequestParts<App> for $name {
            type Rejection = Error;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
                Viewer::from_request_parts(parts, app).await?.require(Role::$role).map(Self)
            }
        }
    )*};
}

roles! {
    Reader needs Read;
    Reporter needs Report;
    Triager needs Triage;
}
