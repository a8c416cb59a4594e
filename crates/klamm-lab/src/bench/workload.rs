//! The workloads and their targets.

use std::time::Duration;

use klamm_testkit::Codec;

use crate::feed::Shape;

pub const BACKLOG_BYTES: u64 = 1_000_000_000;

pub const MEMORY_LIMIT_MIB: f64 = 100.0;
pub const TIMES_LESS_MEMORY: f64 = 8.0;
pub const TIMES_SOONER: f64 = 5.0;
/// The most that passing plaintext batches should cost.
pub const TIMES_FLOOR: f64 = 2.0;
pub const SHARE_OF_UNDELAYED: f64 = 0.5;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Source,
    Target,
}

/// A proxy between the mirror and one cluster.
#[derive(Clone, Copy, PartialEq)]
pub struct Link {
    pub side: Side,
    pub round_trip: Duration,
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// How many times better than tuned MM2 Klamm should be.
    Peer { cpu: f64, throughput: f64 },
    /// Klamm should keep [`SHARE_OF_UNDELAYED`] of its throughput on the same link without delay.
    Distance,
}

pub struct Workload {
    pub name: &'static str,
    pub title: &'static str,
    pub shape: Shape,
    pub link: Option<Link>,
    /// Whether the mirror reaches both clusters over TLS.
    pub tls: bool,
    pub goal: Goal,
    /// Tuned MM2's `batch.size`. It needs a buffer of that size for each partition.
    pub tuned_batch_bytes: u32,
    /// Less than [`BACKLOG_BYTES`] where default MM2 would take minutes.
    pub default_backlog_bytes: u64,
}

pub const USUAL: Workload = Workload {
    name: "lz4",
    title: "64 records a batch",
    shape: Shape::USUAL,
    link: None,
    tls: false,
    goal: against_peer(15.0, 2.0),
    tuned_batch_bytes: 524_288,
    default_backlog_bytes: BACKLOG_BYTES,
};

const fn against_peer(cpu: f64, throughput: f64) -> Goal {
    Goal::Peer { cpu, throughput }
}

const fn link(side: Side, round_trip_ms: u64) -> Option<Link> {
    let round_trip = Duration::from_millis(round_trip_ms);
    Some(Link { side, round_trip })
}

pub const ALL: &[Workload] = &[
    USUAL,
    Workload {
        name: "zstd",
        title: "zstd, 64 a batch",
        shape: Shape {
            codec: Codec::Zstd,
            ..Shape::USUAL
        },
        goal: against_peer(30.0, 2.0),
        ..USUAL
    },
    Workload {
        name: "uncompressed",
        title: "Uncompressed, 64 a batch",
        shape: Shape {
            codec: Codec::None,
            ..Shape::USUAL
        },
        goal: against_peer(6.0, 1.5),
        ..USUAL
    },
    Workload {
        name: "small-records",
        title: "100-byte records, 500 a batch",
        shape: Shape {
            value_bytes: 100,
            batch_records: 500,
            ..Shape::USUAL
        },
        goal: against_peer(40.0, 4.0),
        ..USUAL
    },
    Workload {
        name: "one-partition",
        title: "One partition, 16 a batch",
        shape: Shape {
            partitions: 1,
            batch_records: 16,
            ..Shape::USUAL
        },
        goal: against_peer(2.0, 1.2),
        ..USUAL
    },
    Workload {
        name: "one-record",
        title: "One record a batch",
        shape: Shape {
            batch_records: 1,
            ..Shape::USUAL
        },
        goal: against_peer(2.0, 1.2),
        ..USUAL
    },
    Workload {
        name: "many-partitions",
        title: "1,000 partitions, 16 a batch",
        shape: Shape {
            partitions: 1000,
            batch_records: 16,
            ..Shape::USUAL
        },
        goal: against_peer(15.0, 1.2),
        tuned_batch_bytes: 65_536,
        ..USUAL
    },
    Workload {
        name: "tls",
        title: "TLS to both clusters, 64 a batch",
        tls: true,
        goal: against_peer(10.0, 2.0),
        ..USUAL
    },
    Workload {
        name: "wan",
        title: "50 ms round trip to the target, 64 a batch",
        link: link(Side::Target, 50),
        goal: against_peer(2.0, 1.0),
        default_backlog_bytes: 30_000_000,
        ..USUAL
    },
    Workload {
        name: "far-source",
        title: "100 ms round trip to the source, 64 a batch",
        link: link(Side::Source, 100),
        goal: Goal::Distance,
        ..USUAL
    },
    Workload {
        name: "far-target",
        title: "100 ms round trip to the target, 64 a batch",
        link: link(Side::Target, 100),
        goal: Goal::Distance,
        ..USUAL
    },
];
