//! A sink that keeps records in memory, and writes them to a file only when it is told to flush.
//!
//! | Setting | Meaning |
//! |---|---|
//! | `out` | The file. A line is `TASK ORIGIN OFFSET TOPIC VALUE` |
//! | `rewind` | The offset to which `open` sends each partition |
//! | `gate` | While this file exists, the task has partition 0 paused |
//! | `vouch` | Is added to each offset that `pre_commit` returns |
//! | `poison`, `errant` | A value that fails `put`, and one that the task reports |
//! | `eager` | If present, the task asks for a commit after each `put` with records |
//! | `sizes` | If present, the task notes the size of each batch |

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use klamm_api::{
    Error, Offsets, Result, Settings, SinkContext, SinkRecord, SinkTask, TopicPartition,
    async_trait,
};

use crate::script::Script;

pub struct Task<const COPY: usize> {
    script: Script,
    settings: Settings,
    context: Option<SinkContext>,
    has_opened: bool,
    lines: Vec<(TopicPartition, String)>,
}

impl<const COPY: usize> Default for Task<COPY> {
    fn default() -> Self {
        Self {
            script: Script::new("task", COPY),
            settings: Settings::new(),
            context: None,
            has_opened: false,
            lines: Vec::new(),
        }
    }
}

impl<const COPY: usize> Task<COPY> {
    fn context(&self) -> &SinkContext {
        self.context.as_ref().expect("the task has not started")
    }

    fn note(&self, what: &str, partitions: &[TopicPartition]) {
        let numbers = partitions.iter().map(|own| format!(" {}", own.partition()));
        self.script
            .note(&format!("{what}{}", String::from_iter(numbers)));
    }

    fn heed_gate(&self) -> Result<()> {
        let (Some(gate), context) = (self.settings.text("gate"), self.context()) else {
            return Ok(());
        };
        context.call_again_within(Duration::ZERO);
        let mut firsts = context
            .assignment()
            .into_iter()
            .filter(|own| own.partition() == 0);
        firsts.try_for_each(|own| match Path::new(gate).exists() {
            true => context.pause(&own),
            false => context.resume(&own),
        })
    }
}

#[async_trait(?Send)]
impl<const COPY: usize> SinkTask for Task<COPY> {
    async fn start(&mut self, settings: &Settings, context: SinkContext) -> Result<()> {
        self.script.adopt(settings);
        self.script.note("start");
        (self.settings, self.context) = (settings.clone(), Some(context));
        self.script.enter("start")
    }

    async fn open(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        self.note("open", partitions);
        if let Some(offset) = self.settings.integer("rewind", 0..=i64::MAX)? {
            partitions
                .iter()
                .try_for_each(|own| self.context().rewind(own, offset))?;
        }
        if !std::mem::replace(&mut self.has_opened, true) {
            self.heed_gate()?;
        }
        self.script.enter("open")
    }

    async fn put(&mut self, records: &[SinkRecord]) -> Result<()> {
        self.heed_gate()?;
        if records.is_empty() {
            return Ok(());
        }
        self.script.enter("put")?;
        let text =
            |record: &SinkRecord| record.value().value().as_str().unwrap_or("null").to_owned();
        let is = |key, record: &SinkRecord| self.settings.text(key) == Some(&text(record));
        if records.iter().any(|record| is("poison", record)) {
            return Err(Error::new("a row breaks a constraint"));
        }
        for record in records {
            if is("errant", record) {
                self.context()
                    .report(record, Error::new("the store refuses this row"))?;
                continue;
            }
            let (task, origin) = (self.script.task(), record.origin());
            let line = format!(
                "{task} {origin} {} {} {}\n",
                record.offset(),
                record.topic(),
                text(record)
            );
            self.lines.push((origin.clone(), line));
        }
        if self.settings.text("eager").is_some() {
            self.context().request_commit();
        }
        self.script.note("put");
        if self.settings.text("sizes").is_some() {
            self.script.note(&format!("batch of {}", records.len()));
        }
        Ok(())
    }

    async fn pre_commit(&mut self, offsets: Offsets) -> Result<Offsets> {
        // Whatever a failed flush held is gone, as it may be in a real store.
        let lines = String::from_iter(self.lines.drain(..).map(|(_, line)| line));
        self.script.enter("pre_commit")?;
        if let Some(out) = self.settings.text("out") {
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(out)?
                .write_all(lines.as_bytes())?;
        }
        self.script.note("pre_commit");
        let shift = self.settings.integer("vouch", -100..=100)?.unwrap_or(0);
        Ok(offsets
            .iter()
            .map(|(own, offset)| (own.clone(), (offset + shift).max(0)))
            .collect())
    }

    async fn close(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        self.note("close", partitions);
        self.lines.retain(|(own, _)| !partitions.contains(own));
        self.script.enter("close")
    }

    async fn stop(&mut self) -> Result<()> {
        self.script.note("stop");
        self.script.enter("stop")
    }
}
