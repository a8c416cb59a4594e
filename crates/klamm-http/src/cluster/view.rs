//! From the status topic and the nodes' summaries to the replies. No I/O.
//!
//! The status topic says who owns what. Only the owner's summary counts for a task, and only while it is current.

mod details;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_runtime::control::Listing;
use klamm_runtime::status::State;
use klamm_runtime::summary::{ConnectorSummary, Rate, Tally, TaskSummary};
use klamm_runtime::{Phase, Status, TargetState};

use super::gather::{Crew, Gathered, Member};
use super::listing::{Selection, admits};
use super::rows::{
    Cluster, Connector, Flow, Health, Mode, Node, NodeState, RunState, Task, TaskCounts, Throughput,
};

pub struct View<'a> {
    gathered: &'a Gathered,
    connectors: Vec<ConnectorView<'a>>,
}

struct ConnectorView<'a> {
    flow: Option<Arc<str>>,
    listing: &'a Listing,
    /// Whether it writes heartbeats or checkpoints.
    is_companion: bool,
    instance: Unit<'a>,
    tasks: Vec<TaskView<'a>>,
    /// Of the live nodes.
    summaries: Vec<&'a ConnectorSummary>,
}

/// An instance or a task, and where it runs.
struct Unit<'a> {
    state: RunState,
    trace: Option<&'a String>,
    node: Option<(&'a String, &'a Member)>,
}

struct TaskView<'a> {
    id: usize,
    unit: Unit<'a>,
    /// Its owner's last word, however old.
    summary: Option<&'a TaskSummary>,
}

/// What some connectors add up to.
#[derive(Default)]
struct Sum {
    health: Health,
    tasks: TaskCounts,
    tally: Tally,
    rate: Rate,
    lacks_rate: bool,
}

/// Whether a worker is one flow. A Connect worker may run several, and so may a mirror from a Kubernetes resource.
pub fn is_flow(worker: &str, mode: Mode) -> bool {
    mode == Mode::Mirror && worker.contains("->")
}

fn summary_of<'a>(member: &'a Member, name: &str) -> Option<&'a ConnectorSummary> {
    let mut all = member.summary.as_ref()?.connectors.iter();
    all.find(|own| own.name == name)
}

impl<'a> Unit<'a> {
    /// What this node runs itself, it knows even when it cannot write to the status topic.
    fn new(
        crew: &'a Crew,
        here: &str,
        local: Option<&'a State>,
        status: Option<&'a Status>,
    ) -> Self {
        let here = |state, trace| Self {
            state,
            trace,
            node: crew.members.get_key_value(here),
        };
        match local {
            Some(State::Starting) => return here(RunState::Starting, None),
            Some(State::Running) => return here(RunState::Running, None),
            Some(State::Paused) => return here(RunState::Paused, None),
            Some(State::Stopped) => return here(RunState::Stopped, None),
            Some(State::Failed { trace }) => return here(RunState::Failed, Some(trace)),
            Some(State::Elsewhere) | None => {}
        }
        let status = status.filter(|status| status.state != Phase::Unassigned);
        Self {
            state: status.map_or(RunState::Unassigned, |status| match status.state {
                Phase::Unassigned => RunState::Unassigned,
                Phase::Running => RunState::Running,
                Phase::Paused => RunState::Paused,
                Phase::Failed => RunState::Failed,
                Phase::Restarting => RunState::Restarting,
                Phase::Stopped => RunState::Stopped,
            }),
            trace: status.and_then(|status| status.trace.as_ref()),
            node: status.and_then(|status| crew.members.get_key_value(&status.worker_id)),
        }
    }

    fn node_state(&self) -> Option<NodeState> {
        self.node.map(|(_, member)| member.state)
    }

    fn health(&self) -> Health {
        let is_heard = matches!(
            self.node_state(),
            Some(NodeState::Live | NodeState::StatusOnly)
        );
        match self.state {
            RunState::Failed => Health::Failed,
            RunState::Running if is_heard => Health::Ok,
            RunState::Paused | RunState::Stopped if is_heard => Health::Paused,
            _ => Health::Unknown,
        }
    }
}

impl<'a> TaskView<'a> {
    fn current(&self) -> Option<&'a TaskSummary> {
        (self.summary).filter(|_| self.unit.node_state() == Some(NodeState::Live))
    }

    fn tally(&self) -> Tally {
        let last = self.summary.map(|own| own.tally).unwrap_or_default();
        self.current().map_or(last.outdated(), |own| own.tally)
    }

    fn health(&self) -> Health {
        self.unit.health().max(match self.current() {
            Some(own) if own.tally.held > 0 || !own.problems.is_empty() => Health::Degraded,
            None if self.unit.node_state() == Some(NodeState::Live) => Health::Unknown,
            _ => Health::Ok,
        })
    }
}

impl<'a> ConnectorView<'a> {
    fn new(gathered: &'a Gathered, crew: &'a Crew, listing: &'a Listing) -> Self {
        let (here, settings) = (&*gathered.node, &listing.settings);
        let class = settings.text("connector.class").unwrap_or_default();
        let is = |kind: &str| {
            class
                .rsplit('.')
                .next()
                .is_some_and(|name| name.starts_with(kind))
        };
        let is_companion = is("MirrorHeartbeat") || is("MirrorCheckpoint");
        let flow = match is_flow(&crew.name, gathered.mode) {
            true => Some(crew.name.as_str().into()),
            false => (is_companion || is("MirrorSource")).then(|| {
                let alias = |side| {
                    settings
                        .text(&format!("{side}.cluster.alias"))
                        .unwrap_or(side)
                };
                format!("{}->{}", alias("source"), alias("target")).into()
            }),
        };
        let task_on = |member, id| {
            let own = summary_of(member, &listing.name)?;
            own.tasks.iter().find(|task| task.id == id)
        };
        let own = crew.members.get(here);
        let tasks = listing.tasks.iter().enumerate().map(|(id, status)| {
            let local = own.and_then(|own| task_on(own, id)).map(|task| &task.state);
            let unit = Unit::new(crew, here, local, status.as_ref());
            let summary = unit.node.and_then(|(_, member)| task_on(member, id));
            TaskView { id, unit, summary }
        });
        let local = own.and_then(|own| summary_of(own, &listing.name));
        let live = crew
            .members
            .values()
            .filter(|own| own.state == NodeState::Live);
        Self {
            flow,
            listing,
            is_companion,
            instance: Unit::new(
                crew,
                here,
                local.map(|own| &own.state),
                listing.instance.as_ref(),
            ),
            tasks: tasks.collect(),
            summaries: live
                .filter_map(|own| summary_of(own, &listing.name))
                .collect(),
        }
    }

    fn sum(&self) -> Sum {
        let mut sum = Sum {
            health: self.instance.health(),
            ..Sum::default()
        };
        for own in &self.summaries {
            sum.add_rate(own.rate);
            if !own.problems.is_empty() {
                sum.health = sum.health.max(Health::Degraded);
            }
        }
        for task in &self.tasks {
            sum.health = sum.health.max(task.health());
            sum.tally.add(task.tally());
            sum.lacks_rate |= task.current().is_none();
            sum.tasks.total += 1;
            match task.unit.state {
                RunState::Running => sum.tasks.running += 1,
                RunState::Paused => sum.tasks.paused += 1,
                RunState::Failed => sum.tasks.failed += 1,
                _ => {}
            }
        }
        sum
    }

    fn row(&self) -> Connector {
        let (sum, listing) = (self.sum(), self.listing);
        let all = || self.summaries.iter();
        Connector {
            flow: self.flow.clone(),
            name: listing.name.clone(),
            class: listing.settings.text("connector.class").map(Into::into),
            kind: listing.kind,
            health: sum.health,
            state: self.instance.state,
            wanted: match listing.target {
                TargetState::Started => RunState::Running,
                TargetState::Paused => RunState::Paused,
                TargetState::Stopped => RunState::Stopped,
            },
            node: self.instance.node.map(|(id, _)| id.clone()),
            trace: self.instance.trace.cloned(),
            problems: all().flat_map(|own| own.problems.clone()).collect(),
            incidents: all().flat_map(|own| own.incidents.clone()).collect(),
            lost_records: all()
                .map(|own| own.lost_records)
                .fold(0, u64::saturating_add),
            skipped_records: all()
                .map(|own| own.skipped_records)
                .fold(0, u64::saturating_add),
            tasks: sum.tasks,
            lag: sum.tally.into(),
            throughput: sum.throughput(),
        }
    }
}

impl Sum {
    /// Companions move no data, and their failure is not that of the copy.
    fn of<'a: 'b, 'b>(connectors: impl Iterator<Item = &'b ConnectorView<'a>>) -> Self {
        let mut sum = Self::default();
        for connector in connectors {
            let own = connector.sum();
            sum.tasks.total += own.tasks.total;
            sum.tasks.running += own.tasks.running;
            sum.tasks.paused += own.tasks.paused;
            sum.tasks.failed += own.tasks.failed;
            if connector.is_companion {
                sum.health = sum.health.max(own.health.min(Health::Degraded));
                continue;
            }
            sum.health = sum.health.max(own.health);
            sum.tally.add(own.tally);
            sum.add_rate(own.rate);
            sum.lacks_rate |= own.lacks_rate;
        }
        sum
    }

    fn add_rate(&mut self, other: Rate) {
        let own = &mut self.rate;
        own.records_per_second = own
            .records_per_second
            .saturating_add(other.records_per_second);
        own.bytes_per_second = own.bytes_per_second.saturating_add(other.bytes_per_second);
    }

    /// A group that this node is not in may have changed without its knowing.
    fn doubt(&mut self, crew: &Crew, here: &str) {
        let own = crew.members.get(here).and_then(|own| own.summary.as_ref());
        if own.is_some_and(|own| own.waiting_for.is_some()) {
            self.health = self.health.max(Health::Degraded);
            (
                self.tally.lacks_lag,
                self.tally.lacks_seconds,
                self.lacks_rate,
            ) = (true, true, true);
        }
    }

    fn throughput(&self) -> Throughput {
        Throughput::new(self.rate, !self.lacks_rate)
    }
}

impl<'a> View<'a> {
    pub fn new(gathered: &'a Gathered) -> Self {
        let connectors = gathered.crews.iter().flat_map(|crew| {
            let listings = crew.listings.iter();
            listings.map(move |listing| ConnectorView::new(gathered, crew, listing))
        });
        Self {
            gathered,
            connectors: connectors.collect(),
        }
    }

    fn selected(&self, selection: &Selection) -> impl Iterator<Item = &ConnectorView<'a>> {
        self.connectors.iter().filter(|own| {
            admits(
                selection.flow.as_ref(),
                own.flow.as_deref().unwrap_or_default(),
            ) && admits(selection.connector.as_ref(), &own.listing.name)
        })
    }

    fn age_ms(&self, member: &Member) -> Option<u64> {
        let at_ms = member.summary.as_ref()?.at_ms;
        Some(self.gathered.now_ms.saturating_sub(at_ms).max(0) as u64)
    }

    pub fn cluster(&self) -> Cluster {
        let Gathered {
            mode, node, crews, ..
        } = self.gathered;
        let flows = self.flows();
        let idle = Vec::from_iter(flows.iter().filter(|flow| !flow.copies));
        let counts = |flow: Option<&str>| {
            idle.len() == flows.len() || !idle.iter().any(|own| Some(&*own.name) == flow)
        };
        let mut sum = Sum::of(
            self.connectors
                .iter()
                .filter(|own| counts(own.flow.as_deref())),
        );
        let mut problems = Vec::new();
        for crew in crews {
            if counts(Some(&crew.name)) {
                sum.doubt(crew, node);
            }
            let waits = crew.members.iter().filter_map(|(id, member)| {
                let cause = member.summary.as_ref()?.waiting_for.as_ref()?;
                (member.state == NodeState::Live).then(|| format!("{} on {id}: {cause}", crew.name))
            });
            problems.extend(waits.chain(crew.problems.iter().cloned()));
        }
        Cluster {
            version: env!("CARGO_PKG_VERSION"),
            mode: *mode,
            node: node.clone(),
            health: sum.health,
            problems,
            connectors: self.connectors.len(),
            tasks: Sum::of(self.connectors.iter()).tasks,
            lag: sum.tally.into(),
            throughput: sum.throughput(),
            nodes: self.nodes(),
            flows,
        }
    }

    fn flows(&self) -> Vec<Flow> {
        let Gathered {
            mode, node, crews, ..
        } = self.gathered;
        let mut flows = BTreeMap::<&str, Vec<_>>::new();
        // A mirror's flow exists before its connectors are stored.
        let named = crews.iter().filter(|crew| is_flow(&crew.name, *mode));
        flows.extend(named.map(|crew| (&*crew.name, Vec::new())));
        for connector in &self.connectors {
            if let Some(flow) = &connector.flow {
                flows.entry(flow).or_default().push(connector);
            }
        }
        let flows = flows.into_iter().map(|(name, connectors)| {
            let crew = crews
                .iter()
                .find(|crew| !is_flow(&crew.name, *mode) || crew.name == name);
            let mut sum = Sum::of(connectors.iter().copied());
            crew.into_iter().for_each(|crew| sum.doubt(crew, node));
            let (source, target) = name.split_once("->").unwrap_or((name, ""));
            Flow {
                name: name.into(),
                source: source.into(),
                target: target.into(),
                copies: match crew.filter(|crew| is_flow(&crew.name, *mode)) {
                    Some(crew) => crew.is_essential,
                    None => connectors.iter().any(|own| !own.is_companion),
                },
                health: sum.health,
                tasks: sum.tasks,
                lag: sum.tally.into(),
                throughput: sum.throughput(),
            }
        });
        flows.collect()
    }

    /// A node of several flows has the worst of its states in them.
    fn nodes(&self) -> Vec<Node> {
        let mut nodes = BTreeMap::<&str, Node>::new();
        for crew in &self.gathered.crews {
            for (id, member) in &crew.members {
                let mut node = Node {
                    id: id.clone(),
                    state: member.state,
                    age_ms: self.age_ms(member),
                    cause: member.cause.clone(),
                    version: member.summary.as_ref().map(|own| own.release.clone()),
                    leads: Vec::new(),
                    tasks: 0,
                };
                match nodes.remove(&**id) {
                    Some(known) if known.state >= node.state => node = known,
                    Some(known) => node.leads = known.leads,
                    None => {}
                }
                let leads = member.summary.as_ref().is_some_and(|own| own.leader);
                if leads && member.state == NodeState::Live {
                    node.leads.push(crew.name.clone());
                }
                nodes.insert(id, node);
            }
        }
        let tasks = self.connectors.iter().flat_map(|own| &own.tasks);
        for (id, _) in tasks.filter_map(|task| task.unit.node) {
            nodes.entry(id).and_modify(|node| node.tasks += 1);
        }
        nodes.into_values().collect()
    }

    /// Each list comes with whether it is complete.
    pub fn connectors(&self, selection: &Selection) -> (Vec<Connector>, bool) {
        (
            self.selected(selection).map(ConnectorView::row).collect(),
            true,
        )
    }

    pub fn tasks(&self, selection: &Selection) -> (Vec<Task>, bool) {
        let rows = self.selected(selection).flat_map(|connector| {
            connector.tasks.iter().map(|task| Task {
                flow: connector.flow.clone(),
                connector: connector.listing.name.clone(),
                id: task.id,
                health: task.health(),
                state: task.unit.state,
                node: task.unit.node.map(|(id, _)| id.clone()),
                node_state: task.unit.node_state(),
                trace: task.unit.trace.cloned(),
                problems: (task.current().map(|own| own.problems.clone())).unwrap_or_default(),
                lag: task.tally().into(),
            })
        });
        (rows.collect(), true)
    }
}
