//! Where a partition goes on, given what was copied and what the source holds now. No I/O.

use std::ops::Range;

use klamm_kafka::EpochEnd;

use super::marks::EpochStart;
use super::progress::Progress;
use crate::identity::Identity;

/// What the source's leader says about one partition.
#[derive(Debug, Clone)]
pub(super) struct Log {
    pub identity: Identity,
    pub leader_epoch: Option<i32>,
    /// From its start to the high watermark.
    pub offsets: Range<i64>,
    /// The answer for the epoch that was read last.
    pub epoch_end: Option<EpochEnd>,
    /// Whether another record stands where the anchor was.
    pub anchor_replaced: bool,
    /// For a partition without a position, the offset that the start setting names.
    pub chosen: Option<i64>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Course {
    Continue,
    /// The answer came from a broker that is behind.
    AskAgain,
    /// These offsets were deleted before they were read.
    Lost(Range<i64>),
    /// The log no longer continues what was read, so it is read again from this offset.
    Restart(i64, String),
    /// The same, but below this offset it is still the log that was read.
    Fork(i64, String),
}

/// Where the evidence leaves a doubt, the course repeats records and skips none.
///
/// `out_of_range` says that the leader refused a fetch at the next offset. The high watermark alone would not
/// show a shortened log, since a new leader's may trail the old one's.
pub(super) fn choose(progress: &Progress, log: &Log, out_of_range: bool) -> Course {
    let (mark, next, start) = (&progress.mark, progress.next(), log.offsets.start);
    let anew = |at, cause: &str| {
        let cause = format!(
            "{cause}. It is copied from its start; the earlier log was copied up to offset {next}"
        );
        Course::Restart(at, cause)
    };
    if mark.source.is_other_cluster(&log.identity) {
        return anew(
            start,
            "the source is another cluster than the one that its position was stored for",
        );
    }
    if mark.source.is_other_topic(&log.identity) {
        // From 0, so that what the new topic has already deleted is reported.
        return anew(
            0,
            "the topic was deleted and created again, and has a new topic id",
        );
    }
    if log.anchor_replaced {
        return anew(
            start,
            "the topic was created again or truncated, and holds other records than were copied",
        );
    }
    if next < start {
        return Course::Lost(next..start);
    }
    let same_topic = mark.source.topic.is_some() && log.identity.topic.is_some();
    if same_topic
        && log
            .leader_epoch
            .zip(progress.epoch())
            .is_some_and(|(leader, read)| leader < read)
    {
        return Course::AskAgain;
    }
    let fork = log
        .epoch_end
        .filter(|_| next > start && !mark.epochs.is_empty())
        .map(|end| fork(&mark.epochs, end));
    match fork {
        Some(Some(offset)) if offset >= next => {}
        Some(Some(offset)) if same_topic => {
            let cause = format!(
                "its leader epochs show that the log was truncated to offset {offset}, after it was copied up to \
                 offset {next}. It is copied again from there, and the target keeps the truncated records"
            );
            return Course::Fork(offset, cause);
        }
        Some(_) => {
            return anew(
                start,
                "its leader epochs show that the log was truncated or created again",
            );
        }
        None => {}
    }
    if out_of_range && next > log.offsets.end {
        return anew(
            start,
            "the log was truncated or created again, and ends before its position",
        );
    }
    Course::Continue
}

/// The offset up to which the leader's log agrees with the epochs that were read, if they have one in common.
fn fork(read: &[EpochStart], leader: EpochEnd) -> Option<i64> {
    let common = read.iter().rposition(|start| start.epoch == leader.epoch)?;
    Some(
        read.get(common + 1)
            .map_or(leader.offset, |later| later.offset.min(leader.offset)),
    )
}

#[cfg(test)]
mod tests {
    use super::super::marks::Mark;
    use super::*;

    fn identity(cluster: &str, topic: Option<&str>) -> Identity {
        Identity {
            cluster: Some(cluster.into()),
            topic: topic.map(Into::into),
        }
    }

    /// Offsets 0 to 49 were read in epoch 1, and 50 to 99 in epoch 3.
    fn copied(topic: Option<&str>) -> (Progress, Log) {
        let epochs = vec![
            EpochStart {
                epoch: 1,
                offset: 0,
            },
            EpochStart {
                epoch: 3,
                offset: 50,
            },
        ];
        let mark = Mark {
            scanned: 100,
            epochs,
            source: identity("a", topic),
            ..Mark::default()
        };
        let log = Log {
            identity: identity("a", topic),
            leader_epoch: Some(5),
            offsets: 10..150,
            epoch_end: Some(EpochEnd {
                epoch: 3,
                offset: 100,
            }),
            anchor_replaced: false,
            chosen: None,
        };
        (Progress::new(mark), log)
    }

    fn restart(
        topic: Option<&str>,
        out_of_range: bool,
        change: impl FnOnce(&mut Log),
    ) -> Option<i64> {
        let (progress, mut log) = copied(topic);
        change(&mut log);
        match choose(&progress, &log, out_of_range) {
            Course::Restart(offset, _) | Course::Fork(offset, _) => Some(offset),
            Course::Continue => None,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn another_log_is_copied_whole() {
        assert_eq!(restart(Some("t"), false, |_| {}), None);
        assert_eq!(
            restart(Some("t"), false, |log| log.identity =
                identity("b", Some("t"))),
            Some(10)
        );
        assert_eq!(
            restart(Some("t"), false, |log| log.identity =
                identity("a", Some("u"))),
            Some(0)
        );
        assert_eq!(
            restart(None, false, |log| log.anchor_replaced = true),
            Some(10)
        );
        assert_eq!(
            restart(None, false, |log| log.identity =
                identity("a", Some("upgraded"))),
            None
        );
    }

    #[test]
    fn a_truncated_log_is_copied_from_where_it_forks() {
        let ends =
            |epoch, offset| move |log: &mut Log| log.epoch_end = Some(EpochEnd { epoch, offset });
        assert_eq!(restart(Some("t"), false, ends(3, 80)), Some(80));
        assert_eq!(restart(Some("t"), false, ends(1, 40)), Some(40));
        assert_eq!(restart(Some("t"), false, ends(1, 120)), Some(50));
        assert_eq!(
            restart(Some("t"), false, ends(2, 70)),
            Some(10),
            "no epoch in common"
        );
        assert_eq!(
            restart(None, false, ends(3, 80)),
            Some(10),
            "it may be another topic"
        );
    }

    #[test]
    fn a_low_watermark_counts_only_with_a_refused_fetch() {
        let short = |log: &mut Log| (log.offsets.end, log.epoch_end) = (90, None);
        assert_eq!(restart(Some("t"), false, short), None);
        assert_eq!(restart(Some("t"), true, short), Some(10));
    }

    #[test]
    fn deleted_offsets_are_lost_and_a_stale_leader_decides_nothing() {
        let (progress, log) = copied(Some("t"));
        assert_eq!(
            choose(
                &progress,
                &Log {
                    offsets: 120..150,
                    ..log.clone()
                },
                true
            ),
            Course::Lost(100..120)
        );
        let stale = Log {
            leader_epoch: Some(2),
            offsets: 0..60,
            ..log
        };
        assert_eq!(choose(&progress, &stale, true), Course::AskAgain);
    }
}
