//! One bug: what goes wrong, where, and what was done about it.

use askama::Template;
use axum::extract::{Path, State as Shared};
use dissent_case::report::BugId;
use dissent_service::{
    Bug, BugDetail, BuildResult, Event, Evidence, State, export, features,
    http::{App, Viewer},
};

use crate::{
    evidence::{ImageDifference, LaneGrid, Listing},
    frame::{Frame, Rendered, render},
    links,
    show::Number,
};

#[derive(Template)]
#[template(path = "bug.html")]
struct BugPage<'a> {
    frame: Frame,
    bug: &'a Bug,
    detail: &'a BugDetail,
    shown: Option<Shown<'a>>,
}

struct Shown<'a> {
    evidence: &'a Evidence,
    listing: Listing,
    grids: Vec<LaneGrid<'a>>,
    images: Vec<ImageDifference>,
    /// The `.case`, then the forms that need no dissent.
    forms: Vec<export::File>,
    command: String,
}

pub async fn show(Shared(app): Shared<App>, viewer: Viewer, Path(id): Path<BugId>) -> Rendered {
    app.run(move |store| {
        let detail = store.bug(id, viewer.scope())?;
        let mut shown = None;
        if let Some(evidence) = &detail.evidence {
            let case = evidence.case()?;
            shown = Some(Shown {
                listing: Listing::new(&case, evidence.repro.culprit),
                grids: LaneGrid::all(&evidence.repro.values),
                images: ImageDifference::all(&case, &evidence.repro),
                forms: export::forms(id, evidence)?,
                command: export::command(id, &evidence.target.name),
                evidence,
            });
        }
        render(BugPage { frame: Frame::new(viewer, "/bugs"), bug: &detail.bug, detail: &detail, shown })
    })
    .await
}

impl BugPage<'_> {
    fn states(&self) -> Vec<(State, bool)> {
        State::ALL.iter().map(|&state| (state, state == self.bug.state)).collect()
    }

    /// The builds that ever failed come first, and those that could not run the repro last.
    fn results(&self) -> Vec<&BuildResult> {
        let mut results: Vec<_> = self.detail.results.iter().collect();
        results.sort_by_key(|result| (!result.affected, !result.verdict.is_divergence(), !result.verdict.is_judged()));
        results
    }

    fn symptom(&self) -> &'static str {
        export::symptom(self.bug.verdict)
    }

    /// What an event says between its actor and its text.
    fn deed(&self, event: &Event) -> String {
        match event.kind.as_str() {
            "found" => "found it",
            "note" => "wrote",
            "repro" => "made the repro smaller",
            "signature" => "added a signature",
            "title" => "renamed it",
            "upstream" => "set the upstream link",
            "visibility" => "changed who sees it",
            "merge" => "merged bugs",
            "split" => "split a bug",
            state => return format!("marked it as {state}"),
        }
        .to_owned()
    }
}

impl Shown<'_> {
    /// The broad features, each with the address of the bugs that share it.
    fn features(&self) -> Vec<(&str, String)> {
        let broad = self.evidence.features.iter().filter(|feature| features::is_broad(feature));
        broad.map(|feature| (feature.as_str(), links::bugs(|query| query.feature = Some(feature.clone())))).collect()
    }
}
