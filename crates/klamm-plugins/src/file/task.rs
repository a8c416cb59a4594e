//! The task, which turns lines into records.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use klamm_api::{
    Data, Error, Field, Output, Record, Result, Settings, SourceContext, SourceOffset,
    SourcePartition, SourceTask, Text, async_trait,
};

use super::config::FileConfig;
use super::input::Input;
use super::lines::{Lines, MAX_LINE_BYTES, TooLong};
use super::{FILENAME, POSITION};

/// Between them, an idle poll takes half the time since the last line.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct FileStreamSourceTask(Option<Started>);

struct Started {
    topic: Arc<str>,
    batch_size: usize,
    partition: SourcePartition,
    input: Input,
    lines: Lines,
    last_line_at: Instant,
}

impl FileStreamSourceTask {
    pub const CLASS: &str = "org.apache.kafka.connect.file.FileStreamSourceTask";
}

#[async_trait(?Send)]
impl SourceTask for FileStreamSourceTask {
    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        let config = FileConfig::parse(settings)?;
        let partition =
            SourcePartition::new(&[(FILENAME, config.file.map_or(Field::Null, Field::Text))]);
        let position = match config.file {
            Some(file) => stored_position(&context, &partition, file).await?,
            None => 0,
        };
        self.0 = Some(Started {
            topic: config.topic.into(),
            batch_size: config.batch_size,
            partition,
            input: Input::new(config.file),
            lines: Lines::at(position),
            last_line_at: Instant::now(),
        });
        Ok(())
    }

    async fn poll(&mut self) -> Result<Output> {
        let task = self
            .0
            .as_mut()
            .ok_or_else(|| Error::new("the task has not started"))?;
        let records = task.read()?;
        if records.is_empty() {
            let pause = task.last_line_at.elapsed() / 2;
            tokio::time::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        } else {
            task.last_line_at = Instant::now();
        }
        Ok(Output::Typed(records))
    }
}

async fn stored_position(
    context: &SourceContext,
    partition: &SourcePartition,
    file: &str,
) -> Result<u64> {
    let stored = context.offsets(std::slice::from_ref(partition)).await?;
    let Some(offset) = stored.into_iter().next().flatten() else {
        return Ok(0);
    };
    let position = offset
        .integer(POSITION)
        .and_then(|position| position.try_into().ok());
    position.ok_or_else(|| {
        Error::new(format!(
            "the stored offset of {file} has no whole number, 0 or more, under '{POSITION}'"
        ))
    })
}

impl Started {
    /// Reads only while it has no record, which bounds its bytes and keeps an error from dropping earlier lines.
    fn read(&mut self) -> Result<Vec<Record>> {
        let (mut records, now) = (
            Vec::new(),
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        );
        while records.len() < self.batch_size {
            match self.lines.take() {
                Ok(Some(line)) => records.push(self.record(line, now)),
                _ if !records.is_empty() => break,
                Ok(None) => match self.input.fill(&mut self.lines) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => {
                        return Err(Error::new(format!(
                            "cannot read {}: {error}",
                            self.input.name()
                        )));
                    }
                },
                Err(TooLong) => {
                    let (name, position, limit) = (
                        self.input.name(),
                        self.lines.position(),
                        MAX_LINE_BYTES >> 20,
                    );
                    return Err(Error::new(format!(
                        "the line at byte {position} of {name} is longer than the limit of {limit} MiB"
                    )));
                }
            }
        }
        Ok(records)
    }

    fn record(&self, line: Text, now: Duration) -> Record {
        let position = match self.input {
            Input::Stdin => Field::Null,
            Input::File(_) => Field::Integer(self.lines.position() as i64),
        };
        Record::new(self.topic.clone(), Data::default(), Data::text(line))
            .with_timestamp(now.as_millis() as i64)
            .with_position(
                self.partition.clone(),
                SourceOffset::new(&[(POSITION, position)]),
            )
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::path::Path;

    use klamm_api::host::{MemoryPool, SourceHost, source_context};
    use klamm_api::{Budget, Report, Route, Value};

    use super::*;

    const NOTHING: [&str; 0] = [];

    struct Host(Option<SourceOffset>, Budget);

    #[async_trait]
    impl SourceHost for Host {
        async fn offsets(
            &self,
            _partitions: &[SourcePartition],
        ) -> Result<Vec<Option<SourceOffset>>> {
            Ok(vec![self.0.clone()])
        }

        fn budget(&self) -> &Budget {
            &self.1
        }

        fn add_route(&self, _name: &str, _topic: &str, _partition: i32) -> usize {
            0
        }

        fn report(&self, _route: &Route, _report: Report) {}
    }

    async fn start(path: &Path, stored: Option<Field<'_>>) -> Result<FileStreamSourceTask> {
        let settings = Settings::from_iter([
            ("file", path.to_str().unwrap()),
            ("topic", "t"),
            ("batch.size", "2"),
        ]);
        let stored = stored.map(|position| SourceOffset::new(&[(POSITION, position)]));
        let host = Host(stored, MemoryPool::new(1 << 20).share());
        let mut task = FileStreamSourceTask::default();
        task.start(&settings, source_context(Arc::new(host)))
            .await?;
        Ok(task)
    }

    async fn records(task: &mut FileStreamSourceTask) -> Vec<Record> {
        match task.poll().await.unwrap() {
            Output::Typed(records) => records,
            other => panic!("{other:?}"),
        }
    }

    /// Each line, with its position.
    async fn poll(task: &mut FileStreamSourceTask) -> Vec<String> {
        let show = |record: &Record| match (record.value().value(), record.position()) {
            (Value::Text(line), Some((_, offset))) => {
                format!("{line}@{}", offset.integer(POSITION).unwrap())
            }
            other => panic!("{other:?}"),
        };
        records(task).await.iter().map(show).collect()
    }

    fn file(content: &str) -> tempfile::NamedTempFile {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(content.as_bytes()).unwrap();
        file
    }

    #[tokio::test]
    async fn a_record_has_javas_shape() {
        let file = file("a\n");
        let record = &records(&mut start(file.path(), None).await.unwrap()).await[0];
        assert_eq!(
            (&**record.topic(), record.key(), record.value()),
            ("t", &Data::default(), &Data::text("a"))
        );
        assert!(record.timestamp().is_some() && record.partition().is_none());
        let (partition, offset) = record.position().unwrap();
        assert_eq!(
            *partition.json(),
            format!(r#"{{"filename":"{}"}}"#, file.path().display())
        );
        assert_eq!(offset.json(), r#"{"position":2}"#);
    }

    #[tokio::test]
    async fn a_growing_file_is_followed_from_the_stored_position() {
        let mut file = file("old\né\nb\nc\npart");
        let mut task = start(file.path(), Some(Field::Integer(4))).await.unwrap();
        assert_eq!(poll(&mut task).await, ["é@7", "b@9"]);
        assert_eq!(poll(&mut task).await, ["c@11"]);
        assert_eq!(poll(&mut task).await, NOTHING);
        file.write_all(b"ial\n").unwrap();
        assert_eq!(poll(&mut task).await, ["partial@19"]);
    }

    #[tokio::test]
    async fn a_missing_file_is_waited_for() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("late");
        let mut task = start(&path, None).await.unwrap();
        assert_eq!(poll(&mut task).await, NOTHING);
        std::fs::write(&path, "a\n").unwrap();
        assert_eq!(poll(&mut task).await, ["a@2"]);
    }

    #[tokio::test]
    async fn a_file_that_shrank_is_read_from_its_start() {
        let file = file("first\npart");
        let mut task = start(file.path(), Some(Field::Integer(i64::MAX)))
            .await
            .unwrap();
        assert_eq!(poll(&mut task).await, ["first@6"]);
        std::fs::write(&file, "new\n").unwrap();
        assert_eq!(poll(&mut task).await, ["new@4"]);
    }

    #[tokio::test]
    async fn a_line_over_the_limit_fails_after_those_before_it() {
        let file = file("a\n");
        file.as_file().set_len(MAX_LINE_BYTES as u64 + 3).unwrap();
        let mut task = start(file.path(), None).await.unwrap();
        assert_eq!(poll(&mut task).await, ["a@2"]);
        let error = task.poll().await.unwrap_err().to_string();
        assert!(
            error.starts_with("the line at byte 2 of") && error.ends_with("16 MiB"),
            "{error}"
        );
    }

    #[tokio::test]
    async fn a_directory_or_a_bad_offset_fails() {
        let directory = tempfile::tempdir().unwrap();
        let error = start(directory.path(), None)
            .await
            .unwrap()
            .poll()
            .await
            .unwrap_err();
        assert!(error.to_string().ends_with("not a regular file"));
        for position in [Field::Text("1"), Field::Integer(-1)] {
            assert!(start(file("").path(), Some(position)).await.is_err());
        }
    }
}
