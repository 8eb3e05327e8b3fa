//! What stays the same in a message from one case to the next.

const MAX_CHARACTERS: usize = 160;

/// The line that says what is wrong, without the ids, names and numbers of this case.
pub fn gist(message: &str) -> String {
    let lines = || message.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_complaint =
        |line: &&str| ["error", "cannot", "undefined"].iter().any(|word| line.to_lowercase().contains(word));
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

#[cfg(test)]
mod tests {
    use super::gist;

    #[test]
    fn ids_and_lines_do_not_matter() {
        let first = gist("error: line 31: ID '17[%17]' has not been defined\n  %20 = OpIAdd %uint %17 %3");
        assert_eq!(first, "ID _ has not been defined");
        assert_eq!(first, gist("warming up\nerror: line 902: ID '4[%sum]' has not been defined"));
    }
}
