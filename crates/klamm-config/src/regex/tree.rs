//! A parsed pattern. It displays in the syntax of `fancy-regex`, with every flag already applied.

use std::fmt;

use regex_syntax::hir::ClassUnicode;

pub(super) enum Node {
    Set(ClassUnicode),
    Sequence(Vec<Node>),
    Either(Vec<Node>),
    Repeat {
        body: Box<Node>,
        min: u32,
        max: Option<u32>,
        lazy: bool,
    },
    Capture(Box<Node>),
    Atomic(Box<Node>),
    Look {
        body: Box<Node>,
        behind: bool,
        negated: bool,
    },
    /// The anchors carry their translation, which depends on the flags.
    Start(&'static str),
    End(&'static str),
    WordBoundary {
        negated: bool,
    },
    Backreference(usize),
}

impl Node {
    fn consumes(&self) -> bool {
        match self {
            Self::Set(_) | Self::Backreference(_) => true,
            Self::Sequence(nodes) | Self::Either(nodes) => nodes.iter().any(Self::consumes),
            Self::Repeat { body, .. } | Self::Capture(body) | Self::Atomic(body) => body.consumes(),
            _ => false,
        }
    }

    /// Whether Java allows this in a lookbehind.
    pub(super) fn has_obvious_length(&self) -> bool {
        match self {
            Self::Backreference(_) => false,
            Self::Sequence(nodes) | Self::Either(nodes) => {
                nodes.iter().all(Self::has_obvious_length)
            }
            Self::Repeat {
                body, max: None, ..
            } => matches!(**body, Self::Set(_)),
            Self::Repeat { body, .. } | Self::Capture(body) | Self::Atomic(body) => {
                body.has_obvious_length()
            }
            _ => true,
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WORD: &str = "[0-9A-Za-z_]";
        match self {
            Self::Set(set) => match set.ranges() {
                [] => f.write_str(r"[^\x{0}-\x{10ffff}]"),
                [one] if one.start() == one.end() => write!(f, r"\x{{{:x}}}", one.start() as u32),
                ranges => {
                    f.write_str("[")?;
                    for range in ranges {
                        write!(
                            f,
                            r"\x{{{:x}}}-\x{{{:x}}}",
                            range.start() as u32,
                            range.end() as u32
                        )?;
                    }
                    f.write_str("]")
                }
            },
            Self::Sequence(nodes) => nodes.iter().try_for_each(|node| node.fmt(f)),
            Self::Either(nodes) => {
                let branches: Vec<String> = nodes.iter().map(Self::to_string).collect();
                write!(f, "(?:{})", branches.join("|"))
            }
            // Java can repeat an assertion, which `fancy-regex` refuses.
            Self::Repeat { body, min: 0, .. } if !body.consumes() => write!(f, "(?:{body}|)"),
            Self::Repeat { body, .. } if !body.consumes() => body.fmt(f),
            Self::Repeat {
                body,
                min,
                max,
                lazy,
            } => {
                let max = max.map(|max| max.to_string()).unwrap_or_default();
                write!(
                    f,
                    "(?:{body}){{{min},{max}}}{}",
                    if *lazy { "?" } else { "" }
                )
            }
            Self::Capture(body) => write!(f, "({body})"),
            Self::Atomic(body) => write!(f, "(?>{body})"),
            Self::Look {
                body,
                behind,
                negated,
            } => {
                let direction = if *behind { "<" } else { "" };
                write!(
                    f,
                    "(?{direction}{}{body})",
                    if *negated { '!' } else { '=' }
                )
            }
            Self::Start(text) | Self::End(text) => f.write_str(text),
            Self::WordBoundary { negated } => {
                let (after_word, after_other) = if *negated { ('=', '!') } else { ('!', '=') };
                write!(
                    f,
                    "(?:(?<={WORD})(?{after_word}{WORD})|(?<!{WORD})(?{after_other}{WORD}))"
                )
            }
            Self::Backreference(group) => write!(f, r"(?:\k<{group}>)"),
        }
    }
}
