//! What a record passes through between a task and Kafka: transforms, their predicates, and converters.
//!
//! Their methods may block, but for no longer than the worker's deadline for a call. An error fails one record,
//! and the connector's `errors.*` settings say what follows.

use bytes::Bytes;

use crate::{Data, Definition, Part, Record, Result, Settings};

/// What becomes of a record after a [`Transform`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It goes on.
    Keep,
    /// It is left out on purpose, which is no error.
    Drop,
}

/// Changes or drops single records.
pub trait Transform {
    /// The settings under the transform's own prefix.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Receives those settings, before any record.
    fn configure(&mut self, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    /// Changes the record in place. After a retriable error it gets the record again, so leave it unchanged then.
    fn apply(&mut self, record: &mut Record) -> Result<Verdict>;
}

/// Chooses the records that a transform is applied to.
pub trait Predicate {
    /// The settings under the predicate's own prefix.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Receives those settings, before any record.
    fn configure(&mut self, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    /// Whether the record, as earlier transforms left it, is chosen.
    fn test(&mut self, record: &Record) -> Result<bool>;
}

/// Turns values into the bytes that Kafka stores, and back.
pub trait Converter {
    /// The settings under the converter's own key.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Receives those settings, before any value. Validation calls it too, so it should open no connection.
    fn configure(&mut self, _part: Part, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    /// Writes one value for `topic`. `None` is Kafka's null.
    fn serialize(&mut self, topic: &str, data: &Data) -> Result<Option<Bytes>>;

    /// Reads one value from `topic`. The bytes may be anything.
    fn deserialize(&mut self, topic: &str, bytes: Option<&Bytes>) -> Result<Data>;

    /// Whether bytes come out as they went in, so that a [`Batch`](crate::Batch) may bypass this converter.
    fn keeps_bytes(&self) -> bool {
        false
    }
}
