//! Keeps large replies off the threads that move data, and bounds how many are made at once.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use crate::error::{ApiError, Reply};

const AT_ONCE: usize = 2;

/// One for a node. Routes find it among the request's extensions.
#[derive(Clone)]
pub struct Turns(Arc<Semaphore>);

impl Default for Turns {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)))
    }
}

impl Turns {
    /// Work that has begun keeps its turn even if its client hangs up, since nothing can stop it.
    pub async fn take<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Reply<T> {
        let turn = self.0.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work()
        });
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
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn clients_that_hang_up_cannot_pile_up_work() {
        let (turns, (tell, begun)) = (Turns::default(), mpsc::channel());
        let mut holds = Vec::new();
        for _ in 0..20 {
            let (tell, (hold, held)) = (tell.clone(), mpsc::channel::<()>());
            holds.push(hold);
            let request = turns.take(move || (tell.send(()), held.recv()));
            assert!(request.now_or_never().is_none());
        }
        drop((tell, holds));
        assert_eq!(begun.iter().count(), AT_ONCE);
        assert_eq!(turns.take(|| 7).await.unwrap(), 7);
    }
}
