//! The interface between Klamm and its plugins.
//!
//! A [`SourceConnector`] divides work into [`SourceTask`]s. A task yields typed records, serialised
//! records, or whole Kafka [`Batch`]es, and hears through its [`Feedback`] what the target stored.

#![warn(missing_docs)]

mod batch;
mod budget;
mod chain;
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
mod source;

pub use async_trait::async_trait;
pub use batch::{Batch, Receipt, Route, Run};
pub use budget::{Budget, Permit};
pub use bytes::Bytes;
pub use chain::{Converter, Transform};
pub use context::{ConnectorContext, Report, TaskContext};
pub use data::{Data, Kind, Schema, Value};
pub use definition::{Definition, Form, Importance, SettingType, Width};
pub use error::{Error, Result};
pub use position::{Field, SourceOffset, SourcePartition};
pub use provider::ConfigProvider;
pub use record::{Part, Record, SerializedRecord, TypedRecord};
pub use settings::{SettingError, Settings};
pub use source::{Feedback, Output, SourceConnector, SourceTask};
