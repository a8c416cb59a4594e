//! Finds cycles of flows that would copy a topic round and round.

use std::collections::{BTreeSet, HashSet};

use klamm_api::Settings;
use klamm_config::{JavaRegex, Search, find_name};
use klamm_kafka::MAX_TOPIC_BYTES;

use super::layers::Layered;
use super::routers::Router;
use crate::config::{LOOP_PREFIX, SHARES_POLICY, same_cluster};
use crate::java::{TOPIC_FILTER, is_custom};
use crate::policy::HEARTBEATS;
use crate::{MirrorConfig, Verdict};

/// The characters of topic names, those that make readable examples first.
pub(super) const TOPIC_ALPHABET: &str =
    "xabcdefghijklmnopqrstuvwyz0123456789-_.ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// A full mesh has factorially many paths; real files stay far below this.
const MAX_PATHS: usize = 20_000;

/// An enabled flow, whether or not this node runs it.
pub(super) struct Edge {
    pub(super) layered: Layered,
    pub(super) config: MirrorConfig,
    pub(super) runs_here: bool,
}

/// Cycles are indexes of edges, in the order that records travel.
pub(super) enum Finding {
    Loop {
        cycle: Vec<usize>,
        topic: String,
    },
    /// The patterns are beyond analysis, so real names must be checked as they appear.
    Unproven(Vec<usize>),
    /// A Java policy names some of the copies, so those names must be checked as they appear.
    JavaPolicy(Vec<usize>),
    TooManyPaths,
}

pub(super) fn find(edges: &[Edge]) -> Vec<Finding> {
    let routers = Vec::from_iter(
        edges
            .iter()
            .map(|edge| Router::all(&edge.layered.flow.connector)),
    );
    let feeds = edges
        .iter()
        .map(|from| edges.iter().map(|to| from.feeds(to)).collect())
        .collect();
    let mut walk = Walk {
        edges,
        feeds,
        routers,
        findings: Vec::new(),
        paths: 0,
    };
    let pairs = || (0..edges.len()).flat_map(|from| (0..edges.len()).map(move |to| (from, to)));
    let is_traced = |from: usize, to: usize| {
        walk.routers[from].is_empty() && edges[from].is_traced_by(&edges[to])
    };
    if pairs().all(|(from, to)| !walk.feeds[from][to] || is_traced(from, to)) {
        return Vec::new();
    }
    for first in 0..edges.len() {
        walk.extend(&mut vec![first]);
    }
    walk.findings
        .extend((walk.paths > MAX_PATHS).then_some(Finding::TooManyPaths));
    walk.findings
}

/// A cycle that a heartbeats topic would go round again. Filters play no part in that, so [`find`] can miss it.
pub(super) fn of_heartbeats(edges: &[Edge]) -> Option<Vec<usize>> {
    let starts = (0..edges.len()).map(|edge| (vec![edge], HEARTBEATS.to_owned()));
    let mut ways = Vec::from_iter(starts);
    for _ in 0..MAX_PATHS {
        let (way, name) = ways.pop()?;
        let (last, earlier) = way.split_last()?;
        let edge = &edges[*last];
        if edge.config.verdict(&name) != Verdict::Mirrored {
            continue;
        }
        if let Some(start) = earlier.iter().position(|passed| passed == last) {
            return Some(earlier[start..].to_vec());
        }
        let copy = edge.config.policy.remote_topic(&name).ok()?;
        // A router with a predicate may or may not apply.
        let routers = Router::all(&edge.layered.flow.connector);
        let route = |predicates_hold| routed(&routers, predicates_hold, copy.clone());
        let copies = BTreeSet::from([true, false].map(route));
        for next in (0..edges.len()).filter(|next| edge.feeds(&edges[*next])) {
            ways.extend(
                copies
                    .iter()
                    .map(|copy| ([&way[..], &[next]].concat(), copy.clone())),
            );
        }
    }
    None
}

fn routed(routers: &[Router], predicates_hold: bool, name: String) -> String {
    let applied = routers
        .iter()
        .filter(|router| predicates_hold || !router.is_conditional);
    applied.fold(name, |name, router| router.route(name))
}

/// The connector settings that make the flow at `own` hold back what the rest of `cycle` selects.
pub(super) fn guard(edges: &[Edge], cycle: &[usize], own: usize, number: usize) -> Settings {
    let mut settings = Settings::new();
    // Only its own flow can ask a Java filter. Any other would have to hold back all that it selects.
    if !edges[own].has_java_filter() && cycle.iter().any(|edge| edges[*edge].has_java_filter()) {
        return settings;
    }
    for other in cycle.iter().filter(|other| **other != own) {
        let prefix = format!("{LOOP_PREFIX}{number}.{other}.");
        let filter = edges[*other].filter();
        settings.extend((filter.iter()).map(|(key, value)| (format!("{prefix}{key}"), value)));
    }
    settings
}

/// The connector settings that make the flow at `place` in `cycle`, if its policy is a Java class, hold back each topic
/// whose copy the next flow might take round again.
pub(super) fn guard_java(edges: &[Edge], cycle: &[usize], place: usize) -> Settings {
    let at = |place: usize| &edges[cycle[place % cycle.len()]];
    let (own, next) = (at(place), at(place + 1));
    if !own.config.policy.is_java() {
        return Settings::new();
    }
    let policy = |edge: &Edge| edge.layered.flow.connector.under("replication.policy.");
    let routes = |edge: &Edge| !Router::all(&edge.layered.flow.connector).is_empty();
    let is_shared = (0..cycle.len()).all(|place| {
        policy(at(place)) == policy(own)
            && !routes(at(place))
            && at(place).config.target_alias == at(place + 1).config.source_alias
    });
    let mut filter = if routes(own) {
        any_topic()
    } else {
        next.filter()
    };
    filter.set(SHARES_POLICY, is_shared.to_string());
    // Many cycles have this step, and need it only once.
    let kind = if is_shared { "shared" } else { "mixed" };
    let prefix = format!(
        "{LOOP_PREFIX}{kind}-{}.next.",
        cycle[(place + 1) % cycle.len()]
    );
    (filter
        .iter()
        .map(|(key, value)| (format!("{prefix}{key}"), value)))
    .collect()
}

fn any_topic() -> Settings {
    Settings::from_iter([("topics", ".*"), ("topics.exclude", "")])
}

impl Edge {
    /// No JVM runs while a file is read, so a Java filter counts as one that selects every topic.
    pub(super) fn new(layered: Layered, mut config: MirrorConfig, runs_here: bool) -> Self {
        config.topics.java = None;
        Self {
            layered,
            config,
            runs_here,
        }
    }

    fn has_java_filter(&self) -> bool {
        is_custom(&self.layered.flow.connector, TOPIC_FILTER)
    }

    /// Patterns for all the topics that the flow may select.
    fn filter(&self) -> Settings {
        if self.has_java_filter() {
            return any_topic();
        }
        let mut filter = Settings::from_iter([("topics", ".*")]);
        for key in ["topics", "topics.exclude", "topics.blacklist"] {
            filter.extend(
                self.layered
                    .flow
                    .connector
                    .raw(key)
                    .map(|value| (key, value)),
            );
        }
        filter
    }

    /// Whether `next` reads the cluster that this flow writes.
    pub(super) fn feeds(&self, next: &Self) -> bool {
        let worker = &self.layered.flow.worker;
        self.layered.flow.target == next.layered.flow.source
            || [&self.config.target_admin, &worker.under("producer.")]
                .iter()
                .any(|target| same_cluster(target, &next.config.source_consumer))
    }

    /// Whether `next` records this step in a prefix that stops the topic from returning.
    fn is_traced_by(&self, next: &Self) -> bool {
        let separator = self.config.policy.traceable_separator();
        separator.is_some()
            && separator == next.config.policy.traceable_separator()
            && self.config.target_alias == next.config.source_alias
    }
}

struct Walk<'a> {
    edges: &'a [Edge],
    feeds: Vec<Vec<bool>>,
    routers: Vec<Vec<Router>>,
    findings: Vec<Finding>,
    paths: usize,
}

impl Walk<'_> {
    /// Visits each cycle once, from its lowest edge.
    fn extend(&mut self, path: &mut Vec<usize>) {
        self.paths += 1;
        if self.paths > MAX_PATHS || matches!(self.findings.last(), Some(Finding::Loop { .. })) {
            return;
        }
        let (first, last) = (path[0], path[path.len() - 1]);
        if self.feeds[last][first] {
            if path.iter().any(|edge| self.edges[*edge].runs_here) {
                self.findings.extend(self.judge(path));
            }
            return;
        }
        let revisits = path[1..].iter().any(|edge| self.feeds[last][*edge]);
        if revisits || (self.keeps_names(path) && self.search(path, |_| true) == Search::None) {
            return;
        }
        for next in first + 1..self.edges.len() {
            if self.feeds[last][next] {
                path.push(next);
                self.extend(path);
                path.pop();
            }
        }
    }

    fn keeps_names(&self, path: &[usize]) -> bool {
        path.iter().all(|edge| {
            self.edges[*edge].config.policy.keeps_names() && self.routers[*edge].is_empty()
        })
    }

    fn judge(&self, cycle: &[usize]) -> Option<Finding> {
        let mut cycle = cycle.to_vec();
        let has = |mark: fn(&Edge) -> bool| cycle.iter().any(|edge| mark(&self.edges[*edge]));
        if has(|edge| edge.config.policy.is_java()) {
            return Some(Finding::JavaPolicy(cycle));
        }
        let is_proof = !has(Edge::has_java_filter);
        if self.keeps_names(&cycle) {
            return match self.search(&cycle, |topic| self.never_stops(&cycle, topic)) {
                Search::Found(topic) if is_proof => Some(Finding::Loop { cycle, topic }),
                Search::Found(_) | Search::Undecided => Some(Finding::Unproven(cycle)),
                Search::None => None,
            };
        }
        // Names change on each round, so no one name fits every filter: follow examples instead.
        for _ in 0..cycle.len() {
            if let Search::Found(topic) =
                self.search(&cycle[..1], |topic| self.never_stops(&cycle, topic))
            {
                return Some(Finding::Loop { cycle, topic });
            }
            cycle.rotate_left(1);
        }
        None
    }

    /// A name that the filters of all the flows on `path` select.
    fn search(&self, path: &[usize], accept: impl Fn(&str) -> bool) -> Search {
        const EXAMPLE: &str = "orders";
        let configs = || path.iter().map(|edge| &self.edges[*edge].config);
        if configs().all(|config| config.verdict(EXAMPLE) == Verdict::Mirrored) && accept(EXAMPLE) {
            return Search::Found(EXAMPLE.into());
        }
        let never: Vec<JavaRegex> = configs()
            .filter_map(|config| JavaRegex::new(&config.policy.never_kept()).ok())
            .collect();
        let all: Vec<&JavaRegex> = configs().map(|config| &config.topics.include).collect();
        let none: Vec<&JavaRegex> = configs()
            .map(|config| &config.topics.exclude)
            .chain(&never)
            .collect();
        find_name(&all, &none, TOPIC_ALPHABET, accept)
    }

    /// Whether the topic returns to itself, or goes round until its name is too long for Kafka.
    fn never_stops(&self, cycle: &[usize], topic: &str) -> bool {
        [true, false].into_iter().any(|predicates_hold| {
            let (mut name, mut seen) = (topic.to_owned(), HashSet::new());
            while name.len() <= MAX_TOPIC_BYTES
                && seen.len() < MAX_TOPIC_BYTES
                && seen.insert(name.clone())
            {
                for edge in cycle {
                    let config = &self.edges[*edge].config;
                    let (Verdict::Mirrored, Ok(copy)) =
                        (config.verdict(&name), config.policy.remote_topic(&name))
                    else {
                        return false;
                    };
                    name = routed(&self.routers[*edge], predicates_hold, copy);
                }
            }
            true
        })
    }
}
