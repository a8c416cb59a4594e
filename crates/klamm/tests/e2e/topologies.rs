//! Three clusters in each of the usual shapes, with heartbeats, judged by Java's client library.

use std::collections::BTreeSet;
use std::process::Command;
use std::thread;

use klamm_testkit::{
    Cluster, Isolation, Klamm, MirrorClient, Process, ScratchDir, assert_copied, records, unique,
    wait_until,
};
use serde_json::Value;

use crate::support::{klamm, stop};
use crate::worker::rig::list;

const ALIASES: [&str; 3] = ["A", "B", "C"];
const IDENTITY: &str = "org.apache.kafka.connect.mirror.IdentityReplicationPolicy";

struct Shape {
    flows: &'static str,
    keeps_names: bool,
    /// For each cluster, the ways by which topics reach it: the clusters that they have left, the latest first.
    arrivals: [&'static str; 3],
}

const SHAPES: [Shape; 5] = [
    // Active/active, with a standby behind one side.
    Shape::new("A->B B->A B->C", ["B", "A", "B B.A"]),
    // Fan-out.
    Shape::new("A->B A->C", ["", "A", "A"]),
    // Fan-in, under the topics' own names.
    Shape {
        keeps_names: true,
        ..Shape::new("A->C B->C", ["", "", "A B"])
    },
    // A chain.
    Shape::new("A->B B->C", ["", "A", "B B.A"]),
    // Active everywhere.
    Shape::new(
        "A->B A->C B->A B->C C->A C->B",
        ["B C B.C C.B", "A C A.C C.A", "A B A.B B.A"],
    ),
];

impl Shape {
    const fn new(flows: &'static str, arrivals: [&'static str; 3]) -> Self {
        Self {
            flows,
            keeps_names: false,
            arrivals,
        }
    }

    fn properties(&self, clusters: &[Cluster; 3]) -> String {
        let mut lines = vec!["clusters=A,B,C\nrefresh.topics.interval.seconds=1".to_owned()];
        for stem in [
            "",
            "heartbeats.topic.",
            "checkpoints.topic.",
            "offset-syncs.topic.",
            "offset.storage.",
        ] {
            lines.push(format!("{stem}replication.factor=1"));
        }
        lines.push("offset.storage.partitions=1\nstatus.storage.partitions=1".into());
        for (alias, cluster) in ALIASES.iter().zip(clusters) {
            lines.push(format!("{alias}.bootstrap.servers={}", cluster.bootstrap()));
        }
        lines.extend(
            self.flows
                .split(' ')
                .map(|flow| format!("{flow}.enabled=true")),
        );
        lines.extend((self.keeps_names).then(|| format!("replication.policy.class={IDENTITY}")));
        lines.join("\n")
    }
}

fn names(cluster: &Cluster) -> BTreeSet<String> {
    let is_internal = |name: &String| name.starts_with("__") || name.ends_with(".internal");
    cluster
        .topics()
        .into_iter()
        .filter(|name| !is_internal(name))
        .collect()
}

/// Waits until each flow copies, or has a reason to leave out, every topic of its source. Then no more can appear.
fn wait_until_all_is_judged(klamm: &Klamm, clusters: &[Cluster; 3]) {
    let has_judged_all = |worker: &Value| {
        let mut connectors = list(&worker["connectors"]);
        let Some(copier) = connectors.find(|own| own["name"] == "MirrorSourceConnector") else {
            return true;
        };
        let flow = worker["name"].as_str().unwrap();
        let source = ALIASES.iter().position(|alias| flow.starts_with(alias));
        let routes = list(&copier["tasks"]).flat_map(|task| list(&task["routes"]));
        let copied = Vec::from_iter(routes.filter_map(|route| route["source"].as_str()));
        names(&clusters[source.unwrap()]).iter().all(|name| {
            copied.contains(&&*format!("{name}-0")) || copier["not_mirrored"][name].is_string()
        })
    };
    klamm.wait_for_status("a verdict on every topic", |status| {
        list(&status["workers"]).all(has_judged_all)
    });
}

/// Heartbeats go on meanwhile, and are among what it compares.
fn assert_verified(properties: &str) {
    let dir = ScratchDir::new("verify");
    let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
    command
        .arg("verify")
        .arg(dir.write("mm2.properties", properties));
    let verify = Process::spawn("klamm verify", &mut command);
    assert!(
        verify.wait().success() && verify.log().contains("heartbeats"),
        "{}",
        verify.log()
    );
}

fn check(shape: &Shape, clusters: &[Cluster; 3]) {
    let stem = unique("orders");
    let own = |alias: &str| format!("{stem}-{alias}");
    let content = |alias: &str| {
        let first = usize::from(alias.as_bytes()[0]) * 100;
        records(first..first + 10, 1)
    };
    let origin = |way: &'static str| &way[way.len() - 1..];
    let copy = |way: &'static str| match shape.keeps_names {
        true => own(origin(way)),
        false => format!("{way}.{}", own(origin(way))),
    };
    for (alias, cluster) in ALIASES.iter().zip(clusters) {
        cluster.create_topic(&own(alias), 1, &[]);
        cluster.produce(&own(alias), &content(alias));
    }

    let klamm = klamm().properties(shape.properties(clusters)).start();
    for (cluster, arrivals) in clusters.iter().zip(shape.arrivals) {
        cluster.wait_for_records("heartbeats", 1);
        for way in arrivals.split_whitespace() {
            cluster.wait_for_records(&copy(way), 10);
            cluster.wait_for_records(&format!("{way}.heartbeats"), 1);
        }
    }
    wait_until_all_is_judged(&klamm, clusters);
    assert_eq!(list(&klamm.status()["workers"]).count(), 6);
    assert_verified(&shape.properties(clusters));
    stop(&klamm);

    for ((alias, cluster), arrivals) in ALIASES.iter().zip(clusters).zip(shape.arrivals) {
        let ways = Vec::from_iter(arrivals.split_whitespace());
        let beats = ways.iter().map(|way| format!("{way}.heartbeats"));
        let beats = BTreeSet::from_iter(beats.chain(["heartbeats".into()]));
        let mut all = beats.clone();
        all.extend(ways.iter().copied().map(copy).chain([own(alias)]));
        assert_eq!(names(cluster), all, "on {alias} with {}", shape.flows);
        for way in &ways {
            assert_copied(
                &content(origin(way)),
                &cluster.read(&copy(way), Isolation::Committed),
            );
        }

        let mut java = MirrorClient::of(cluster);
        if shape.keeps_names {
            java = java.with("replication.policy.class", IDENTITY);
        }
        assert_eq!(java.heartbeat_topics(), Vec::from_iter(beats));
        let upstream = BTreeSet::from_iter(ways.iter().copied().map(origin));
        assert_eq!(java.upstream_clusters(), Vec::from_iter(upstream));
        for other in ALIASES {
            let from_there = ways.iter().filter(|way| origin(way) == other);
            let hops = from_there.map(|way| way.split('.').count() as i64).min();
            assert_eq!(java.replication_hops(other), hops.unwrap_or(-1));
            let mut remote = java.remote_topics(other);
            remote.retain(|name| !name.ends_with(".internal"));
            let prefixed = all
                .iter()
                .filter(|name| name.starts_with(&format!("{other}.")));
            assert_eq!(remote, Vec::from_iter(prefixed.cloned()));
        }
    }
}

#[test]
fn each_topic_and_heartbeat_takes_each_way_once_and_none_returns() {
    let clusters = thread::scope(|scope| {
        let starting = ALIASES.map(|_| scope.spawn(|| Cluster::builder().proxies(0).start()));
        starting.map(|cluster| cluster.join().unwrap())
    });
    for shape in &SHAPES {
        check(shape, &clusters);
        for cluster in &clusters {
            let used = || {
                cluster
                    .topics()
                    .into_iter()
                    .filter(|name| !name.starts_with("__"))
            };
            used().for_each(|name| cluster.delete_topic(&name));
            wait_until("an empty cluster", || used().next().is_none());
        }
    }
}
