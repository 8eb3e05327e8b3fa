//! The general passes, for what a straight-line extract does not reproduce, and to finish what it does.

pub mod calls;
pub mod constants;
mod control;
mod data;
mod declarations;
pub mod launch;
pub mod values;

use crate::search::Search;

/// Above this size, passes that gain an instruction or two at a time are not worth their runs yet.
const SMALL: usize = 80;

pub fn run_all(search: &mut Search) {
    let before = search.cost();
    search.run(values::dead);
    search.run(control::never_ran);
    search.run(values::effects);
    search.run(control::bypass);
    search.run(control::fold_last);
    search.run(values::freeze);
    search.run(calls::parameters);
    search.run_from(calls::inline, 1);
    search.run(control::unloop);
    search.run(control::fold_first);
    search.run(control::flatten);
    search.run(control::join);
    launch::narrow(search);
    if search.best().case.instruction_count() > SMALL && search.cost() < before {
        return;
    }
    search.run(values::same_value);
    search.run(values::forward);
    search.run_from(control::fold_any, 1);
    values::feed_in(search);
    values::show_earlier(search);
    search.run(declarations::strip);
    search.run(declarations::members);
    launch::simplify(search);
    data::shrink(search);
}
