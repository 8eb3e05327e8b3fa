//! The JSON API. A route and its OpenAPI description are one declaration.

use axum::{
    Extension, Router,
    body::Bytes,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use dissent_case::report::BugId;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{
    OpenApi, ToSchema,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Reader, Reporter, Triager, Viewer, downloads, guard::Problem};
use crate::{
    Bug, BugDetail, BugQuery, Build, Campaign, Change, Coverage, DueRetest, Error, Matrix, Overview, Page, Paging,
    Receipt, Result, Retest, RetestQuery, Store,
    described::{CampaignStatus, KnownBug, Report},
};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "dissent",
        description = "Driver bugs, campaigns and the corpus. Each operation names the least role that it needs: \
                       read, then report, then triage. Times are seconds since the Unix epoch."
    ),
    components(schemas(Problem))
)]
struct Document;

#[derive(Clone)]
struct Description(Bytes);

pub(super) fn routes() -> Router<App> {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(health))
        .routes(routes!(metrics))
        .routes(routes!(description))
        .routes(routes!(overview))
        .routes(routes!(bugs))
        .routes(routes!(bug, change))
        .routes(routes!(merge))
        .routes(routes!(split))
        .routes(routes!(retest))
        .routes(routes!(downloads::file))
        .routes(routes!(downloads::corpus))
        .routes(routes!(matrix))
        .routes(routes!(builds))
        .routes(routes!(coverage))
        .routes(routes!(campaigns, status))
        .routes(routes!(reports))
        .routes(routes!(known_bugs))
        .routes(routes!(due_retests))
        .split_for_parts();
    complete(&mut document);
    router.layer(Extension(Description(document.to_json().expect("the description is JSON").into())))
}

/// Adds what all operations share.
fn complete(document: &mut openapi::OpenApi) {
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", scheme);
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let failure = ResponseBuilder::new().description("Why it failed").content("application/json", problem).build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.patch].into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), failure.clone().into());
        }
    }
}

const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

/// Answers with what `work` gives. Parsing and writing JSON happen off the threads that serve connections.
async fn answer<T: Serialize>(app: App, work: impl FnOnce(&Store) -> Result<T> + Send + 'static) -> Result<Response> {
    type Work = Box<dyn FnOnce(&Store) -> Result<Vec<u8>> + Send>;
    let work: Work = Box::new(|store| Ok(serde_json::to_vec(&work(store)?)?));
    Ok((JSON, app.run(work).await?).into_response())
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| Error::Invalid(format!("the body is not the JSON expected: {error}")))
}

/// Whether the server and its database answer.
#[utoipa::path(get, path = "/healthz", tag = "server", security(()),
    responses((status = OK, description = "Healthy", body = String, content_type = "text/plain")))]
async fn health(State(app): State<App>) -> Result<&'static str> {
    app.run(Store::ping).await.map(|()| "ok\n")
}

/// Metrics for Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "server", security(("token" = ["read"])),
    responses((status = OK, description = "Metrics", body = String, content_type = "application/openmetrics-text")))]
async fn metrics(State(app): State<App>, _: Reader) -> Result<Response> {
    let text = app.metrics.encode(&app.run(Store::overview).await?);
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}

/// This description.
#[utoipa::path(get, path = "/api/openapi.json", tag = "server", security(()),
    responses((status = OK, description = "OpenAPI 3.1", body = Object)))]
async fn description(Extension(document): Extension<Description>) -> Response {
    (JSON, document.0).into_response()
}

/// What is new, what came back, what was fixed, and who is fuzzing.
#[utoipa::path(get, path = "/api/overview", tag = "views", security(("token" = ["read"])),
    responses((status = OK, description = "The overview", body = Overview)))]
async fn overview(State(app): State<App>, _: Reader) -> Result<Response> {
    answer(app, Store::overview).await
}

/// List bugs. Without a token, only the published ones.
#[utoipa::path(get, path = "/api/bugs", tag = "bugs", security((), ("token" = ["read"])), params(BugQuery, Paging),
    responses((status = OK, description = "One page of the matches", body = Page<Bug>)))]
async fn bugs(
    State(app): State<App>,
    viewer: Viewer,
    query: Query<BugQuery>,
    paging: Query<Paging>,
) -> Result<Response> {
    answer(app, move |store| store.bugs(&query, *paging, viewer.scope())).await
}

/// One bug, with its repro, signatures, affected builds and history.
#[utoipa::path(get, path = "/api/bugs/{id}", tag = "bugs", security((), ("token" = ["read"])),
    params(("id" = i64, Path)), responses((status = OK, description = "The bug", body = BugDetail)))]
async fn bug(State(app): State<App>, viewer: Viewer, Path(id): Path<BugId>) -> Result<Response> {
    answer(app, move |store| store.bug(id, viewer.scope())).await
}

/// Triage a bug: its state, link, title or visibility; or add a note.
#[utoipa::path(patch, path = "/api/bugs/{id}", tag = "bugs", security(("token" = ["triage"])), request_body = Change,
    params(("id" = i64, Path)), responses((status = OK, description = "The bug afterwards", body = Bug)))]
async fn change(State(app): State<App>, Triager(who): Triager, Path(id): Path<BugId>, body: Bytes) -> Result<Response> {
    answer(app, move |store| store.change(id, &who.name, &parse(&body)?)).await
}

#[derive(Deserialize, ToSchema)]
struct Merge {
    #[schema(value_type = i64)]
    into: BugId,
}

/// Move a bug's signatures, hits and repros to another of its family.
#[utoipa::path(post, path = "/api/bugs/{id}/merge", tag = "bugs", security(("token" = ["triage"])), request_body = Merge,
    params(("id" = i64, Path)), responses((status = OK, description = "The bug that took them", body = Bug)))]
async fn merge(State(app): State<App>, Triager(who): Triager, Path(id): Path<BugId>, body: Bytes) -> Result<Response> {
    answer(app, move |store| store.merge(id, parse::<Merge>(&body)?.into, &who.name)).await
}

#[derive(Deserialize, ToSchema)]
struct Split {
    /// Their ids.
    signatures: Vec<i64>,
}

/// Move some of a bug's signatures to a new bug.
#[utoipa::path(post, path = "/api/bugs/{id}/split", tag = "bugs", security(("token" = ["triage"])), request_body = Split,
    params(("id" = i64, Path)), responses((status = OK, description = "The new bug", body = Bug)))]
async fn split(State(app): State<App>, Triager(who): Triager, Path(id): Path<BugId>, body: Bytes) -> Result<Response> {
    answer(app, move |store| store.split(id, &parse::<Split>(&body)?.signatures, &who.name)).await
}

/// Bugs against driver builds.
#[utoipa::path(get, path = "/api/matrix", tag = "views", security(("token" = ["read"])), params(BugQuery, Paging),
    responses((status = OK, description = "One page of rows", body = Matrix)))]
async fn matrix(State(app): State<App>, _: Reader, query: Query<BugQuery>, paging: Query<Paging>) -> Result<Response> {
    answer(app, move |store| store.matrix(&query, *paging)).await
}

/// Every build of every target.
#[utoipa::path(get, path = "/api/builds", tag = "views", security(("token" = ["read"])),
    responses((status = OK, description = "The builds", body = Vec<Build>)))]
async fn builds(State(app): State<App>, _: Reader) -> Result<Response> {
    answer(app, Store::builds).await
}

/// By target and instruction, how many judged runs held it.
#[utoipa::path(get, path = "/api/coverage", tag = "views", security(("token" = ["read"])),
    responses((status = OK, description = "The counts", body = Coverage)))]
async fn coverage(State(app): State<App>, _: Reader) -> Result<Response> {
    answer(app, Store::coverage).await
}

/// List campaigns, newest first.
#[utoipa::path(get, path = "/api/campaigns", tag = "campaigns", security(("token" = ["read"])), params(Paging),
    responses((status = OK, description = "One page of campaigns", body = Page<Campaign>)))]
async fn campaigns(State(app): State<App>, _: Reader, Query(paging): Query<Paging>) -> Result<Response> {
    answer(app, move |store| store.campaigns(paging)).await
}

/// Send a campaign's totals so far.
#[utoipa::path(post, path = "/api/campaigns", tag = "campaigns", security(("token" = ["report"])),
    request_body = CampaignStatus, responses((status = NO_CONTENT, description = "Stored")))]
async fn status(State(app): State<App>, _: Reporter, body: Bytes) -> Result<StatusCode> {
    app.run(move |store| store.status(&parse(&body)?)).await.map(|()| StatusCode::NO_CONTENT)
}

/// Send up to 1,000 reports. All are stored or none, and a key that came before is not counted again.
#[utoipa::path(post, path = "/api/reports", tag = "campaigns", security(("token" = ["report"])),
    request_body = Vec<Report>, responses((status = OK, description = "They are on disk", body = Vec<Receipt>)))]
async fn reports(State(app): State<App>, _: Reporter, body: Bytes) -> Result<Response> {
    let metrics = app.metrics.clone();
    answer(app, move |store| store.report(parse(&body)?).inspect(|receipts| metrics.reports(receipts))).await
}

/// The bugs whose repeats a campaign should only count.
#[utoipa::path(get, path = "/api/known-bugs", tag = "campaigns", security(("token" = ["read"])),
    responses((status = OK, description = "Each with its repro", body = Vec<KnownBug>)))]
async fn known_bugs(State(app): State<App>, _: Reader) -> Result<Response> {
    answer(app, Store::known_bugs).await
}

/// Announce a build, and get the next bugs to retest on it. Ask again with `after` until the answer is empty.
#[utoipa::path(post, path = "/api/due-retests", tag = "campaigns", security(("token" = ["report"])),
    request_body = RetestQuery, responses((status = OK, description = "Up to 50 bugs", body = Vec<DueRetest>)))]
async fn due_retests(State(app): State<App>, _: Reporter, body: Bytes) -> Result<Response> {
    answer(app, move |store| store.due_retests(&parse(&body)?)).await
}

/// Send the verdicts of a retest.
#[utoipa::path(post, path = "/api/bugs/{id}/retests", tag = "campaigns", security(("token" = ["report"])),
    request_body = Retest, params(("id" = i64, Path)),
    responses((status = OK, description = "The bug afterwards", body = Bug)))]
async fn retest(State(app): State<App>, _: Reporter, Path(id): Path<BugId>, body: Bytes) -> Result<Response> {
    answer(app, move |store| store.retest(id, &parse(&body)?)).await
}
