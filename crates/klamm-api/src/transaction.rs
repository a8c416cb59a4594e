//! What a source declares about exactly-once delivery, and how its tasks end transactions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use crate::{Error, Result};

/// Whether a source delivers exactly once, given that the worker stores its records and offsets together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExactlyOnce {
    /// The connector does not say.
    #[default]
    Undeclared,
    /// Each source partition belongs to one task, which goes on exactly after the stored offset.
    Supported,
    /// With these settings, a restart may repeat or lose records.
    Unsupported,
}

/// How a transaction ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Boundary {
    /// Its records become visible.
    Commit,
    /// Its records never become visible. Their offsets are stored all the same, so they are not read again.
    Abort,
}

/// Ends a task's transactions, from [`SourceContext::transactions`](crate::SourceContext::transactions).
///
/// A request takes effect after all records of the [`poll`](crate::SourceTask::poll) that returns next, even if it
/// has none. Asking for both endings there fails the task. [`Record::with_boundary`](crate::Record::with_boundary)
/// ends a transaction after one record. What is open when the task stops is aborted, and its offsets are not stored.
#[derive(Debug, Clone)]
pub struct Transactions(Arc<AtomicU8>);

const COMMIT: u8 = 1;
const ABORT: u8 = 2;

impl Transactions {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// Asks for [`Boundary::Commit`].
    pub fn commit(&self) {
        self.0.fetch_or(COMMIT, SeqCst);
    }

    /// Asks for [`Boundary::Abort`].
    pub fn abort(&self) {
        self.0.fetch_or(ABORT, SeqCst);
    }

    pub(crate) fn take(&self) -> Result<Option<Boundary>> {
        match self.0.swap(0, SeqCst) {
            0 => Ok(None),
            COMMIT => Ok(Some(Boundary::Commit)),
            ABORT => Ok(Some(Boundary::Abort)),
            _ => Err(Error::new(
                "the task asked both to commit and to abort one transaction",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_counts_once_and_must_not_contradict_another() {
        let transactions = Transactions::new();
        transactions.commit();
        transactions.commit();
        assert_eq!(transactions.take().unwrap(), Some(Boundary::Commit));
        assert_eq!(transactions.take().unwrap(), None);
        transactions.abort();
        transactions.commit();
        assert!(transactions.take().is_err());
    }
}
