//! Two consumer groups on the source, and a watch on the offsets that the mirror gives them on the target.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use klamm_testkit::{Cluster, PATIENCE, lock, wait_for};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::background::Background;
use crate::flow::Mode;
use crate::judge::Translation;
use crate::traffic::{PARTITIONS, Topic};

/// Each group's name, and how many hundredths of what has been read it commits.
pub const GROUPS: [(&str, i64); 2] = [("prompt", 100), ("laggard", 60)];
const COMMIT_PAUSE: Duration = Duration::from_millis(700);
const WATCH_PAUSE: Duration = Duration::from_millis(500);

/// The offset after the furthest record that was read. No commit is beyond what follows from this.
pub type Positions = BTreeMap<(Topic, i32), i64>;
pub type Synced = HashSet<(Mode, Topic, i32, Translation)>;

pub struct Groups {
    readers: Background<Readers>,
    watch: Background<Synced>,
}

struct Readers {
    /// The first reads, as a member of its group.
    clients: [BaseConsumer; 2],
    positions: Arc<Mutex<Positions>>,
}

fn clients(cluster: &Cluster) -> [BaseConsumer; 2] {
    GROUPS.map(|(group, _)| {
        let mut config = cluster.client_config();
        config
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("auto.offset.reset", "earliest")
            .set("fetch.min.bytes", "100000")
            .set("topic.metadata.refresh.interval.ms", "5000")
            .set("socket.timeout.ms", "10000")
            .set("log_level", "0");
        config.create().expect("cannot create a consumer")
    })
}

impl Groups {
    pub fn start(source: &Cluster, target: &Cluster) -> Self {
        let positions = Arc::<Mutex<Positions>>::default();
        let readers = Readers {
            clients: clients(source),
            positions: positions.clone(),
        };
        (readers.clients[0].subscribe(&Topic::ALL.map(Topic::name))).expect("cannot subscribe");
        let watchers = clients(target);
        Self {
            readers: Background::repeat(readers, Readers::step),
            watch: Background::repeat(Synced::new(), move |synced| {
                thread::sleep(WATCH_PAUSE);
                for (client, (_, share)) in watchers.iter().zip(GROUPS) {
                    watch(client, share, &positions, synced);
                }
            }),
        }
    }

    /// Stops reading, with a last commit. The watch goes on until its own end.
    pub fn finish(self) -> (Positions, Background<Synced>) {
        let readers = self.readers.finish();
        wait_for("the groups' last commits", PATIENCE, || {
            readers.clients[0].poll(Duration::ZERO);
            readers.commit(CommitMode::Sync)
        });
        (lock(&readers.positions).clone(), self.watch)
    }
}

impl Readers {
    fn step(&mut self) {
        let deadline = Instant::now() + COMMIT_PAUSE;
        while Instant::now() < deadline {
            if let Some(Ok(message)) = self.clients[0].poll(COMMIT_PAUSE / 4) {
                let topic = Topic::named(message.topic()).expect("a subscribed topic");
                let mut positions = lock(&self.positions);
                let position = positions.entry((topic, message.partition())).or_default();
                *position = (*position).max(message.offset() + 1);
            }
        }
        while self.clients[1].poll(Duration::ZERO).is_some() {}
        // A commit that fails is made up for by the next.
        let _ = self.commit(CommitMode::Async);
    }

    fn commit(&self, mode: CommitMode) -> KafkaResult<()> {
        for (client, (_, share)) in self.clients.iter().zip(GROUPS) {
            let mut list = TopicPartitionList::new();
            for ((topic, partition), position) in &*lock(&self.positions) {
                let offset = Offset::Offset(position * share / 100);
                list.add_partition_offset(topic.name(), *partition, offset)?;
            }
            client.commit(&list, mode)?;
        }
        Ok(())
    }
}

/// The position is read after the target's offset, and so is at least the commit that this was translated from.
fn watch(client: &BaseConsumer, share: i64, positions: &Mutex<Positions>, synced: &mut Synced) {
    let mut asked = TopicPartitionList::new();
    let copies = Mode::ALL.map(|mode| Topic::ALL.map(|topic| (mode, topic)));
    for (mode, topic) in copies.as_flattened() {
        asked.add_partition_range(&mode.copy_of(*topic), 0, PARTITIONS - 1);
    }
    while client.poll(Duration::ZERO).is_some() {}
    let Ok(answer) = client.committed_offsets(asked, Duration::from_secs(2)) else {
        return;
    };
    let positions = lock(positions);
    for &(mode, topic) in copies.as_flattened() {
        for entry in answer.elements_for_topic(&mode.copy_of(topic)) {
            if let Offset::Offset(downstream) = entry.offset() {
                let position = positions.get(&(topic, entry.partition()));
                let translation = Translation {
                    upstream: position.unwrap_or(&0) * share / 100,
                    downstream,
                };
                synced.insert((mode, topic, entry.partition(), translation));
            }
        }
    }
}
