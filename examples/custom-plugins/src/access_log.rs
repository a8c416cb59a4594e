//! A source that follows a log in the Common Log Format, and makes a struct of each line.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::time::Duration;

use klamm_api::{Importance::High, *};

#[derive(Default)]
pub struct AccessLog;

impl Connector for AccessLog {
    fn definitions(&self) -> Vec<Definition> {
        vec![
            Definition::new("file", SettingType::String, High, "The log to follow."),
            Definition::new("topic", SettingType::String, High, "Where visits go."),
        ]
    }
}

#[derive(Default)]
pub struct AccessLogTask {
    path: String,
    topic: String,
    position: i64,
}

#[async_trait(?Send)]
impl SourceTask for AccessLogTask {
    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        self.path = settings.required("file")?.into();
        self.topic = settings.required("topic")?.into();
        let stored = context.offset(&self.partition()).await?;
        self.position = stored.and_then(|at| at.integer("byte")).unwrap_or(0);
        Ok(())
    }

    // The task has a thread of its own, so it may block.
    async fn poll(&mut self) -> Result<Output> {
        let schema = Schema::structure([
            ("client", Schema::TEXT),
            ("request", Schema::TEXT),
            ("status", Schema::INT16.optional()),
        ])?;
        let mut file = BufReader::new(File::open(&self.path)?);
        file.seek(SeekFrom::Start(self.position as u64))?;
        let (mut records, mut line) = (Vec::new(), String::new());
        // A line without its end is still being written.
        while records.len() < 1000 && file.read_line(&mut line)? > 0 && line.ends_with('\n') {
            self.position += line.len() as i64;
            let offset = SourceOffset::new(&[("byte", Field::Integer(self.position))]);
            let record = Record::new(&*self.topic, Data::default(), parse(&schema, &line)?.into());
            records.push(record.with_position(self.partition(), offset));
            line.clear();
        }
        if records.is_empty() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(Output::Typed(records))
    }
}

impl AccessLogTask {
    fn partition(&self) -> SourcePartition {
        SourcePartition::new(&[("file", Field::Text(&self.path))])
    }
}

/// Reads `203.0.113.7 - - [10/Oct/2025:13:55:36 +0000] "GET / HTTP/1.1" 200 512`.
fn parse(schema: &Schema, line: &str) -> Result<Struct> {
    let mut parts = line.split('"');
    let [before, request, after] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let status = after.split_whitespace().next().unwrap_or_default();
    Struct::new(schema)?
        .with("client", before.split(' ').next())?
        .with("request", request)?
        .with("status", status.parse::<i16>().ok())
}
