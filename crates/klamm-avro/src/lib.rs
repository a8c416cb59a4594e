//! Avro in Confluent's wire format, with its schemas in a registry.
//!
//! | Module | Job |
//! |---|---|
//! | `schema` | Avro schemas, compiled to tables that the other modules walk |
//! | `mapping` | Connect's schemas to Avro's, and back |
//! | `datum` | Values to bytes, bytes to values, and bytes from one schema to another |
//! | `registry` | The registry's API |
//! | `writer`, `reader` | All that is worked out once for a topic and a schema |

mod cache;
mod config;
mod converter;
mod datum;
mod definitions;
mod mapping;
mod reader;
mod registry;
mod schema;
mod subject;
mod unsupported;
mod writer;

pub use converter::AvroConverter;
