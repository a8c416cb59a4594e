//! A task's partitions and the requests that serve them. It starts jobs and takes their results; the task awaits them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use klamm_api::{Batch, Budget, Receipt, Route};
use klamm_kafka::{
    Client, FOLLOWER_BEHIND, Fetched, Fetcher, Metadata, NodeId, Result, warn_of_follower,
};
use tokio::time::Instant;
use tracing::warn;

use super::course::Log;
use super::feed::{Allowance, Feeds, Fetch, Ticket};
use super::pace::Pace;
use super::partition::{Partition, Stage, Yield};
use super::survey::survey;
use crate::MirrorConfig;
use crate::identity::Identity;

pub(super) type Job = LocalBoxFuture<'static, Done>;

/// A job's result, after the partitions that it was for.
pub(super) enum Done {
    Described(Vec<Ticket>, Result<Metadata>),
    Surveyed(Vec<Ticket>, NodeId, Result<Vec<Result<Log>>>),
    Fetched(
        Vec<Ticket>,
        (NodeId, usize),
        Result<Box<(Fetcher, Fetched)>>,
    ),
}

pub(super) struct Reader {
    config: MirrorConfig,
    client: Client,
    budget: Budget,
    /// By the index of their routes.
    partitions: Vec<Partition>,
    /// Those that need a leader.
    unplaced: Vec<Ticket>,
    describing: bool,
    brokers: BTreeMap<NodeId, Feeds>,
    pace: Pace,
    /// The topics whose aborted records have had their warning.
    warned: HashSet<Arc<str>>,
    /// The chosen starts that the runtime has yet to hear of.
    starts: Vec<(Route, i64)>,
}

impl Reader {
    pub fn new(
        config: MirrorConfig,
        client: Client,
        budget: Budget,
        partitions: Vec<Partition>,
    ) -> Self {
        Self {
            pace: Pace::new(config.max_bytes_per_second),
            unplaced: partitions
                .iter()
                .map(Partition::generation)
                .enumerate()
                .collect(),
            config,
            client,
            budget,
            partitions,
            describing: false,
            brokers: BTreeMap::new(),
            warned: HashSet::new(),
            starts: Vec::new(),
        }
    }

    pub fn partitions_mut(&mut self) -> &mut [Partition] {
        &mut self.partitions
    }

    pub fn take_starts(&mut self) -> Vec<(Route, i64)> {
        std::mem::take(&mut self.starts)
    }

    /// Says whether the receipt may let a job start.
    pub fn acknowledged(&mut self, receipt: &Receipt) -> bool {
        self.partitions[receipt.route().index()].acknowledged(receipt);
        self.brokers.values().any(Feeds::is_waiting)
    }

    pub fn pause(&mut self, route: &Route, rewind_to: i64) {
        self.partitions[route.index()].pause(rewind_to);
    }

    pub fn resume(&mut self, route: &Route) {
        let partition = &mut self.partitions[route.index()];
        partition.resume();
        self.unplaced.push((route.index(), partition.generation()));
    }

    /// Starts the jobs that can start. Returns when to call again if nothing else happens.
    pub fn plan(&mut self, jobs: &mut impl Extend<Job>) -> Option<Instant> {
        let now = Instant::now();
        let describe_at = self.plan_description(now, jobs);
        let fetch_at = self.pace.delays(now);
        if fetch_at.is_none() {
            self.plan_fetches(jobs);
        }
        describe_at.into_iter().chain(fetch_at).min()
    }

    fn plan_description(&mut self, now: Instant, jobs: &mut impl Extend<Job>) -> Option<Instant> {
        if self.describing {
            return None;
        }
        let partitions = &mut self.partitions;
        self.unplaced
            .retain(|(id, generation)| partitions[*id].generation() == *generation);
        let due = |ticket: &Ticket| match partitions[ticket.0].stage() {
            Stage::Unplaced(due) => due,
            _ => now,
        };
        let tickets: Vec<_> = self
            .unplaced
            .extract_if(.., |ticket| due(ticket) <= now)
            .collect();
        if tickets.is_empty() {
            return self.unplaced.iter().map(due).min();
        }
        let mut topics = HashSet::new();
        for (id, _) in &tickets {
            partitions[*id].begin_survey();
            topics.insert(partitions[*id].name.topic.clone());
        }
        let (client, topics) = (self.client.clone(), Vec::from_iter(topics));
        jobs.extend([Box::pin(
            async move { Done::Described(tickets, client.metadata(&topics).await) },
        ) as Job]);
        self.describing = true;
        None
    }

    fn plan_fetches(&mut self, jobs: &mut impl Extend<Job>) {
        let capacity = self.budget.capacity();
        let allowance = Allowance {
            broker_bytes: (capacity / 2).min(self.pace.step_bytes()) / self.brokers.len().max(1),
            partition_bytes: (2 * capacity / self.partitions.len().max(1)).min(capacity / 2),
        };
        for (&node, feeds) in &mut self.brokers {
            for index in 0..feeds.len() {
                if let Some(fetch) = feeds.plan(index, &self.partitions, allowance, &self.config) {
                    let job = run_fetch(
                        self.client.clone(),
                        self.budget.clone(),
                        (node, index),
                        fetch,
                    );
                    jobs.extend([Box::pin(job) as Job]);
                }
            }
        }
    }

    /// Takes a job's result. What is to be copied goes to `output`.
    pub fn finish(&mut self, done: Done, jobs: &mut impl Extend<Job>, output: &mut Vec<Batch>) {
        match done {
            Done::Described(tickets, metadata) => {
                self.describing = false;
                match metadata {
                    Ok(metadata) => self.described(tickets, &metadata, jobs),
                    Err(error) => _ = self.fail_all(tickets, &error),
                }
            }
            Done::Surveyed(tickets, node, Ok(logs)) => {
                for (ticket, log) in tickets.into_iter().zip(logs) {
                    let Some(partition) = current(&mut self.partitions, ticket) else {
                        continue;
                    };
                    match log {
                        Ok(log) if partition.is_new() => {
                            self.starts.extend(partition.begin(&log, &self.config))
                        }
                        Ok(log) => partition.surveyed(&log, &self.config, output),
                        Err(error) => _ = partition.failed(&error),
                    }
                    match partition.stage() {
                        Stage::Unplaced(_) => self.unplaced.push(ticket),
                        _ => self.brokers.entry(node).or_default().join(ticket),
                    }
                }
            }
            Done::Surveyed(tickets, _, Err(error)) => _ = self.fail_all(tickets, &error),
            Done::Fetched(tickets, feed, Ok(fetched)) => {
                self.fetched(tickets, feed, *fetched, output)
            }
            Done::Fetched(tickets, (node, index), Err(error)) => {
                self.brokers
                    .entry(node)
                    .or_default()
                    .finish(index, None, Vec::new(), Vec::new());
                if let count @ 1.. = self.fail_all(tickets, &error) {
                    warn_of_follower(self.client.cluster(), node, count, &error);
                }
            }
        }
    }

    /// Returns how many of the partitions give up a follower.
    fn fail_all(&mut self, tickets: Vec<Ticket>, error: &klamm_kafka::Error) -> usize {
        let mut count = 0;
        for ticket in tickets {
            if let Some(partition) = current(&mut self.partitions, ticket) {
                count += usize::from(partition.failed(error));
                self.unplaced.push(ticket);
            }
        }
        count
    }

    /// Each leader is surveyed by a job of its own, so that a dead one delays no other.
    fn described(
        &mut self,
        tickets: Vec<Ticket>,
        metadata: &Metadata,
        jobs: &mut impl Extend<Job>,
    ) {
        let mut by_leader: BTreeMap<NodeId, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for ticket in tickets {
            let Some(partition) = current(&mut self.partitions, ticket) else {
                continue;
            };
            let topic = partition.name.topic.clone();
            match metadata
                .leader(&partition.name)
                .and_then(|leader| Ok((leader, metadata.topic(&topic)?.id)))
            {
                Ok((leader, topic_id)) => {
                    let question =
                        partition.question(leader, topic_id, Identity::of(metadata, &topic));
                    by_leader
                        .entry(leader.node)
                        .or_default()
                        .extend([(ticket, question)]);
                }
                Err(error) => _ = self.fail_all(vec![ticket], &error),
            }
        }
        jobs.extend(by_leader.into_iter().map(|(node, (tickets, questions))| {
            let (client, start) = (self.client.clone(), self.config.start.clone());
            Box::pin(async move {
                Done::Surveyed(tickets, node, survey(&client, node, questions, start).await)
            }) as Job
        }));
    }

    fn fetched(
        &mut self,
        tickets: Vec<Ticket>,
        (node, index): (NodeId, usize),
        (fetcher, fetched): (Fetcher, Fetched),
        output: &mut Vec<Batch>,
    ) {
        self.pace.charge(fetched.bytes, Instant::now());
        let permit = fetched.permit.expect("a fetch with a budget has a permit");
        let (mut starved, mut served, mut causes) = (Vec::new(), Vec::new(), Vec::new());
        for (ticket, answer) in tickets.into_iter().zip(fetched.partitions) {
            let Some(partition) = current(&mut self.partitions, ticket) else {
                continue;
            };
            let yielded = match answer {
                Ok(answer) => partition.fetched(answer, &permit, &self.config.rack, output),
                Err(error) => {
                    causes.extend(partition.failed(&error).then(|| error.to_string()));
                    Yield::default()
                }
            };
            causes.extend(yielded.left_follower.then(|| FOLLOWER_BEHIND.into()));
            let topic = &partition.name.topic;
            if yielded.saw_abort && !self.config.read_committed && self.warned.insert(topic.clone())
            {
                let source = &self.config.source_alias;
                warn!(
                    %topic,
                    "records of aborted transactions in {topic} are copied as ordinary records; \
                     {source}.consumer.isolation.level=read_committed leaves them out"
                );
            }
            match (partition.stage(), partition.node()) {
                (Stage::Unplaced(_), _) => self.unplaced.push(ticket),
                (_, Some(next)) if next != node => {
                    self.brokers.entry(next).or_default().join(ticket)
                }
                _ if yielded.starved => starved.push(ticket),
                _ => served.push(ticket),
            }
        }
        if let Some(cause) = causes.first() {
            warn_of_follower(self.client.cluster(), node, causes.len(), cause);
        }
        self.brokers
            .entry(node)
            .or_default()
            .finish(index, Some(fetcher), starved, served);
    }
}

/// The partition, unless it was paused after the ticket was made.
fn current(partitions: &mut [Partition], (id, generation): Ticket) -> Option<&mut Partition> {
    Some(&mut partitions[id]).filter(|partition| partition.generation() == generation)
}

async fn run_fetch(client: Client, budget: Budget, feed: (NodeId, usize), fetch: Fetch) -> Done {
    let Fetch {
        tickets,
        positions,
        limits,
        rack,
        uses_session,
        fetcher,
    } = fetch;
    let fetched = async {
        let mut fetcher = match fetcher {
            Some(fetcher) => fetcher,
            None => Fetcher::connect(&client, feed.0).await?,
        };
        fetcher.name_rack(rack.as_ref());
        fetcher.use_session(uses_session);
        let fetched = fetcher.fetch(&positions, limits, Some(&budget)).await?;
        Ok(Box::new((fetcher, fetched)))
    };
    Done::Fetched(tickets, feed, fetched.await)
}
