//! The records of the summary topic: for each node a head, and pages with its tasks' rows.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// A connector, its task, and a number from 0.
pub(super) type PageId = (String, usize, usize);

#[derive(Serialize, Deserialize)]
pub(super) struct Key {
    pub group: String,
    pub node: String,
    /// `None` for the head.
    pub page: Option<PageId>,
}

impl Key {
    pub fn bytes(group: &str, node: &str, page: Option<&PageId>) -> Bytes {
        let key = Self {
            group: group.into(),
            node: node.into(),
            page: page.cloned(),
        };
        serde_json::to_vec(&key).expect("plain data").into()
    }
}

#[derive(Serialize, Deserialize)]
struct Value<T> {
    version: u32,
    data: T,
}

pub(super) fn encode(data: &impl Serialize) -> Bytes {
    let version = VERSION;
    let value = serde_json::to_vec(&Value { version, data });
    value.expect("plain data").into()
}

/// `None` for an unknown version, as for damage.
pub(super) fn decode<T: DeserializeOwned>(value: &[u8]) -> Option<T> {
    let value: Value<T> = serde_json::from_slice(value).ok()?;
    (value.version == VERSION).then_some(value.data)
}
