//! Campaigns, newest first, each with its verdicts by target.

use askama::Template;
use axum::extract::{Query, State};
use dissent_case::Verdict;
use dissent_service::{
    BugQuery, Campaign, Page, Paging, Tally,
    http::{App, Reader, Viewer},
};

use crate::{
    frame::{Frame, Rendered, render},
    links::{self, Pager},
    show::Number,
};

#[derive(Template)]
#[template(path = "campaigns.html")]
struct CampaignsPage {
    frame: Frame,
    pager: Pager,
    page: Page<Campaign>,
}

pub async fn show(State(app): State<App>, _: Reader, viewer: Viewer, Query(paging): Query<Paging>) -> Rendered {
    app.run(move |store| {
        let page = store.campaigns(Paging { per_page: paging.per_page.or(Some(20)), ..paging })?;
        let pager = Pager::new("/campaigns", &BugQuery::default(), paging, &page);
        render(CampaignsPage { frame: Frame::new(viewer, "/campaigns"), pager, page })
    })
    .await
}

impl CampaignsPage {
    fn status(&self, campaign: &Campaign) -> &'static str {
        match (campaign.finished, campaign.is_quiet()) {
            (true, _) => "finished",
            (_, true) => "quiet",
            _ => "running",
        }
    }

    fn seconds(&self, campaign: &Campaign) -> i64 {
        campaign.updated - campaign.started
    }

    fn rate(&self, campaign: &Campaign) -> String {
        format!("{:.1}", campaign.runs as f64 / self.seconds(campaign).max(1) as f64)
    }

    fn bugs_link(&self, campaign: &Campaign) -> String {
        links::bugs(|query| (query.campaign, query.verdict) = (Some(campaign.key.clone()), Some("all".into())))
    }

    /// The runs that agreed, and those that judged nothing.
    fn calm(&self, tally: &Tally) -> [u64; 2] {
        let unjudged = tally.verdicts.iter().filter(|(verdict, _)| !verdict.is_judged()).map(|(_, runs)| runs).sum();
        [tally.verdicts.get(&Verdict::Agree).copied().unwrap_or(0), unjudged]
    }

    fn divergences(&self, tally: &Tally) -> Vec<(Verdict, u64)> {
        let all = tally.verdicts.iter().map(|(&verdict, &runs)| (verdict, runs));
        all.filter(|&(verdict, runs)| verdict.is_divergence() && runs > 0).collect()
    }
}
