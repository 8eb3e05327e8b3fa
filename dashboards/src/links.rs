//! Addresses that carry a list's filters, order and page.

use dissent_service::{BugQuery, Page, Paging, Sort};

pub fn address(path: &str, query: &BugQuery, paging: Paging) -> String {
    let parts = [serde_urlencoded::to_string(query), serde_urlencoded::to_string(paging)];
    let parts = parts.map(|part| part.expect("both are flat"));
    let given: Vec<&str> =
        parts.iter().flat_map(|part| part.split('&')).filter(|pair| !pair.is_empty() && !pair.ends_with('=')).collect();
    if given.is_empty() { path.to_owned() } else { format!("{path}?{}", given.join("&")) }
}

/// The list of all bugs, in any state, that `narrow` leaves.
pub fn bugs(narrow: impl FnOnce(&mut BugQuery)) -> String {
    let mut query = BugQuery { state: Some("all".into()), ..BugQuery::default() };
    narrow(&mut query);
    address("/bugs", &query, Paging::default())
}

pub struct Pager {
    pub first: i64,
    pub last: i64,
    pub total: i64,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Pager {
    pub fn new<T>(path: &str, query: &BugQuery, paging: Paging, page: &Page<T>) -> Self {
        let link = |number| address(path, query, Paging { page: Some(number), ..paging });
        let before = i64::from(page.page - 1) * i64::from(page.per_page);
        let last = before + page.items.len() as i64;
        Self {
            first: before + 1,
            last,
            total: page.total,
            previous: (page.page > 1).then(|| link(page.page - 1)),
            next: (last < page.total).then(|| link(page.page + 1)),
        }
    }
}

/// The head of a column by which a list can be sorted.
pub struct Column {
    pub name: &'static str,
    pub class: &'static str,
    pub link: String,
    /// The value of `aria-sort`.
    pub order: &'static str,
}

impl Column {
    pub fn new(name: &'static str, class: &'static str, sort: Sort, query: &BugQuery, paging: Paging) -> Self {
        let (chosen, reversed) = (query.sort.unwrap_or_default() == sort, query.reverse == Some(true));
        let query = BugQuery { sort: Some(sort), reverse: (chosen && !reversed).then_some(true), ..query.clone() };
        let order = match (chosen, sort.falls() != reversed) {
            (false, _) => "none",
            (true, true) => "descending",
            (true, false) => "ascending",
        };
        Self { name, class, order, link: address("/bugs", &query, Paging { page: None, ..paging }) }
    }
}
