//! One proxied connection.
//!
//! Each direction has a reader, which stamps chunks with the time they are due, and a writer, which
//! waits for that time. Any number of requests are thus under way at once, as on a long link.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::Link;
use super::fault::{Api, Direction, Rule};
use crate::wait::lock;

const CHUNK_BYTES: usize = 128 << 10;
/// 64 MiB in each direction: more than a gigabyte a second keeps on a link of 50 ms.
const QUEUED_CHUNKS: usize = 512;
/// Requests with `acks=0` are never answered, so the oldest have to be forgotten.
const REMEMBERED_REQUESTS: usize = 4096;
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// A piece of one message.
struct Chunk {
    due: Instant,
    bytes: Vec<u8>,
    /// The message's correlation id, on its first chunk.
    opens: Option<i32>,
}

/// A request that the client has sent and has had no reply to.
struct Pending {
    correlation_id: i32,
    api: Api,
    rules: Vec<Arc<Rule>>,
}

pub(super) struct Connection {
    link: Arc<Link>,
    client: TcpStream,
    broker: TcpStream,
    broker_id: i32,
    pending: Mutex<VecDeque<Pending>>,
    cut: AtomicBool,
}

impl Connection {
    pub(super) fn open(
        link: &Arc<Link>,
        client: TcpStream,
        (broker_id, to): (i32, SocketAddr),
    ) -> io::Result<()> {
        let broker = TcpStream::connect_timeout(&to, CONNECT_LIMIT)?;
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        let connection = Arc::new(Self {
            link: Arc::clone(link),
            client,
            broker,
            broker_id,
            pending: Mutex::default(),
            cut: AtomicBool::new(false),
        });
        link.register(&connection);

        for direction in [Direction::Request, Direction::Reply] {
            let (queue, queued) = mpsc::sync_channel(QUEUED_CHUNKS);
            let (recycle, recycled) = mpsc::sync_channel(QUEUED_CHUNKS);
            let (reader, writer) = (Arc::clone(&connection), Arc::clone(&connection));
            thread::spawn(move || reader.read(direction, &queue, &recycled));
            thread::spawn(move || {
                // However a direction ends, the peers learn of it from the cut.
                let _ = writer.write(direction, &queued, &recycle);
                writer.cut();
            });
        }
        Ok(())
    }

    pub(super) fn cut(&self) {
        self.cut.store(true, SeqCst);
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.broker.shutdown(Shutdown::Both);
    }

    fn is_cut(&self) -> bool {
        self.cut.load(SeqCst)
    }

    /// The sockets that a direction reads from and writes to.
    fn ends(&self, direction: Direction) -> (&TcpStream, &TcpStream) {
        match direction {
            Direction::Request => (&self.client, &self.broker),
            Direction::Reply => (&self.broker, &self.client),
        }
    }

    /// Queues chunks until either side closes.
    fn read(
        &self,
        direction: Direction,
        queue: &SyncSender<Chunk>,
        recycled: &Receiver<Vec<u8>>,
    ) -> Option<()> {
        let (mut from, _) = self.ends(direction);
        loop {
            let mut prefix = [0; 4];
            from.read_exact(&mut prefix).ok()?;
            let size = prefix.len() + u32::from_be_bytes(prefix) as usize;
            let mut done = 0;
            while done < size {
                let length = (size - done).min(CHUNK_BYTES);
                let mut bytes = recycled.try_recv().unwrap_or_default();
                bytes.resize(length, 0);
                let opens = if done == 0 {
                    bytes[..prefix.len()].copy_from_slice(&prefix);
                    from.read_exact(&mut bytes[prefix.len()..]).ok()?;
                    Some(self.note_message(direction, size, &bytes)?)
                } else {
                    from.read_exact(&mut bytes).ok()?;
                    None
                };
                done += length;
                let due = self.link.transmit(direction, length);
                queue.send(Chunk { due, bytes, opens }).ok()?;
            }
        }
    }

    /// Returns a message's correlation id, and remembers a request until its reply.
    fn note_message(&self, direction: Direction, size: usize, start: &[u8]) -> Option<i32> {
        let int = |at: usize| Some(i32::from_be_bytes(*start.get(at..)?.first_chunk()?));
        if direction == Direction::Reply {
            let id = int(4)?;
            let is_fetch =
                |request: &Pending| (request.correlation_id, request.api) == (id, Api::FETCH);
            if lock(&self.pending).iter().any(is_fetch) {
                *lock(&self.link.fetched).entry(self.broker_id).or_default() += size;
            }
            return Some(id);
        }
        let (api, correlation_id) = (Api((int(4)? >> 16) as i16), int(8)?);
        let mut pending = lock(&self.pending);
        if pending.len() == REMEMBERED_REQUESTS {
            pending.pop_front();
        }
        pending.push_back(Pending {
            correlation_id,
            api,
            rules: self.link.rules_for((self.broker_id, api), size, start),
        });
        let in_flight = pending.iter().filter(|other| other.api == api).count();
        self.link.count_request(api, in_flight);
        Some(correlation_id)
    }

    fn write(
        &self,
        direction: Direction,
        queued: &Receiver<Chunk>,
        recycle: &SyncSender<Vec<u8>>,
    ) -> io::Result<()> {
        let (_, mut to) = self.ends(direction);
        for chunk in queued {
            thread::sleep(chunk.due.saturating_duration_since(Instant::now()));
            if self.is_cut() || chunk.opens.is_some_and(|id| self.is_dropped(direction, id)) {
                break;
            }
            if !self.link.is_silent() {
                to.write_all(&chunk.bytes)?;
            }
            let _ = recycle.try_send(chunk.bytes);
        }
        Ok(())
    }

    /// Lets the faults that chose a request hold it or its reply, and says whether one drops it.
    fn is_dropped(&self, direction: Direction, correlation_id: i32) -> bool {
        let is_it = |request: &Pending| request.correlation_id == correlation_id;
        let rules = (lock(&self.pending).iter().find(|request| is_it(request)))
            .map(|request| request.rules.clone())
            .unwrap_or_default();
        let strike = |rule: &Arc<Rule>| rule.strike(direction, || self.is_cut());
        let dropped = rules.iter().any(strike);
        if direction == Direction::Reply {
            let mut pending = lock(&self.pending);
            if let Some(index) = pending.iter().position(is_it) {
                pending.drain(..=index);
            }
        }
        dropped
    }
}
