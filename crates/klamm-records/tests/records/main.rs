//! Tests through the public API, in one binary to keep linking short.

mod batches;
mod building;
mod codecs;
mod damage;
mod java;
mod legacy;
mod stamping;
mod support;
