//! The connections to one source broker: which partition uses which, and what each fetch asks for. No I/O.

use std::collections::VecDeque;
use std::time::Duration;

use klamm_kafka::{FetchLimits, FetchPosition, Fetcher, Isolation, Rack};
use tokio::time::Instant;

use super::partition::{Partition, Stage};
use crate::MirrorConfig;

/// A connection carries one fetch at a time, and a broker's default socket buffer limits it to 100 KiB for each
/// round trip. So a distant broker gets one connection for each step of round trip.
const ROUND_TRIP_STEP: Duration = Duration::from_millis(3);
const MAX_FEEDS: usize = 16;
/// The fetches to one broker are sized to reach this many bytes a second over its round trip.
const AMPLE_RATE: f64 = 250e6;
const NEAR_FETCH_BYTES: usize = 2 << 20;
/// A fetch costs work for every partition of its connection, so with very many, fetches are fewer and larger.
const FETCH_BYTES_FOR_EACH_MEMBER: usize = 2 << 10;
const LEAST_PARTITION_BYTES: usize = 32 << 10;
/// A partition's part of a reply ends in a partial batch, which is fetched again. This keeps that waste small.
const BATCHES_PER_FETCH: usize = 8;
/// How long a fetch may wait for data when it leaves out partitions that have some.
const SHORT_WAIT: Duration = Duration::from_millis(25);
/// Of partitions on one broker. Fewer cost little to name, and leave the broker's limited sessions to others.
const LEAST_FOR_SESSION: usize = 64;

/// A partition's place in the task, and the generation that a request was made in.
pub(super) type Ticket = (usize, u64);

/// What the sizes of fetches follow from.
#[derive(Debug, Clone, Copy)]
pub(super) struct Allowance {
    /// The most that one broker's fetches may ask for together.
    pub broker_bytes: usize,
    /// A partition with this much unsettled waits, so that a slow one cannot take all the memory.
    pub partition_bytes: usize,
}

pub(super) struct Fetch {
    pub tickets: Vec<Ticket>,
    pub positions: Vec<FetchPosition>,
    pub limits: FetchLimits,
    /// Absent while one of the partitions must stay with its leader.
    pub rack: Option<Rack>,
    pub uses_session: bool,
    /// Absent if a connection has to be opened first.
    pub fetcher: Option<Fetcher>,
}

#[derive(Default)]
struct Feed {
    /// Those that have waited longest come first.
    members: VecDeque<Ticket>,
    fetcher: Option<Fetcher>,
    busy: bool,
}

pub(super) struct Feeds {
    feeds: Vec<Feed>,
    round_trip: Option<Duration>,
    joined: usize,
}

impl Default for Feeds {
    fn default() -> Self {
        Self {
            feeds: vec![Feed::default()],
            round_trip: None,
            joined: 0,
        }
    }
}

impl Feeds {
    pub fn join(&mut self, ticket: Ticket) {
        self.joined += 1;
        let feed = self.joined % self.feeds.len();
        self.feeds[feed].members.push_back(ticket);
    }

    pub fn len(&self) -> usize {
        self.feeds.len()
    }

    /// Whether a connection has partitions and no fetch, so that a receipt may let it start one.
    pub fn is_waiting(&self) -> bool {
        self.feeds
            .iter()
            .any(|feed| !feed.busy && !feed.members.is_empty())
    }

    /// The next fetch of one connection, whose partitions leave it until [`finish`](Self::finish).
    pub fn plan(
        &mut self,
        index: usize,
        partitions: &[Partition],
        allowance: Allowance,
        config: &MirrorConfig,
    ) -> Option<Fetch> {
        if self.feeds[index].busy {
            return None;
        }
        let reply_bytes = self.reply_bytes(index, allowance, config);
        let (count, feed) = (self.feeds.len(), &mut self.feeds[index]);
        feed.members
            .retain(|(id, generation)| partitions[*id].generation() == *generation);
        if feed.members.is_empty() {
            feed.fetcher = None;
        }
        let lagging = feed
            .members
            .iter()
            .filter(|(id, _)| partitions[*id].backlog_bytes() > 0)
            .count();
        let uses_session = lagging == 0 && feed.members.len() * count >= LEAST_FOR_SESSION;
        let share = (reply_bytes / lagging.max(1)).max(LEAST_PARTITION_BYTES);

        let (mut tickets, mut positions, mut expected) = (Vec::new(), Vec::new(), 0);
        feed.members.retain(|ticket| {
            let partition = &partitions[ticket.0];
            let max_bytes = config
                .partition_fetch_bytes
                .unwrap_or(share.max(partition.largest_entry * BATCHES_PER_FETCH));
            let has_room = partition.unsettled_bytes()
                < allowance
                    .partition_bytes
                    .max(2 * max_bytes.min(reply_bytes));
            let wanted = partition.backlog_bytes().min(max_bytes);
            let fits = tickets.is_empty() || expected + wanted <= reply_bytes;
            let Some(position) = (has_room && fits)
                .then(|| partition.position(max_bytes))
                .flatten()
            else {
                return true;
            };
            expected += wanted;
            tickets.push(*ticket);
            positions.push(position);
            false
        });
        if tickets.is_empty() {
            return None;
        }
        let hurried = feed
            .members
            .iter()
            .any(|(id, _)| partitions[*id].stage() != Stage::Paused);
        let limits = FetchLimits {
            isolation: if config.read_committed {
                Isolation::ReadCommitted
            } else {
                Isolation::ReadUncommitted
            },
            max_bytes: reply_bytes,
            min_bytes: config.fetch_min_bytes,
            max_wait: if hurried {
                SHORT_WAIT.min(config.fetch_max_wait)
            } else {
                config.fetch_max_wait
            },
        };
        feed.busy = true;
        let now = Instant::now();
        let rests = tickets
            .iter()
            .any(|(id, _)| partitions[*id].detour.is_resting(now));
        Some(Fetch {
            rack: (!rests).then(|| config.rack.clone()),
            tickets,
            positions,
            limits,
            uses_session,
            fetcher: feed.fetcher.take(),
        })
    }

    fn reply_bytes(&self, index: usize, allowance: Allowance, config: &MirrorConfig) -> usize {
        let used = self
            .feeds
            .iter()
            .filter(|feed| feed.busy || !feed.members.is_empty())
            .count()
            .max(1);
        let ample = (AMPLE_RATE * self.round_trip.unwrap_or_default().as_secs_f64()) as usize;
        let worthwhile = self.feeds[index].members.len() * FETCH_BYTES_FOR_EACH_MEMBER;
        let wanted = config
            .fetch_max_bytes
            .unwrap_or(worthwhile.max(ample.max(NEAR_FETCH_BYTES) / used));
        wanted.min(allowance.broker_bytes / used).max(1)
    }

    /// Takes back a connection and its partitions. The `starved` go first, where a batch of any size is served.
    pub fn finish(
        &mut self,
        index: usize,
        fetcher: Option<Fetcher>,
        starved: Vec<Ticket>,
        served: Vec<Ticket>,
    ) {
        let round_trip = fetcher.as_ref().map(Fetcher::round_trip);
        let feed = &mut self.feeds[index];
        (feed.busy, feed.fetcher) = (false, fetcher);
        starved
            .into_iter()
            .rev()
            .for_each(|ticket| feed.members.push_front(ticket));
        feed.members.extend(served);
        match (self.round_trip, round_trip) {
            (None, Some(round_trip)) => self.spread(round_trip),
            (known, measured) => self.round_trip = known.into_iter().chain(measured).min(),
        }
    }

    /// The first connection tells how many the broker needs.
    fn spread(&mut self, round_trip: Duration) {
        self.round_trip = Some(round_trip);
        let count = (round_trip.div_duration_f64(ROUND_TRIP_STEP) as usize).clamp(1, MAX_FEEDS);
        self.feeds.resize_with(count, Feed::default);
        for ticket in std::mem::take(&mut self.feeds[0].members) {
            self.join(ticket);
        }
    }
}

#[cfg(test)]
mod tests {
    use klamm_api::Settings;

    use super::*;

    fn reply_bytes(members: usize, broker_bytes: usize, more: &[(&str, &str)]) -> usize {
        let clusters = [
            ("source.cluster.alias", "A"),
            ("target.cluster.alias", "B"),
            ("source.cluster.bootstrap.servers", "a:1"),
            ("target.cluster.bootstrap.servers", "b:1"),
        ];
        let settings = Settings::from_iter(clusters.iter().chain(more).copied());
        let mut feeds = Feeds::default();
        (0..members).for_each(|id| feeds.join((id, 0)));
        let allowance = Allowance {
            broker_bytes,
            partition_bytes: broker_bytes,
        };
        feeds.reply_bytes(0, allowance, &MirrorConfig::parse(&settings).unwrap())
    }

    #[test]
    fn ten_times_the_partitions_need_no_more_fetches() {
        let [few, many, most] = [10, 2_000, 20_000].map(|count| reply_bytes(count, 1 << 30, &[]));
        assert_eq!(few, NEAR_FETCH_BYTES);
        assert!(most >= many * 10, "{many} and {most}");
    }

    #[test]
    fn many_partitions_exceed_neither_the_budget_nor_the_users_limit() {
        assert_eq!(reply_bytes(20_000, 3 << 20, &[]), 3 << 20);
        let limit = [("source.consumer.fetch.max.bytes", "100000")];
        assert_eq!(reply_bytes(20_000, 1 << 30, &limit), 100_000);
    }
}
