//! The offset map: where each source record is on the target.
//!
//! A task's [`Journal`] turns a partition's receipts into numbered [`Chunk`]s, which it stores with its positions in
//! a compacted [`topic`]. A chunk states only what one task saw. A reader's [`View`] puts a partition's chunks
//! together, and there a later chunk corrects the earlier ones, so that no sealed chunk is ever written again.
//! [`Shelves`] keeps in memory only the chunks that look-ups need.

mod chunk;
mod journal;
mod part;
mod segments;
mod shelf;
#[cfg(test)]
mod tests;
pub(crate) mod topic;
mod view;

pub(crate) use self::chunk::Origin;
pub(crate) use self::journal::{CHUNK_SEGMENTS, Journal, Outline};
pub(crate) use self::segments::{Pair, Segment};
pub(crate) use self::shelf::Shelves;
pub(crate) use self::view::{Backward, Blank, Forward, View};
