//! The routes that answer with a file.

use std::{
    io::{self, BufWriter, Write},
    time::Duration,
};

use axum::{
    body::Body,
    extract::{Path, Query, State},
    http::header,
    response::{IntoResponse, Response},
};
use dissent_case::report::BugId;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{App, Viewer};
use crate::{BugQuery, Error, Result, corpus::Selection, db::RUNTIME, export};

/// A download that takes nothing for this long is dropped.
const STALLED: Duration = Duration::from_secs(60);

fn attachment(name: &str, kind: &str, body: Body) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &disposition)], body).into_response()
}

/// Download a bug's smallest repro, its standalone form, or its report.
#[utoipa::path(get, path = "/api/bugs/{id}/files/{extension}", tag = "bugs", security((), ("token" = ["read"])),
    params(("id" = i64, Path), ("extension" = String, Path, description = "`case`, `md`, `amber`, `c` or `spvasm`")),
    responses((status = OK, description = "The file", body = String, content_type = "text/plain")))]
pub(super) async fn file(
    State(app): State<App>,
    viewer: Viewer,
    Path((id, extension)): Path<(BugId, String)>,
) -> Result<Response> {
    let found = app.run(move |store| {
        let name = format!("bug-{id}.{extension}");
        let files = export::files(&store.bug(id, viewer.scope())?)?;
        files.into_iter().find(|file| file.name == name).ok_or(Error::NotFound(format!("file {name}")))
    });
    let file = found.await?;
    Ok(attachment(&file.name, "text/plain; charset=utf-8", file.text.into()))
}

/// Download the repros of the bugs that match: without a state, of the open and the fixed ones.
#[utoipa::path(get, path = "/api/corpus.tar.gz", tag = "corpus", security((), ("token" = ["read"])), params(BugQuery),
    responses((status = OK, description = "The archive", content_type = "application/gzip")))]
pub(super) async fn corpus(State(app): State<App>, viewer: Viewer, Query(query): Query<BugQuery>) -> Result<Response> {
    let turn = app.archives.clone().acquire_owned().await;
    let selection = app.run(move |store| Selection::new(store, &query, viewer.scope())).await?;
    let (sender, receiver) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(64 << 10, Chunks(sender));
        if let Err(error) = selection.write(&app.store, &mut out) {
            // Breaks the connection, so that a part is not taken for the whole.
            _ = out.get_ref().send(Err(error));
        }
        drop(turn);
    });
    Ok(attachment("dissent-corpus.tar.gz", "application/gzip", Body::from_stream(ReceiverStream::new(receiver))))
}

struct Chunks(mpsc::Sender<Result<Vec<u8>>>);

impl Chunks {
    fn send(&self, chunk: Result<Vec<u8>>) -> io::Result<()> {
        RUNTIME.block_on(self.0.send_timeout(chunk, STALLED)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Ok(bytes.to_vec())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
