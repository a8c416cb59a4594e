//! Java's regular expressions, parsed here and run by `fancy-regex`.

mod class;
mod parse;
mod replace;
mod search;
mod tree;

use std::sync::Arc;

pub use search::{Search, find_name};

/// Bounds a match to a few milliseconds. Real patterns need thousands of steps at most.
const BACKTRACK_LIMIT: usize = 200_000;

/// A pattern in the syntax of `java.util.regex`, matched against whole names.
#[derive(Clone)]
pub struct JavaRegex(Arc<Compiled>);

struct Compiled {
    tree: tree::Node,
    /// The name of each capturing group that has one, from group 1 on.
    groups: Vec<Option<String>>,
    regex: fancy_regex::Regex,
}

/// A pattern or replacement that cannot be used. The message never quotes it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RegexError {
    /// Java refuses it too.
    #[error("not a valid Java regular expression: {0}")]
    Invalid(&'static str),
    /// Java may accept it, but it has no faithful translation.
    #[error("{0} in a regular expression is not supported by this version")]
    Unsupported(&'static str),
    /// Java refuses it too, but only once something matches.
    #[error("not a valid replacement: {0}")]
    Replacement(&'static str),
}

/// A match was abandoned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the regular expression backtracks too much on this name")]
pub struct GaveUp;

impl JavaRegex {
    /// Compiles `pattern`.
    pub fn new(pattern: &str) -> Result<Self, RegexError> {
        let (tree, groups) = parse::parse(pattern)?;
        let regex = compile(&format!(r"\A(?:{tree})\z"))?;
        Ok(Self(Arc::new(Compiled {
            tree,
            groups,
            regex,
        })))
    }

    /// Whether the pattern matches all of `name`.
    pub fn matches(&self, name: &str) -> Result<bool, GaveUp> {
        self.0.regex.is_match(name).map_err(|_| GaveUp)
    }
}

fn compile(translation: &str) -> Result<fancy_regex::Regex, RegexError> {
    fancy_regex::RegexBuilder::new(translation)
        .backtrack_limit(BACKTRACK_LIMIT)
        .build()
        .map_err(|_| {
            RegexError::Unsupported("a repetition this large or a lookbehind this complex")
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_bounded() {
        let explosive = JavaRegex::new(r"(?:(a+)+(?!b))+\1c").unwrap();
        assert_eq!(explosive.matches(&"a".repeat(200)), Err(GaveUp));
        assert!(JavaRegex::new(&"(".repeat(100_000)).is_err());
        assert!(JavaRegex::new(&"[".repeat(100_000)).is_err());
    }

    #[test]
    fn what_has_no_translation_is_refused_by_name() {
        for pattern in [
            r"\X",
            r"\N{DIGIT ONE}",
            r"\p{InGreek}",
            "(?U)a",
            r"(?i)(a)\1",
            r"\b{g}",
        ] {
            assert!(
                matches!(JavaRegex::new(pattern), Err(RegexError::Unsupported(_))),
                "{pattern}"
            );
        }
    }
}
