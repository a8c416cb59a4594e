//! What a member knows of its group, for a task that commits its offsets in a transaction of its own.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use super::ConsumerOptions;
use crate::{Client, Position, Result, Seat, TopicPartition, retry};

/// Java's `default.api.timeout.ms`.
const PATIENCE: Duration = Duration::from_secs(60);

type Committed = Result<BTreeMap<TopicPartition, Position>>;
pub(super) type Question = (Vec<TopicPartition>, oneshot::Sender<Committed>);

/// It may be used on any thread, and while the group waits for a change to be confirmed.
#[derive(Clone)]
pub struct GroupView {
    pub(super) seat: watch::Receiver<Seat>,
    pub(super) questions: mpsc::Sender<Question>,
}

impl GroupView {
    /// The member's place in the last generation that gave it an assignment.
    pub fn seat(&self) -> Seat {
        self.seat.borrow().clone()
    }

    /// The offsets that the group has stored. `None` if there is no answer in time.
    pub async fn committed(&self, partitions: Vec<TopicPartition>) -> Option<Committed> {
        let (answer, answered) = oneshot::channel();
        let ask = async {
            self.questions.send((partitions, answer)).await.ok()?;
            answered.await.ok()
        };
        timeout(PATIENCE, ask).await.ok()?
    }
}

pub(super) struct Answerer {
    pub client: Client,
    pub options: Arc<ConsumerOptions>,
    pub questions: mpsc::Receiver<Question>,
}

impl Answerer {
    pub async fn run(&mut self) -> Infallible {
        while let Some((partitions, mut answer)) = self.questions.recv().await {
            let read = retry("reading the group's offsets", || async {
                let coordinator = self.client.coordinator(&self.options.group).await?;
                coordinator.committed(Some(&partitions)).await
            });
            tokio::select! {
                committed = read => drop(answer.send(committed)),
                () = answer.closed() => {}
            }
        }
        std::future::pending().await
    }
}
