//! The signals that ask the process to stop.

use std::io;

use futures_util::future::join_all;
use klamm_runtime::Worker;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::info;

use crate::failure::Failure;

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    /// Waits for SIGTERM or SIGINT. Cancel safe.
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    /// Stops the workers in good order, unless another signal comes first.
    pub async fn drain(&mut self, workers: Vec<Worker>) -> Result<(), Failure> {
        info!("stopping");
        let clean = tokio::select! {
            stored = join_all(workers.into_iter().map(Worker::shutdown)) => stored.into_iter().all(|stored| stored),
            () = self.next() => false,
        };
        if !clean {
            let cause = "stopped before all positions were stored: nothing is lost, but the next start may repeat records";
            return Err(Failure::Run(cause.into()));
        }
        info!("stopped, with all positions stored");
        Ok(())
    }
}
