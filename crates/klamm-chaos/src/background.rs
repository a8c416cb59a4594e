//! Work that repeats on a thread of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};

/// Dropping it ends the work, without waiting.
pub struct Background<T> {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<T>>,
}

impl<T: Send + 'static> Background<T> {
    /// Each `step` must return soon.
    pub fn repeat(mut state: T, mut step: impl FnMut(&mut T) + Send + 'static) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread = thread::spawn(move || {
            while !stopped.load(SeqCst) {
                step(&mut state);
            }
            state
        });
        let thread = Some(thread);
        Self { stop, thread }
    }

    /// Waits for the running step.
    pub fn finish(mut self) -> T {
        self.stop.store(true, SeqCst);
        let thread = self.thread.take().expect("only this takes the thread");
        thread.join().expect("a background thread failed")
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
    }
}
