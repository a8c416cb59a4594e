//! The byte budget that bounds the data a process holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::{Mutex, Notify};

/// All the memory that a process may use for data, divided equally among its connectors.
#[derive(Debug, Clone)]
pub struct MemoryPool(Arc<Pool>);

#[derive(Debug)]
struct Pool {
    total: usize,
    largest_share: usize,
    shares: AtomicUsize,
}

impl MemoryPool {
    /// A pool of `total` bytes.
    pub fn new(total: usize) -> Self {
        Self::with_largest_share(total, total)
    }

    /// A pool in which even a lone connector gets no more than `largest_share`.
    pub fn with_largest_share(total: usize, largest_share: usize) -> Self {
        Self(Arc::new(Pool {
            total,
            largest_share,
            shares: AtomicUsize::new(0),
        }))
    }

    /// Opens a share. Shares never lend to each other: a connector whose target is dead would not pay back.
    pub fn share(&self) -> Budget {
        self.0.shares.fetch_add(1, SeqCst);
        Budget(Arc::new(Share {
            pool: Arc::clone(&self.0),
            used: Default::default(),
            turn: Mutex::new(()),
            released: Notify::new(),
        }))
    }

    /// The most that one batch may decompress to.
    pub fn batch_limit(&self) -> usize {
        (self.0.total / 2).max(32 << 20)
    }
}

/// One connector's guaranteed share of the process's memory.
///
/// Tasks may fill three quarters of it. The rest is a reserve in which the runtime rebuilds batches.
#[derive(Debug, Clone)]
pub struct Budget(Arc<Share>);

#[derive(Debug)]
struct Share {
    pool: Arc<Pool>,
    used: [AtomicUsize; 4],
    /// Queues the waiters, so that small requests cannot starve a large one.
    turn: Mutex<()>,
    released: Notify,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.pool.shares.fetch_sub(1, SeqCst);
    }
}

/// What the bytes are for. Reads, opened records and rebuilds may each go ahead alone whatever the others hold,
/// so none waits for another.
#[derive(Debug, Clone, Copy)]
enum Purpose {
    Read,
    Opened,
    Rebuilt,
    Parked,
}

impl Budget {
    /// How many bytes the connector's tasks may hold together.
    pub fn capacity(&self) -> usize {
        self.size() / 4 * 3
    }

    /// Waits until `bytes` fit. A request above the capacity is granted once it is alone.
    ///
    /// Never wait here while holding a permit that only this caller can release. Cancel safe.
    pub async fn acquire(&self, bytes: usize) -> Permit {
        let _turn = self.0.turn.lock().await;
        self.wait_for(Purpose::Read, bytes, Self::capacity).await
    }

    async fn wait_for(&self, purpose: Purpose, bytes: usize, limit: fn(&Self) -> usize) -> Permit {
        loop {
            let released = self.0.released.notified();
            if self.admits(purpose, bytes, limit(self)) {
                return self.grant(purpose, bytes);
            }
            released.await;
        }
    }

    /// The bytes held now.
    #[doc(hidden)]
    pub fn used(&self) -> usize {
        self.0.used.iter().map(|used| used.load(SeqCst)).sum()
    }

    /// The whole share, reserve included.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        let pool = &self.0.pool;
        (pool.total / pool.shares.load(SeqCst).max(1)).min(pool.largest_share)
    }

    fn admits(&self, purpose: Purpose, bytes: usize, limit: usize) -> bool {
        self.used().saturating_add(bytes) <= limit
            || self.0.used[purpose as usize].load(SeqCst) == 0
    }

    fn grant(&self, purpose: Purpose, bytes: usize) -> Permit {
        self.0.used[purpose as usize].fetch_add(bytes, SeqCst);
        Permit(Arc::new(Grant {
            budget: self.clone(),
            purpose,
            bytes,
        }))
    }
}

/// The runtime's side of a [`Budget`].
#[derive(Debug, Clone)]
pub struct Reserve(Budget);

impl Reserve {
    /// The reserve behind `budget`.
    pub fn of(budget: &Budget) -> Self {
        Self(budget.clone())
    }

    /// Waits for room for the records of a batch that was opened. The batch's own permit may still be held.
    pub async fn acquire_opened(&self, bytes: usize) -> Permit {
        self.0.wait_for(Purpose::Opened, bytes, Budget::size).await
    }

    /// Room for a rebuild, if there is any now.
    pub fn try_acquire(&self, bytes: usize) -> Option<Permit> {
        let budget = &self.0;
        budget
            .admits(Purpose::Rebuilt, bytes, budget.size())
            .then(|| self.charge(bytes))
    }

    /// Accounts for rebuilt bytes that already exist.
    pub fn charge(&self, bytes: usize) -> Permit {
        self.0.grant(Purpose::Rebuilt, bytes)
    }

    /// Accounts for bytes that wait out an outage, which no reader or rebuild may have to wait for.
    pub fn park(&self, bytes: usize) -> Permit {
        self.0.grant(Purpose::Parked, bytes)
    }

    /// See [`MemoryPool::batch_limit`].
    pub fn batch_limit(&self) -> usize {
        MemoryPool(Arc::clone(&self.0.0.pool)).batch_limit()
    }
}

/// Bytes held against a [`Budget`], until the last clone is dropped.
#[derive(Debug, Clone)]
pub struct Permit(Arc<Grant>);

#[derive(Debug)]
struct Grant {
    budget: Budget,
    purpose: Purpose,
    bytes: usize,
}

impl Permit {
    /// How many bytes this permit and its clones hold together.
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.budget.0.used[self.purpose as usize].fetch_sub(self.bytes, SeqCst);
        self.budget.0.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    fn poll<F: Future>(future: std::pin::Pin<&mut F>) -> Option<F::Output> {
        match future.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }

    #[test]
    fn a_full_share_leaves_the_others_whole() {
        let pool = MemoryPool::new(800);
        let (dead, live) = (pool.share(), pool.share());
        let _held = poll(pin!(dead.acquire(300))).unwrap();
        assert!(poll(pin!(dead.acquire(1))).is_none());
        assert!(poll(pin!(live.acquire(300))).is_some());
    }

    #[test]
    fn an_oversized_request_goes_alone_and_is_not_overtaken() {
        let budget = MemoryPool::new(400).share();
        let first = poll(pin!(budget.acquire(10))).unwrap();
        let (mut large, mut small) = (pin!(budget.acquire(1_000)), pin!(budget.acquire(1)));
        assert!(poll(large.as_mut()).is_none());
        assert!(poll(small.as_mut()).is_none());
        drop(first);
        let large = poll(large).unwrap();
        assert!(poll(small.as_mut()).is_none());
        drop(large);
        assert!(poll(small).is_some());
    }

    #[test]
    fn reads_and_rebuilds_go_on_when_parked_bytes_fill_the_share() {
        let budget = MemoryPool::new(400).share();
        let reserve = Reserve::of(&budget);
        let _parked = reserve.park(400);
        let _read = poll(pin!(budget.acquire(50))).unwrap();
        let _rebuilt = reserve.try_acquire(50).unwrap();
        assert!(reserve.try_acquire(1).is_none());
        assert_eq!(budget.used(), 500);
    }
}
