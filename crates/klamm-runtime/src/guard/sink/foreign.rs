//! What the runtime does for a sink task that runs its own chain.

use klamm_api::host::{ForeignSinkHost, Membership, thrown};
use klamm_api::{Error, Offsets, Result, SerializedRecord, TopicPartition, async_trait};

use super::host::{Host, TASK_CLASS, TASK_PUT};
use crate::guard::Fault;
use crate::guard::chain::Failure;

/// Connect's names for the stages before `put`, each with the call that it makes.
const STAGES: [(&str, &str); 4] = [
    ("KEY_CONVERTER", "deserialize"),
    ("VALUE_CONVERTER", "deserialize"),
    ("HEADER_CONVERTER", "deserialize"),
    ("TRANSFORMATION", "apply"),
];

/// A record that the chain has failed on, and that is not tolerated.
pub(super) struct Refusal {
    pub partition: TopicPartition,
    pub offset: i64,
    pub fault: Fault,
}

fn failure(error: Error) -> Failure {
    let named = thrown(&error).and_then(|thrown| thrown.stage.clone());
    let known = named.and_then(|(name, class)| {
        let stage = STAGES.into_iter().find(|(own, _)| *own == name)?;
        Some((stage, class))
    });
    let ((stage, call), class) = known.unwrap_or(((TASK_PUT, "put"), TASK_CLASS.into()));
    Failure {
        stage,
        class: class.into(),
        fault: Fault::Error { call, error },
    }
}

#[async_trait(?Send)]
impl ForeignSinkHost for Host {
    fn skip(&self, at: (&TopicPartition, i64), record: &SerializedRecord, error: Error) -> bool {
        let Err(fault) = self.give_up(&failure(error), at, record) else {
            return true;
        };
        self.refusal.set(Some(Refusal {
            partition: at.0.clone(),
            offset: at.1,
            fault,
        }));
        false
    }

    fn report_bytes(
        &self,
        at: (&TopicPartition, i64),
        record: &SerializedRecord,
        error: Error,
    ) -> Result<()> {
        self.check_open()?;
        let failure = Failure {
            stage: TASK_PUT,
            class: TASK_CLASS.into(),
            fault: Fault::Error { call: "put", error },
        };
        self.conclude_report(self.give_up(&failure, at, record))
    }

    async fn store_reports(&self) -> Result<()> {
        self.post().await.map_err(Error::new)
    }

    fn set_waiting(&self, cause: Option<&str>) {
        match cause {
            Some(cause) => self.tolerance.borrow().hold(cause),
            None => self.board.set_waiting(None),
        }
    }

    fn fail(&self, error: Error) {
        let fault = Fault::Runtime(error.to_string());
        self.doom.borrow_mut().get_or_insert(fault);
        self.asked.notify_one();
    }

    async fn halted(&self) {
        self.halt.cancelled().await;
    }

    fn membership(&self) -> Membership {
        let seat = self.group.seat();
        Membership {
            group: self.group_id.clone(),
            member: seat.member_id,
            generation: seat.generation,
        }
    }

    async fn committed(&self, partitions: &[TopicPartition]) -> Result<Offsets> {
        let asked = self
            .group
            .committed(partitions.iter().map(Into::into).collect());
        let silent = || Error::new(format!("the group {} does not answer", self.group_id));
        let committed = asked.await.ok_or_else(silent)?.map_err(Error::new)?;
        let offsets = committed.iter().map(|(own, at)| (own.into(), at.offset));
        Ok(offsets.collect())
    }
}
