//! Long-lived clusters that the tests of one process share.
//!
//! Tests keep apart by their names for topics and cluster aliases. A test that stops a broker or
//! changes one's settings starts a cluster of its own.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Cluster, Version};

/// The shared one-broker cluster to mirror from. Do not stop its broker.
pub fn source() -> &'static Cluster {
    source_of(Version::CURRENT)
}

/// The shared one-broker cluster of this release to mirror from. Do not stop its broker.
pub fn source_of(version: Version) -> &'static Cluster {
    static SOURCES: [OnceLock<Cluster>; 4] = [const { OnceLock::new() }; 4];
    SOURCES[version as usize].get_or_init(|| Cluster::builder().version(version).start())
}

/// The shared one-broker cluster to mirror to. Do not stop its broker.
pub fn target() -> &'static Cluster {
    static TARGET: OnceLock<Cluster> = OnceLock::new();
    TARGET.get_or_init(|| Cluster::builder().start())
}

/// `stem` with a suffix of digits that makes it unique in this process. No result is a prefix of
/// another with the same stem, so `NAME.*` is a safe filter.
pub fn unique(stem: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{stem}{:05}", NEXT.fetch_add(1, Ordering::Relaxed))
}
