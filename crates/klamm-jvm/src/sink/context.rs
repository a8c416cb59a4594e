//! Serves what a Java sink task asks of its context, its reporter and its consumer.

use std::rc::Rc;
use std::time::Duration;

use klamm_api::host::ForeignSinkHost;
use klamm_api::{Error, Result, async_trait};
use serde_json::{Value, json};

use super::wire;
use crate::{Handler, Message};

pub(super) struct Context(pub Rc<dyn ForeignSinkHost>);

impl Context {
    fn obey(&self, op: &str, json: &Value) -> Result<()> {
        let host = &self.0;
        match op {
            "rewind" => {
                for (partition, offset) in wire::read_offsets(json)?.iter() {
                    host.rewind(partition, offset)?;
                }
            }
            "pause" | "resume" => {
                for partition in wire::read_partitions(json)? {
                    host.set_paused(&partition, op == "pause")?;
                }
            }
            "timeout" => host.call_again_within(Duration::from_millis(json.as_u64().unwrap_or(0))),
            "commit" => host.request_commit(),
            "waiting" => host.set_waiting(json.as_str()),
            _ => return Err(unknown(op)),
        }
        Ok(())
    }
}

fn unknown(op: &str) -> Error {
    Error::new(format!("a sink task has made the unknown request {op}"))
}

#[async_trait(?Send)]
impl Handler for Context {
    fn told(&self, op: &str, message: Message) {
        // The JVM checks the assignment, so only a background thread that races a rebalance gets here.
        if let Err(error) = self.obey(op, &message.json) {
            tracing::warn!("ignoring the task's request to {op}: {error}");
        }
    }

    async fn asked(&self, op: &str, message: Message) -> Result<Message> {
        let host = &self.0;
        let answer = match op {
            "skip" | "report" => {
                let (partition, offset, record) = wire::read_letter(message.bytes)?;
                let (at, error) = ((&partition, offset), crate::error(&message.json));
                match op {
                    "skip" => host.skip(at, &record, error).into(),
                    _ => host.report_bytes(at, &record, error)?.into(),
                }
            }
            "store" => host.store_reports().await?.into(),
            "membership" => {
                let own = host.membership();
                json!({"group": own.group, "member": own.member, "generation": own.generation})
            }
            "committed" => {
                let partitions = wire::read_partitions(&message.json)?;
                wire::write_offsets(&host.committed(&partitions).await?)
            }
            _ => return Err(unknown(op)),
        };
        Ok(Message::from(answer))
    }
}
