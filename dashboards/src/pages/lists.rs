//! The pages that show bugs through one set of filters: the list, the matrix and the corpus.

use askama::Template;
use axum::extract::{Query, State as Shared};
use dissent_case::Verdict;
use dissent_service::{
    Bug, BugQuery, Matrix, Page, Paging, Result, Scope, Sort, State, Store, corpus, features,
    http::{App, Reader, Viewer},
};

use crate::{
    frame::{Frame, Rendered, render},
    links::{self, Column, Pager},
    show::Number,
};

/// The form above a list.
pub struct Filters {
    path: &'static str,
    query: BugQuery,
    menus: Vec<Menu>,
    /// Whether the user narrowed the list.
    narrowed: bool,
}

struct Menu {
    name: &'static str,
    label: &'static str,
    /// The value, the text, and whether it is chosen.
    options: Vec<(String, String, bool)>,
}

impl Menu {
    fn new(name: &'static str, label: &'static str, unset: &str, values: Vec<String>, chosen: &Option<String>) -> Self {
        let chosen = chosen.clone().unwrap_or_default();
        let unlisted = Some(chosen.clone()).filter(|chosen| !chosen.is_empty() && !values.contains(chosen));
        let named = values.into_iter().chain(unlisted).map(|value| (value.clone(), value.clone(), value == chosen));
        let options = [(String::new(), unset.to_owned(), chosen.is_empty())].into_iter().chain(named);
        Self { name, label, options: options.collect() }
    }
}

impl Filters {
    /// `states` says what the page shows when none is chosen.
    fn new(store: &Store, scope: Scope, path: &'static str, query: &BugQuery, states: &str) -> Result<Self> {
        let (families, targets) = if scope == Scope::All { store.target_names()? } else { Default::default() };
        let state_names = ["all".to_owned()].into_iter().chain(State::ALL.iter().map(State::to_string));
        let verdicts = Verdict::ALL.iter().filter(|verdict| verdict.is_divergence()).map(Verdict::to_string);
        let features = features::GROUPS.iter().map(|&(name, _)| name);
        let features = ["vulkan", "opencl"].into_iter().chain(features).chain(["f16", "f64", "u8", "u16", "u64"]);
        let mut menus = vec![
            Menu::new("state", "State", states, state_names.collect(), &query.state),
            Menu::new("verdict", "Verdict", "any verdict", verdicts.collect(), &query.verdict),
            Menu::new("family", "Driver", "any driver", families.into_iter().collect(), &query.family),
            Menu::new("target", "Target", "any target", targets.into_iter().collect(), &query.target),
            Menu::new("feature", "Feature", "any feature", features.map(str::to_owned).collect(), &query.feature),
        ];
        menus.retain(|menu| menu.options.len() > 1);
        let unsorted = BugQuery { sort: None, reverse: None, ..query.clone() };
        Ok(Self {
            path,
            menus,
            narrowed: links::address(path, &unsorted, Paging::default()) != path,
            query: query.clone(),
        })
    }

    /// The same filters on another page.
    fn on(&self, path: &str) -> String {
        links::address(path, &self.query, Paging::default())
    }
}

/// `query`, with `states` unless it names some.
fn or_states(query: &BugQuery, states: &str) -> BugQuery {
    let state = query.state.clone().filter(|state| !state.is_empty()).unwrap_or_else(|| states.to_owned());
    BugQuery { state: Some(state), ..query.clone() }
}

#[derive(Template)]
#[template(path = "bugs.html")]
struct BugsPage {
    frame: Frame,
    filters: Filters,
    columns: [Column; 7],
    pager: Pager,
    page: Page<Bug>,
}

pub async fn bugs(
    Shared(app): Shared<App>,
    viewer: Viewer,
    Query(query): Query<BugQuery>,
    Query(paging): Query<Paging>,
) -> Rendered {
    app.run(move |store| {
        // Who searches wants a fixed bug found too.
        let searching = query.q.as_ref().is_some_and(|words| !words.trim().is_empty());
        let states = if searching { "all" } else { "open" };
        let page = store.bugs(&or_states(&query, states), paging, viewer.scope())?;
        let columns = [
            ("Bug", "grow", Sort::Title),
            ("State", "", Sort::State),
            ("Target", "wide-only", Sort::Target),
            ("Hits", "number", Sort::Count),
            ("Size", "number wide-only", Sort::Instructions),
            ("Found", "number wide-only", Sort::Newest),
            ("Last hit", "number wide-only", Sort::LastSeen),
        ];
        render(BugsPage {
            filters: Filters::new(
                store,
                viewer.scope(),
                "/bugs",
                &query,
                if searching { "any state" } else { "open" },
            )?,
            columns: columns.map(|(name, class, sort)| Column::new(name, class, sort, &query, paging)),
            pager: Pager::new("/bugs", &query, paging, &page),
            frame: Frame::new(viewer, "/bugs"),
            page,
        })
    })
    .await
}

#[derive(Template)]
#[template(path = "matrix.html")]
struct MatrixPage {
    frame: Frame,
    filters: Filters,
    pager: Pager,
    matrix: Matrix,
}

impl MatrixPage {
    /// Each family, and how many columns it has.
    fn families(&self) -> Vec<(&str, usize)> {
        let runs = self.matrix.builds.chunk_by(|one, next| one.target.family == next.target.family);
        runs.map(|builds| (builds[0].target.family.as_str(), builds.len())).collect()
    }
}

pub async fn matrix(
    Shared(app): Shared<App>,
    _: Reader,
    viewer: Viewer,
    Query(query): Query<BugQuery>,
    Query(paging): Query<Paging>,
) -> Rendered {
    app.run(move |store| {
        let matrix = store.matrix(&or_states(&query, corpus::STATES), paging)?;
        render(MatrixPage {
            filters: Filters::new(store, viewer.scope(), "/matrix", &query, "open or fixed")?,
            pager: Pager::new("/matrix", &query, paging, &matrix.rows),
            frame: Frame::new(viewer, "/matrix"),
            matrix,
        })
    })
    .await
}

#[derive(Template)]
#[template(path = "corpus.html")]
struct CorpusPage {
    frame: Frame,
    filters: Filters,
    pager: Pager,
    page: Page<Bug>,
}

pub async fn corpus(
    Shared(app): Shared<App>,
    viewer: Viewer,
    Query(query): Query<BugQuery>,
    Query(paging): Query<Paging>,
) -> Rendered {
    app.run(move |store| {
        let page = store.bugs(&corpus::narrow(&query), paging, viewer.scope())?;
        render(CorpusPage {
            filters: Filters::new(store, viewer.scope(), "/corpus", &query, "open or fixed")?,
            pager: Pager::new("/corpus", &query, paging, &page),
            frame: Frame::new(viewer, "/corpus"),
            page,
        })
    })
    .await
}
