//! A task that yields whole batches, and writes down its receipts.

use std::future::pending;

use klamm_api::{
    Batch, Feedback, Field, Output, Receipt, Result, Route, SerializedRecord, Settings,
    SourceContext, SourcePartition, SourceTask, async_trait,
};
use klamm_records::{BatchBuilder, Codec, Headers, Record};

use crate::script::{Script, now_ms};

/// Yields batches at source offsets 10-12, 13-14 and 20-21, which are followed by a gap up to 30.
///
/// With the setting `second.route`, the batch at 13-14 takes a route of its own to the same partition.
#[derive(Default)]
pub struct Task {
    batches: Vec<Batch>,
    settings: Settings,
}

#[async_trait(?Send)]
impl SourceTask for Task {
    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        let topic = settings.required("topic")?;
        let open = |number| {
            let source = SourcePartition::new(&[("task", Field::Integer(number))]);
            context.route("numbers".into(), source, topic, 0)
        };
        let (route, second) = (open(0), settings.text("second.route").map(|_| open(1)));
        for (covered, records) in [(10..13, 10..13), (13..15, 13..15), (15..22, 20..22i64)] {
            let mut builder = BatchBuilder::default();
            for offset in records.clone() {
                let value = offset.to_string();
                builder.push(&Record {
                    offset,
                    timestamp: Some(now_ms()),
                    key: None,
                    value: Some(value.as_bytes()),
                    headers: Headers::EMPTY,
                });
            }
            let built = builder.build(0..builder.len(), Codec::Lz4);
            let mut bytes = built.expect("the batch is small");
            bytes[..8].copy_from_slice(&records.start.to_be_bytes());
            let permit = context.budget().acquire(bytes.len()).await;
            let own = second.as_ref().filter(|_| covered.start == 13);
            self.batches.push(Batch::new(
                own.unwrap_or(&route),
                covered,
                bytes.into(),
                permit,
            ));
        }
        self.batches.push(Batch::gap(&route, 22..30));
        self.settings = settings.clone();
        Ok(())
    }

    fn feedback(&mut self) -> Option<Box<dyn Feedback>> {
        let mut script = Script::new("task", 0);
        script.adopt(&self.settings);
        Some(Box::new(Receipts {
            script,
            topic: self.settings.text("receipts").map(str::to_owned),
            pairs: Vec::new(),
            through: 0,
        }))
    }

    async fn poll(&mut self) -> Result<Output> {
        if self.batches.is_empty() {
            pending().await
        }
        Ok(Output::Batches(std::mem::take(&mut self.batches)))
    }
}

/// With every commit, writes a record to the topic in the setting `receipts`. Its key is how far
/// the receipts have come, and its value lists `SOURCE:TARGET` for each copied offset.
struct Receipts {
    script: Script,
    topic: Option<String>,
    pairs: Vec<String>,
    through: i64,
}

#[async_trait(?Send)]
impl Feedback for Receipts {
    fn acknowledged(&mut self, receipt: &Receipt) {
        self.script.enter_infallible("acknowledged");
        for run in receipt.runs() {
            let pair = |place| format!("{}:{}", run.source() + place, run.target() + place);
            self.pairs.extend((0..run.count()).map(pair));
        }
        self.through = receipt.through();
    }

    fn pause(&mut self, _: &Route, _: i64) {
        self.script.note("pause");
        self.script.enter_infallible("pause");
    }

    fn resume(&mut self, _: &Route) {
        self.script.enter_infallible("resume");
    }

    async fn before_commit(&mut self) -> Result<Vec<SerializedRecord>> {
        let (key, value) = (self.through.to_string(), self.pairs.join(" "));
        let record = |topic| SerializedRecord::new(topic, Some(key.into()), Some(value.into()));
        Ok(self.topic.as_deref().map(record).into_iter().collect())
    }
}
