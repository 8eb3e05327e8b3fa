//! The forms of the bug page. Each does what its twin in the API does, and leads back to a bug.

use axum::{
    Form,
    extract::{Path, State as Shared},
    response::Redirect,
};
use dissent_case::report::BugId;
use dissent_service::{
    Bug, Change, Error, Result, State,
    http::{App, Triager},
};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct ChangeForm {
    state: Option<State>,
    upstream: Option<String>,
    duplicate_of: Option<String>,
    title: Option<String>,
    published: Option<bool>,
    note: Option<String>,
    /// What the page showed. A field left as it was must not undo what a retest or a colleague has done since.
    shown_state: Option<State>,
    shown_upstream: Option<String>,
}

pub async fn change(
    Shared(app): Shared<App>,
    Triager(who): Triager,
    Path(id): Path<BugId>,
    Form(form): Form<ChangeForm>,
) -> Result<Redirect> {
    let ChangeForm { state, upstream, duplicate_of, title, published, note, shown_state, shown_upstream } = form;
    let duplicate_of = duplicate_of.filter(|text| state == Some(State::Duplicate) && !text.trim().is_empty());
    let duplicate_of = duplicate_of.map(|text| number(&text)).transpose()?;
    let state = state.filter(|&state| Some(state) != shown_state);
    let upstream = upstream.filter(|link| Some(link) != shown_upstream.as_ref());
    let note = note.map(|note| note.replace("\r\n", "\n"));
    let change = Change { state, upstream, duplicate_of: duplicate_of.map(BugId), title, published, note };
    app.run(move |store| store.change(id, &who.name, &change)).await.map(back_to)
}

#[derive(Deserialize)]
pub struct MergeForm {
    into: String,
}

pub async fn merge(
    Shared(app): Shared<App>,
    Triager(who): Triager,
    Path(id): Path<BugId>,
    Form(form): Form<MergeForm>,
) -> Result<Redirect> {
    app.run(move |store| store.merge(id, BugId(number(&form.into)?), &who.name)).await.map(back_to)
}

pub async fn split(
    Shared(app): Shared<App>,
    Triager(who): Triager,
    Path(id): Path<BugId>,
    Form(ticked): Form<Vec<(String, String)>>,
) -> Result<Redirect> {
    let signatures = ticked.iter().map(|(_, signature)| number(signature)).collect::<Result<Vec<_>>>()?;
    app.run(move |store| store.split(id, &signatures, &who.name)).await.map(back_to)
}

fn number(text: &str) -> Result<i64> {
    text.trim().trim_start_matches('#').parse().map_err(|_| Error::Invalid(format!("`{text}` is no id: give a number")))
}

fn back_to(bug: Bug) -> Redirect {
    Redirect::to(&format!("/bugs/{}", bug.id))
}
