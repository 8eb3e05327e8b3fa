//! Which instructions each target has been judged on: by family, and within one family.

use std::collections::BTreeSet;

use askama::Template;
use axum::extract::{Query, State};
use dissent_service::{
    Coverage, Error,
    features::Family,
    http::{App, Reader, Viewer},
};
use serde::Deserialize;

use crate::{
    frame::{Frame, Rendered, render},
    links,
    show::Number,
};

#[derive(Deserialize)]
pub struct Choice {
    family: Option<String>,
}

#[derive(Template)]
#[template(path = "coverage.html")]
struct CoveragePage {
    frame: Frame,
    targets: Vec<String>,
    family: Option<Family>,
    rows: Vec<Row>,
}

struct Row {
    name: String,
    link: String,
    /// For each target: the text, and a shade from 0 to 4.
    cells: Vec<(String, u32)>,
}

pub async fn show(State(app): State<App>, _: Reader, viewer: Viewer, Query(choice): Query<Choice>) -> Rendered {
    let family = choice.family.map(|name| name.parse().map_err(|_| Error::NotFound(format!("family `{name}`"))));
    let family = family.transpose()?;
    app.run(move |store| {
        let coverage = store.coverage()?;
        let opcodes: BTreeSet<&str> =
            coverage.0.values().flat_map(|counts| counts.keys()).map(|name| &**name).collect();
        let opcodes: Vec<(Family, &str)> = opcodes.into_iter().map(|name| (Family::of(name), name)).collect();
        let members = |family| opcodes.iter().filter(move |(own, _)| *own == family).map(|&(_, name)| name);
        let rows = match family {
            Some(family) => members(family).map(|name| opcode_row(&coverage, name)).collect(),
            None => {
                Family::ALL.iter().filter_map(|&each| family_row(&coverage, each, members(each).collect())).collect()
            }
        };
        let targets = coverage.0.keys().cloned().collect();
        render(CoveragePage { frame: Frame::new(viewer, "/coverage"), targets, family, rows })
    })
    .await
}

fn family_row(coverage: &Coverage, family: Family, opcodes: Vec<&str>) -> Option<Row> {
    let cells = coverage.0.values().map(|counts| {
        let covered = opcodes.iter().filter(|&&name| counts.get(name).is_some_and(|&runs| runs > 0)).count();
        let shade = if covered == 0 { 0 } else { 1 + covered * 3 / opcodes.len() };
        (format!("{covered} / {}", opcodes.len()), shade as u32)
    });
    let link = format!("/coverage?family={family}");
    (!opcodes.is_empty()).then(|| Row { name: family.to_string(), link, cells: cells.collect() })
}

fn opcode_row(coverage: &Coverage, name: &str) -> Row {
    let cells = coverage.0.values().map(|counts| match counts.get(name).copied().unwrap_or(0) {
        0 => ("–".to_owned(), 0),
        runs => (runs.compact(), (1 + runs.ilog10()).min(4)),
    });
    Row { name: name.to_owned(), link: links::bugs(|query| query.feature = Some(name.into())), cells: cells.collect() }
}
