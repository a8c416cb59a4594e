//! Answering one call's positions, and reading for that the chunks of the map that are not in memory.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_kafka::{LogPlace, TopicPartition};

use super::rules::{Direction, Facts};
use super::{Answer, Untranslatable};
use crate::follower::Follower;
use crate::map::Shelves;
use crate::syncs::Syncs;

/// The positions that are in one partition.
pub(super) struct Case<'a> {
    pub name: &'a TopicPartition,
    pub facts: Facts,
    /// Among all positions.
    indexes: Vec<usize>,
}

pub(super) struct Inquiry<'a> {
    positions: &'a [(TopicPartition, i64)],
    direction: Direction,
    /// Those whose answers more knowledge could improve.
    pub open: Vec<Case<'a>>,
    /// One for each position.
    pub answers: Vec<Answer>,
}

impl<'a> Inquiry<'a> {
    /// Each partition comes with the indexes of its positions.
    pub fn new(
        positions: &'a [(TopicPartition, i64)],
        direction: Direction,
        partitions: impl Iterator<
            Item = (
                Result<Facts, Untranslatable>,
                (&'a TopicPartition, Vec<usize>),
            ),
        >,
    ) -> Self {
        let mut answers = vec![Err(Untranslatable::Unmapped(None)); positions.len()];
        let mut open = Vec::new();
        for (facts, (name, indexes)) in partitions {
            match facts {
                Ok(facts) => open.push(Case {
                    name,
                    facts,
                    indexes,
                }),
                Err(cause) => (indexes.iter()).for_each(|own| answers[*own] = Err(cause.clone())),
            }
        }
        Self {
            positions,
            direction,
            open,
            answers,
        }
    }

    /// Answers the open cases. If the map cannot be read, each position without an exact answer gets that failure.
    pub async fn answer(&mut self, map: &mut Follower<Shelves>, syncs: &Syncs, patience: Duration) {
        let mut waiting = std::mem::take(&mut self.open);
        // Each turn has more chunks than the last, so they end.
        while !waiting.is_empty() {
            let mut missing = BTreeSet::new();
            for case in std::mem::take(&mut waiting) {
                match self.try_case(&case, &mut map.table, syncs) {
                    Ok(()) if case.indexes.iter().all(|own| self.is_exact(*own)) => {}
                    Ok(()) => self.open.push(case),
                    Err(places) => {
                        missing.extend(places);
                        waiting.push(case);
                    }
                }
            }
            if !missing.is_empty()
                && let Err(error) = map.read_again(&missing, patience, Shelves::restore).await
            {
                waiting.append(&mut self.open);
                for index in waiting.drain(..).flat_map(|case| case.indexes) {
                    if !self.is_exact(index) {
                        self.answers[index] = Err(Untranslatable::Unavailable(error.clone()));
                    }
                }
            }
        }
    }

    fn try_case(
        &mut self,
        case: &Case<'_>,
        shelves: &mut Shelves,
        syncs: &Syncs,
    ) -> Result<(), Vec<LogPlace>> {
        let Case {
            name,
            facts,
            indexes,
        } = case;
        let positions = indexes.iter().map(|own| self.positions[*own].1);
        let identities = (&facts.source, &facts.target);
        let found = shelves.consult(&facts.stem, identities, syncs.of(name), |view| {
            Vec::from_iter(positions.map(|own| self.direction.translate(view, facts, own)))
        })?;
        (indexes.iter().zip(found)).for_each(|(index, answer)| self.answers[*index] = answer);
        Ok(())
    }

    fn is_exact(&self, index: usize) -> bool {
        self.answers[index].as_ref().is_ok_and(|own| own.exact)
    }
}
