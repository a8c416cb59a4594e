//! From an `mm2.properties` file to the flows that a node runs.

#![allow(
    clippy::result_large_err,
    reason = "a file is loaded once, so the size of a notice costs nothing"
)]

mod companions;
mod delivery;
mod direct;
mod effective;
mod heartbeats;
mod keys;
mod layers;
mod lint;
mod loops;
mod node;
mod routers;
mod spelling;

use std::fmt;

use klamm_api::{SettingError, Settings};
use klamm_config::File;
pub use klamm_config::Notice;

pub use self::companions::Companion;
use self::companions::Kind;
pub use self::effective::Effective;
pub use self::keys::{Effect, Home, known_keys};
use self::layers::Layered;
use self::lint::Lint;
use self::loops::{Edge, Finding};
pub use self::node::DEFAULT_MEMORY_BYTES;
use crate::MirrorConfig;
use crate::config::{PRODUCER_CLASSES, refuse_classes};

/// What a file tells one node to do.
pub struct Plan {
    /// The enabled flows into the chosen clusters. Empty only in a plan [for a node](Self::for_node).
    pub flows: Vec<Flow>,
    /// The pairs into those clusters that are not enabled, and run only their one companion, for heartbeats.
    pub heartbeat_flows: Vec<Flow>,
    /// In the order of their lines.
    pub warnings: Vec<Notice>,
    /// The byte budget that the flows share.
    pub memory_bytes: usize,
    file: File,
}

/// One direction between two clusters, as MirrorMaker would configure it.
#[derive(Debug, Clone)]
pub struct Flow {
    pub source: String,
    pub target: String,
    /// The configuration of the worker, which connects to the target.
    pub worker: Settings,
    /// The configuration of the source connector.
    pub connector: Settings,
    /// The same with its placeholders, as the config topic is to hold it.
    pub stored: Settings,
    pub companions: Vec<Companion>,
}

impl Flow {
    pub fn name(&self) -> String {
        format!("{}->{}", self.source, self.target)
    }
}

impl Plan {
    /// Checks a file whose placeholders are resolved. Only flows into `target_clusters` run, or all if it is empty.
    pub fn new(file: File, target_clusters: &[String]) -> Result<Self, Notice> {
        Self::build(file, target_clusters, false)
    }

    /// The same, but a node may be left with only the heartbeats of flows that others run.
    pub fn for_node(file: File, target_clusters: &[String]) -> Result<Self, Notice> {
        Self::build(file, target_clusters, true)
    }

    fn build(file: File, target_clusters: &[String], heartbeats_do: bool) -> Result<Self, Notice> {
        let mut aliases = aliases(&file, target_clusters)?;
        let runs_here =
            |flow: &Flow| target_clusters.is_empty() || target_clusters.contains(&flow.target);
        let (mut warnings, mut edges) = (Vec::new(), Vec::new());
        let (mut enabled, mut others) = (Vec::new(), Vec::new());
        for (source, target) in aliases
            .iter()
            .flat_map(|source| aliases.iter().map(move |target| (source, target)))
        {
            let layered = Layered::new(&file.settings, source, target);
            if source == target {
                continue;
            } else if let Err(error) = layered.flow.connector.boolean("enabled") {
                let notice = layered.blame_connector(&file, &error);
                warnings.push(Notice {
                    message: format!("the flow does not run: {}", notice.message),
                    ..notice
                });
            } else if is_enabled(&file.settings, &layered.flow) {
                enabled.push(layered.flow.clone());
                let runs_here = runs_here(&layered.flow);
                match validate(&file, &layered) {
                    Ok(config) => edges.push(Edge::new(layered, config, runs_here)),
                    Err(notice) if runs_here => return Err(notice),
                    Err(notice) => warnings.push(notice),
                }
            } else if runs_here(&layered.flow) {
                others.push(layered);
            }
        }

        let (mut beating, mut heartbeat_flows) = (Vec::new(), Vec::new());
        others.retain(|pair| {
            !enabled.is_empty() && heartbeats::runs(&file.settings, &pair.flow, &enabled)
        });
        for pair in others {
            let fit = validate_shared(&file, &pair)
                .and_then(|()| heartbeats::refuse_sharing(&file, &pair, &edges, &beating));
            let flow = accompany(&file, &pair, &[companions::HEARTBEATS], fit, &mut warnings);
            if !flow.companions.is_empty() {
                heartbeat_flows.push(flow);
                beating.push(pair);
            }
        }
        if !edges.iter().any(|edge| edge.runs_here) {
            if beating.is_empty() || !heartbeats_do {
                return Err(nothing_to_run(&file, &aliases, target_clusters, warnings));
            }
            let message = "no flow into the clusters of --clusters is enabled, so this node only writes heartbeats";
            warnings.push(Notice::new(&file.path, message));
        }
        warnings.extend(guard_loops(&file, &mut edges)?);
        warnings.extend(delivery::broken_chains(&file, &edges));

        let running: Vec<&Layered> = edges
            .iter()
            .filter(|edge| edge.runs_here)
            .map(|edge| &edge.layered)
            .collect();
        let flows = (running.iter())
            .map(|layered| accompany(&file, layered, companions::ALL, Ok(()), &mut warnings))
            .collect();
        aliases.sort_by_key(|alias| std::cmp::Reverse(alias.len()));
        warnings.extend(
            Lint {
                file: &file,
                aliases: &aliases,
                running: &running,
                beating: &beating,
            }
            .run()?,
        );
        warnings.sort_by_key(|notice| notice.line);
        warnings.dedup();
        Ok(Self {
            flows,
            heartbeat_flows,
            warnings,
            memory_bytes: node::memory_bytes(&file.settings, running.len())
                .map_err(|error| file.blame(&error))?,
            file,
        })
    }

    /// Points an error about a key of `flow.worker` at the line that gave the value.
    pub fn blame_worker(&self, flow: &Flow, error: &SettingError) -> Notice {
        Layered::new(&self.file.settings, &flow.source, &flow.target)
            .blame_worker(&self.file, error)
    }

    /// Points an error about a key of `flow.connector`, or of a companion, at the line that gave the value.
    ///
    /// Errors of the connector's clients have the keys `source.consumer.*`, `source.admin.*` and `target.admin.*`.
    pub fn blame_connector(&self, flow: &Flow, error: &SettingError) -> Notice {
        Layered::new(&self.file.settings, &flow.source, &flow.target)
            .blame_connector(&self.file, error)
    }
}

/// The flow as it is to run, with those of `kinds` that it wants. None of them runs unless the flow is `fit`.
fn accompany(
    file: &File,
    layered: &Layered,
    kinds: &[Kind],
    fit: Result<(), Notice>,
    warnings: &mut Vec<Notice>,
) -> Flow {
    let mut flow = layered.finish(file);
    for kind in kinds {
        let (companion, is_wanted) = kind.of(&flow);
        let is_wanted = is_wanted.map_err(|error| layered.blame_connector(file, &error));
        match fit.clone().and(is_wanted) {
            Ok(true) => flow.companions.push(companion),
            Ok(false) => {}
            Err(notice) => companion.leave_out(notice, warnings),
        }
    }
    flow
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("flows", &self.flows)
            .field("heartbeat_flows", &self.heartbeat_flows)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

fn aliases<'a>(file: &'a File, target_clusters: &[String]) -> Result<Vec<&'a str>, Notice> {
    let mut aliases = Vec::new();
    for alias in file.settings.list("clusters").unwrap_or_default() {
        if !alias.is_empty() && !aliases.contains(&alias) {
            aliases.push(alias);
        }
    }
    if aliases.len() < 2 {
        let notice = file.notice(
            "clusters",
            "this setting must list at least two aliases, separated by commas",
        );
        return Err(notice.help("for example: clusters = A, B"));
    }
    match target_clusters
        .iter()
        .find(|alias| !aliases.contains(&alias.as_str()))
    {
        Some(alias) => Err(file.notice(
            "clusters",
            format!("--clusters names {alias}, which is not listed here"),
        )),
        None => Ok(aliases),
    }
}

/// A top-level `enabled` counts only for the pairs that Java starts for their heartbeats.
fn is_enabled(file: &Settings, flow: &Flow) -> bool {
    let own = file
        .raw(&format!("{}->{}.enabled", flow.source, flow.target))
        .is_some();
    flow.connector.boolean("enabled") == Ok(Some(true))
        && (own || flow.connector.boolean("emit.heartbeats.enabled") != Ok(Some(false)))
}

fn nothing_to_run(
    file: &File,
    aliases: &[&str],
    target_clusters: &[String],
    warnings: Vec<Notice>,
) -> Notice {
    let is_switch = |notice: &Notice| {
        notice
            .key
            .as_ref()
            .is_some_and(|key| key.ends_with("enabled"))
    };
    if let Some(bad_switch) = warnings.into_iter().find(is_switch) {
        return bad_switch;
    }
    let target = target_clusters.first().map_or(aliases[1], String::as_str);
    let source = aliases[usize::from(aliases[0] == target)];
    let message = if target_clusters.is_empty() {
        "no flow is enabled"
    } else {
        "no flow into the clusters of --clusters is enabled"
    };
    let attempt = file.properties.entries.iter().find(|entry| {
        let text = format!("{}{}", entry.key, entry.value);
        text.contains("->") && text.contains("enable") && target_clusters.is_empty()
    });
    let notice = attempt.map_or_else(
        || Notice::new(&file.path, message),
        |entry| match file.hides(&entry.key) {
            true => file.notice(&entry.key, message),
            // Escaped, since the usual cause is a character that cannot be seen.
            false => {
                let (key, value) = (entry.key.escape_default(), entry.value.escape_default());
                file.notice(
                    &entry.key,
                    format!("{message}; this line sets `{key}` to `{value}`"),
                )
            }
        },
    );
    notice.help(format!("write {source}->{target}.enabled = true, with aliases from `clusters` and no blanks around the arrow"))
}

fn validate(file: &File, layered: &Layered) -> Result<MirrorConfig, Notice> {
    refuse_unresolved(file, layered)?;
    heartbeats::refuse_writes(file, layered)?;
    let config = MirrorConfig::parse(&layered.flow.connector)
        .and_then(|config| delivery::validate(&layered.flow.connector, config))
        .map_err(|error| layered.blame_connector(file, &error))?;
    validate_shared(file, layered).map(|()| config)
}

/// What all connectors of a pair depend on.
fn validate_shared(file: &File, layered: &Layered) -> Result<(), Notice> {
    refuse_unresolved(file, layered)?;
    validate_worker(&layered.flow).map_err(|error| layered.blame_worker(file, &error))
}

fn refuse_unresolved(file: &File, layered: &Layered) -> Result<(), Notice> {
    for (key, failure) in &file.unresolved {
        if let Some(cause) = failure.as_ref().filter(|_| layered.uses(key)) {
            return Err(file.notice(key, cause));
        }
    }
    Ok(())
}

fn validate_worker(
    Flow {
        worker, connector, ..
    }: &Flow,
) -> Result<(), SettingError> {
    worker.required("bootstrap.servers")?;
    for key in PRODUCER_CLASSES {
        if connector.raw(&format!("producer.override.{key}")).is_none() {
            refuse_classes(worker, &format!("producer.{key}"))?;
        }
    }
    Ok(())
}

/// Refuses a loop, and has the connectors watch for one that cannot be ruled out.
fn guard_loops(file: &File, edges: &mut [Edge]) -> Result<Vec<Notice>, Notice> {
    const HELP: &str = "give these flows `topics` or `topics.exclude` that share no name, or use the default \
        replication policy with one alias for each cluster";
    let route = |edges: &[Edge], cycle: &[usize]| {
        Vec::from_iter(cycle.iter().map(|edge| edges[*edge].layered.name())).join(", ")
    };
    let switch = |edges: &[Edge], cycle: &[usize]| {
        edges[cycle[cycle.len() - 1]]
            .layered
            .connector_origin("enabled")
    };
    let mut warnings = Vec::new();
    for (number, finding) in loops::find(edges).into_iter().enumerate() {
        match finding {
            Finding::Loop { cycle, topic } => {
                let flows = || cycle.iter().map(|edge| &edges[*edge]);
                let hidden =
                    flows().any(|edge| file.hides(&edge.layered.connector_origin("topics")));
                let topic = if hidden {
                    "a topic".into()
                } else {
                    format!("a topic such as {topic:?}")
                };
                let next = flows().cycle().skip(1);
                let twins = flows()
                    .zip(next)
                    .map(|(a, b)| (&a.layered.flow.target, &b.layered.flow.source))
                    .find(|(a, b)| a != b);
                let twins = twins
                    .map(|(a, b)| format!(" ({a} and {b} have the same bootstrap servers)"))
                    .unwrap_or_default();
                let message = format!(
                    "replication loop through {}{twins}: {topic} would return to the cluster it came from, and \
                     be copied again without end, because its name does not show that it has been there",
                    route(edges, &cycle)
                );
                return Err(file.notice(&switch(edges, &cycle), message).help(HELP));
            }
            Finding::Unproven(cycle) => {
                for own in &cycle {
                    let guard = loops::guard(edges, &cycle, *own, number);
                    edges[*own].layered.flow.connector.extend(guard.iter());
                }
                let message = format!(
                    "the filters of {} are too complex to rule out a loop; a topic that all of them select is not mirrored",
                    route(edges, &cycle)
                );
                warnings.push(file.notice(&switch(edges, &cycle), message).help(HELP));
            }
            Finding::JavaPolicy(cycle) => {
                for (place, own) in cycle.iter().enumerate() {
                    let guard = loops::guard_java(edges, &cycle, place);
                    edges[*own].layered.flow.connector.extend(guard.iter());
                }
            }
            Finding::TooManyPaths => warnings.push(file.notice(
                "clusters",
                "there are too many flows to check every cycle for loops",
            )),
        }
    }
    // The heartbeats that the file itself asks for must not turn it into a loop, nor keep it from running.
    while let Some(cycle) = loops::of_heartbeats(edges) {
        const EXEMPTION: &str = "heartbeats.replication.enabled";
        let message = format!(
            "heartbeats would go round {} without end",
            route(edges, &cycle)
        );
        let notice = file.notice(&switch(edges, &cycle), message);
        let mut has_changed = false;
        for own in &cycle {
            let edge = &mut edges[*own];
            has_changed |= std::mem::take(&mut edge.config.always_heartbeats);
            edge.layered.flow.connector.set(EXEMPTION, "false");
            edge.layered.connector.remove(EXEMPTION);
        }
        if has_changed {
            let message = format!(
                "{}, so these flows run with {EXEMPTION}=false",
                notice.message
            );
            warnings.push(Notice { message, ..notice });
        } else if cycle.iter().any(|own| edges[*own].runs_here) {
            return Err(notice.help("exclude .*heartbeats from the topics of one of these flows"));
        } else {
            break;
        }
    }
    Ok(warnings)
}
