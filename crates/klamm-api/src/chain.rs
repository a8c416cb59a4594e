//! What a record passes through on its way to Kafka: transforms, then converters.

use bytes::Bytes;

use crate::{Data, Definition, Part, Result, Settings, TypedRecord};

/// Changes or drops single records.
pub trait Transform {
    /// The settings under the transform's own prefix.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Receives those settings, before any record.
    fn configure(&mut self, settings: &Settings) -> Result<()>;

    /// `None` drops the record.
    fn apply(&mut self, record: TypedRecord) -> Result<Option<TypedRecord>>;
}

/// Turns values into the bytes that Kafka stores.
pub trait Converter {
    /// The settings under the converter's own key.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Receives those settings, before any value.
    fn configure(&mut self, _part: Part, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    /// Serialises one value for `topic`. `None` is Kafka's null.
    fn serialize(&mut self, topic: &str, data: Data) -> Result<Option<Bytes>>;

    /// Whether bytes come out as they went in, so that a [`Batch`](crate::Batch) may bypass this converter.
    fn keeps_bytes(&self) -> bool {
        false
    }
}
