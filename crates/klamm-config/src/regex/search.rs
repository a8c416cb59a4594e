//! Finds a name that several patterns have in common, or proves that there is none.
//!
//! The patterns become one alternating automaton, which covers lookahead and negation exactly.
//! What it cannot express is widened, so "none" is always a proof, and a name that is found is
//! checked against the real patterns.

use std::collections::{BTreeSet, HashSet, VecDeque};

use super::JavaRegex;
use super::tree::Node;

const MAX_STATES: usize = 200_000;
const MAX_STEPS: usize = 5_000_000;
const MAX_DEPTH: usize = 400;

/// The outcome of [`find_name`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Search {
    Found(String),
    /// Proven: no name fits.
    None,
    /// No name was found, but one may exist.
    Undecided,
}

/// Looks for a short name over `alphabet` that matches `all`, matches none of `none`, and that
/// `accept` agrees to. The alphabet must hold no line terminator.
pub fn find_name(
    all: &[&JavaRegex],
    none: &[&JavaRegex],
    alphabet: &str,
    accept: impl Fn(&str) -> bool,
) -> Search {
    let mut automaton = Automaton {
        states: vec![State::Dead, State::Done, State::End(DONE)],
        steps: 0,
    };
    let wanted = || {
        all.iter()
            .map(|regex| (regex, true))
            .chain(none.iter().map(|regex| (regex, false)))
    };
    let start = wanted().map(|(regex, matches)| {
        let rest = Rest::From(automaton.add_node(&regex.0.tree, WHOLE, matches));
        if matches { rest } else { rest.negated() }
    });
    let mut queue = VecDeque::from([(String::new(), Rest::join(true, start))]);
    let mut seen = HashSet::new();
    let mut outcome = Search::None;
    while let Some((name, rest)) = queue.pop_front() {
        if !name.is_empty() && automaton.advance(&rest, None, false) == Rest::Fixed(true) {
            if wanted().all(|(regex, matches)| regex.matches(&name) == Ok(matches)) && accept(&name)
            {
                return Search::Found(name);
            }
            outcome = Search::Undecided;
        }
        for c in alphabet.chars() {
            let next = automaton.advance(&rest, Some(c), name.is_empty());
            if next != Rest::Fixed(false) && !seen.contains(&next) {
                seen.insert(next.clone());
                queue.push_back((format!("{name}{c}"), next));
            }
        }
        if automaton.steps > MAX_STEPS || name.len() > MAX_DEPTH {
            return Search::Undecided;
        }
    }
    outcome
}

const DEAD: usize = 0;
const DONE: usize = 1;
const WHOLE: usize = 2;

enum State<'a> {
    Dead,
    /// Accepts whatever follows.
    Done,
    Char(&'a regex_syntax::hir::ClassUnicode, usize),
    AnyChar(usize),
    Fork(Vec<usize>),
    Look {
        body: usize,
        negated: bool,
        next: usize,
    },
    Start(usize),
    End(usize),
}

/// A condition on the rest of the name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Rest {
    Fixed(bool),
    From(usize),
    Not(Box<Rest>),
    /// All of the parts if true, otherwise any of them.
    Join(bool, BTreeSet<Rest>),
}

impl Rest {
    fn negated(self) -> Self {
        match self {
            Self::Fixed(value) => Self::Fixed(!value),
            other => Self::Not(Box::new(other)),
        }
    }

    fn join(all: bool, parts: impl IntoIterator<Item = Self>) -> Self {
        let mut kept = BTreeSet::new();
        for part in parts {
            match part {
                Self::Fixed(value) if value == all => {}
                Self::Fixed(_) => return part,
                Self::Join(kind, inner) if kind == all => kept.extend(inner),
                _ => _ = kept.insert(part),
            }
        }
        match kept.len() {
            0 | 1 => kept.pop_first().unwrap_or(Self::Fixed(all)),
            _ => Self::Join(all, kept),
        }
    }
}

struct Automaton<'a> {
    states: Vec<State<'a>>,
    steps: usize,
}

impl<'a> Automaton<'a> {
    fn add(&mut self, state: State<'a>) -> usize {
        self.states.push(state);
        self.states.len() - 1
    }

    /// The state that matches `node` and goes on to `next`. Where that cannot be exact, it matches
    /// more if `widen`, otherwise less.
    fn add_node(&mut self, node: &'a Node, next: usize, widen: bool) -> usize {
        let state = match node {
            _ if self.states.len() > MAX_STATES => return if widen { DONE } else { DEAD },
            Node::Set(set) => State::Char(set, next),
            Node::Sequence(nodes) => {
                return nodes
                    .iter()
                    .rfold(next, |next, node| self.add_node(node, next, widen));
            }
            Node::Either(nodes) => State::Fork(
                nodes
                    .iter()
                    .map(|node| self.add_node(node, next, widen))
                    .collect(),
            ),
            Node::Capture(body) => return self.add_node(body, next, widen),
            Node::Repeat { body, min, max, .. } if max.unwrap_or(*min) as usize <= MAX_DEPTH => {
                let mut tail = next;
                if max.is_none() {
                    tail = self.add(State::Dead);
                    self.states[tail] = State::Fork(vec![self.add_node(body, tail, widen), next]);
                }
                for _ in *min..max.unwrap_or(0) {
                    let more = self.add_node(body, tail, widen);
                    tail = self.add(State::Fork(vec![more, next]));
                }
                State::Fork(vec![
                    (0..*min).fold(tail, |tail, _| self.add_node(body, tail, widen)),
                ])
            }
            Node::Look {
                body,
                behind: false,
                negated,
            } => State::Look {
                body: self.add_node(body, DONE, widen != *negated),
                negated: *negated,
                next,
            },
            Node::Start(_) => State::Start(next),
            Node::End(_) => State::End(next),
            _ if !widen => return DEAD,
            Node::Atomic(body) => return self.add_node(body, next, widen),
            Node::Look { .. } | Node::WordBoundary { .. } => return next,
            Node::Backreference(_) | Node::Repeat { .. } => {
                let again = self.add(State::AnyChar(self.states.len() + 1));
                State::Fork(vec![again, next])
            }
        };
        self.add(state)
    }

    /// What remains of `rest` after `input`, where `None` is the end of the name.
    fn advance(&mut self, rest: &Rest, input: Option<char>, first: bool) -> Rest {
        match rest {
            Rest::Fixed(_) => rest.clone(),
            Rest::From(state) => self.follow(*state, input, first, &mut Vec::new()),
            Rest::Not(inner) => self.advance(inner, input, first).negated(),
            Rest::Join(all, parts) => Rest::join(
                *all,
                parts.iter().map(|part| self.advance(part, input, first)),
            ),
        }
    }

    /// `path` holds the states passed since the last character, to end loops that match nothing.
    fn follow(
        &mut self,
        state: usize,
        input: Option<char>,
        first: bool,
        path: &mut Vec<usize>,
    ) -> Rest {
        self.steps += 1;
        if path.len() > MAX_DEPTH {
            self.steps += MAX_STEPS;
        }
        if self.steps > MAX_STEPS || path.contains(&state) {
            return Rest::Fixed(false);
        }
        path.push(state);
        let rest = match (&self.states[state], input) {
            (State::Done, _) => Rest::Fixed(true),
            (State::Char(set, next), Some(c))
                if set
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(&c)) =>
            {
                Rest::From(*next)
            }
            (State::AnyChar(next), Some(_)) => Rest::From(*next),
            (State::Fork(branches), _) => {
                let branches = branches.clone().into_iter();
                Rest::join(
                    false,
                    branches.map(|branch| self.follow(branch, input, first, path)),
                )
            }
            (
                &State::Look {
                    body,
                    negated,
                    next,
                },
                _,
            ) => {
                let look = self.follow(body, input, first, path);
                let look = if negated { look.negated() } else { look };
                Rest::join(true, [look, self.follow(next, input, first, path)])
            }
            (&State::Start(next), _) if first => self.follow(next, input, first, path),
            (&State::End(next), None) => self.follow(next, input, first, path),
            _ => Rest::Fixed(false),
        };
        path.pop();
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every pair of patterns, against trying all short names.
    #[test]
    fn agrees_with_brute_force() {
        let exact = [
            ".*",
            "a.*",
            "b.*|c",
            "^(?!a).*$",
            "(?:(?!ab).)*",
            "(a*)*b",
            "(?=.*c)a{1,2}.",
            "ab|ba",
            "",
        ];
        let widened = [".*(?<!a)", r"(.)\1", "a*+a", r"a\b.*", "(?!.(?<=a)).*"];
        let mut names = vec![String::new()];
        for index in 0..40 {
            names.extend(['a', 'b', 'c'].map(|c| format!("{}{c}", names[index])));
        }
        let all: Vec<_> = exact
            .iter()
            .chain(&widened)
            .map(|text| (text, JavaRegex::new(text).unwrap()))
            .collect();
        for ((left, a), (right, b)) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            for both in [true, false] {
                let fits =
                    |name: &String| a.matches(name) == Ok(true) && b.matches(name) == Ok(both);
                let found = match both {
                    true => find_name(&[a, b], &[], "abc", |_| true),
                    false => find_name(&[a], &[b], "abc", |_| true),
                };
                let sound = match found {
                    Search::Found(name) => fits(&name),
                    Search::None => !names[1..].iter().any(fits),
                    Search::Undecided => widened.contains(left) || widened.contains(right),
                };
                assert!(sound, "{left} {right} {both}");
            }
        }
    }
}
