//! The sink that appends each record's value to a file, as a line of text.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use klamm_api::{
    Connector, Definition, Error, Importance, Result, SettingType, Settings, SinkContext,
    SinkRecord, SinkTask, TopicPartition, async_trait,
};

use crate::text;

const FILE: &str = "file";
/// A crash repeats the lines since the last commit, so the task asks for one this soon after a write.
const COMMIT_DELAY: Duration = Duration::from_secs(1);
/// What is kept of the buffer between writes.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct FileStreamSinkConnector;

impl FileStreamSinkConnector {
    pub const CLASS: &str = "org.apache.kafka.connect.file.FileStreamSinkConnector";
}

#[async_trait(?Send)]
impl Connector for FileStreamSinkConnector {
    fn definitions(&self) -> Vec<Definition> {
        let about = "The file to append to. Without it, lines go to the worker's stdout.";
        vec![Definition::new(FILE, SettingType::String, Importance::High, about).optional()]
    }

    async fn alter_sink_offsets(
        &mut self,
        _: &Settings,
        _: &[(TopicPartition, Option<i64>)],
    ) -> Result<bool> {
        Ok(true)
    }

    async fn task_settings(
        &mut self,
        settings: &Settings,
        max_tasks: usize,
    ) -> Result<Vec<Settings>> {
        // The worker refuses far fewer tasks, and says so.
        Ok(vec![settings.clone(); max_tasks.min(u16::MAX.into())])
    }
}

#[derive(Default)]
pub struct FileStreamSinkTask {
    /// `None` is standard output.
    file: Option<(String, File)>,
    context: Option<SinkContext>,
    lines: String,
    /// When the oldest line that is not committed was written.
    written_at: Option<Instant>,
}

impl FileStreamSinkTask {
    pub const CLASS: &str = "org.apache.kafka.connect.file.FileStreamSinkTask";

    fn fail(&self, error: &io::Error) -> Error {
        let name = self
            .file
            .as_ref()
            .map_or("standard output", |(name, _)| name);
        Error::new(format!("cannot write to {name}: {error}"))
    }

    /// One write for all lines, so that those of other tasks come between lines and not within them.
    fn write(&mut self) -> io::Result<()> {
        match &mut self.file {
            Some((_, file)) => file.write_all(self.lines.as_bytes()),
            None => io::stdout().lock().write_all(self.lines.as_bytes()),
        }
    }
}

/// A crash in mid-write leaves part of a line, which must not swallow the next one.
fn open(path: &str) -> io::Result<File> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    let (size, mut last) = (file.metadata()?.len(), [b'\n']);
    if size > 0
        && let Ok(reader) = File::open(path)
    {
        reader.read_at(&mut last, size - 1)?;
    }
    // A file that has grown meanwhile is being written by another task.
    if last != [b'\n'] && file.metadata()?.len() == size {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

#[async_trait(?Send)]
impl SinkTask for FileStreamSinkTask {
    async fn start(&mut self, settings: &Settings, context: SinkContext) -> Result<()> {
        if let Some(path) = settings.text(FILE) {
            let file =
                open(path).map_err(|error| Error::new(format!("cannot open {path}: {error}")))?;
            self.file = Some((path.into(), file));
        }
        self.context = Some(context);
        Ok(())
    }

    async fn put(&mut self, records: &[SinkRecord]) -> Result<()> {
        let context = self
            .context
            .clone()
            .ok_or_else(|| Error::new("the task has not started"))?;
        self.lines.clear();
        self.lines.shrink_to(KEPT_BYTES);
        for record in records {
            let start = self.lines.len();
            match text::plain(&mut self.lines, record.value().value()) {
                Ok(()) => self.lines.push('\n'),
                Err(error) => {
                    self.lines.truncate(start);
                    context.report(record, error)?;
                }
            }
        }
        if !records.is_empty() {
            self.write().map_err(|error| self.fail(&error))?;
            self.written_at.get_or_insert_with(Instant::now);
        }
        match self
            .written_at
            .map(|at| COMMIT_DELAY.saturating_sub(at.elapsed()))
        {
            Some(Duration::ZERO) => context.request_commit(),
            Some(left) => context.call_again_within(left),
            None => {}
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        if self.written_at.take().is_none() {
            return Ok(());
        }
        let flushed = match &self.file {
            Some((_, file)) => file.sync_data(),
            None => io::stdout().flush(),
        };
        match flushed {
            // A pipe or a device has nothing to synchronise.
            Err(error) if error.kind() != io::ErrorKind::InvalidInput => Err(self.fail(&error)),
            _ => Ok(()),
        }
    }
}
