//! A Java service for the traits whose methods block. It cannot call back, and so needs only one thread.

use std::io::{self, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytes::Buf;
use klamm_api::host::Scope;
use klamm_api::{Error, Result};

use crate::frame::{Frame, Kind, Message};
use crate::process::Seat;
use crate::{Hosts, Opening};

/// Dropping it closes the service without waiting.
pub struct Blocking {
    socket: BufReader<UnixStream>,
    seat: Seat,
    patience: Duration,
    /// After a call without a whole reply, no later reply could be trusted.
    broken: Option<Error>,
}

impl Blocking {
    pub fn open(hosts: &Hosts, scope: &Scope, opening: Opening) -> Result<Self> {
        let (seat, socket) = hosts.connect(scope, opening, true)?;
        let patience = hosts.settings.call_timeout;
        let mut own = Self {
            socket: BufReader::new(socket),
            seat,
            patience,
            broken: None,
        };
        own.set_deadline(patience)?;
        own.reply("its construction").map(|_| own)
    }

    /// For the later calls, in place of the worker's deadline for a call.
    pub fn set_deadline(&mut self, patience: Duration) -> Result<()> {
        self.patience = patience.max(Duration::from_millis(1));
        let socket = self.socket.get_ref();
        socket.set_read_timeout(Some(self.patience))?;
        Ok(socket.set_write_timeout(Some(self.patience))?)
    }

    /// Whether the JVM has gone, or has not answered.
    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    pub fn call(&mut self, op: &str, message: impl Into<Message>) -> Result<Message> {
        self.broken.clone().map_or(Ok(()), Err)?;
        let mut frame = Frame::request(Kind::Call, 0, ("", op), message.into()).encode()?;
        match self
            .socket
            .get_ref()
            .write_all(&frame.copy_to_bytes(frame.remaining()))
        {
            Ok(()) => self.reply(op),
            Err(error) => Err(self.break_off(op, &error)),
        }
    }

    fn reply(&mut self, op: &str) -> Result<Message> {
        match Frame::read(&mut self.socket) {
            Ok(frame) => frame.into_outcome(),
            Err(error) => Err(self.break_off(op, &error)),
        }
    }

    fn break_off(&mut self, op: &str, error: &io::Error) -> Error {
        self.seat.give_up();
        _ = self.socket.get_ref().shutdown(std::net::Shutdown::Both);
        let cause = match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Error::new(format!(
                "a Java plugin did not return from {op} within {} ms",
                self.patience.as_millis()
            )),
            _ => self.seat.jvm.explain(error),
        };
        self.broken.insert(cause).clone()
    }
}
