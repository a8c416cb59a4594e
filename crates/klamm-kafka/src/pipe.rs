//! A connection that keeps several produce requests in flight.

use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::{OptionFuture, try_join};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use crate::connection::{Connection, Reader, Ticket, Writer};
use crate::{Client, Error, MAX_IN_FLIGHT, NodeId, Outgoing, Result, TopicPartition, Verdict};

#[derive(Debug)]
pub enum PipeEvent {
    /// The pipe is connected, over a network with about this round trip.
    Opened(Duration),
    /// The verdicts on the oldest unanswered request, in the order of its batches, and how long the broker's
    /// quota now stops the connection.
    Answered(Vec<Verdict>, Duration),
    /// The last event. The outcome of every unanswered request is unknown.
    Closed(Error),
}

/// Dropping it closes the connection.
#[derive(Debug)]
pub struct Pipe {
    requests: mpsc::Sender<Vec<Outgoing>>,
    driver: JoinHandle<()>,
}

impl Pipe {
    /// Starts to connect. Events go to `events` with `tag`.
    pub fn open<T>(
        client: &Client,
        node: NodeId,
        tag: T,
        events: mpsc::Sender<(T, PipeEvent)>,
    ) -> Self
    where
        T: Copy + Send + Sync + 'static,
    {
        let (requests, queue) = mpsc::channel(MAX_IN_FLIGHT);
        let client = client.clone();
        let driver = tokio::spawn(async move {
            let events = Events {
                tag,
                sender: events,
            };
            let Err(error) = drive(&client, node, queue, &events).await;
            events.send(PipeEvent::Closed(error)).await;
        });
        Self { requests, driver }
    }

    /// Queues a request. At most [`MAX_IN_FLIGHT`] may be unanswered.
    pub fn send(&self, batches: Vec<Outgoing>) {
        // A closed pipe has a Closed event on its way, which accounts for this request too.
        let full = matches!(
            self.requests.try_send(batches),
            Err(mpsc::error::TrySendError::Full(_))
        );
        assert!(
            !full,
            "more than {MAX_IN_FLIGHT} produce requests are unanswered"
        );
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

struct Events<T> {
    tag: T,
    sender: mpsc::Sender<(T, PipeEvent)>,
}

impl<T: Copy> Events<T> {
    async fn send(&self, event: PipeEvent) {
        // Whoever drops the receiver drops the pipe too.
        let _ = self.sender.send((self.tag, event)).await;
    }
}

/// Until when the broker has asked the client to send nothing.
struct Throttle(Mutex<Instant>);

impl Throttle {
    fn remaining(&self) -> Duration {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .saturating_duration_since(Instant::now())
    }

    fn impose(&self, duration: Duration) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now() + duration;
    }
}

type Sent = (Ticket, Vec<TopicPartition>);
type Never = std::convert::Infallible;

async fn drive<T: Copy>(
    client: &Client,
    node: NodeId,
    mut requests: mpsc::Receiver<Vec<Outgoing>>,
    events: &Events<T>,
) -> Result<Never> {
    let mut connection = client.connect(node).await?;
    connection.measure().await?;
    events.send(PipeEvent::Opened(connection.round_trip)).await;
    let throttle = Throttle(Mutex::new(Instant::now()));
    loop {
        let Connection {
            reader,
            writer,
            renew_at,
            ..
        } = &mut connection;
        let (sent, unanswered) = mpsc::channel(MAX_IN_FLIGHT);
        // The writer is polled first, so that the reader knows of a request before its reply comes.
        let writing = write(writer, *renew_at, &mut requests, sent, &throttle);
        try_join(writing, read(reader, unanswered, events, &throttle)).await?;
        connection.renew().await?;
    }
}

/// Sends requests until the SASL session must be renewed.
async fn write(
    writer: &mut Writer,
    renew_at: Option<Instant>,
    requests: &mut mpsc::Receiver<Vec<Outgoing>>,
    sent: mpsc::Sender<Sent>,
    throttle: &Throttle,
) -> Result<()> {
    let mut renewal = pin!(OptionFuture::from(renew_at.map(sleep_until)));
    loop {
        let request = tokio::select! {
            biased;
            Some(()) = &mut renewal => return Ok(()),
            request = requests.recv() => request,
        };
        let (Some(batches), Ok(slot)) = (request, sent.reserve().await) else {
            return Err(writer
                .peer
                .unreachable("the producer closed the connection"));
        };
        let pause = throttle.remaining();
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let ticket = writer.produce(&batches).await?;
        slot.send((
            ticket,
            batches
                .into_iter()
                .map(|outgoing| outgoing.partition)
                .collect(),
        ));
    }
}

/// Reads replies until the writer has stopped and none is owed.
async fn read<T: Copy>(
    reader: &mut Reader,
    mut unanswered: mpsc::Receiver<Sent>,
    events: &Events<T>,
    throttle: &Throttle,
) -> Result<()> {
    loop {
        let sent = tokio::select! {
            biased;
            sent = unanswered.recv() => sent,
            error = reader.closed() => return Err(error),
        };
        let Some((ticket, partitions)) = sent else {
            return Ok(());
        };
        // A throttling broker reads nothing from the connection for that long.
        let limit = reader.patience() + throttle.remaining();
        let (verdicts, pause) = reader.verdicts(ticket, &partitions, limit).await?;
        throttle.impose(pause);
        events.send(PipeEvent::Answered(verdicts, pause)).await;
    }
}
