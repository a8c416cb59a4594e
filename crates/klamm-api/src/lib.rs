//! The interface between Klamm and its plugins.
//!
//! | To | Implement |
//! |---|---|
//! | Bring records into Kafka | [`Connector`] and [`SourceTask`] |
//! | Take records out of Kafka | [`Connector`] and [`SinkTask`] |
//! | Change, drop or choose records on the way | [`Transform`], [`Predicate`] |
//! | Support a serialisation format | [`Converter`] |
//! | Look up secrets | [`ConfigProvider`] |
//!
//! Every connector and every task is built, called and dropped on a thread of its own, inside a single-threaded
//! Tokio runtime. No plugin needs to be `Send`, and blocking stalls only the plugin itself.
//!
//! Later releases may add variants to the enums, and methods with defaults to the traits.

#![warn(missing_docs)]

mod batch;
mod budget;
mod chain;
mod connector;
mod context;
mod data;
mod definition;
mod error;
#[doc(hidden)]
pub mod host;
mod position;
mod provider;
mod record;
mod settings;
mod sink;
mod source;

pub use async_trait::async_trait;
pub use batch::{Batch, Receipt, Route, Run};
pub use budget::{Budget, Permit};
pub use bytes::Bytes;
pub use chain::{Converter, Predicate, Transform, Verdict};
pub use connector::Connector;
pub use context::{ConnectorContext, Report, SourceContext};
pub use data::{
    Data, Decimal, Kind, Logical, MAX_DEPTH, Map, Schema, Struct, StructField, Text, Value,
};
pub use definition::{Definition, Form, Importance, SettingType, Width};
pub use error::{Error, Result};
pub use position::{Field, SourceOffset, SourcePartition};
pub use provider::ConfigProvider;
pub use record::{Part, Record, SerializedRecord};
pub use settings::{SettingError, Settings};
pub use sink::{Offsets, SinkContext, SinkRecord, SinkTask, TopicPartition};
pub use source::{Feedback, Output, SourceTask};
