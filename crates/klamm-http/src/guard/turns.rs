//! Makes large replies one after another, off the threads that move data.
//!
//! They get one lasting thread, not a pool's passing ones. glibc gives each thread an arena that keeps what was
//! freed in it, so with a pool the process would in time hold a reply's worth of memory in every arena.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio::sync::{mpsc, oneshot};

use crate::error::{ApiError, Reply};

type Work = Box<dyn FnOnce() + Send>;

/// One for a node. Routes find it among the request's extensions. Its thread ends with the last clone.
#[derive(Clone)]
pub struct Turns(mpsc::Sender<Work>);

impl Turns {
    pub fn start() -> Self {
        let (sender, mut queue) = mpsc::channel::<Work>(1);
        thread::spawn(move || {
            while let Some(work) = queue.blocking_recv() {
                // Its client gets an error.
                let _ = catch_unwind(AssertUnwindSafe(work));
            }
        });
        Self(sender)
    }

    /// Work is dropped if its client hangs up before it has begun.
    pub async fn take<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Reply<T> {
        let (answer, done) = oneshot::channel();
        let work = Box::new(move || {
            if !answer.is_closed() {
                let _ = answer.send(work());
            }
        });
        let _ = self.0.send(work).await;
        done.await
            .map_err(|_| ApiError::bare(StatusCode::INTERNAL_SERVER_ERROR))
    }

    /// Serialises within the turn too.
    pub async fn reply<T: IntoResponse>(
        &self,
        make: impl FnOnce() -> T + Send + 'static,
    ) -> Response {
        self.take(|| make().into_response()).await.into_response()
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::mpsc;

    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn clients_that_hang_up_cannot_pile_up_work() {
        let (turns, (tell, begun)) = (Turns::start(), mpsc::channel());
        let (hold, held) = mpsc::channel::<()>();
        let mut first = pin!(turns.take(move || held.recv()));
        assert!((&mut first).now_or_never().is_none());
        for _ in 0..20 {
            let tell = tell.clone();
            assert!(turns.take(move || tell.send(())).now_or_never().is_none());
        }
        drop((tell, hold));
        assert_eq!(begun.iter().count(), 0);
        assert_eq!(turns.take(|| 7).await.unwrap(), 7);
    }

    #[tokio::test]
    async fn all_work_is_done_on_one_thread_which_outlives_a_panic() {
        let turns = Turns::start();
        let own = || turns.take(|| thread::current().id());
        let first = own().await.unwrap();
        assert_ne!(first, thread::current().id());
        assert!(turns.take(|| panic!("planted")).await.is_err());
        for later in join_all((0..20).map(|_| own())).await {
            assert_eq!(later.unwrap(), first);
        }
    }
}
