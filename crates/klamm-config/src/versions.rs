//! The order of plugin versions, which is Maven's.

use std::cmp::Ordering;

/// The qualifiers that Maven knows, the earliest first. Any other comes after them.
const QUALIFIERS: [&[&str]; 7] = [
    &["alpha", "a"],
    &["beta", "b"],
    &["milestone", "m"],
    &["rc", "cr"],
    &["snapshot"],
    &["final", "ga", "release"],
    &["sp"],
];
const RELEASE: usize = 5;

/// Numbers count as numbers, `1.0-rc1` comes before `1.0`, and that equals `1` and `1.0.0.Final`.
pub fn compare_versions(a: &str, b: &str) -> Ordering {
    key(a).cmp(&key(b))
}

/// The leading numbers, the qualifier's rank, an unknown qualifier's text, and the numbers after it.
fn key(version: &str) -> (Vec<u64>, usize, String, Vec<u64>) {
    let version = version.trim().to_lowercase();
    let letters = version.find(char::is_alphabetic).unwrap_or(version.len());
    let (numeric, rest) = version.split_at(letters);
    let end = rest.find(|c: char| !c.is_alphabetic());
    let (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
    let known = QUALIFIERS.iter().position(|own| own.contains(&word));
    let (rank, text) = match known.or(word.is_empty().then_some(RELEASE)) {
        Some(rank) => (rank, ""),
        None => (QUALIFIERS.len(), word),
    };
    (numbers(numeric), rank, text.into(), numbers(rest))
}

fn numbers(text: &str) -> Vec<u64> {
    let parts = text.split(|c: char| !c.is_ascii_digit());
    let mut numbers = Vec::from_iter(parts.filter_map(|part| part.parse().ok()));
    while numbers.pop_if(|number| *number == 0).is_some() {}
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_in_mavens_order() {
        let all = "undefined 1.9 1.10.Alpha2 1.10.Beta1 1.10.CR1 1.10-rc2 1.10-SNAPSHOT 1.10 1.10-own 1.10.1";
        let all = Vec::from_iter(all.split(' '));
        assert!(all.is_sorted_by(|a, b| compare_versions(a, b).is_lt()));
        assert!(compare_versions("3.1.0.Final", "3.1").is_eq());
    }
}
