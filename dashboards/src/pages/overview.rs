//! The morning's page: what is new, what came back, what was fixed, and who is fuzzing.

use askama::Template;
use axum::extract::State as Shared;
use dissent_service::{
    Day, Hour, Overview, State,
    http::{App, Reader, Viewer},
    now,
};

use crate::{
    chart::{Chart, Point},
    frame::{Frame, Rendered, render},
    links,
    show::Number,
};

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    overview: Overview,
}

pub async fn show(Shared(app): Shared<App>, _: Reader, viewer: Viewer) -> Rendered {
    app.run(|store| render(OverviewPage { frame: Frame::new(viewer, "/"), overview: store.overview()? })).await
}

impl OverviewPage {
    fn is_empty(&self) -> bool {
        self.overview.hosts.is_empty() && self.overview.hits == 0
    }

    fn open(&self) -> i64 {
        self.overview.families.values().sum()
    }

    fn regressed(&self) -> i64 {
        self.overview.states[&State::Regressed]
    }

    fn fixed(&self) -> i64 {
        self.overview.states[&State::Fixed]
    }

    fn runs_today(&self) -> i64 {
        self.overview.hours.iter().rev().take(24).map(|hour| hour.runs).sum()
    }

    fn quiet(&self) -> usize {
        self.overview.hosts.iter().filter(|host| host.quiet).count()
    }

    fn new_link(&self) -> String {
        links::bugs(|query| (query.state, query.since) = (None, Some(now() - 86_400)))
    }

    /// Each family with its open bugs and the address of their list, most first.
    fn families(&self) -> Vec<(&str, i64, String)> {
        let link = |family: &String| links::bugs(|query| (query.state, query.family) = (None, Some(family.clone())));
        let families = self.overview.families.iter().map(|(family, &open)| (family.as_str(), open, link(family)));
        let mut families: Vec<_> = families.collect();
        families.sort_by_key(|&(_, open, _)| -open);
        families
    }

    fn bug_chart(&self) -> Chart {
        let points = self.overview.days.iter().map(|&Day { start, found, closed, open }| Point {
            time: start,
            value: open,
            part: found,
            tip: format!("{open} open, {found} found, {closed} closed"),
        });
        Chart::new(points.collect(), "%b %-d")
    }

    fn run_chart(&self) -> Chart {
        let point = |&Hour { start, runs }| Point { time: start, value: runs, part: runs, tip: runs.of("run") };
        Chart::new(self.overview.hours.iter().map(point).collect(), "%a %H:00")
    }
}
