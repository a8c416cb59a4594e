//! The structure of a pattern: alternatives, groups, quantifiers and anchors.

use super::RegexError::{self, Invalid, Unsupported};
use super::class::{Item, rust_class};
use super::tree::Node;

/// Each level can become three in the translation, and `fancy-regex` allows 64.
const MAX_DEPTH: usize = 20;

// Java's anchors know five line terminators, and never split CRLF.
const END: &str = r"(?=(?:\r\n|(?<!\r)\n|[\r\x{85}\x{2028}\x{2029}])?\z)";
const LINE_END: &str = r"(?=(?<!\r)\n|[\r\x{85}\x{2028}\x{2029}]|\z)";
const LINE_START: &str = r"(?:\A|(?<=[\n\x{85}\x{2028}\x{2029}])|(?<=\r)(?!\n))(?!\z)";

pub(super) struct Parser {
    /// Each character, and whether it stood between `\Q` and `\E`.
    tokens: Vec<(char, bool)>,
    at: usize,
    flags: String,
    depth: usize,
    groups: Vec<Group>,
}

struct Group {
    name: Option<String>,
    closed: bool,
}

/// The tree, and the names of its capturing groups.
pub(super) fn parse(pattern: &str) -> Result<(Node, Vec<Option<String>>), RegexError> {
    let mut parser = Parser {
        tokens: tokens(pattern),
        at: 0,
        flags: String::new(),
        depth: 0,
        groups: Vec::new(),
    };
    let tree = parser.alternatives()?;
    match parser.peek() {
        None => Ok((
            tree,
            parser.groups.into_iter().map(|group| group.name).collect(),
        )),
        Some(_) => Err(Invalid("a ) has no (")),
    }
}

fn tokens(pattern: &str) -> Vec<(char, bool)> {
    let (mut tokens, mut quoted) = (Vec::new(), false);
    let mut rest = pattern.chars().peekable();
    while let Some(c) = rest.next() {
        if c == '\\' && rest.next_if_eq(if quoted { &'E' } else { &'Q' }).is_some() {
            quoted = !quoted;
            continue;
        }
        tokens.push((c, quoted));
        if c == '\\' && !quoted {
            tokens.extend(rest.next().map(|escaped| (escaped, false)));
        }
    }
    tokens
}

impl Parser {
    pub(super) fn flag(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    pub(super) fn ahead(&self, distance: usize) -> Option<(char, bool)> {
        self.tokens.get(self.at + distance).copied()
    }

    /// The next token, past blanks and comments under `(?x)`.
    pub(super) fn peek(&mut self) -> Option<(char, bool)> {
        while self.flag('x') {
            match self.ahead(0) {
                Some((' ' | '\t'..='\r', false)) => self.at += 1,
                Some(('#', false)) => _ = self.until('\n'),
                _ => break,
            }
        }
        self.ahead(0)
    }

    pub(super) fn next(&mut self) -> Option<(char, bool)> {
        self.peek().inspect(|_| self.at += 1)
    }

    pub(super) fn next_raw(&mut self) -> Option<char> {
        self.ahead(0).inspect(|_| self.at += 1).map(|(c, _)| c)
    }

    pub(super) fn eat(&mut self, c: char) -> bool {
        self.peek() == Some((c, false)) && self.next().is_some()
    }

    pub(super) fn until(&mut self, end: char) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.next_raw()? {
                c if c == end => return Some(text),
                c => text.push(c),
            }
        }
    }

    fn digit(&mut self, radix: u32) -> Option<u32> {
        self.peek().filter(|(_, quoted)| !quoted)?.0.to_digit(radix)
    }

    /// A number of `fewest` to `most` digits that fits Java's `int`.
    pub(super) fn number(&mut self, radix: u32, fewest: usize, most: usize) -> Option<u32> {
        let (mut value, mut count) = (0i32, 0);
        while let Some(digit) = self.digit(radix).filter(|_| count < most) {
            value = value.checked_mul(radix as i32)?.checked_add(digit as i32)?;
            count += 1;
            self.at += 1;
        }
        (count >= fewest).then_some(value as u32)
    }

    pub(super) fn descend(&mut self) -> Result<(), RegexError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Unsupported("nesting more than 20 levels deep"));
        }
        Ok(())
    }

    pub(super) fn ascend(&mut self) {
        self.depth -= 1;
    }

    fn alternatives(&mut self) -> Result<Node, RegexError> {
        let mut branches = vec![self.sequence()?];
        while self.eat('|') {
            branches.push(self.sequence()?);
        }
        Ok(if branches.len() == 1 {
            branches.remove(0)
        } else {
            Node::Either(branches)
        })
    }

    fn sequence(&mut self) -> Result<Node, RegexError> {
        let mut nodes = Vec::new();
        while let Some(token) = self
            .peek()
            .filter(|token| !matches!(token, ('|' | ')', false)))
        {
            if let Some(atom) = self.atom(token)? {
                nodes.push(self.quantified(atom)?);
            }
        }
        Ok(Node::Sequence(nodes))
    }

    /// `None` for a group that only sets flags.
    fn atom(&mut self, token: (char, bool)) -> Result<Option<Node>, RegexError> {
        if token == ('{', false) {
            // Java lets a count repeat nothing.
            return Ok(Some(Node::Sequence(Vec::new())));
        }
        self.at += 1;
        Ok(Some(match token {
            ('(', false) => return self.group(),
            ('[', false) => Node::Set(self.class()?),
            ('\\', false) => self.escaped_atom()?,
            ('.', false) => Node::Set(rust_class(match (self.flag('s'), self.flag('d')) {
                (true, _) => "(?s).",
                (false, true) => r"[^\n]",
                (false, false) => r"[^\n\r\x{85}\x{2028}\x{2029}]",
            })?),
            ('^', false) => Node::Start(match (self.flag('m'), self.flag('d')) {
                (false, _) => r"\A",
                (true, true) => r"(?:\A|(?<=\n))(?!\z)",
                (true, false) => LINE_START,
            }),
            ('$', false) => self.end(self.flag('m')),
            ('*' | '+' | '?', false) => {
                return Err(Invalid(
                    "a *, + or ? has nothing to repeat (any text is written .*)",
                ));
            }
            (c, _) => Node::Set(self.range(c, c)),
        }))
    }

    fn end(&self, of_line: bool) -> Node {
        Node::End(match (of_line, self.flag('d')) {
            (false, false) => END,
            (false, true) => r"(?=\n?\z)",
            (true, false) => LINE_END,
            (true, true) => r"(?=\n|\z)",
        })
    }

    fn quantified(&mut self, atom: Node) -> Result<Node, RegexError> {
        const COUNT: RegexError =
            Invalid("a { starts no valid count (in a list, a comma ends the entry)");
        let (min, max) = if self.eat('?') {
            (0, Some(1))
        } else if self.eat('*') {
            (0, None)
        } else if self.eat('+') {
            (1, None)
        } else if self.eat('{') {
            let min = self.number(10, 1, usize::MAX).ok_or(COUNT)?;
            let max = if !self.eat(',') {
                Some(min)
            } else if self.digit(10).is_some() {
                Some(
                    self.number(10, 1, usize::MAX)
                        .filter(|max| *max >= min)
                        .ok_or(COUNT)?,
                )
            } else {
                None
            };
            self.eat('}').then_some((min, max)).ok_or(COUNT)?
        } else {
            return Ok(atom);
        };
        let lazy = self.eat('?');
        let repeat = Node::Repeat {
            body: Box::new(atom),
            min,
            max,
            lazy,
        };
        Ok(if !lazy && self.eat('+') {
            Node::Atomic(Box::new(repeat))
        } else {
            repeat
        })
    }

    fn group(&mut self) -> Result<Option<Node>, RegexError> {
        let outer = self.flags.clone();
        let node = if !self.eat('?') {
            self.capture(None)?
        } else if self.eat('>') {
            Node::Atomic(self.body()?)
        } else {
            let behind = self.eat('<');
            let negated = self.eat('!');
            if negated || self.eat('=') {
                let body = self.body()?;
                if behind && !body.has_obvious_length() {
                    return Err(Unsupported("a lookbehind with no obvious maximum length"));
                }
                Node::Look {
                    body,
                    behind,
                    negated,
                }
            } else if behind {
                let name = self.group_name()?;
                if self.named(&name).is_some() {
                    return Err(Invalid("two groups have the same name"));
                }
                self.capture(Some(name))?
            } else if self.set_flags()? == ':' {
                *self.body()?
            } else {
                return Ok(None);
            }
        };
        self.flags = outer;
        Ok(Some(node))
    }

    fn body(&mut self) -> Result<Box<Node>, RegexError> {
        self.descend()?;
        let body = self.alternatives()?;
        self.ascend();
        self.eat(')')
            .then(|| Box::new(body))
            .ok_or(Invalid("a ( is not closed"))
    }

    fn capture(&mut self, name: Option<String>) -> Result<Node, RegexError> {
        let index = self.groups.len();
        self.groups.push(Group {
            name,
            closed: false,
        });
        let body = self.body()?;
        self.groups[index].closed = true;
        Ok(Node::Capture(body))
    }

    fn group_name(&mut self) -> Result<String, RegexError> {
        let name = self.until('>').filter(|name| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric())
        });
        name.ok_or(Invalid(
            "a group's name must be a letter, then letters and digits",
        ))
    }

    fn named(&self, name: &str) -> Option<usize> {
        self.groups
            .iter()
            .position(|group| group.name.as_deref() == Some(name))
            .map(|index| index + 1)
    }

    /// Returns the `:` or `)` that ends the flags.
    fn set_flags(&mut self) -> Result<char, RegexError> {
        let mut on = true;
        loop {
            match self.next() {
                Some((end @ (':' | ')'), false)) => return Ok(end),
                Some(('-', false)) if on => on = false,
                Some(('U' | 'c', _)) if on => return Err(Unsupported("the flag U or c")),
                Some((flag @ ('i' | 'd' | 'm' | 's' | 'u' | 'x' | 'U' | 'c'), _)) => {
                    self.flags.retain(|set| set != flag);
                    self.flags.extend(on.then_some(flag));
                }
                _ => return Err(Invalid("(? starts no known group or flag")),
            }
        }
    }

    fn escaped_atom(&mut self) -> Result<Node, RegexError> {
        let start = self.at;
        Ok(match self.next_raw() {
            Some('A' | 'G') => Node::Start(r"\A"),
            Some('z') => Node::End(r"\z"),
            Some('Z') => self.end(false),
            Some('b')
                if self.ahead(0) == Some(('{', false)) && self.ahead(1) == Some(('g', false)) =>
            {
                return Err(Unsupported("\\b{g}"));
            }
            Some(letter @ ('b' | 'B')) => Node::WordBoundary {
                negated: letter == 'B',
            },
            Some('R') => parse(r"\r\n|\v")?.0,
            Some('X') => return Err(Unsupported("\\X")),
            Some('k') if self.eat('<') => {
                let name = self.group_name()?;
                self.backreference(
                    self.named(&name)
                        .ok_or(Invalid("\\k names no earlier group"))?,
                )?
            }
            Some(first @ '1'..='9') => {
                // Further digits belong to the number only while such a group exists.
                let mut group = first as usize - '0' as usize;
                while let Some(longer) = self.digit(10).map(|digit| group * 10 + digit as usize) {
                    if longer > self.groups.len() {
                        break;
                    }
                    group = longer;
                    self.at += 1;
                }
                self.backreference(group)?
            }
            _ => {
                self.at = start;
                match self.escape()? {
                    Item::Char(c) => Node::Set(self.range(c, c)),
                    Item::Set(set) => Node::Set(set),
                }
            }
        })
    }

    fn backreference(&self, group: usize) -> Result<Node, RegexError> {
        if self.flag('i') {
            Err(Unsupported("a backreference under (?i)"))
        } else if self.groups.get(group - 1).is_some_and(|group| group.closed) {
            Ok(Node::Backreference(group))
        } else {
            Err(Unsupported("a backreference to a group that has not ended"))
        }
    }
}
