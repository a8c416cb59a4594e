//! A position's translation, from a view of the map and what the clusters hold today. No I/O.

use std::ops::Range;

use super::{Answer, Translation, Untranslatable};
use crate::identity::Identity;
use crate::map::topic::Stem;
use crate::map::{Backward, Blank, Forward, View};

/// What the clusters say about one partition today.
pub(super) struct Facts {
    pub stem: Stem,
    pub source: Identity,
    pub target: Identity,
    /// The offsets that each side holds. The way forward can do without the source's.
    pub originals: Result<Range<i64>, Untranslatable>,
    pub copies: Range<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

impl Direction {
    pub fn translate(self, view: &View<'_>, facts: &Facts, position: i64) -> Answer {
        match self {
            Self::Forward => forward(view, facts, position.max(0)),
            Self::Backward => backward(view, facts, position.max(0)),
        }
    }
}

fn forward(view: &View<'_>, facts: &Facts, position: i64) -> Answer {
    // A group that has read nothing needs no map.
    if let Some(blank) = view
        .blank()
        .filter(|blank| position > 0 || *blank == Blank::Strayed)
    {
        return Err(blank.into());
    }
    let Range { start, end } = facts.copies;
    let source_start = facts.originals.as_ref().map_or(0, |held| held.start);
    let unread = position.max(source_start);
    let has_expired = |from| view.has_record(unread..i64::MAX, from..start);
    let (offset, exact, leaves_unread) = match view.forward(position) {
        Forward::At { offset, exact } => (
            offset.max(start),
            exact && offset >= start,
            has_expired(offset),
        ),
        Forward::Before { first, known_from } => {
            let (offset, first) = (view.floor().max(start), first.unwrap_or(end));
            let misses_none = known_from.is_none_or(|from| from <= source_start);
            // What the map does not know may be on the target, but only before the first record that it does know.
            let is_uncopied = known_from.is_some_and(|from| from > unread)
                && first <= offset
                && !view.begins_sparse();
            let leaves_unread = is_uncopied || has_expired(view.floor());
            (offset, misses_none && first == offset, leaves_unread)
        }
    };
    if offset > end {
        return Err(Untranslatable::BeyondTarget { offset, end });
    }
    let unmirrored = (position - view.passed()).max(0);
    Ok(Translation {
        offset,
        exact: exact && unmirrored == 0,
        unmirrored,
        leaves_unread,
    })
}

fn backward(view: &View<'_>, facts: &Facts, position: i64) -> Answer {
    if let Some(blank) = view.blank() {
        return Err(blank.into());
    }
    let Range { start, end } = facts.originals.clone()?;
    let Backward {
        offset,
        exact,
        beyond,
    } = (view.backward(position, start)).ok_or(Untranslatable::BeforeMap)?;
    if offset > end {
        return Err(Untranslatable::BeyondSource { offset, end });
    }
    // With all of the source in the map, what follows its last record on the target is no copy of a new one.
    let is_complete = beyond > 0 && end <= view.passed();
    Ok(Translation {
        // A consumer whose offset is out of range starts at the end, unless it is told otherwise.
        offset: offset.max(start),
        exact: (exact || is_complete) && offset >= start,
        unmirrored: if is_complete { 0 } else { beyond },
        leaves_unread: view.has_record(offset..start, position.max(facts.copies.start)..i64::MAX),
    })
}

impl From<Blank> for Untranslatable {
    fn from(blank: Blank) -> Self {
        match blank {
            Blank::Unmapped => Self::Unmapped(None),
            Blank::OtherSource => Self::SourceReplaced,
            Blank::OtherTarget => Self::TargetReplaced,
            Blank::Strayed => Self::Rerouted,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use klamm_kafka::{LogPlace, LogRecord, TopicPartition};

    use super::*;
    use crate::follower::Table;
    use crate::map::{Journal, Origin, Segment, Shelves};

    /// Translates after the records from source offset 1000 on were copied to an empty target.
    fn translate(
        direction: fn(&View<'_>, &Facts, i64) -> Answer,
        (originals, copies): (Range<i64>, Range<i64>),
        position: i64,
    ) -> Answer {
        let count = copies.end;
        let (source, target) = (1000, 0);
        let mut journal = Journal::new(BTreeMap::new(), Identity::default());
        journal.begin(Origin::Same, source);
        let run = (count > 0).then_some(Segment {
            source,
            target,
            count,
        });
        journal.record(run.into_iter(), source + count, false);
        let name = TopicPartition {
            topic: "t".into(),
            partition: 0,
        };
        let facts = Facts {
            stem: Stem::new(&name, "A.t"),
            source: Identity::default(),
            target: Identity::default(),
            originals: Ok(originals),
            copies,
        };
        let mut shelves = Shelves::default();
        for write in journal.commit() {
            let record = facts.stem.record(&"map".into(), write);
            let (key, value) = (record.key().clone().unwrap(), record.value().clone());
            shelves.apply(LogRecord { key, value }, LogPlace::default(), None);
        }
        let identities = (&facts.source, &facts.target);
        let ask = |view: &View<'_>| direction(view, &facts, position);
        shelves.consult(&facts.stem, identities, &[], ask).unwrap()
    }

    fn back(count: i64, originals: Range<i64>, position: i64) -> Result<(i64, bool), String> {
        translate(backward, (originals, 0..count), position)
            .map(|found| (found.offset, found.exact))
            .map_err(|cause| cause.to_string())
    }

    #[test]
    fn records_are_left_unread_only_if_one_side_still_has_them() {
        let there = |logs, position| translate(forward, logs, position).unwrap().leaves_unread;
        assert!(
            there((1000..1100, 50..100), 1049),
            "they expired on the target"
        );
        assert!(!there((1000..1100, 50..100), 1050));
        assert!(!there((1050..1100, 50..100), 1010), "and on the source");
        assert!(there((500..1100, 0..100), 999), "the mirror started later");
        assert!(there((500..1000, 0..0), 999));
        assert!(!there((1000..1100, 0..100), 600));
        assert!(there((1000..1100, 1..100), 600));

        let back = |logs, position| translate(backward, logs, position).unwrap().leaves_unread;
        assert!(back((1050..1100, 0..100), 49));
        assert!(!back((1050..1100, 0..100), 50));
        assert!(!back((1050..1100, 50..100), 10));
    }

    #[test]
    fn the_way_back_never_leads_outside_the_sources_log() {
        assert_eq!(back(100, 1000..1100, 30), Ok((1030, true)));
        assert_eq!(back(100, 1050..1100, 30), Ok((1050, false)));
        let (offset, end) = (1090, 1080);
        assert_eq!(
            back(100, 1000..end, 90),
            Err(Untranslatable::BeyondSource { offset, end }.to_string())
        );
    }

    #[test]
    fn a_group_that_has_read_nothing_goes_back_if_the_map_covers_all_of_the_source() {
        assert_eq!(back(0, 1000..1000, 0), Ok((1000, true)));
        assert_eq!(back(100, 1000..1100, 0), Ok((1000, true)));
        assert_eq!(back(100, 1050..1100, 0), Ok((1050, false)));
        assert_eq!(
            back(100, 500..1100, 0),
            Err(Untranslatable::BeforeMap.to_string())
        );
    }
}
