//! Shrinks a case while a predicate holds. Every candidate goes to the interpreter first, so the predicate sees
//! only defined cases.

mod blocks;
mod cut;
mod draft;
mod extract;
mod locate;
mod passes;
mod port;
mod search;
mod sweep;
mod tidy;
mod view;

use dissent_case::{Allowed, Case, Device, Difference, Id, Step};
use dissent_interpreter::Stop;
pub use passes::values::without_values;
use search::Search;

/// What the predicate says of a candidate.
pub enum Answer {
    /// It still shows the bug. For a wrong result, these are the wrong values.
    Fails(Vec<Difference>),
    /// It does not, or it is not valid.
    Passes,
    /// The time is up: keep the best so far.
    Stop,
}

/// Decides whether a defined candidate is valid and still shows the bug.
pub type Predicate<'a> = dyn FnMut(&Case, &Allowed) -> Answer + 'a;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub device: &'a Device,
    /// The predicate looks at the module alone, so no buffer may be added to it.
    pub keep_interface: bool,
    /// Asked between candidates, since many never reach the predicate.
    pub stop: &'a dyn Fn() -> bool,
}

pub struct Reduced {
    pub case: Case,
    /// Whether no step was left to try.
    pub finished: bool,
}

/// Shrinks `case`, which must fail with the wrong values `wrong` (none for a crash). Deterministic, if the predicate is.
pub fn reduce(case: &Case, wrong: &[Difference], options: Options, predicate: &mut Predicate) -> Result<Reduced, Stop> {
    let mut search = Search::new(case, wrong, options, predicate)?;
    passes::launch::narrow(&mut search);
    cut::shorten(&mut search);
    locate::descend(&mut search);
    loop {
        let before = search.cost();
        extract::isolate(&mut search);
        passes::run_all(&mut search);
        locate::descend(&mut search);
        if search.cost() >= before {
            extract::any_instruction(&mut search);
        }
        if search.cost() >= before || search.stopped() {
            break;
        }
    }
    passes::constants::unfold(&mut search);
    let finished = !search.stopped();
    tidy::finish(&mut search);
    Ok(Reduced { case: search.into_best(), finished })
}

/// The case with just these steps, and what they need.
pub fn with_steps(case: &Case, steps: Vec<Step>) -> Case {
    let mut case = Case { steps, expectations: Vec::new(), ..case.clone() };
    sweep::case(&mut case);
    case
}

/// The value that a wrong output came from, looking through the conversion with which a bool is stored.
pub fn stored_value(index: &dissent_case::Index, stored: Id) -> Id {
    index.def(stored).and_then(|inst| port::stored_bool(index, inst)).unwrap_or(stored)
}

pub use port::is_bool_plumbing;
