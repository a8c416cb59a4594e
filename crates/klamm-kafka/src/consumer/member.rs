//! Staying in the group: joins, heartbeats and commits.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tracing::warn;

use super::assign::{Sizes, Strategy};
use super::wire::{Partitions, Wish, decode_assignment, encode_assignment};
use super::{Change, CommitNews, Confirmation, ConsumerOptions, Due, Lease, Subscription};
use crate::{Backoff, Client, Code, Coordinator, Error, Join, Metadata, Result, Seat, retry};

/// How soon the member first looks again for a topic that is missing.
const MISSING_TOPIC_PAUSE: Duration = Duration::from_millis(125);
const INTERNAL_TOPICS: [&str; 3] = [
    "__consumer_offsets",
    "__transaction_state",
    "__share_group_state",
];

type Listener = Box<dyn Fn(CommitNews) + Send + Sync>;

pub(super) struct Member {
    topics: Topics,
    tell: mpsc::Sender<(Change, Confirmation)>,
    session: Session,
    owned: Partitions,
    /// Its last assignment, which it may have given up.
    previous: Partitions,
    /// The seat that came with that assignment.
    shown_seat: watch::Sender<Seat>,
}

/// What heartbeats and commits need.
struct Session {
    client: Client,
    options: Arc<ConsumerOptions>,
    due: Due,
    coordinator: Option<Coordinator>,
    seat: Seat,
    lease: Lease,
    /// When the next heartbeat is due.
    beat_at: Instant,
    /// When the group was last known not to rebalance.
    stable_at: Instant,
    backoff: Backoff,
    listener: Listener,
}

/// What the member and its group read.
struct Topics {
    client: Client,
    options: Arc<ConsumerOptions>,
    subscription: Subscription,
}

/// What an assignment rests on.
#[derive(PartialEq)]
struct View {
    subscribed: BTreeSet<Arc<str>>,
    /// For the leader: the topics of all members, and the sizes of those that exist.
    dealt: BTreeSet<Arc<str>>,
    sizes: Sizes,
}

impl Member {
    pub fn new(
        client: Client,
        options: Arc<ConsumerOptions>,
        subscription: Subscription,
        tell: mpsc::Sender<(Change, Confirmation)>,
        due: Due,
        lease: Lease,
    ) -> Self {
        let seat = Seat {
            member_id: String::new(),
            generation: -1,
        };
        Self {
            shown_seat: watch::Sender::new(seat.clone()),
            topics: Topics {
                client: client.clone(),
                options: options.clone(),
                subscription,
            },
            tell,
            session: Session {
                client,
                options,
                due,
                coordinator: None,
                seat,
                lease,
                beat_at: Instant::now(),
                stable_at: Instant::now(),
                backoff: Backoff::default(),
                listener: Box::new(|_| ()),
            },
            owned: Partitions::new(),
            previous: Partitions::new(),
        }
    }

    pub fn watch_seat(&self) -> watch::Receiver<Seat> {
        self.shown_seat.subscribe()
    }

    pub fn on_commits(&mut self, listener: Listener) {
        self.session.listener = listener;
    }

    pub async fn run(&mut self) -> Result<Infallible> {
        // A task that has not started, and may never, must not be given partitions.
        self.announce(Change::Assigned(Vec::new())).await?;
        loop {
            let keeps = self.session.options.is_cooperative() && self.session.is_seated();
            if !keeps {
                self.give_up(self.owned.clone()).await?;
            }
            // A join sends no heartbeats, and may rightly last as long as the slowest member takes.
            let group = &self.session.options.group;
            let limit = group.session_timeout + group.rebalance_timeout;
            let joined = match self.owned.is_empty() {
                false => timeout(limit, self.join()).await,
                true => Ok(self.join().await),
            };
            match joined {
                Ok(Ok((view, assigned))) => self.serve(view, assigned).await?,
                Ok(Err(error)) => self.session.recover(error).await?,
                Err(_) => self.session.unseat(),
            }
        }
    }

    pub async fn leave(mut self, limit: Duration) -> bool {
        let _ = timeout(limit, self.session.flush()).await;
        let Session {
            coordinator,
            seat,
            due,
            ..
        } = &self.session;
        if let Some(coordinator) = coordinator.as_ref().filter(|_| !seat.member_id.is_empty()) {
            // Otherwise the group waits out the session.
            let _ = timeout(limit, coordinator.leave(&seat.member_id)).await;
        }
        due.borrow().is_empty()
    }

    async fn join(&mut self) -> Result<(View, Partitions)> {
        let (options, coordinator) = (
            self.session.options.clone(),
            self.session.coordinator().await?,
        );
        let mut view = self.topics.view(BTreeSet::new()).await?;
        let wish = Wish {
            topics: view.subscribed.clone(),
            owned: self.owned.clone(),
            generation: self.session.seat.generation,
        };
        let offers = options.strategies.iter().map(|strategy| {
            (
                strategy.name(),
                wish.encode((*strategy == Strategy::Sticky).then_some(&self.previous)),
            )
        });
        let (seat, protocol, members) = loop {
            match coordinator
                .join(&self.session.seat.member_id, offers.clone().collect())
                .await?
            {
                Join::Named(id) => self.session.seat.member_id = id,
                Join::Joined {
                    seat,
                    protocol,
                    members,
                } => break (seat, protocol, members),
            }
        };
        self.session.seat = seat;
        let joined_at = Instant::now();
        let assignments = match members {
            Some(members) => self.deal(&protocol, members, &mut view).await?,
            None => Vec::new(),
        };
        let synced = coordinator.sync(&self.session.seat, assignments).await;
        // The next rebalance has begun already. The member has sat through this one, and keeps what it has.
        if (synced.as_ref()).is_err_and(|error| error.code() == Some(Code::RebalanceInProgress)) {
            self.session.renew(joined_at, false);
        }
        let assigned = synced?;
        let unreadable = || {
            self.topics
                .client
                .invalid("the leader of the consumer group sent an assignment that cannot be read")
        };
        self.session.renew(Instant::now(), false);
        Ok((view, decode_assignment(&assigned).ok_or_else(unreadable)?))
    }

    async fn deal(
        &self,
        protocol: &str,
        mut members: Vec<(String, Bytes)>,
        view: &mut View,
    ) -> Result<Vec<(String, Bytes)>> {
        let mut offered = self.session.options.strategies.iter();
        let strategy = offered.find(|strategy| strategy.name() == protocol);
        let strategy = strategy.ok_or_else(|| {
            self.topics.client.invalid(format!(
                "the group has chosen the unknown strategy {protocol}"
            ))
        })?;
        members.sort();
        let wishes = Vec::from_iter(members.iter().map(|(_, bytes)| {
            Wish::decode(bytes, *strategy == Strategy::Sticky).unwrap_or_default()
        }));
        view.dealt = wishes
            .iter()
            .flat_map(|wish| wish.topics.iter().cloned())
            .collect();
        view.sizes = self.topics.view(view.dealt.clone()).await?.sizes;
        let shares = strategy.assign(&wishes, &view.sizes);
        let ids = members.into_iter().map(|(id, _)| id);
        Ok(ids.zip(shares.iter().map(encode_assignment)).collect())
    }

    /// Acts on an assignment, and returns when the member must join again.
    async fn serve(&mut self, view: View, assigned: Partitions) -> Result<()> {
        self.previous.clone_from(&assigned);
        self.shown_seat.send_replace(self.session.seat.clone());
        let revoked = &self.owned - &assigned;
        let must_rejoin = !revoked.is_empty();
        self.give_up(revoked).await?;
        let added = Vec::from_iter(&assigned - &self.owned);
        if !added.is_empty() {
            let committed = loop {
                if !self.session.is_seated() {
                    return Ok(());
                }
                match async {
                    self.session
                        .coordinator()
                        .await?
                        .committed(Some(&added))
                        .await
                }
                .await
                {
                    Ok(committed) => break committed,
                    Err(error) => self.session.recover(error).await?,
                }
            };
            self.owned = assigned;
            let offsets = added
                .into_iter()
                .map(|own| (own.clone(), committed.get(&own).copied()));
            self.announce(Change::Assigned(offsets.collect())).await?;
        }
        if must_rejoin {
            return Ok(());
        }
        tokio::select! {
            stayed = self.session.stay(true) => stayed,
            changed = self.topics.change(&view) => changed,
        }
    }

    async fn give_up(&mut self, partitions: Partitions) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let listed = Vec::from_iter(partitions.iter().cloned());
        if self.session.is_seated() {
            self.announce(Change::Revoked(listed)).await?;
            match self.session.is_seated() {
                true => self.session.flush().await?,
                false => self.session.warn_of_loss(),
            }
        } else {
            self.session.warn_of_loss();
            self.announce(Change::Lost(listed)).await?;
        }
        self.owned = &self.owned - &partitions;
        if (self.session.due.borrow().keys()).any(|own| partitions.contains(own)) {
            (self.session.listener)(CommitNews::GivenUp);
        }
        self.session
            .due
            .send_modify(|due| due.retain(|own, _| !partitions.contains(own)));
        Ok(())
    }

    /// Waits until the feed has dealt with `change`, and stays in the group meanwhile for as long as that lets it.
    async fn announce(&mut self, change: Change) -> Result<()> {
        let (confirmation, confirmed) = oneshot::channel();
        let told = async {
            if self.tell.send((change, confirmation)).await.is_ok() {
                let _ = confirmed.await;
            }
            // A feed that has ended may have ended in mid-change, and must get nothing more.
            if self.tell.is_closed() {
                std::future::pending().await
            }
        };
        let stay = async {
            self.session.stay(false).await?;
            std::future::pending().await
        };
        tokio::select! {
            () = told => Ok(()),
            failed = stay => failed,
        }
    }
}

impl Session {
    /// The lease, while it lasts.
    fn lease(&self) -> Option<Instant> {
        self.lease.borrow().filter(|lease| *lease > Instant::now())
    }

    fn is_seated(&self) -> bool {
        self.lease().is_some()
    }

    fn unseat(&self) {
        self.lease.send_replace(None);
    }

    fn warn_of_loss(&self) {
        warn!(
            "the group {} has lost touch with this task, whose records since the last commit will be delivered again",
            self.options.group.id
        );
    }

    fn renew(&mut self, asked_at: Instant, is_rebalancing: bool) {
        let group = &self.options.group;
        if !is_rebalancing {
            self.stable_at = asked_at;
        }
        // A rebalance may begin at any time, and drops a member that has not joined in time, whatever it sends.
        let lease =
            (asked_at + group.session_timeout).min(self.stable_at + group.rebalance_timeout);
        self.lease.send_replace(Some(lease));
        self.beat_at = asked_at + self.options.heartbeat_interval;
        self.backoff.reset();
    }

    async fn coordinator(&mut self) -> Result<Coordinator> {
        if let Some(known) = &self.coordinator {
            return Ok(known.clone());
        }
        let found = self.client.coordinator(&self.options.group).await?;
        Ok(self.coordinator.insert(found).clone())
    }

    /// Sends heartbeats and commits until the seat is lost or, if it `yields`, the group rebalances.
    async fn stay(&mut self, yields: bool) -> Result<()> {
        let mut due = self.due.subscribe();
        while let Some(lease) = self.lease() {
            let commits = tokio::select! {
                biased;
                () = sleep_until(lease) => break,
                () = sleep_until(self.beat_at) => false,
                _ = due.wait_for(|due| !due.is_empty()) => true,
            };
            let asked_at = Instant::now();
            let ask = async {
                match commits {
                    true => self.commit().await,
                    false => self.coordinator().await?.heartbeat(&self.seat).await,
                }
            };
            let Ok(answer) = timeout_at(lease, ask).await else {
                self.coordinator = None;
                break;
            };
            let is_rebalancing = answer
                .as_ref()
                .is_err_and(|error| error.code() == Some(Code::RebalanceInProgress));
            if !commits && (answer.is_ok() || is_rebalancing) {
                self.renew(asked_at, is_rebalancing);
            }
            match answer {
                Err(_) if is_rebalancing && yields => break,
                Err(error) => self.recover(error).await?,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// Commits all that is due, unless the seat is lost first.
    async fn flush(&mut self) -> Result<()> {
        while let Some(lease) = self.lease().filter(|_| !self.due.borrow().is_empty()) {
            match timeout_at(lease, self.commit()).await {
                // The generation is over, so no commit of it will be taken.
                Ok(Err(error)) if error.code() == Some(Code::RebalanceInProgress) => break,
                Ok(Err(error)) => self.recover(error).await?,
                Ok(Ok(())) | Err(_) => {}
            }
        }
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        (self.listener)(CommitNews::Began);
        let outcome = self.send_due().await;
        (self.listener)(match outcome {
            Ok(()) => CommitNews::Stored,
            Err(_) => CommitNews::Failed,
        });
        outcome
    }

    async fn send_due(&mut self) -> Result<()> {
        let offsets = Vec::from_iter(self.due.borrow().clone());
        let results = self
            .coordinator()
            .await?
            .commit(Some(&self.seat), &offsets)
            .await?;
        let mut outcome = Ok(());
        self.due.send_modify(|due| {
            for ((partition, offset), result) in offsets.iter().zip(results) {
                match result {
                    // A deleted topic has no offsets.
                    Err(error) if error.code() != Some(Code::UnknownTopicOrPartition) => {
                        outcome = Err(error)
                    }
                    _ if due.get(partition) == Some(offset) => _ = due.remove(partition),
                    _ => {}
                }
            }
        });
        outcome
    }

    /// Prepares for another attempt, or returns an error that no attempt cures.
    async fn recover(&mut self, error: Error) -> Result<()> {
        match error.code() {
            Some(Code::UnknownMemberId) => {
                self.unseat();
                self.seat.member_id.clear();
            }
            Some(Code::IllegalGeneration) => self.unseat(),
            Some(Code::RebalanceInProgress) => {}
            _ if error.is_transient() => self.coordinator = None,
            _ => return Err(error),
        }
        let doing = format!("taking part in the group {}", self.options.group.id);
        sleep(self.backoff.failed(doing, error)).await;
        Ok(())
    }
}

impl Topics {
    async fn view(&self, dealt: BTreeSet<Arc<str>>) -> Result<View> {
        let (subscribed, metadata) = match &self.subscription {
            Subscription::Named(names) => {
                let all = Vec::from_iter(&dealt | &names.iter().cloned().collect());
                let metadata = match self.options.creates_topics {
                    true => self.client.metadata_for_writing(&all).await?,
                    false => self.client.metadata(&all).await?,
                };
                names
                    .iter()
                    .try_for_each(|name| self.check(&metadata, name))?;
                (names.iter().cloned().collect(), metadata)
            }
            Subscription::Matching(matches) => {
                let metadata = self.client.all_metadata().await?;
                let is_hidden = |name: &str| {
                    self.options.hides_internal_topics && INTERNAL_TOPICS.contains(&name)
                };
                let names = metadata
                    .topic_names()
                    .filter(|name| !is_hidden(name) && matches(name));
                (names.cloned().collect(), metadata)
            }
        };
        let size = |name: &Arc<str>| Some((name.clone(), metadata.topic(name).ok()?.leaders.len()));
        let sizes = dealt.iter().filter_map(size).collect();
        Ok(View {
            subscribed,
            dealt,
            sizes,
        })
    }

    /// A topic that is missing may yet come. One that is forbidden or misnamed will not.
    fn check(&self, metadata: &Metadata, name: &str) -> Result<()> {
        match metadata.topic(name) {
            Err(error) if !error.is_transient() => {
                Err(error.about(format_args!("the topic {name}")))
            }
            _ => Ok(()),
        }
    }

    /// Completes when topics or partitions have come or gone.
    async fn change(&self, known: &View) -> Result<()> {
        let mut missing = Backoff::new(MISSING_TOPIC_PAUSE, self.options.metadata_age);
        let lacks_some = known.sizes.len() < known.dealt.len() || known.subscribed.is_empty();
        loop {
            sleep(if lacks_some {
                missing.delay()
            } else {
                self.options.metadata_age
            })
            .await;
            if retry("looking for topics", || self.view(known.dealt.clone())).await? != *known {
                return Ok(());
            }
        }
    }
}
