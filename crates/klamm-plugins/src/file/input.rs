//! Where the bytes come from. No read waits for data, so a task can always stop.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{LazyLock, Mutex, PoisonError};

use tracing::warn;

use super::lines::Lines;

const CHUNK_BYTES: u64 = 256 << 10;

type Chunks = Receiver<io::Result<Vec<u8>>>;

/// A read of standard input cannot be cancelled, so one thread does them all and outlives the tasks.
static STDIN: LazyLock<Mutex<Chunks>> = LazyLock::new(|| Mutex::new(pump(io::stdin())));

pub(super) enum Input {
    Stdin,
    File(Tail),
}

/// A file that may grow, shrink, or not exist yet.
pub(super) struct Tail {
    path: String,
    file: Option<File>,
    warned: bool,
}

impl Input {
    pub(super) fn new(path: Option<&str>) -> Self {
        path.map_or(Self::Stdin, |path| {
            Self::File(Tail {
                path: path.into(),
                file: None,
                warned: false,
            })
        })
    }

    /// What messages call the input.
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Stdin => "standard input",
            Self::File(tail) => &tail.path,
        }
    }

    /// Gives `lines` the next bytes, and returns whether there were any.
    pub(super) fn fill(&mut self, lines: &mut Lines) -> io::Result<bool> {
        let chunk = match self {
            Self::Stdin => {
                let chunks = STDIN.lock().unwrap_or_else(PoisonError::into_inner);
                chunks.try_recv().unwrap_or(Ok(Vec::new()))?
            }
            Self::File(tail) => tail.read(lines)?,
        };
        lines.push(&chunk);
        Ok(!chunk.is_empty())
    }
}

impl Tail {
    fn read(&mut self, lines: &mut Lines) -> io::Result<Vec<u8>> {
        if self.file.is_none() {
            self.file = self.open()?;
        }
        let mut chunk = Vec::new();
        let Some(file) = &mut self.file else {
            return Ok(chunk);
        };
        let (length, position) = (file.metadata()?.len(), lines.end());
        if length < position {
            let path = &self.path;
            warn!(
                "{path} has {length} bytes, fewer than the position {position}; reading it from its start"
            );
            *lines = Lines::default();
        }
        file.seek(SeekFrom::Start(lines.end()))?;
        chunk.reserve_exact(length.saturating_sub(lines.end()).min(CHUNK_BYTES) as usize);
        file.take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        Ok(chunk)
    }

    fn open(&mut self) -> io::Result<Option<File>> {
        // Opening a pipe would block, and positions in it mean nothing.
        let opened = std::fs::metadata(&self.path).and_then(|metadata| match metadata.is_file() {
            true => File::open(&self.path),
            false => Err(io::Error::other("it is not a regular file")),
        });
        match opened {
            Ok(file) => Ok(Some(file)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if !std::mem::replace(&mut self.warned, true) {
                    warn!("{} does not exist; waiting for it", self.path);
                }
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Reads on a thread of its own, a few chunks ahead, until the end or an error.
fn pump(mut stream: impl Read + Send + 'static) -> Chunks {
    let (sender, chunks) = sync_channel(4);
    std::thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES as usize];
        loop {
            let chunk = match stream.read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => read.map(|length| buffer[..length].to_vec()),
            };
            let failed = chunk.is_err();
            if sender.send(chunk).is_err() || failed {
                return;
            }
        }
    });
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pump_passes_on_the_whole_stream() {
        let stream = Vec::from_iter((0..500_000u32).map(|number| (number % 251) as u8));
        let chunks = pump(io::Cursor::new(stream.clone()));
        assert_eq!(
            Vec::from_iter(chunks.iter().flat_map(Result::unwrap)),
            stream
        );
    }
}
