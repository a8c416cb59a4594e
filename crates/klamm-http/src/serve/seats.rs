//! Bounds a listener's connections, so that those who stall can never keep a new one out.
//!
//! A connection is either busy, while the node works on its request, or waits for its client. At most half may be busy.
//! When all seats are taken, the connection that has waited longest gives way.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, timeout, timeout_at};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// For the client, since then.
    Waiting(Instant),
    Busy,
    Evicted,
}

pub struct Seats {
    free: Arc<Semaphore>,
    busy: Semaphore,
    taken: Mutex<Taken>,
    patience: Duration,
}

#[derive(Default)]
struct Taken {
    next: u64,
    states: HashMap<u64, watch::Sender<State>>,
}

impl Seats {
    pub fn new(count: usize, patience: Duration) -> Arc<Self> {
        Arc::new(Self {
            free: Arc::new(Semaphore::new(count)),
            busy: Semaphore::new(count / 2),
            taken: Mutex::default(),
            patience,
        })
    }

    pub async fn take(self: &Arc<Self>) -> Seat {
        let permit = loop {
            if self.free.available_permits() == 0 {
                self.evict();
            }
            let free = self.free.clone().acquire_owned();
            if let Ok(Ok(permit)) = timeout(Duration::from_millis(100), free).await {
                break permit;
            }
        };
        let (state, mut taken) = (
            watch::Sender::new(State::Waiting(Instant::now())),
            self.taken(),
        );
        let number = taken.next;
        taken.next += 1;
        taken.states.insert(number, state.clone());
        Seat {
            seats: self.clone(),
            number,
            state,
            _permit: permit,
        }
    }

    fn evict(&self) {
        let taken = self.taken();
        let waiting = taken
            .states
            .values()
            .filter_map(|state| match *state.borrow() {
                State::Waiting(since) => Some((since, state)),
                _ => None,
            });
        if let Some((since, state)) = waiting.min_by_key(|(since, _)| *since) {
            state.send_modify(|state| {
                if *state == State::Waiting(since) {
                    *state = State::Evicted;
                }
            });
        }
    }

    fn taken(&self) -> MutexGuard<'_, Taken> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One connection's place.
pub struct Seat {
    seats: Arc<Seats>,
    number: u64,
    state: watch::Sender<State>,
    _permit: OwnedSemaphorePermit,
}

impl Seat {
    /// Returns when the connection must end.
    pub async fn lost(&self) {
        // A moment more than a body gets, so that its sender hears why it was too late.
        let patience = self.seats.patience + Duration::from_secs(1);
        let mut states = self.state.subscribe();
        loop {
            let state = *states.borrow_and_update();
            match state {
                State::Evicted => return,
                State::Busy => _ = states.changed().await,
                State::Waiting(since) => {
                    let changed = timeout_at(since + patience, states.changed()).await;
                    if changed.is_err() {
                        return;
                    }
                }
            }
        }
    }

    /// Starts a new turn of the client's.
    pub fn wait(&self) {
        self.enter(State::Waiting(Instant::now()));
    }

    /// Does `work` with no deadline, unless too many connections are busy.
    pub async fn work<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let _busy = self.seats.busy.try_acquire().ok()?;
        self.enter(State::Busy).then_some(())?;
        let done = work.await;
        self.wait();
        Some(done)
    }

    fn enter(&self, new: State) -> bool {
        self.state.send_if_modified(|state| {
            let stays = *state != State::Evicted;
            if stays {
                *state = new;
            }
            stays
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.taken().states.remove(&self.number);
    }
}
