//! What travels on a session's socket.
//!
//! A frame is a head of 13 bytes, JSON, and bytes. The head has the kind, a number that pairs a call with its reply,
//! and the lengths of the other two. Calls have `{"op", "lane", "args"}` as their JSON.

use std::io::{self, Read};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use klamm_api::{Error, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};

/// For the JSON and the bytes together.
pub const MAX_FRAME_BYTES: usize = 65 << 20;
const HEAD_BYTES: usize = 13;

#[derive(Debug, Clone, Default)]
pub struct Message {
    pub json: Value,
    pub bytes: Bytes,
}

impl From<Value> for Message {
    fn from(json: Value) -> Self {
        let bytes = Bytes::new();
        Self { json, bytes }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Call,
    Tell,
    Reply,
    Failure,
}

#[derive(Debug)]
pub struct Frame {
    pub kind: Kind,
    pub id: u32,
    pub message: Message,
}

impl Frame {
    pub fn request(kind: Kind, id: u32, (lane, op): (&str, &str), mut message: Message) -> Self {
        message.json = json!({"op": op, "lane": lane, "args": message.json});
        Self { kind, id, message }
    }

    pub fn answer(id: u32, outcome: Result<Message>) -> Self {
        let (kind, message) = match outcome {
            Ok(message) => (Kind::Reply, message),
            Err(error) => (Kind::Failure, json!({"message": error.to_string()}).into()),
        };
        Self { kind, id, message }
    }

    /// The operation that a request names, and its arguments.
    pub fn into_request(mut self) -> (String, Message) {
        let mut field = |name| self.message.json.get_mut(name).map(Value::take);
        let (op, json) = (field("op"), field("args").unwrap_or_default());
        let op = op.as_ref().and_then(Value::as_str).unwrap_or_default();
        (
            op.into(),
            Message {
                json,
                ..self.message
            },
        )
    }

    pub fn into_outcome(self) -> Result<Message> {
        match self.kind {
            Kind::Reply => Ok(self.message),
            _ => Err(crate::error(&self.message.json)),
        }
    }

    pub fn encode(self) -> Result<impl Buf + use<>> {
        let (json, bytes) = (self.message.json.to_string(), self.message.bytes);
        if json.len() + bytes.len() > MAX_FRAME_BYTES {
            return Err(Error::new(too_large(json.len() + bytes.len())));
        }
        let mut head = BytesMut::with_capacity(HEAD_BYTES + json.len());
        head.put_u8(self.kind as u8);
        for number in [self.id, json.len() as u32, bytes.len() as u32] {
            head.put_u32(number);
        }
        head.put(json.as_bytes());
        Ok(head.chain(bytes))
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut head = [0; HEAD_BYTES];
        input.read_exact(&mut head)?;
        let head = Head::parse(&head)?;
        let mut body = Vec::with_capacity(head.length);
        if input.take(head.length as u64).read_to_end(&mut body)? < head.length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        head.finish(body.into())
    }

    /// Not cancel safe.
    pub async fn receive(input: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut head = [0; HEAD_BYTES];
        input.read_exact(&mut head).await?;
        let head = Head::parse(&head)?;
        let mut body = BytesMut::with_capacity(head.length).limit(head.length);
        while body.has_remaining_mut() {
            if input.read_buf(&mut body).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        head.finish(body.into_inner().freeze())
    }
}

struct Head {
    kind: Kind,
    id: u32,
    json_length: usize,
    length: usize,
}

impl Head {
    fn parse(mut head: &[u8]) -> io::Result<Self> {
        let kinds = [Kind::Call, Kind::Tell, Kind::Reply, Kind::Failure];
        let kind = kinds.get(usize::from(head.get_u8()));
        let kind = *kind.ok_or_else(|| invalid("a frame of an unknown kind".into()))?;
        let (id, json_length) = (head.get_u32(), head.get_u32() as usize);
        match json_length.saturating_add(head.get_u32() as usize) {
            length if length > MAX_FRAME_BYTES => Err(invalid(too_large(length))),
            length => Ok(Self {
                kind,
                id,
                json_length,
                length,
            }),
        }
    }

    fn finish(self, mut bytes: Bytes) -> io::Result<Frame> {
        let json = serde_json::from_slice(&bytes.split_to(self.json_length));
        let json = json.map_err(|_| invalid("a frame that is not JSON".into()))?;
        Ok(Frame {
            kind: self.kind,
            id: self.id,
            message: Message { json, bytes },
        })
    }
}

fn too_large(length: usize) -> String {
    format!(
        "a message of {length} bytes, where at most {MAX_FRAME_BYTES} can pass between Klamm and a JVM"
    )
}

fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_reads_back_and_a_damaged_one_is_an_error() {
        let message = Message {
            json: json!([1]),
            bytes: "abc".into(),
        };
        let mut encoded = Frame::request(Kind::Tell, 7, ("", "go"), message)
            .encode()
            .unwrap();
        let whole = encoded.copy_to_bytes(encoded.remaining());
        let frame = Frame::read(&mut &whole[..]).unwrap();
        assert_eq!((frame.kind, frame.id), (Kind::Tell, 7));
        let (op, message) = frame.into_request();
        assert_eq!(
            (&*op, message.json, &*message.bytes),
            ("go", json!([1]), &b"abc"[..])
        );
        for end in 0..whole.len() {
            assert!(Frame::read(&mut &whole[..end]).is_err());
        }
        for at in [0, 5, 9, HEAD_BYTES] {
            let mut damaged = whole.to_vec();
            damaged[at] = 0xff;
            assert_eq!(
                Frame::read(&mut &damaged[..]).unwrap_err().kind(),
                io::ErrorKind::InvalidData
            );
        }
    }

    #[test]
    fn fuzz_frames() {
        let thrown = json!({"class": "java.io.IOException", "message": "why", "trace": "at", "retriable": true});
        let samples = [Kind::Call, Kind::Failure].map(|kind| {
            let mut frame = Frame::request(kind, 7, ("", "go"), thrown.clone().into());
            frame.message.bytes = "abc".into();
            if kind == Kind::Failure {
                frame.message.json = thrown.clone();
            }
            let mut encoded = frame.encode().unwrap();
            encoded.copy_to_bytes(encoded.remaining())
        });
        klamm_fuzz::fuzz_within(MAX_FRAME_BYTES + 4096, &samples, |mut input| {
            Frame::read(&mut input).map(|frame| match frame.kind {
                Kind::Call | Kind::Tell => drop(frame.into_request()),
                _ => drop(frame.into_outcome()),
            })
        });
    }
}
