//! Replacing a match, with Java's references to groups.

use super::RegexError::{self, Replacement};
use super::{GaveUp, JavaRegex, compile};

enum Piece {
    Char(char),
    Group(usize),
}

impl JavaRegex {
    /// A function that replaces the first match in a text, which need not cover all of it.
    ///
    /// In `replacement`, `$1` and `${name}` stand for groups, and a backslash escapes the next character.
    pub fn replacer(
        &self,
        replacement: &str,
    ) -> Result<impl Fn(&str) -> Result<String, GaveUp> + use<>, RegexError> {
        let pieces = pieces(replacement, &self.0.groups)?;
        let regex = compile(&self.0.tree.to_string())?;
        Ok(move |text: &str| {
            let captures = regex.captures(text).map_err(|_| GaveUp)?;
            let span = |group| Some(captures.as_ref()?.get(group)?.range());
            let Some(whole) = span(0) else {
                return Ok(text.to_owned());
            };
            let mut replaced = text[..whole.start].to_owned();
            for piece in &pieces {
                match *piece {
                    Piece::Char(c) => replaced.push(c),
                    Piece::Group(group) => {
                        replaced.push_str(&text[span(group).unwrap_or_default()])
                    }
                }
            }
            Ok(replaced + &text[whole.end..])
        })
    }
}

fn pieces(replacement: &str, groups: &[Option<String>]) -> Result<Vec<Piece>, RegexError> {
    let (mut pieces, mut rest) = (Vec::new(), replacement.chars());
    while let Some(c) = rest.next() {
        pieces.push(match c {
            '\\' => Piece::Char(rest.next().ok_or(Replacement("it ends in a backslash"))?),
            '$' => {
                let (group, after) = reference(rest.as_str(), groups)?;
                rest = after.chars();
                Piece::Group(group)
            }
            _ => Piece::Char(c),
        });
    }
    Ok(pieces)
}

/// The group that the text after a `$` names, and what follows the reference.
fn reference<'a>(text: &'a str, groups: &[Option<String>]) -> Result<(usize, &'a str), RegexError> {
    const UNKNOWN: RegexError = Replacement("it refers to a group that the pattern does not have");
    if let Some(named) = text.strip_prefix('{') {
        let (name, after) = named
            .split_once('}')
            .ok_or(Replacement("a ${ is not closed"))?;
        let index = groups
            .iter()
            .position(|group| group.as_deref() == Some(name));
        return Ok((index.ok_or(UNKNOWN)? + 1, after));
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 0 {
        return Err(Replacement(
            "a $ is followed by no group (a dollar sign is written \\$)",
        ));
    }
    // Further digits belong to the number only while such a group exists.
    let numbers = (1..=digits).map_while(|length| {
        let group = text[..length]
            .parse()
            .ok()
            .filter(|group| *group <= groups.len())?;
        Some((group, &text[length..]))
    });
    numbers.last().ok_or(UNKNOWN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_match_is_replaced_as_in_java() {
        for (pattern, replacement, text, expected) in [
            ("(.*)-(.*)", "$2.$1", "a-b-é", "é.a-b"),
            (
                "(?<env>[a-z]+)_(.*)",
                "${env}:$1:$0",
                "dev_x",
                "dev:dev:dev_x",
            ),
            ("(a)", r"\$1\\\n$11$01", "a", r"$1\na1a"),
            (
                "(a)(b)(c)(d)(e)(f)(g)(h)(i)(j)",
                "$10$11",
                "abcdefghij",
                "ja1",
            ),
            ("(a)|(b)", "[$1]", "b", "[]"),
            ("(a){0}(b)", "[$1$2]", "b", "[b]"),
            ("a|ab", "x", "ab", "xb"),
            (".*?", "x", "ab", "xab"),
            ("b", "x", "abb", "axb"),
            ("^(.*)$", "<$0>", "ab", "<ab>"),
            ("a(?=(b))", "$1$0", "ab", "bab"),
            ("", "x", "a", "xa"),
            ("z", "x", "a", "a"),
        ] {
            let replace = JavaRegex::new(pattern)
                .unwrap()
                .replacer(replacement)
                .unwrap();
            assert_eq!(replace(text).unwrap(), expected, "{pattern}");
        }
    }

    #[test]
    fn a_bad_replacement_is_refused_at_once() {
        let regex = JavaRegex::new("(?<n>a)").unwrap();
        for bad in ["\\", "$", "$x", "$2", "${m}", "${n", "${}", "${1}"] {
            assert!(matches!(regex.replacer(bad), Err(Replacement(_))), "{bad}");
        }
    }
}
