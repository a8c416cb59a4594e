//! What a record passes through between a task and Kafka: transforms, their predicates, and converters.
//!
//! Their methods may block, but for no longer than the worker's deadline for a call. An error fails one record,
//! and the connector's `errors.*` settings say what follows.

use bytes::Bytes;

use crate::{Data, Definition, Part, Record, Result, Settings, Text};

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
///
/// ```
/// use klamm_api::{Data, Record, Result, Transform, Verdict};
///
/// /// Keeps the topic's name in a header, for when a later transform changes it.
/// #[derive(Default)]
/// struct KeepTopic;
///
/// impl Transform for KeepTopic {
///     fn apply(&mut self, record: &mut Record) -> Result<Verdict> {
///         let topic = Data::text(&**record.topic());
///         record.headers_mut().push(("topic".into(), topic));
///         Ok(Verdict::Keep)
///     }
/// }
///
/// let mut record = Record::new("orders", Data::default(), Data::default());
/// KeepTopic.apply(&mut record)?;
/// assert_eq!(record.headers()[0].1, Data::text("orders"));
/// # Ok::<(), klamm_api::Error>(())
/// ```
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
    ///
    /// If the record's values fit their schemas before, they must do so afterwards.
    fn apply(&mut self, record: &mut Record) -> Result<Verdict>;

    #[doc(hidden)]
    fn batching(&mut self) -> Option<&mut dyn crate::host::Batching> {
        None
    }
}

/// Chooses the records that a transform is applied to.
///
/// ```
/// use klamm_api::{Data, Predicate, Record, Result};
///
/// #[derive(Default)]
/// struct HasKey;
///
/// impl Predicate for HasKey {
///     fn test(&mut self, record: &Record) -> Result<bool> {
///         Ok(!record.key().value().is_null())
///     }
/// }
///
/// assert!(HasKey.test(&Record::new("orders", Data::text("7"), Data::default()))?);
/// # Ok::<(), klamm_api::Error>(())
/// ```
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

    #[doc(hidden)]
    fn batching(&mut self) -> Option<&mut dyn crate::host::Batching> {
        None
    }
}

/// Turns values into the bytes that Kafka stores, and back.
///
/// ```
/// use klamm_api::{Bytes, Converter, Data, Error, Result, Schema, Text, Value};
///
/// /// Takes only valid UTF-8.
/// #[derive(Default)]
/// struct Strict;
///
/// impl Converter for Strict {
///     fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
///         match data.value() {
///             Value::Null => Ok(None),
///             Value::Text(text) => Ok(Some(text.clone().into_bytes())),
///             other => Err(Error::new(format!("cannot write {}", other.type_name()))),
///         }
///     }
///
///     fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
///         let text = bytes.cloned().map(Text::from_utf8).transpose();
///         Ok(Data::new(Schema::TEXT.optional(), text.map_err(Error::new)?))
///     }
/// }
///
/// assert!(Strict.deserialize("orders", Some(&Bytes::from_static(b"\xff"))).is_err());
/// ```
pub trait Converter {
    /// The settings under the converter's own key.
    fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// Receives those settings, before any value. Validation calls it too, so it should open no connection.
    fn configure(&mut self, _part: Part, _settings: &Settings) -> Result<()> {
        Ok(())
    }

    /// Writes one value for `topic`, in a form that it can read. `None` is Kafka's null.
    fn serialize(&mut self, topic: &str, data: &Data) -> Result<Option<Bytes>>;

    /// Reads one value from `topic`. The bytes may be anything.
    fn deserialize(&mut self, topic: &str, bytes: Option<&Bytes>) -> Result<Data>;

    /// Writes a key or a value, and may change the record's headers, which are already written.
    fn serialize_with_headers(
        &mut self,
        topic: &str,
        data: &Data,
        _headers: &mut Vec<(Text, Option<Bytes>)>,
    ) -> Result<Option<Bytes>> {
        self.serialize(topic, data)
    }

    /// Reads a key or a value, for a format that keeps a part of it in the record's headers.
    fn deserialize_with_headers(
        &mut self,
        topic: &str,
        bytes: Option<&Bytes>,
        _headers: &[(Text, Option<Bytes>)],
    ) -> Result<Data> {
        self.deserialize(topic, bytes)
    }

    /// Writes the value of a header, for a format that depends on its name.
    fn serialize_header(&mut self, topic: &str, _name: &str, data: &Data) -> Result<Option<Bytes>> {
        self.serialize(topic, data)
    }

    /// Reads the value of a header, for a format that depends on its name.
    fn deserialize_header(
        &mut self,
        topic: &str,
        _name: &str,
        bytes: Option<&Bytes>,
    ) -> Result<Data> {
        self.deserialize(topic, bytes)
    }

    /// Whether bytes come out as they went in, so that a [`Batch`](crate::Batch) may bypass this converter.
    fn keeps_bytes(&self) -> bool {
        false
    }

    #[doc(hidden)]
    fn batching(&mut self) -> Option<&mut dyn crate::host::Batching> {
        None
    }
}
