//! A Java service, called from a plugin's thread. Both sides keep reading while a call is under way.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::rc::Rc;

use klamm_api::host::Scope;
use klamm_api::{Error, Result, async_trait};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, spawn_local};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::frame::{Frame, Kind, Message};
use crate::process::Seat;
use crate::{Hosts, Opening};

/// Frames that wait for the socket, and requests from Java that are being served.
const MOST_QUEUED: usize = 64;
const MOST_ASKED: usize = 1024;

/// Serves what Java asks of the worker.
#[async_trait(?Send)]
pub trait Handler {
    /// A one-way message. It is heard before any reply that Java sent after it.
    fn told(&self, _op: &str, _message: Message) {}

    async fn asked(&self, op: &str, _message: Message) -> Result<Message> {
        Err(Error::new(format!("the worker does not serve {op} here")))
    }
}

impl Handler for () {}

/// Dropping the last clone closes the service without waiting.
#[derive(Clone)]
pub struct Session {
    shared: Rc<Shared>,
    _driver: Rc<AbortOnDropHandle<()>>,
}

type Encoded = Box<dyn bytes::Buf>;

struct Shared {
    seat: Seat,
    outbox: mpsc::Sender<Encoded>,
    last_call: Cell<u32>,
    pending: RefCell<HashMap<u32, oneshot::Sender<Result<Message>>>>,
    cause: RefCell<Option<Error>>,
    lost: CancellationToken,
}

impl Session {
    /// Needs a `LocalSet`. Blocks while a JVM starts.
    pub async fn open(
        hosts: &Hosts,
        scope: &Scope,
        opening: Opening,
        handler: impl Handler + 'static,
    ) -> Result<Self> {
        let (seat, socket) = hosts.connect(scope, opening, false)?;
        socket.set_nonblocking(true)?;
        let (input, output) = UnixStream::from_std(socket)?.into_split();
        let ((outbox, queued), (answer, built)) = (mpsc::channel(MOST_QUEUED), oneshot::channel());
        let shared = Rc::new(Shared {
            seat,
            outbox,
            last_call: Cell::new(0),
            pending: RefCell::new([(0, answer)].into()),
            cause: RefCell::default(),
            lost: CancellationToken::new(),
        });
        let own = shared.clone();
        let driver = spawn_local(async move {
            let error = tokio::select! {
                error = own.read(input, Rc::new(handler)) => error,
                error = write(output, queued) => error,
            };
            own.cause.replace(Some(own.seat.jvm.explain(&error)));
            own.lost.cancel();
        });
        let session = Self {
            shared,
            _driver: Rc::new(AbortOnDropHandle::new(driver)),
        };
        session.outcome(built).await.map(|_| session)
    }

    /// Runs on the service's main thread, after the calls before it. If it is cancelled, Java still runs it.
    pub async fn call(&self, op: &str, message: impl Into<Message>) -> Result<Message> {
        self.call_on("", op, message).await
    }

    /// The same on the service's thread of this name.
    pub async fn call_on(
        &self,
        lane: &str,
        op: &str,
        message: impl Into<Message>,
    ) -> Result<Message> {
        let shared = &self.shared;
        let id = shared.last_call.get().wrapping_add(1);
        shared.last_call.set(id);
        let frame = Frame::request(Kind::Call, id, (lane, op), message.into()).encode()?;
        let slot = shared.outbox.reserve().await;
        let (answer, reply) = oneshot::channel();
        if let Ok(slot) = slot {
            shared.pending.borrow_mut().insert(id, answer);
            slot.send(Box::new(frame));
        }
        self.outcome(reply).await
    }

    /// The same without a reply. What it throws is only logged.
    pub async fn tell(&self, lane: &str, op: &str, message: impl Into<Message>) -> Result<()> {
        let frame = Frame::request(Kind::Tell, 0, (lane, op), message.into()).encode()?;
        match self.shared.outbox.send(Box::new(frame)).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.lost().await),
        }
    }

    /// Completes once the JVM has ended, with the cause.
    pub async fn lost(&self) -> Error {
        self.shared.lost.cancelled().await;
        self.shared.cause.borrow().clone().expect("it is set first")
    }

    /// Closes the service, which can still ask things meanwhile. If that takes too long, the JVM is killed.
    pub async fn finish(&self) -> Result<()> {
        self.shared.seat.give_up();
        self.call(crate::CLOSE, Message::default()).await.map(drop)
    }

    async fn outcome(&self, reply: oneshot::Receiver<Result<Message>>) -> Result<Message> {
        tokio::select! {
            biased;
            Ok(outcome) = reply => outcome,
            cause = self.lost() => Err(cause),
        }
    }
}

impl Shared {
    async fn read(&self, input: OwnedReadHalf, handler: Rc<impl Handler + 'static>) -> io::Error {
        let (mut input, mut serving) = (BufReader::new(input), JoinSet::new());
        loop {
            let frame = match Frame::receive(&mut input).await {
                Ok(frame) => frame,
                Err(error) => return error,
            };
            let (kind, id) = (frame.kind, frame.id);
            if matches!(kind, Kind::Reply | Kind::Failure) {
                let caller = self.pending.borrow_mut().remove(&id);
                caller
                    .into_iter()
                    .zip([frame])
                    .for_each(|(own, frame)| _ = own.send(frame.into_outcome()));
                continue;
            }
            let (op, message) = frame.into_request();
            if kind == Kind::Tell {
                handler.told(&op, message);
                continue;
            }
            while serving.try_join_next().is_some() {}
            if serving.len() >= MOST_ASKED {
                serving.join_next().await;
            }
            let (handler, outbox) = (handler.clone(), self.outbox.clone());
            serving.spawn_local(async move {
                let answer = Frame::answer(id, handler.asked(&op, message).await).encode();
                if let Ok(frame) = answer.or_else(|error| Frame::answer(id, Err(error)).encode()) {
                    _ = outbox.send(Box::new(frame)).await;
                }
            });
        }
    }
}

async fn write(mut output: OwnedWriteHalf, mut queued: mpsc::Receiver<Encoded>) -> io::Error {
    while let Some(mut frame) = queued.recv().await {
        if let Err(error) = output.write_all_buf(&mut frame).await {
            return error;
        }
    }
    io::ErrorKind::BrokenPipe.into()
}
