//! Asking about many consumer groups at once. Each group has a result of its own, and is retried alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use kafka_protocol::messages::ListGroupsRequest;
use tokio::time::{Instant, sleep};

use super::advance::Advance;
use super::batches::Commits;
use crate::client::To;
use crate::connection::Connection;
use crate::{Backoff, Client, Code, Error, NodeId, Result};

/// How many groups one request asks about.
const BATCH: usize = 200;
/// A commit is for one group, so small batches let more connections share the work.
const COMMIT_BATCH: usize = 8;
/// How many connections one broker gets.
const LANES: usize = 8;
const OFFSETS_TOPIC: &str = "__consumer_offsets";
const MOST_REMEMBERED: usize = 100_000;

pub type PerGroup<T> = BTreeMap<Arc<str>, Result<T>>;

/// The consumer groups that the client may describe, of the classic protocol and the newer one.
#[derive(Debug, Default)]
pub struct GroupListing {
    pub groups: BTreeSet<Arc<str>>,
    /// Why groups are missing.
    pub failures: Vec<Error>,
}

/// Remembers the coordinators of one cluster's groups.
pub struct GroupAdmin {
    client: Client,
    patience: Duration,
    coordinators: HashMap<Arc<str>, NodeId>,
}

impl GroupAdmin {
    /// A transient failure is retried until the call has taken `patience`.
    pub fn new(client: Client, patience: Duration) -> Self {
        Self {
            client,
            patience,
            coordinators: HashMap::new(),
        }
    }

    /// Fails only if no broker answers.
    pub async fn list(&self) -> Result<GroupListing> {
        let mut attempts = Attempts::within(self.patience);
        loop {
            let listing = self.list_once().await;
            let is_worth_retrying = match &listing {
                Ok(listing) => listing.failures.iter().any(Error::is_transient),
                Err(error) => error.is_transient(),
            };
            if !(is_worth_retrying && attempts.pause().await) {
                return listing;
            }
        }
    }

    async fn list_once(&self) -> Result<GroupListing> {
        let (client, request) = (&self.client, ListGroupsRequest::default());
        let metadata = client.metadata(&[OFFSETS_TOPIC.into()]).await?;
        let ask = async |node| {
            let (reply, _) = client.call(To::Node(node), &request, 0..=5).await?;
            client.check(reply.error_code, None).map(|()| reply.groups)
        };
        let mut listing = GroupListing::default();
        // A broker that has left the cluster is not asked, so only its partitions show that groups are missing.
        if (metadata.topic(OFFSETS_TOPIC)).is_ok_and(|topic| topic.leaders.contains(&None)) {
            let cause = format!("a partition of {OFFSETS_TOPIC} has no leader");
            (listing.failures).push(client.answered(Code::CoordinatorNotAvailable, Some(cause)));
        }
        for answer in join_all(client.nodes().into_iter().map(ask)).await {
            match answer {
                Ok(groups) => listing.groups.extend(
                    (groups.iter())
                        // A group that has only ever committed has no protocol.
                        .filter(|group| matches!(group.protocol_type.as_str(), "consumer" | ""))
                        .map(|group| group.group_id.as_str().into()),
                ),
                Err(error) => listing.failures.push(error),
            }
        }
        Ok(listing)
    }

    /// All offsets of each group. With `stable`, an offset in an open transaction is a transient failure.
    pub async fn commits(
        &mut self,
        groups: impl IntoIterator<Item = &Arc<str>>,
        stable: bool,
    ) -> PerGroup<Commits> {
        self.each(groups, BATCH, async |client, connection, groups| {
            client.fetch_commits(connection, groups, stable).await
        })
        .await
    }

    /// Whether each group has members. One that does not exist has none.
    pub async fn active(&mut self, groups: impl IntoIterator<Item = &Arc<str>>) -> PerGroup<bool> {
        self.each(groups, BATCH, async |client, connection, groups| {
            client.have_members(connection, groups).await
        })
        .await
    }

    /// Commits those of each group's offsets that are ahead of its own, unless it has members.
    pub async fn advance(&mut self, wanted: &BTreeMap<Arc<str>, Commits>) -> PerGroup<Advance> {
        let ask = async |client: &Client, connection: &mut Connection, groups: &[Arc<str>]| {
            let mut answers = Vec::new();
            for group in groups {
                answers.push(client.advance(connection, group, &wanted[group]).await?);
            }
            Ok(answers)
        };
        self.each(wanted.keys(), COMMIT_BATCH, ask).await
    }

    /// Has `ask` put its question to the coordinator of each group. Its outer error is the connection's.
    async fn each<T>(
        &mut self,
        groups: impl IntoIterator<Item = &Arc<str>>,
        batch: usize,
        ask: impl AsyncFn(&Client, &mut Connection, &[Arc<str>]) -> Result<Vec<Result<T>>>,
    ) -> PerGroup<T> {
        let mut open = Vec::from_iter(groups.into_iter().cloned());
        let (mut results, mut attempts) = (PerGroup::new(), Attempts::within(self.patience));
        loop {
            let lost = self.locate(&open).await;
            let mut by_node = BTreeMap::<NodeId, Vec<Arc<str>>>::new();
            for group in open.drain(..) {
                if let Some(node) = self.coordinators.get(&group) {
                    by_node.entry(*node).or_default().push(group);
                }
            }
            let asked = (by_node.iter()).map(|(node, groups)| {
                in_batches(&self.client, To::Node(*node), groups, batch, &ask)
            });
            let answers = join_all(asked).await.into_iter().flatten();
            let lost = lost.into_iter().map(|(group, error)| (group, Err(error)));
            for (group, answer) in answers.chain(lost) {
                if answer.as_ref().is_err_and(Error::is_transient) {
                    self.coordinators.remove(&group);
                    open.push(group.clone());
                }
                results.insert(group, answer);
            }
            if open.is_empty() || !attempts.pause().await {
                return results;
            }
        }
    }

    /// Looks up the coordinators that are not known, and returns the failures.
    async fn locate(&mut self, groups: &[Arc<str>]) -> Vec<(Arc<str>, Error)> {
        if self.coordinators.len() > MOST_REMEMBERED.max(groups.len()) {
            self.coordinators.clear();
        }
        let unknown = (groups.iter()).filter(|group| !self.coordinators.contains_key(*group));
        let unknown = Vec::from_iter(unknown.cloned());
        let ask = async |client: &Client, connection: &mut Connection, groups: &[Arc<str>]| {
            client.find_coordinators(connection, groups).await
        };
        let mut failures = Vec::new();
        for (group, found) in in_batches(&self.client, To::Any, &unknown, BATCH, &ask).await {
            match found {
                Ok(node) => _ = self.coordinators.insert(group, node),
                Err(error) => failures.push((group, error)),
            }
        }
        failures
    }
}

/// After one connection has failed, the remaining batches fail with it and wait for no timeout of their own.
async fn in_batches<T>(
    client: &Client,
    to: To,
    groups: &[Arc<str>],
    batch: usize,
    ask: &impl AsyncFn(&Client, &mut Connection, &[Arc<str>]) -> Result<Vec<Result<T>>>,
) -> Vec<(Arc<str>, Result<T>)> {
    let failure = OnceLock::<Error>::new();
    let attempt = async |groups: &[Arc<str>]| {
        if let Some(error) = failure.get() {
            return Err(error.clone());
        }
        let mut connection = client.checkout(to).await?;
        let answers = ask(client, &mut connection, groups).await?;
        client.checkin(connection);
        Ok(answers)
    };
    let batches = stream::iter(groups.chunks(batch)).map(async |groups| {
        let answers = attempt(groups).await.unwrap_or_else(|error| {
            let error = failure.get_or_init(|| error);
            groups.iter().map(|_| Err(error.clone())).collect()
        });
        Vec::from_iter(groups.iter().cloned().zip(answers))
    });
    batches.buffer_unordered(LANES).concat().await
}

struct Attempts {
    deadline: Instant,
    backoff: Backoff,
}

impl Attempts {
    fn within(patience: Duration) -> Self {
        Self {
            deadline: Instant::now() + patience,
            backoff: Backoff::default(),
        }
    }

    /// Waits before the next attempt, if there is time for one.
    async fn pause(&mut self) -> bool {
        let has_time = Instant::now() < self.deadline;
        if has_time {
            sleep(self.backoff.delay()).await;
        }
        has_time
    }
}
