//! Lists of bugs: filters, order and pages.

use dissent_case::{Verdict, report::BugId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Store;
use crate::{
    Bug, Error, Page, Result, Scope, State,
    db::{Arg, Connection, FromRow},
    limits,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BugQuery {
    /// Words that must all occur in the title, a signature, the family or the target; or a bug's id.
    pub q: Option<String>,
    /// A state, `open` or `all`; or several, with commas.
    pub state: Option<String>,
    /// A verdict or `all`. Without it, flaky reports are left out.
    pub verdict: Option<String>,
    pub family: Option<String>,
    /// A target on which it has diverged; `*` and `?` are wildcards.
    pub target: Option<String>,
    /// What the repro uses: an API, a scalar type, an instruction, or a group such as `subgroup`.
    pub feature: Option<String>,
    /// The key of a campaign that hit it.
    pub campaign: Option<String>,
    /// First seen at this time or later.
    pub since: Option<i64>,
    /// Only the bugs that have a repro.
    pub with_repro: Option<bool>,
    #[param(inline)]
    pub sort: Option<Sort>,
    /// Turns the order around.
    pub reverse: Option<bool>,
}

/// Times and counts fall; the others rise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Sort {
    #[default]
    Newest,
    Id,
    LastSeen,
    Changed,
    Count,
    Instructions,
    Title,
    Target,
    State,
}

impl Sort {
    /// Whether the largest comes first.
    pub fn falls(self) -> bool {
        matches!(self, Self::Newest | Self::LastSeen | Self::Changed | Self::Count)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// From 1.
    pub page: Option<u32>,
    /// From 1 to 1,000; 50 unless given.
    pub per_page: Option<u32>,
}

impl Paging {
    pub const LARGEST: u32 = 1000;

    /// One page of `SELECT columns FROM source ORDER BY order`.
    pub(super) fn fetch<T: FromRow>(
        self,
        db: &mut Connection,
        [columns, source, order]: [&str; 3],
        args: &[Arg],
    ) -> Result<Page<T>> {
        let (page, per_page) = (self.page.unwrap_or(1), self.per_page.unwrap_or(50));
        if page == 0 || !(1..=Self::LARGEST).contains(&per_page) {
            return Err(Error::Invalid(format!("`page` starts at 1, and `per_page` is from 1 to {}", Self::LARGEST)));
        }
        let offset = u64::from(page - 1) * u64::from(per_page);
        let sql = format!("SELECT {columns} FROM {source} ORDER BY {order} LIMIT {per_page} OFFSET {offset}");
        let items = db.all(&sql, args)?;
        let total = match page == 1 && items.len() < per_page as usize {
            true => items.len() as i64,
            false => db.one(&format!("SELECT COUNT(*) FROM {source}"), args)?,
        };
        Ok(Page { items, total, page, per_page })
    }
}

impl Store {
    pub fn bugs(&self, query: &BugQuery, paging: Paging, scope: Scope) -> Result<Page<Bug>> {
        self.database.read(|db| query.fetch(db, paging, scope))
    }

    /// Every match, in order.
    pub fn all_bugs(&self, query: &BugQuery, scope: Scope) -> Result<Vec<Bug>> {
        let filter = query.filter(scope)?;
        let sql = format!("SELECT {} FROM {} ORDER BY {}", Bug::COLUMNS, filter.source, query.order());
        self.database.connection()?.all(&sql, &filter.args)
    }
}

struct Filter {
    source: String,
    args: Vec<Arg>,
}

impl Filter {
    fn and(&mut self, condition: &str) {
        self.source += " AND ";
        self.source += condition;
    }

    /// Adds a condition in which `?` stands for `value`.
    fn and_with(&mut self, condition: &str, value: impl Into<Arg>) {
        self.args.push(value.into());
        self.and(&condition.replace('?', &format!("${}", self.args.len())));
    }
}

impl BugQuery {
    pub(super) fn fetch(&self, db: &mut Connection, paging: Paging, scope: Scope) -> Result<Page<Bug>> {
        let filter = self.filter(scope)?;
        paging.fetch(db, [Bug::COLUMNS, &filter.source, &self.order()], &filter.args)
    }

    fn filter(&self, scope: Scope) -> Result<Filter> {
        let mut filter = Filter { source: "bugs b WHERE 1 = 1".to_owned(), args: Vec::new() };
        if scope == Scope::Published {
            filter.and("b.published = 1");
        }
        if let Some(search) = given("q", &self.q)? {
            let id = search.trim_start_matches('#').parse().map(BugId);
            let or_id = id.map(|id| format!("OR b.id = {id}")).unwrap_or_default();
            for word in search.to_lowercase().split_whitespace() {
                filter.and_with(&format!(r"(b.words LIKE ? ESCAPE '\' {or_id})"), format!("%{}%", literal(word)));
            }
        }
        if let Some(states) = given("state", &self.state)? {
            filter.and(&format!("b.state IN ({})", state_list(states)?));
        }
        match given("verdict", &self.verdict)? {
            None => filter.and("b.verdict <> 'flaky'"),
            Some("all") => {}
            Some(name) if name.parse().is_ok_and(Verdict::is_divergence) => filter.and_with("b.verdict = ?", name),
            Some(name) => {
                let choices = "wrong-result, crash, timeout, rejected, invalid-output, flaky or all";
                return Err(Error::Invalid(format!("`{name}` is no verdict of a bug: use {choices}")));
            }
        }
        if let Some(family) = given("family", &self.family)? {
            filter.and_with("b.family = ?", family);
        }
        if let Some(target) = given("target", &self.target)? {
            let own_family =
                "AND (SELECT family FROM builds WHERE id = r.build) = (SELECT family FROM bugs WHERE id = r.bug)";
            let condition = format!(
                r"b.id IN (SELECT r.bug FROM results r WHERE r.affected = 1
                      AND r.build IN (SELECT id FROM builds WHERE LOWER(name) LIKE LOWER(?) ESCAPE '\') {})",
                if scope == Scope::Published { own_family } else { "" }
            );
            filter.and_with(&condition, literal(target).replace('*', "%").replace('?', "_"));
        }
        if let Some(feature) = given("feature", &self.feature)? {
            let name = feature.strip_prefix("Op").filter(|rest| rest.starts_with(char::is_uppercase));
            filter.and_with(
                r"b.repro IN (SELECT signature FROM repros WHERE LOWER(features) LIKE ? ESCAPE '\')",
                format!("% {} %", literal(&name.unwrap_or(feature).to_lowercase())),
            );
        }
        if let Some(key) = given("campaign", &self.campaign)? {
            let condition = "b.id IN (SELECT f.bug FROM finds f JOIN campaigns c ON c.id = f.campaign WHERE c.key = ?)";
            filter.and_with(condition, key);
        }
        if self.with_repro == Some(true) {
            filter.and("b.repro IS NOT NULL");
        }
        if let Some(since) = self.since {
            filter.and_with("b.first_seen >= ?", since);
        }
        Ok(filter)
    }

    fn order(&self) -> String {
        let sort = self.sort.unwrap_or_default();
        let column = match sort {
            Sort::Newest => "b.first_seen",
            Sort::Id => "b.id",
            Sort::LastSeen => "b.last_seen",
            Sort::Changed => "b.changed",
            Sort::Count => "b.hits",
            Sort::Instructions => "b.instructions",
            Sort::Title => "b.words",
            Sort::Target => "b.target",
            Sort::State => "b.state",
        };
        let direction = if sort.falls() == self.reverse.unwrap_or(false) { "ASC" } else { "DESC" };
        let nulls = if self.sort == Some(Sort::Instructions) { "NULLS LAST" } else { "" };
        format!("{column} {direction} {nulls}, b.id {direction}")
    }
}

/// A filter's value, unless it is blank, as a form sends one that is not filled in.
fn given<'a>(name: &str, value: &'a Option<String>) -> Result<Option<&'a str>> {
    let value = value.as_deref().unwrap_or_default().trim();
    limits::at_most(name, value.len(), limits::NAME)?;
    Ok(Some(value).filter(|value| !value.is_empty()))
}

/// A `LIKE` pattern that matches only `text`.
fn literal(text: &str) -> String {
    text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_")
}

fn state_list(names: &str) -> Result<String> {
    let mut states = Vec::new();
    for name in names.split(',').map(str::trim) {
        let meant = |state: &&State| name == "all" || name == "open" && state.is_open() || state.to_string() == name;
        let before = states.len();
        states.extend(State::ALL.iter().filter(meant).map(|state| format!("'{state}'")));
        if states.len() == before {
            let choices: Vec<String> = State::ALL.iter().map(State::to_string).collect();
            return Err(Error::Invalid(format!("`{name}` is no state: use {}, open or all", choices.join(", "))));
        }
    }
    Ok(states.join(","))
}
