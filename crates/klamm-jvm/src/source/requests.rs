//! What a source task's JVM tells and asks the worker.

use klamm_api::host::set_waiting;
use klamm_api::{Error, Result, SourceContext, SourcePartition, async_trait};
use tokio::sync::mpsc;

use crate::wire::{Reader, Writer};
use crate::{Handler, Message};

pub(super) struct Requests {
    pub context: SourceContext,
    /// For all that is about a poll.
    pub outlet: mpsc::UnboundedSender<(String, Message)>,
}

#[async_trait(?Send)]
impl Handler for Requests {
    fn told(&self, op: &str, message: Message) {
        match op {
            "waiting" => set_waiting(&self.context, message.json["why"].as_str()),
            _ => _ = self.outlet.send((op.into(), message)),
        }
    }

    async fn asked(&self, op: &str, message: Message) -> Result<Message> {
        if op != "offsets" {
            return Err(Error::new(format!("a source task cannot ask for {op}")));
        }
        let (mut reader, mut partitions) = (Reader::new(message.bytes), Vec::new());
        for _ in 0..reader.count()? {
            let json = reader.bytes()?.unwrap_or_default();
            partitions.push(SourcePartition::from_json(json));
        }
        let mut writer = Writer::default();
        for offset in self.context.offsets(&partitions).await? {
            writer.bytes(offset.as_ref().map(|offset| &offset.json()[..]));
        }
        Ok(Message {
            bytes: writer.finish(),
            ..Message::default()
        })
    }
}
