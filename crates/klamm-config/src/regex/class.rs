//! Sets of characters: bracketed classes, named classes and escapes.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::RegexError::{self, Invalid, Unsupported};
use super::parse::Parser;

/// What an escape stands for.
pub(super) enum Item {
    Char(char),
    Set(ClassUnicode),
}

/// The set of a class written in Rust's syntax.
pub(super) fn rust_class(text: &str) -> Result<ClassUnicode, RegexError> {
    match regex_syntax::parse(text).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(set))) => Ok(set),
        _ => Err(Unsupported("this \\p property")),
    }
}

impl Parser {
    /// The characters from `low` to `high`, in both cases if the flags say so.
    pub(super) fn range(&self, low: char, high: char) -> ClassUnicode {
        let mut set = ClassUnicode::new([ClassUnicodeRange::new(low, high)]);
        if self.flag('i') && self.flag('u') {
            set.case_fold_simple();
        } else if self.flag('i') {
            for c in (low..=high.min('z')).filter(char::is_ascii_alphabetic) {
                let other = char::from(c as u8 ^ 0x20);
                set.push(ClassUnicodeRange::new(other, other));
            }
        }
        set
    }

    /// Reads from after `[` to the matching `]`.
    pub(super) fn class(&mut self) -> Result<ClassUnicode, RegexError> {
        const LONE: RegexError = Unsupported("&& without a class on each side");
        self.descend()?;
        let negated = self.eat('^');
        let mut operands = Vec::new();
        let mut current: Option<ClassUnicode> = None;
        let mut set = loop {
            let member = match self.next().ok_or(Invalid("a [ is not closed"))? {
                (']', false) if current.is_some() || !operands.is_empty() => {
                    break current.ok_or(LONE)?;
                }
                ('&', false) if self.eat('&') => {
                    operands.push(current.take().ok_or(LONE)?);
                    continue;
                }
                ('[', false) => self.class()?,
                token => match self.item(token)? {
                    Item::Set(set) => set,
                    Item::Char(low) => self.range_from(low)?,
                },
            };
            current
                .get_or_insert_with(ClassUnicode::empty)
                .union(&member);
        };
        operands.iter().for_each(|operand| set.intersect(operand));
        if negated {
            set.negate();
        }
        self.ascend();
        Ok(set)
    }

    fn range_from(&mut self, low: char) -> Result<ClassUnicode, RegexError> {
        if self.peek() != Some(('-', false)) || matches!(self.ahead(1), Some((']' | '[', false))) {
            return Ok(self.range(low, low));
        }
        self.next();
        let token = self.next().ok_or(Invalid("a [ is not closed"))?;
        match self.item(token)? {
            Item::Char(high) if low <= high => Ok(self.range(low, high)),
            _ => Err(Invalid("a range in a class does not ascend")),
        }
    }

    fn item(&mut self, token: (char, bool)) -> Result<Item, RegexError> {
        match token {
            ('\\', false) => self.escape(),
            (c, _) => Ok(Item::Char(c)),
        }
    }

    /// Reads from after a backslash: the escapes that mean the same inside and outside a class.
    pub(super) fn escape(&mut self) -> Result<Item, RegexError> {
        const BAD: RegexError = Invalid("an escape is incomplete or unknown");
        let letter = self.next_raw().ok_or(BAD)?;
        let code = match letter {
            'd' | 'D' | 'w' | 'W' | 's' | 'S' | 'h' | 'H' | 'v' | 'V' | 'p' | 'P' => {
                let mut set = match letter.to_ascii_lowercase() {
                    'd' => rust_class("[0-9]"),
                    'w' => rust_class("[[:word:]]"),
                    's' => rust_class("[[:space:]]"),
                    'h' => rust_class(r"[\t\p{Zs}\x{180e}]"),
                    'v' => rust_class(r"[\n-\r\x{85}\x{2028}\x{2029}]"),
                    _ => self.property(),
                }?;
                if letter.is_ascii_uppercase() {
                    set.negate();
                }
                return Ok(Item::Set(set));
            }
            'a' => 7,
            't' => 9,
            'n' => 10,
            'f' => 12,
            'r' => 13,
            'e' => 27,
            'c' => self.next_raw().ok_or(BAD)? as u32 ^ 64,
            '0' => {
                let most = if matches!(self.peek(), Some(('0'..='3', _))) {
                    3
                } else {
                    2
                };
                self.number(8, 1, most).ok_or(BAD)?
            }
            'x' if self.eat('{') => self
                .number(16, 1, usize::MAX)
                .filter(|_| self.eat('}'))
                .ok_or(BAD)?,
            'x' => self.number(16, 2, 2).ok_or(BAD)?,
            'u' => match self.number(16, 4, 4).ok_or(BAD)? {
                high @ 0xd800..0xdc00 if self.eat('\\') && self.eat('u') => {
                    match self.number(16, 4, 4) {
                        Some(low @ 0xdc00..0xe000) => {
                            0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)
                        }
                        _ => high,
                    }
                }
                unit => unit,
            },
            'N' => return Err(Unsupported("\\N{name}")),
            _ if letter.is_ascii_alphanumeric() => return Err(BAD),
            _ => letter as u32,
        };
        char::from_u32(code)
            .map(Item::Char)
            .ok_or(Unsupported("an escape that is no Unicode character"))
    }

    fn property(&mut self) -> Result<ClassUnicode, RegexError> {
        let name = if self.eat('{') {
            self.until('}')
        } else {
            self.next_raw().map(String::from)
        };
        let name = name.ok_or(Invalid("\\p needs a name in braces"))?;
        let is_category =
            |name: &str| matches!(name.as_bytes(), [b'A'..=b'Z'] | [b'A'..=b'Z', b'a'..=b'z']);
        let bare = ["Is", "gc=", "general_category="]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix));
        let name = bare.filter(|bare| is_category(bare)).unwrap_or(&name);
        let any_case = self.flag('i');
        match name {
            "Lower" | "Upper" if any_case => rust_class("[[:alpha:]]"),
            "Lu" | "Ll" | "Lt" if any_case => rust_class(r"\p{LC}"),
            "javaLowerCase" | "javaUpperCase" | "IsLowercase" | "IsUppercase" if any_case => {
                rust_class(r"\p{Cased}")
            }
            "Lower" | "Upper" | "ASCII" | "Alpha" | "Digit" | "Alnum" | "Punct" | "Graph"
            | "Print" | "Blank" | "Cntrl" | "XDigit" | "Space" => {
                rust_class(&format!("[[:{}:]]", name.to_ascii_lowercase()))
            }
            "javaLowerCase" | "IsLowercase" => rust_class(r"\p{Lowercase}"),
            "javaUpperCase" | "IsUppercase" => rust_class(r"\p{Uppercase}"),
            "javaAlphabetic" | "IsAlphabetic" | "IsAlpha" => rust_class(r"\p{Alphabetic}"),
            "javaIdeographic" | "IsIdeographic" => rust_class(r"\p{Ideographic}"),
            "javaLetter" | "IsLetter" => rust_class(r"\pL"),
            "javaDigit" | "IsDigit" => rust_class(r"\p{Nd}"),
            "javaLetterOrDigit" | "LD" => rust_class(r"[\pL\p{Nd}]"),
            "javaSpaceChar" => rust_class(r"\pZ"),
            "javaWhitespace" => rust_class(r"[\t-\r\x1c-\x1f\pZ--[\x{a0}\x{2007}\x{202f}]]"),
            "javaISOControl" | "IsControl" => rust_class(r"\p{Cc}"),
            "javaDefined" | "IsAssigned" => rust_class(r"\P{Cn}"),
            "javaJavaIdentifierStart" => rust_class(r"[\pL\p{Nl}\p{Sc}\p{Pc}]"),
            "javaJavaIdentifierPart" => rust_class(
                r"[\pL\p{Nl}\p{Sc}\p{Pc}\p{Nd}\p{Mc}\p{Mn}\p{Cf}\x00-\x08\x0e-\x1b\x7f-\x9f]",
            ),
            "IsPunctuation" => rust_class(r"\pP"),
            "IsWhite_Space" | "IsWhiteSpace" => rust_class(r"\p{White_Space}"),
            _ if is_category(name) => rust_class(&format!(r"\p{{gc={name}}}")),
            _ if name.starts_with("In") || name.starts_with("bl") => {
                Err(Unsupported("a Unicode block"))
            }
            _ => match ["Is", "sc=", "script="]
                .iter()
                .find_map(|prefix| name.strip_prefix(prefix))
            {
                Some(script) => rust_class(&format!(r"\p{{sc={script}}}")),
                None => Err(Unsupported("this \\p property")),
            },
        }
    }
}
