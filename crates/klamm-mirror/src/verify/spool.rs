//! Rows of numbers in a temporary file, with a fixed amount in memory.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::Result;
use std::ops::Range;
use std::os::unix::fs::FileExt;

// Unit tests use small sizes, so that short logs take every path.
const BLOCK_ROWS: u64 = if cfg!(test) { 8 } else { 128 };
const TAIL_ROWS: usize = BLOCK_ROWS as usize * if cfg!(test) { 4 } else { 64 };
const CACHED_BLOCKS: u64 = if cfg!(test) { 7 } else { 251 };
const SORTED_ROWS: u64 = if cfg!(test) { 64 } else { 1 << 17 };
const MERGED_RUNS: u64 = if cfg!(test) { 3 } else { 64 };

type Block<const N: usize> = (u64, Vec<[u64; N]>);

/// A list that only grows. Its file has no name, so it goes with the process.
#[derive(Default)]
pub(super) struct Spool<const N: usize> {
    /// Holds the first `stored` rows, which are whole blocks.
    file: Option<File>,
    stored: u64,
    tail: Vec<[u64; N]>,
    cache: RefCell<Vec<Option<Block<N>>>>,
}

impl<const N: usize> Spool<N> {
    pub fn len(&self) -> u64 {
        self.stored + self.tail.len() as u64
    }

    pub fn push(&mut self, row: [u64; N]) -> Result<()> {
        self.tail.push(row);
        if self.tail.len() < TAIL_ROWS {
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let words = self.tail.as_flattened().iter();
        let bytes = Vec::from_iter(words.map(|word| word.to_ne_bytes()));
        file.write_all_at(bytes.as_flattened(), self.stored * N as u64 * 8)?;
        self.stored = self.len();
        self.tail.clear();
        Ok(())
    }

    pub fn get(&self, index: u64) -> Result<[u64; N]> {
        let Some(file) = self.file.as_ref().filter(|_| index < self.stored) else {
            return Ok(self.tail[(index - self.stored) as usize]);
        };
        let (number, mut cache) = (index / BLOCK_ROWS, self.cache.borrow_mut());
        cache.resize(CACHED_BLOCKS as usize, None);
        let (_, rows) = match &mut cache[(number % CACHED_BLOCKS) as usize] {
            Some(block) if block.0 == number => block,
            slot => {
                let mut bytes = vec![[[0; 8]; N]; BLOCK_ROWS as usize];
                let at = number * BLOCK_ROWS * N as u64 * 8;
                file.read_exact_at(bytes.as_flattened_mut().as_flattened_mut(), at)?;
                let rows = bytes.iter().map(|row| row.map(u64::from_ne_bytes));
                slot.insert((number, rows.collect()))
            }
        };
        Ok(rows[(index % BLOCK_ROWS) as usize])
    }

    /// The first index whose row is not `before`, given that all such rows come last.
    pub fn partition_point(&self, before: impl Fn([u64; N]) -> bool) -> Result<u64> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if before(self.get(middle)?) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }

    pub fn sorted(&self) -> Result<Self> {
        let mut sorted = Self::default();
        for run in pieces(0..self.len(), SORTED_ROWS) {
            let mut rows = run.map(|at| self.get(at)).collect::<Result<Vec<_>>>()?;
            rows.sort_unstable();
            rows.into_iter().try_for_each(|row| sorted.push(row))?;
        }
        let mut width = SORTED_ROWS;
        while width < self.len() {
            let mut merged = Self::default();
            for group in pieces(0..self.len(), width * MERGED_RUNS) {
                sorted.merge(pieces(group, width), &mut merged)?;
            }
            (sorted, width) = (merged, width * MERGED_RUNS);
        }
        Ok(sorted)
    }

    fn merge(&self, runs: impl Iterator<Item = Range<u64>>, into: &mut Self) -> Result<()> {
        let heads = runs.map(|run| Ok(Reverse((self.get(run.start)?, run.start + 1, run.end))));
        let mut heads = heads.collect::<Result<BinaryHeap<_>>>()?;
        while let Some(Reverse((row, next, end))) = heads.pop() {
            into.push(row)?;
            if next < end {
                heads.push(Reverse((self.get(next)?, next + 1, end)));
            }
        }
        Ok(())
    }
}

fn pieces(whole: Range<u64>, width: u64) -> impl Iterator<Item = Range<u64>> {
    let end = whole.end;
    let starts = whole.step_by(width as usize);
    starts.map(move |start| start..end.min(start + width))
}
