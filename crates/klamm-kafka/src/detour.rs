//! Reading a partition from the follower that its leader names. No I/O.
//!
//! A follower is trusted for records only. Whatever else it says sends the reader back to the leader.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use tokio::time::Instant;

use crate::{Code, Error, FetchedPartition, NodeId};

/// How long a follower may take to reach an end that its leader has reported.
const GRACE: Duration = Duration::from_secs(5);
/// The longest time that the leader is read for after a follower has failed.
const LONGEST_REST: Duration = Duration::from_secs(30);

/// Where a consumer runs.
#[derive(Debug, Clone)]
pub struct Rack {
    /// Empty if it has none.
    pub id: Arc<str>,
    /// How long a leader's choice of follower holds.
    pub(crate) term: Duration,
}

impl Rack {
    /// Reads unprefixed client settings.
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        const KEY: &str = "client.rack";
        let id = settings.text(KEY).unwrap_or_default();
        if id.len() > i16::MAX as usize {
            let cause = "longer than the protocol's 32,767 bytes";
            return Err(SettingError::new(KEY, cause));
        }
        let age = settings.integer("metadata.max.age.ms", 0..=i64::MAX as u64)?;
        Ok(Self {
            id: id.into(),
            term: Duration::from_millis(age.unwrap_or(30_000).clamp(100, u32::MAX.into())),
        })
    }
}

/// Which replica serves one partition.
#[derive(Debug, Clone, Copy, Default)]
pub struct Detour {
    visit: Option<Visit>,
    rests_until: Option<Instant>,
}

#[derive(Debug, Clone, Copy)]
struct Visit {
    node: NodeId,
    until: Instant,
    rest: Duration,
    /// An end that the leader has reported and the follower has not, and when that is due.
    owed: Option<(i64, Instant)>,
    is_overdue: bool,
}

impl Detour {
    /// `None` means the leader.
    pub fn follower(&self) -> Option<NodeId> {
        self.visit.map(|visit| visit.node)
    }

    /// Whether a follower has failed lately. Fetches then leave out the rack, or the leader would name it again.
    pub fn is_resting(&self, now: Instant) -> bool {
        self.rests_until.is_some_and(|until| now < until)
    }

    /// Takes the answer of the broker that was to be asked. Says whether it gives up a follower that is behind.
    pub fn answered(&mut self, answer: &FetchedPartition, rack: &Rack, now: Instant) -> bool {
        if let Some(node) = answer.read_from {
            self.visit = Some(Visit {
                node,
                until: now + rack.term,
                rest: rack.term.min(LONGEST_REST),
                owed: answer.end.map(|end| (end, now + GRACE)),
                is_overdue: false,
            });
            return false;
        }
        let Some(visit) = &mut self.visit else {
            return false;
        };
        match (visit.owed, answer.end) {
            (Some((owed, due)), Some(end)) if end < owed => {
                // The first late answer may have waited here for memory. The next was asked for after it.
                if now >= due && std::mem::replace(&mut visit.is_overdue, true) {
                    self.give_up(now);
                    return true;
                }
            }
            (_, Some(_)) if now < visit.until => (visit.owed, visit.is_overdue) = (None, false),
            (_, Some(_)) => self.visit = None,
            (_, None) => {}
        }
        false
    }

    /// The leader has said where the partition ends, which a follower in sync will soon say too.
    pub fn leader_ends_at(&mut self, end: i64, now: Instant) {
        if let Some(visit) = &mut self.visit {
            visit.owed.get_or_insert((end, now + GRACE));
        }
    }

    /// A fetch has failed. Says whether it went to a follower, whose error then tells nothing about the log.
    pub fn failed(&mut self, error: &Error, now: Instant) -> bool {
        let was_away = self.visit.is_some();
        match error.code() {
            // The follower is well, and knows of a newer leader.
            Some(Code::FencedLeaderEpoch) => self.end(),
            _ => self.give_up(now),
        }
        was_away
    }

    /// Goes back to the leader.
    pub fn end(&mut self) {
        self.visit = None;
    }

    /// Goes back to the leader, and stays there for a while.
    pub fn give_up(&mut self, now: Instant) {
        if let Some(visit) = self.visit.take() {
            self.rests_until = Some(now + visit.rest);
        }
    }
}

/// Tells the log that `count` partitions have left a follower.
pub fn warn_of_follower(cluster: &str, node: NodeId, count: usize, cause: &dyn std::fmt::Display) {
    tracing::warn!(
        "reading from leaders for now in place of broker {node} of cluster {cluster}, which client.rack chose \
         (partitions: {count}): {cause}"
    );
}

/// The cause for a follower that [`Detour::answered`] gives up.
pub const FOLLOWER_BEHIND: &str = "it is behind its leader";

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(end: i64, read_from: Option<NodeId>) -> FetchedPartition {
        FetchedPartition {
            records: bytes::Bytes::new(),
            end: Some(end),
            read_from,
            transactions: crate::TransactionFilter::default(),
        }
    }

    /// Sent to broker 2 at second 0, by a leader that ends at 10.
    fn redirected() -> (Detour, Rack, impl Fn(u64) -> Instant) {
        let (mut detour, start) = (Detour::default(), Instant::now());
        let rack = Rack::parse(&Settings::new()).unwrap();
        detour.answered(&answer(10, Some(2)), &rack, start);
        (detour, rack, move |at| start + Duration::from_secs(at))
    }

    #[test]
    fn a_follower_in_sync_serves_for_one_term() {
        let (mut detour, rack, at) = redirected();
        for (second, end) in [(1, 8), (6, 10), (29, 12)] {
            assert!(!detour.answered(&answer(end, None), &rack, at(second)));
            assert_eq!(detour.follower(), Some(2));
        }
        assert!(!detour.answered(&answer(12, None), &rack, at(30)));
        assert_eq!(detour.follower(), None);
        assert!(!detour.is_resting(at(30)));
    }

    #[test]
    fn a_follower_that_stays_behind_is_given_up_at_its_second_late_answer() {
        let (mut detour, rack, at) = redirected();
        detour.answered(&answer(10, None), &rack, at(1));
        detour.leader_ends_at(20, at(2));
        detour.leader_ends_at(30, at(6));
        let verdicts = [3, 7, 8].map(|now| detour.answered(&answer(19, None), &rack, at(now)));
        assert_eq!(verdicts, [false, false, true]);
        assert_eq!(detour.follower(), None);
        assert!(detour.is_resting(at(37)) && !detour.is_resting(at(38)));
    }

    #[test]
    fn every_error_of_a_follower_leads_to_the_leader() {
        for (code, rests) in [
            (Code::OffsetOutOfRange, true),
            (Code::OffsetNotAvailable, true),
            (Code::UnknownLeaderEpoch, true),
            (Code::FencedLeaderEpoch, false),
        ] {
            let (mut detour, _, at) = redirected();
            let error = Error::Broker {
                cluster: "A".into(),
                code,
                message: None,
            };
            assert!(detour.failed(&error, at(1)));
            assert_eq!((detour.follower(), detour.is_resting(at(2))), (None, rests));
            assert!(!detour.failed(&error, at(2)), "this one is the leader's");
        }
    }
}
