//! The syntax of Java's login configuration. No error here shows an option's value.

use std::iter::Peekable;
use std::str::Chars;

use klamm_api::Settings;

/// One login module with its options.
pub struct Entry {
    pub module: String,
    pub options: Settings,
}

#[derive(PartialEq)]
enum Token {
    Text(String),
    Sign(char),
}

/// Reads a text that is exactly one entry.
pub fn entry(text: &str) -> Result<Entry, &'static str> {
    match first_entry(&tokens(text)?)? {
        (entry, []) => Ok(entry),
        _ => Err("text follows the semicolon"),
    }
}

/// `text` as it must stand between double quotes.
pub fn escape(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    escaped.replace('\n', "\\n").replace('\r', "\\r")
}

/// The entries of one section of a file, which has the form `Name { entries };` for each.
pub fn section(text: &str, name: &str) -> Result<Vec<Entry>, &'static str> {
    let tokens = tokens(text)?;
    let (mut rest, mut found) = (&tokens[..], Vec::new());
    while let [Token::Text(own), Token::Sign('{'), inside @ ..] = rest {
        rest = inside;
        while !rest.starts_with(&[Token::Sign('}')]) {
            let (entry, more) = first_entry(rest)?;
            found.extend((own == name).then_some(entry));
            rest = more;
        }
        rest = rest[1..]
            .strip_prefix(&[Token::Sign(';')])
            .ok_or("a section lacks its final semicolon")?;
    }
    match rest {
        [] => Ok(found),
        _ => Err("a section lacks its name or its opening brace"),
    }
}

/// Also returns what follows the entry.
fn first_entry(tokens: &[Token]) -> Result<(Entry, &[Token]), &'static str> {
    let is_flag = |word: &str| {
        ["required", "requisite", "sufficient", "optional"].contains(&&*word.to_ascii_lowercase())
    };
    let (module, mut rest) = match tokens {
        [Token::Text(module), Token::Text(flag), rest @ ..] if is_flag(flag) => {
            (module.clone(), rest)
        }
        _ => return Err("the login module or its flag is missing"),
    };
    let mut options = Settings::new();
    loop {
        match rest {
            [
                Token::Text(name),
                Token::Sign('='),
                Token::Text(value),
                more @ ..,
            ] => {
                options.set(name, value);
                rest = more;
            }
            [Token::Sign(';'), more @ ..] => return Ok((Entry { module, options }, more)),
            [] | [Token::Sign('}'), ..] => return Err("the final semicolon is missing"),
            _ => return Err("an option lacks its value, or the value its quotes"),
        }
    }
}

fn tokens(text: &str) -> Result<Vec<Token>, &'static str> {
    let in_word = |c: &char| c.is_ascii_alphanumeric() || "-_$.".contains(*c) || *c >= '\u{A0}';
    let (mut chars, mut tokens) = (text.chars().peekable(), Vec::new());
    while let Some(first) = chars.next() {
        match first {
            ..=' ' => {}
            '"' | '\'' => tokens.push(Token::Text(quoted(&mut chars, first)?)),
            '/' if chars.next_if_eq(&'/').is_some() => {
                while chars.next_if(|c| *c != '\n').is_some() {}
            }
            '/' if chars.next_if_eq(&'*').is_some() => {
                while chars
                    .next()
                    .is_some_and(|c| c != '*' || chars.next_if_eq(&'/').is_none())
                {}
            }
            _ if in_word(&first) => {
                let rest = std::iter::from_fn(|| chars.next_if(in_word));
                tokens.push(Token::Text([first].into_iter().chain(rest).collect()));
            }
            sign => tokens.push(Token::Sign(sign)),
        }
    }
    Ok(tokens)
}

/// The text up to the closing quote, with C's escapes.
fn quoted(chars: &mut Peekable<Chars<'_>>, quote: char) -> Result<String, &'static str> {
    const OPEN: &str = "a quote is not closed";
    let mut text = String::new();
    loop {
        text.push(match chars.next().ok_or(OPEN)? {
            end if end == quote => return Ok(text),
            '\\' => match chars.next().ok_or(OPEN)? {
                first @ '0'..='7' => {
                    let more = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(8)));
                    let digits =
                        [first]
                            .into_iter()
                            .chain(more.take(if first <= '3' { 2 } else { 1 }));
                    digits
                        .fold(0, |code, digit| code * 8 + (digit as u8 - b'0'))
                        .into()
                }
                'a' => '\x07',
                'b' => '\x08',
                'f' => '\x0C',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0B',
                other => other,
            },
            plain => plain,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_take_quotes_escapes_and_comments() {
        let text = "a.B$C Required /* x * y */ user=an-n // z\n pass = \"p\\\"\\\\ ;/*\\t\\101\" o.k='it\"s';";
        let login = entry(text).unwrap();
        assert_eq!(login.module, "a.B$C");
        let expected = [("o.k", "it\"s"), ("pass", "p\"\\ ;/*\tA"), ("user", "an-n")];
        assert_eq!(Vec::from_iter(login.options.iter()), expected);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("M required a=b", "final semicolon"),
            ("M a=b;", "flag"),
            ("M required a=b@c;", "quotes"),
            ("M required a=\"b;", "not closed"),
            ("M required a=b; N required;", "follows"),
        ] {
            assert!(entry(text).err().unwrap().contains(expected), "{text}");
        }
    }
}
