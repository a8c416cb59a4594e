//! A Kafka client that works on raw record batches. Internal to Klamm, with no stable API.
//!
//! A [`Client`] makes single requests and leaves retries to its caller, except where a function says
//! otherwise. Bulk data has connections of its own: a [`Fetcher`] or a [`Pipe`].

mod acls;
mod admin;
mod alter;
mod brokers;
mod client;
mod config;
mod connection;
mod consumer;
mod decode;
mod denial;
mod detour;
mod error;
mod fetch;
mod group;
mod isolation;
mod log;
mod metadata;
mod offsets;
mod pack;
mod partitioner;
mod peer;
mod pipe;
mod produce;
mod retry;
mod rights;
mod sasl;
mod transaction;
mod transport;
mod window;

pub use acls::{Acl, Operation, PatternType, Permission, ResourceType};
pub use admin::{ConfigEntry, ConfigOrigin, NewTopic, ensure_topic};
pub use alter::Alteration;
pub use brokers::GroupState;
pub use client::Client;
pub use config::{ClientConfig, is_connection_key, security_keys};
pub use consumer::{
    Change, Chunk, CommitNews, Confirmation, Consumer, ConsumerOptions, Content, Controls, Feed,
    GroupView, Subscription,
};
pub use denial::Reasons;
pub use detour::{Detour, FOLLOWER_BEHIND, Rack, warn_of_follower};
pub use error::{Code, Error, Result};
pub use fetch::{FetchLimits, FetchPosition, Fetched, FetchedPartition, Fetcher};
pub use group::{
    Advance, Commit, Commits, Coordinator, GroupAdmin, GroupListing, GroupOptions, Join, PerGroup,
    Position, Seat,
};
pub use isolation::{Fate, Isolation, TransactionFilter};
pub use log::{
    LogPlace, LogRecord, LogTable, LogTail, LogWriter, WriteFailure, ensure_compacted, read_log,
    rehearse_compacted,
};
pub use metadata::{
    Leader, MAX_TOPIC_BYTES, Metadata, NodeId, Topic, TopicId, TopicPartition, is_topic_name,
};
pub use offsets::{Bound, EpochEnd};
pub use pack::Packer;
pub use partitioner::partition_for_key;
pub use pipe::{Pipe, PipeEvent};
pub use produce::{Outgoing, Refusal, Verdict, now_ms};
pub use retry::{Backoff, retry};
pub use rights::Right;
pub use transaction::{CommitFailure, Incarnation, Joined, Transactor};
pub use window::{MAX_IN_FLIGHT, Step, Surprise, Window};
