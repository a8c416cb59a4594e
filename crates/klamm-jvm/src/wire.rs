//! The flat binary form of batches: big-endian integers, and byte strings after a length that is -1 for null.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use klamm_api::{Error, Result};

#[derive(Default)]
pub struct Writer(BytesMut);

impl Writer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(BytesMut::with_capacity(bytes))
    }

    pub fn int8(&mut self, value: i8) {
        self.0.put_i8(value);
    }

    pub fn int32(&mut self, value: i32) {
        self.0.put_i32(value);
    }

    pub fn int64(&mut self, value: i64) {
        self.0.put_i64(value);
    }

    /// Anything too long for its length is too long for a frame too.
    pub fn bytes(&mut self, value: Option<&[u8]>) {
        self.int32(value.map_or(-1, |own| own.len() as i32));
        self.0.put_slice(value.unwrap_or_default());
    }

    pub fn text(&mut self, value: &str) {
        self.bytes(Some(value.as_bytes()));
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn finish(self) -> Bytes {
        self.0.freeze()
    }
}

pub struct Reader(Bytes);

fn damaged<E>(_: E) -> Error {
    Error::new("the JVM has sent damaged data")
}

impl Reader {
    pub fn new(bytes: Bytes) -> Self {
        Self(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn remaining(&self) -> usize {
        self.0.len()
    }

    pub fn int8(&mut self) -> Result<i8> {
        self.0.try_get_i8().map_err(damaged)
    }

    pub fn int32(&mut self) -> Result<i32> {
        self.0.try_get_i32().map_err(damaged)
    }

    pub fn int64(&mut self) -> Result<i64> {
        self.0.try_get_i64().map_err(damaged)
    }

    /// A number of items that follow, each of at least one byte. It is therefore safe to allocate for.
    pub fn count(&mut self) -> Result<usize> {
        let count = usize::try_from(self.int32()?).map_err(damaged)?;
        (count <= self.0.len())
            .then_some(count)
            .ok_or_else(|| damaged(()))
    }

    /// Shares the frame's memory.
    pub fn bytes(&mut self) -> Result<Option<Bytes>> {
        match usize::try_from(self.int32()?) {
            Err(_) => Ok(None),
            Ok(length) if length <= self.0.len() => Ok(Some(self.0.split_to(length))),
            Ok(_) => Err(damaged(())),
        }
    }

    /// Null is an error.
    pub fn text(&mut self) -> Result<String> {
        let bytes = self.bytes()?.ok_or_else(|| damaged(()))?;
        String::from_utf8(bytes.into()).map_err(damaged)
    }
}
