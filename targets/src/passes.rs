//! Finds the optimiser pass that breaks a case, by bisecting over the length of the pipeline.

use std::process::{Command, Stdio};

use dissent_case::Case;

use crate::{Target, target::Backend, tool, worker};

/// No pipeline of LLVM runs this many passes on one module.
const MOST_LLVM_PASSES: usize = 1 << 20;
/// The flags of `spirv-opt` that stand for a list of passes.
const RECIPES: &[&str] = &["-O", "-Os", "--legalize-hlsl"];
/// How its flags start or end that are not passes.
const OPTION_STARTS: &[&str] = &[
    "--target-env",
    "--skip-",
    "--preserve-",
    "--relax-struct",
    "--relax-logical",
    "--validate-",
    "--max-id-bound",
    "--before-",
    "--print-",
    "--time-",
];
const OPTION_END: &str = "-layout";

/// The first pass of `spirv-opt` or LLVM after which the case fails. `fails` is asked about copies of `target` that
/// stop early. There is none for other targets, or where the case fails without any pass.
pub fn breaking_pass(target: &Target, case: &Case, fails: &mut dyn FnMut(&Target) -> bool) -> Option<String> {
    match &target.launch.backend {
        Backend::Tool { command } if tool::is_spirv_opt(&command[0]) => spirv_opt_pass(target, command, fails),
        Backend::Llvm { library, opt_level, .. } => {
            let (library, opt_level) = (library, *opt_level);
            let limited =
                |limit| target.with(Backend::Llvm { library: library.clone(), opt_level, pass_limit: Some(limit) });
            if fails(&limited(0)) {
                return None;
            }
            let mut doublings = (7..).map(|power| 1 << power).take_while(|&limit| limit <= MOST_LLVM_PASSES);
            let mut good = 0;
            let bad = doublings.find(|&limit| {
                fails(&limited(limit)) || {
                    good = limit;
                    false
                }
            })?;
            worker::first_skipped_pass(&limited(last_good(good, bad, &mut |limit| fails(&limited(limit)))), case)
        }
        _ => None,
    }
}

/// A count from `good` to `bad` that passes, while the next one fails.
fn last_good(mut good: usize, mut bad: usize, fails: &mut dyn FnMut(usize) -> bool) -> usize {
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        *if fails(middle) { &mut bad } else { &mut good } = middle;
    }
    good
}

fn spirv_opt_pass(target: &Target, command: &[String], fails: &mut dyn FnMut(&Target) -> bool) -> Option<String> {
    let (mut rest, mut passes) = (Vec::new(), Vec::new());
    for word in command {
        let is_option = OPTION_STARTS.iter().any(|start| word.starts_with(start)) || word.ends_with(OPTION_END);
        if RECIPES.contains(&word.as_str()) {
            let help = Command::new(&command[0]).arg("--help").stdin(Stdio::null()).output().ok()?;
            passes.extend(recipe(&String::from_utf8_lossy(&help.stdout), word));
        } else if word.starts_with("--") && !is_option {
            passes.push(word.clone());
        } else {
            rest.push(word.clone());
        }
    }
    let mut fails = |count: usize| {
        fails(&target.with(Backend::Tool { command: [&rest[..1], &passes[..count], &rest[1..]].concat() }))
    };
    // The help text could be out of step with the recipe.
    if fails(0) || !fails(passes.len()) {
        return None;
    }
    let flag = passes.get(last_good(0, passes.len(), &mut fails))?;
    flag.trim_start_matches('-').split('=').next().map(str::to_owned)
}

/// The help text lists a recipe's passes below its flag, each after a tab.
fn recipe(help: &str, flag: &str) -> Vec<String> {
    let below = help.lines().skip_while(|line| line.trim() != flag).skip_while(|line| !line.starts_with('\t'));
    below.take_while(|line| line.starts_with('\t')).map(|line| format!("--{}", line.trim())).collect()
}
