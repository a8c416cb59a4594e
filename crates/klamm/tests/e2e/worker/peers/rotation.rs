//! A secret that changes while Java's and Klamm's workers share a connector's tasks.

use std::collections::BTreeMap;

use klamm_testkit::{
    Isolation, PATIENCE, Worker, holds_for, records, source, target, wait_for, wait_until,
};
use serde_json::json;

use crate::support::Flow;
use crate::worker::rig::{Inspect, Rig, WHILE, text, wait_spread};

/// A mirror of two partitions in two tasks, which puts a secret in a header of each record.
struct Marked<'a> {
    rig: &'a Rig,
    flow: Flow<'static>,
}

impl<'a> Marked<'a> {
    fn create(rig: &'a Rig, worker: &Worker) -> Self {
        let marked = Self {
            rig,
            flow: Flow::new(),
        };
        let (flow, path) = (&marked.flow, marked.rotate("first"));
        flow.create_topic(2, &[]);
        let bytes = "org.apache.kafka.connect.converters.ByteArrayConverter";
        let config = json!({
            "connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector",
            "tasks.max": 2,
            "source.cluster.alias": flow.source_alias,
            "target.cluster.alias": flow.target_alias,
            "source.cluster.bootstrap.servers": source().bootstrap(),
            "target.cluster.bootstrap.servers": target().bootstrap(),
            "topics": flow.topic,
            "heartbeats.replication.enabled": false,
            "sync.topic.acls.enabled": false,
            "replication.factor": 1,
            "offset-syncs.topic.replication.factor": 1,
            "key.converter": bytes,
            "value.converter": bytes,
            "transforms": "mark",
            "transforms.mark.type": "org.apache.kafka.connect.transforms.InsertHeader",
            "transforms.mark.header": "mark",
            "transforms.mark.value.literal": format!("${{file:{path}:secret}}"),
        });
        worker.create(marked.name(), &config);
        marked
    }

    fn name(&self) -> &str {
        &self.flow.topic
    }

    /// Returns the path of the secret's file.
    fn rotate(&self, secret: &str) -> String {
        let path = self.rig.write(self.name(), &format!("secret={secret}\n"));
        path.display().to_string()
    }

    /// Writes records until at least this many partitions have `secret` in their last one.
    #[track_caller]
    fn wait_for_mark(&self, secret: &str, partitions: usize) {
        target().wait_for_topic(&self.flow.remote);
        wait_for(&format!("the mark {secret}"), PATIENCE, || {
            self.flow.produce(&records(0..2, 2));
            let copies = target().read(&self.flow.remote, Isolation::Uncommitted);
            let marks = copies.iter().filter_map(|record| {
                let mark = record.headers.iter().find(|(name, _)| name == "mark")?;
                Some((record.partition, text(&mark.1)))
            });
            let last = BTreeMap::from_iter(marks);
            let fresh = last.values().filter(|mark| *mark == secret).count();
            (fresh >= partitions)
                .then_some(())
                .ok_or(format!("{last:?}"))
        });
    }
}

#[test]
fn a_rotated_secret_reaches_the_tasks_on_the_other_kind_of_worker() {
    let rig = Rig::new()
        .with("session.timeout.ms=30000\nconfig.providers=file")
        .with_provider("file", "File", &[]);
    let (klamm, java) = (rig.start(), rig.connect.java().start());
    let mut mirrors = [(); 2].map(|()| Marked::create(&rig, &klamm));
    let owner = |mirror: &Marked| {
        wait_spread(&[&klamm, &java], mirror.name(), 2)["connector"]["worker_id"].take()
    };
    wait_until("an instance on each worker", || {
        owner(&mirrors[0]) != owner(&mirrors[1])
    });
    mirrors.sort_by_key(|mirror| owner(mirror) == java.id());
    mirrors
        .iter()
        .for_each(|mirror| mirror.wait_for_mark("first", 2));
    let [on_klamm, on_java] = &mirrors;

    // Only a commit restarts Java's task, so Klamm's instance makes one for each new value.
    let (name, mut commits) = (on_klamm.name(), rig.commits(on_klamm.name()));
    for (secret, new_commits) in [("second", 1), ("third", 1), ("third", 0)] {
        on_klamm.rotate(secret);
        java.order("POST", name, "restart").expect(204);
        on_klamm.wait_for_mark(secret, 2);
        commits += new_commits;
        holds_for("no other commit", WHILE, || rig.commits(name) == commits);
        assert_eq!(owner(on_klamm), klamm.id());
    }

    // Java's instance misses the first change, which Klamm's task notices by itself.
    let commits = rig.commits(on_java.name());
    on_java.rotate("second");
    klamm.order("POST", on_java.name(), "restart").expect(204);
    on_java.wait_for_mark("second", 1);
    assert_eq!(rig.commits(on_java.name()), commits);
}
