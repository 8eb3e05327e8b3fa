//! What stays the same in a message from one case to the next.

const MAX_CHARACTERS: usize = 160;

/// The line that says what is wrong, without the ids, names and numbers of this case.
pub fn gist(message: &str) -> String {
    let lines = || message.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_complaint = |line: &&str| {
        ["error", "cannot", "undefined", "requires"].iter().any(|word| line.to_lowercase().contains(word))
    };
    let line = lines().find(is_complaint).or_else(|| lines().next()).unwrap_or_default();
    let is_particular = |word: &str| {
        word.contains(['%', '/']) || word.trim_start_matches(['\'', '(', '"']).starts_with(|c: char| c.is_ascii_digit())
    };
    let mut words: Vec<&str> =
        line.split_whitespace().map(|word| if is_particular(word) { "_" } else { word }).collect();
    words.dedup();
    let words = words.strip_prefix(&["error:", "line", "_"]).or(words.strip_prefix(&["error:"])).unwrap_or(&words);
    words.join(" ").replace('|', "/").chars().take(MAX_CHARACTERS).collect()
}

/// A C++ or Rust function without its template arguments and parameters. `None` for the standard library's own.
pub fn function(frame: &str) -> Option<String> {
    // What a `std::function` holds is named only in the arguments of its handler.
    let held = frame.strip_prefix("std::_Function_handler<").map(|rest| rest.trim_end_matches(">::_M_invoke"));
    let mut depth = 0usize;
    let is_outside = |character: &char| {
        let was = depth;
        depth =
            (depth + usize::from("<({".contains(*character))).saturating_sub(usize::from(">)}".contains(*character)));
        was == 0 && depth == 0
    };
    let bare: String = held.unwrap_or(frame).chars().filter(is_outside).collect();
    let path = bare.rsplit(", ").next().unwrap_or_default().split("::").map(str::trim).filter(|part| !part.is_empty());
    let name = path.collect::<Vec<_>>().join("::");
    (!name.is_empty() && !name.starts_with("std::") && !name.contains(" std::")).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::{function, gist};

    #[test]
    fn a_closure_is_named_after_its_function() {
        let handler = "std::_Function_handler<bool (a::B*, int), opt::(anonymous namespace)::Fold()::{lambda(a::B*, int)#1}>::_M_invoke";
        assert_eq!(function(handler).as_deref(), Some("opt::Fold"));
        assert_eq!(function("llvm::DenseMap<int, long>::grow").as_deref(), Some("llvm::DenseMap::grow"));
        assert_eq!(function("std::vector<int>::at"), None);
    }

    #[test]
    fn ids_and_lines_do_not_matter() {
        let first = gist("error: line 31: ID '17[%17]' has not been defined\n  %20 = OpIAdd %uint %17 %3");
        assert_eq!(first, "ID _ has not been defined");
        assert_eq!(first, gist("warming up\nerror: line 902: ID '4[%sum]' has not been defined"));
    }
}
