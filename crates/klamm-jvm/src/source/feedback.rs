//! Tells a source task's JVM what is stored.
//!
//! A message that cannot be sent means that the JVM has ended, which `poll` reports. The last commit must still go on.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use klamm_api::host::Landed;
use klamm_api::{Feedback, Result, Route, async_trait};

use crate::wire::Writer;
use crate::{Message, Session};

/// Its thread in the JVM runs none of the task's code, so it takes each message at once.
const LANE: &str = "feedback";
/// A JVM that reads nothing for this long is frozen.
const PATIENCE: Duration = Duration::from_secs(60);
const MESSAGE_BYTES: usize = 1 << 20;

pub(super) struct JavaFeedback {
    pub session: Session,
    /// Whether the task has a `commitRecord`.
    pub listens: bool,
    pub is_atomic: bool,
    pub is_winding_down: Rc<Cell<bool>>,
}

/// Ends the task's waits and retries, and has it poll no more.
pub(super) async fn wind_down(session: &Session) {
    tell(session, "wind-down", Writer::default()).await;
}

async fn tell(session: &Session, op: &str, writer: Writer) {
    let message = Message {
        bytes: writer.finish(),
        ..Message::default()
    };
    let told = tokio::time::timeout(PATIENCE, session.tell(LANE, op, message));
    if told.await.is_err() {
        // The task cannot go on without the message. This has the JVM killed if it stays frozen.
        let _ = session.finish().await;
    }
}

impl JavaFeedback {
    fn write(&self, lot: &Landed, writer: &mut Writer) {
        let receipts = if self.listens { &lot.receipts[..] } else { &[] };
        writer.int32(lot.count as i32);
        writer.int32(receipts.len() as i32);
        for receipt in receipts {
            writer.text(receipt.route().topic());
            writer.int32(receipt.route().partition());
            writer.int32(receipt.runs().len() as i32);
            for run in receipt.runs() {
                writer.int32(run.source() as i32);
                writer.int32(run.count() as i32);
                writer.int64(run.target());
            }
        }
    }
}

#[async_trait(?Send)]
impl Feedback for JavaFeedback {
    // Only the routes of whole batches are paused.
    fn pause(&mut self, _: &Route, _: i64) {}

    fn resume(&mut self, _: &Route) {}

    async fn committed(&mut self) -> Result<()> {
        tell(&self.session, "committed", Writer::default()).await;
        Ok(())
    }

    fn is_chained(&self) -> bool {
        true
    }

    async fn landed(&mut self, landed: &[Landed]) {
        if !self.listens && !self.is_atomic {
            return;
        }
        let mut writer = Writer::default();
        for lot in landed {
            if writer.size() >= MESSAGE_BYTES {
                tell(&self.session, "landed", std::mem::take(&mut writer)).await;
            }
            self.write(lot, &mut writer);
        }
        tell(&self.session, "landed", writer).await;
    }

    async fn wind_down(&mut self) {
        self.is_winding_down.set(true);
        wind_down(&self.session).await;
    }
}
