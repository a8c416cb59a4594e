//! Finding where a record of one log occurs in the other.

use std::collections::VecDeque;
use std::io::Result;

use super::digest::{Digest, Log};
use super::spool::Spool;

/// Where many records are alike, a phrase of this many tells places apart.
pub(super) const PHRASE: u64 = 32;

/// Sorted pairs of a hash and a record's number, for each record alone and for the phrase that it starts.
/// A hit is only a hint, which the caller compares.
#[derive(Default)]
pub(super) struct Index {
    rows: Spool<2>,
    covered: u64,
    timed: bool,
}

impl Index {
    /// Builds the index again if the log has grown. `timed` says whether all timestamps count.
    pub fn update(&mut self, log: &Log, timed: bool) -> Result<()> {
        if (self.covered, self.timed) == (log.len(), timed) {
            return Ok(());
        }
        (self.covered, self.timed) = (log.len(), timed);
        let (mut rows, mut phrase) = (Spool::default(), VecDeque::new());
        for number in 0..log.len() {
            let word = self.word(log.get(number)?);
            rows.push([mix(0, word), number])?;
            phrase.push_back(word);
            if phrase.len() as u64 == PHRASE {
                rows.push([phrase.iter().copied().fold(0, mix), number + 1 - PHRASE])?;
                phrase.pop_front();
            }
        }
        self.rows = rows.sorted()?;
        Ok(())
    }

    /// The first place at or after `from` that has the `length` records of `other` from `at` on.
    pub fn next(&self, other: &Log, at: u64, length: u64, from: u64) -> Result<Option<u64>> {
        self.near(other, at, length, from, 0)
    }

    /// Like [`next`](Self::next), but the last place before `end`.
    pub fn previous(&self, other: &Log, at: u64, length: u64, end: u64) -> Result<Option<u64>> {
        self.near(other, at, length, end, 1)
    }

    fn near(&self, other: &Log, at: u64, length: u64, to: u64, back: u64) -> Result<Option<u64>> {
        if at + length > other.len() {
            return Ok(None);
        }
        let mut hash = 0;
        for number in at..at + length {
            hash = mix(hash, self.word(other.get(number)?));
        }
        let row = self.rows.partition_point(|row| row < [hash, to])?;
        let Some(row) = row.checked_sub(back).filter(|row| *row < self.rows.len()) else {
            return Ok(None);
        };
        let [found, number] = self.rows.get(row)?;
        Ok((found == hash).then_some(number))
    }

    fn word(&self, digest: Digest) -> u64 {
        let time = if self.timed { digest.timestamp } else { 0 };
        mix(digest.content[0], time as u64)
    }
}

fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
