//! What a broker remembers of a fetcher's partitions, so that requests and replies name only those that changed. No I/O.

use std::collections::HashMap;

use super::FetchPosition;

/// Of a new partition and a forgotten one. So large a change is no cheaper than a new session.
const MOST_PAIRS: usize = 1 << 16;

/// Starts with no session on the broker.
#[derive(Default)]
pub(super) struct Session {
    /// 0 until the broker gives one, and for as long as it has no room.
    id: i32,
    /// That of the next request. 0 asks for a new session, in place of the one with the id.
    epoch: i32,
    /// That of its requests.
    version: i16,
    /// In the order of the last request, each with the last end that the broker has told in this session.
    held: Vec<(FetchPosition, Option<i64>)>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Changes {
    pub id: i32,
    pub epoch: i32,
    pub changed: Vec<FetchPosition>,
    pub forgotten: Vec<FetchPosition>,
}

impl Session {
    /// A session lasts only as long as its requests keep their version.
    pub fn at(&mut self, version: i16) -> &mut Self {
        if std::mem::replace(&mut self.version, version) != version {
            self.restart();
        }
        self
    }

    /// What the broker must be told so that it holds `positions`.
    pub fn update(&mut self, positions: &[FetchPosition]) -> Changes {
        let is_same = |a: &FetchPosition, b: &FetchPosition| {
            a.partition == b.partition && a.topic_id == b.topic_id
        };
        let (mut changed, mut forgotten) = (Vec::new(), Vec::new());
        let mut pairs = self.held.iter().zip(positions);
        if self.held.len() == positions.len() && pairs.all(|(old, new)| is_same(&old.0, new)) {
            for ((old, _), new) in self.held.iter_mut().zip(positions) {
                if old != new {
                    *old = new.clone();
                    changed.push(new.clone());
                }
            }
        } else {
            let key = |own: &FetchPosition| (own.partition.clone(), own.topic_id);
            let mut rest: HashMap<_, _> =
                self.held.drain(..).map(|own| (key(&own.0), own)).collect();
            for new in positions {
                let old = rest.remove(&key(new));
                changed.extend(
                    old.as_ref()
                        .is_none_or(|own| own.0 != *new)
                        .then(|| new.clone()),
                );
                self.held.push((new.clone(), old.and_then(|own| own.1)));
            }
            forgotten.extend(rest.into_values().map(|own| own.0));
        }
        // A partition that goes and comes in one request has a new topic id, and ids may not mix with names.
        let is_renamed =
            |gone: &FetchPosition| changed.iter().any(|own| own.partition == gone.partition);
        if forgotten.len() * changed.len() > MOST_PAIRS || forgotten.iter().any(is_renamed) {
            self.restart();
            return self.update(positions);
        }
        Changes {
            id: self.id,
            epoch: self.epoch,
            changed,
            forgotten,
        }
    }

    /// Keeps the `end` that a reply has for the partition at `index`, and returns the latest.
    pub fn end(&mut self, index: usize, end: Option<i64>) -> Option<i64> {
        let known = &mut self.held[index].1;
        *known = end.or(*known);
        *known
    }

    pub fn answered(&mut self, id: i32) {
        (self.id, self.epoch) = (id, self.epoch.checked_add(1).unwrap_or(1));
        if id == 0 {
            self.restart();
        }
    }

    /// The next request names every partition again.
    pub fn restart(&mut self) {
        self.epoch = 0;
        self.held.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{TopicId, TopicPartition};

    fn at(partition: i32, offset: i64) -> FetchPosition {
        FetchPosition {
            partition: TopicPartition {
                topic: "t".into(),
                partition,
            },
            topic_id: Some(TopicId::nil()),
            leader_epoch: None,
            offset,
            max_bytes: 1,
        }
    }

    fn changes(epoch: i32, changed: &[FetchPosition], forgotten: &[FetchPosition]) -> Changes {
        Changes {
            id: 7,
            epoch,
            changed: changed.into(),
            forgotten: forgotten.into(),
        }
    }

    #[test]
    fn only_changes_are_told_and_ends_stay_with_their_partitions() {
        let mut session = Session::default();
        assert_eq!(session.update(&[at(0, 0), at(1, 0)]).changed.len(), 2);
        assert_eq!(
            [session.end(0, Some(3)), session.end(1, Some(4))],
            [Some(3), Some(4)]
        );
        session.answered(7);
        assert_eq!(
            session.update(&[at(0, 3), at(1, 0)]),
            changes(1, &[at(0, 3)], &[])
        );
        session.answered(7);
        assert_eq!(
            session.update(&[at(1, 0), at(2, 0)]),
            changes(2, &[at(2, 0)], &[at(0, 3)])
        );
        assert_eq!(
            [session.end(0, None), session.end(1, None)],
            [Some(4), None]
        );
    }

    #[test]
    fn a_new_topic_id_or_a_broker_without_room_gets_a_full_request() {
        let (mut session, topic_id) = (Session::default(), Some(TopicId::max()));
        session.update(&[at(0, 0), at(1, 0)]);
        session.answered(7);
        let all = [
            at(0, 0),
            FetchPosition {
                topic_id,
                ..at(1, 0)
            },
        ];
        assert_eq!(session.update(&all), changes(0, &all, &[]));
        session.answered(0);
        assert_eq!(
            session.update(&all),
            Changes {
                id: 0,
                ..changes(0, &all, &[])
            }
        );
    }
}
