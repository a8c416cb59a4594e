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
//! Each trait has an example. A binary gets its plugins through `klamm::run`, which builds them with [`Default`].
//!
//! Records hold [`Data`]: a [`Value`], and perhaps its [`Schema`]. A plugin describes its [`Settings`] with
//! [`Definition`]s, and its [`Error`]s say whether a call is worth repeating. [`Batch`], [`Route`], [`Receipt`] and
//! [`Budget`] matter only to a source that copies whole Kafka batches.
//!
//! Every connector and every task is built, called and dropped on a thread of its own, inside a single-threaded
//! Tokio runtime. No plugin needs to be `Send`, and blocking stalls only the plugin itself.
//!
//! # Testing
//!
//! The feature `conformance` adds the module of that name, which runs a plugin in memory and checks its contract.
//!
//! # Stability
//!
//! Later releases may add items, variants to the enums, and methods with defaults to the traits. What these docs
//! do not show belongs to the worker, and may change in any release. The only types and macros of other crates here
//! are [`Bytes`] and [`macro@async_trait`].

#![warn(missing_docs, missing_debug_implementations)]

mod batch;
mod budget;
mod chain;
#[allow(missing_docs, reason = "only `host` shows these")]
mod chained;
#[cfg(feature = "conformance")]
pub mod conformance;
mod connector;
mod context;
mod data;
mod definition;
mod error;
#[allow(missing_docs, reason = "only `host` shows these")]
mod examined;
#[allow(missing_docs, reason = "only `host` shows these")]
mod foreign;
#[doc(hidden)]
pub mod host;
mod position;
mod provider;
mod record;
mod settings;
mod sink;
mod source;
mod transaction;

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
pub use transaction::{Boundary, ExactlyOnce, Transactions};
