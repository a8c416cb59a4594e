//! TLS from Java's `ssl.*` settings and key stores. Internal to Klamm, with no stable API.
//!
//! Parsing reads no file. The stores are read for each new connection, and opened again if they have changed.

mod client;
mod explain;
mod identity;
mod options;
mod renewal;
mod server;
mod store;
mod trust;

pub use client::{ClientTls, ConnectError};
pub use explain::explain;
pub use options::KEYS;
pub use server::ServerTls;
pub use trust::trusted_certificates;
