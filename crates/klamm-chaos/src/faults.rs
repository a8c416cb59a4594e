//! Each fault, from its start to its repair.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use klamm_testkit::{Api, Cluster, Fault, Proxy};

use crate::deck::{Card, Kind, Side};
use crate::flow::{Mode, SESSION_MS};
use crate::rig::Rig;
use crate::traffic::{PARTITIONS, Topic};

/// Each fault of a round first watches the traffic for between this many ms and twice that.
const WATCH_MS: u64 = 300;
/// A flow is live if one of its records has arrived this recently.
const LIVE: Duration = Duration::from_secs(1);
/// How long a lost message waits for a request to strike.
const AMBUSH: Duration = Duration::from_secs(4);

pub struct Strike<'a> {
    rig: &'a Rig,
    card: Card,
    rng: Rng,
    /// For each node, the flows that it copied for when the round began.
    copying: &'a [Vec<Mode>],
}

impl<'a> Strike<'a> {
    pub fn new(rig: &'a Rig, card: Card, copying: &'a [Vec<Mode>]) -> Self {
        let rng = Rng::with_seed(card.seed);
        Self {
            rig,
            card,
            rng,
            copying,
        }
    }

    /// Returns the flows whose traffic it was seen to hit.
    pub fn run(mut self) -> Vec<Mode> {
        let (nodes, node) = (&self.rig.nodes, self.victim());
        let requests = || {
            [
                nodes.to_source.requests(Api::FETCH),
                nodes.to_target[node].requests(Api::PRODUCE),
            ]
        };
        let before = requests();
        self.wait(WATCH_MS, 2 * WATCH_MS);
        let [is_read, is_writing] = [0, 1].map(|side| requests()[side] > before[side]);
        let mut live = Vec::from(Mode::ALL);
        live.retain(|mode| is_read && self.rig.pulse.is_beating(*mode, LIVE));
        let mut on_node = live.clone();
        on_node.retain(|mode| is_writing && self.copying[node].contains(mode));

        let (kind, is_source) = (self.card.kind, self.card.side == Side::Source);
        match kind {
            Kind::LostReply => return self.lose(Fault::drop_reply),
            Kind::LostRequest => return self.lose(Fault::drop_request),
            Kind::NodeKill | Kind::NodePause | Kind::NodeRestart => self.node(node),
            Kind::Partition | Kind::Delay if is_source => self.link(&nodes.to_source),
            Kind::Partition | Kind::Delay => self.link(&nodes.to_target[node]),
            Kind::BrokerKill | Kind::BrokerPause | Kind::BrokerRestart => self.broker(),
            Kind::LeaderMove => self.move_leaders(),
            Kind::CoordinatorMove => self.move_coordinators(),
            Kind::ConfigChange => self.change_config(),
            Kind::Scaling => self.scale(node),
            Kind::NewPartition => self.rig.traffic.add_partition(&self.rig.source),
        }
        match kind {
            Kind::NodeKill | Kind::NodePause | Kind::NodeRestart => on_node,
            Kind::Partition | Kind::Delay if !is_source => on_node,
            _ => live,
        }
    }

    fn wait(&mut self, least_ms: u64, most_ms: u64) {
        sleep(Duration::from_millis(self.rng.u64(least_ms..=most_ms)));
    }

    /// About half of these outlast a session, be it a node's or a broker's.
    fn wait_around_session(&mut self) {
        self.wait(SESSION_MS / 5, SESSION_MS * 2);
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// One that copies for as many flows as any.
    fn victim(&mut self) -> usize {
        let most = self.copying.iter().map(Vec::len).max();
        let busiest = (0..self.copying.len()).filter(|own| Some(self.copying[*own].len()) == most);
        self.pick(&Vec::from_iter(busiest))
    }

    fn cluster(&self) -> &'a Cluster {
        match self.card.side {
            Side::Source => &self.rig.source,
            Side::Target => &self.rig.target,
        }
    }

    /// One partition for each flow, or the one that both read.
    fn busy_partitions(&mut self) -> Vec<(String, i32)> {
        let (topic, partition) = (self.pick(&Topic::ALL), self.rng.i32(0..PARTITIONS));
        match self.card.side {
            Side::Source => vec![(topic.name().into(), partition)],
            Side::Target => Mode::ALL
                .map(|mode| (mode.copy_of(topic), partition))
                .into(),
        }
    }

    fn node(&mut self, node: usize) {
        let nodes = &self.rig.nodes;
        if self.card.kind == Kind::NodePause {
            nodes.with(node, |klamm| klamm.pause());
            self.wait_around_session();
            nodes.with(node, |klamm| klamm.resume());
        } else {
            match self.card.kind {
                Kind::NodeKill => nodes.kill(node),
                _ => nodes.stop(node),
            }
            self.wait(0, SESSION_MS);
            nodes.launch(node);
        }
    }

    /// The victim leads a busy partition, and has a replica of every other.
    fn broker(&mut self) {
        let (cluster, partitions) = (self.cluster(), self.busy_partitions());
        let (topic, partition) = &partitions[self.rng.usize(..partitions.len())];
        let broker = cluster.leader(topic, *partition);
        match self.card.kind {
            Kind::BrokerPause => {
                cluster.pause_broker(broker);
                self.wait_around_session();
                cluster.resume_broker(broker);
            }
            Kind::BrokerKill => {
                cluster.kill_broker(broker);
                cluster.start_broker(broker);
            }
            _ => cluster.restart_broker(broker),
        }
    }

    fn move_leaders(&mut self) {
        for (topic, partition) in self.busy_partitions() {
            self.move_leader(&topic, partition);
        }
    }

    /// Each of these topics has one partition, whose leader coordinates all groups or all transactions.
    fn move_coordinators(&mut self) {
        self.move_leader("__consumer_offsets", 0);
        self.move_leader("__transaction_state", 0);
    }

    fn move_leader(&mut self, topic: &str, partition: i32) {
        let cluster = self.cluster();
        let to = (cluster.leader(topic, partition) + self.rng.i32(0..2)) % 3 + 1;
        cluster.move_leader(topic, partition, to);
    }

    fn link(&mut self, proxy: &Proxy) {
        if self.card.kind == Kind::Delay {
            let [out, back] = [(); 2].map(|()| Duration::from_millis(self.rng.u64(20..1500)));
            proxy.set_delays(out, back);
            self.wait(1000, 3000);
            proxy.set_round_trip(Duration::ZERO);
        } else {
            self.pick(&[Proxy::silence, Proxy::refuse])(proxy);
            self.wait_around_session();
            proxy.restore();
        }
    }

    /// Each flow loses a few messages on each link, with their connections.
    fn lose(&mut self, fault: fn(Api) -> Fault) -> Vec<Mode> {
        let nodes = &self.rig.nodes;
        let ambushes = Mode::ALL.map(|mode| {
            let (links, api) = match (self.card.side, mode) {
                (Side::Source, _) => (std::slice::from_ref(&nodes.to_source), Api::FETCH),
                (_, Mode::AtLeastOnce) => (&nodes.to_target[..], Api::PRODUCE),
                _ => (
                    &nodes.to_target[..],
                    self.pick(&[Api::PRODUCE, Api::END_TXN]),
                ),
            };
            let fault = fault(api)
                .containing(mode.source_alias())
                .times(self.rng.usize(1..6));
            (
                mode,
                Vec::from_iter(links.iter().map(|own| own.inject(fault.clone()))),
            )
        });
        let hit = || {
            let sprung = ambushes
                .iter()
                .filter(|(_, all)| all.iter().any(|own| own.hits() > 0));
            Vec::from_iter(sprung.map(|(mode, _)| *mode))
        };
        let deadline = Instant::now() + AMBUSH;
        sleep(AMBUSH / 4);
        while hit().len() < Mode::ALL.len() && Instant::now() < deadline {
            sleep(AMBUSH / 40);
        }
        hit()
    }

    /// A mirror takes a new file by a rolling restart.
    fn change_config(&mut self) {
        let (nodes, tasks) = (&self.rig.nodes, self.rng.u8(3..7));
        let coalesce = self.pick(&["auto", "never", "always"]);
        let codec = self.pick(&["", "", "gzip", "snappy"]);
        let codecs = Mode::ALL.iter().filter(|_| !codec.is_empty());
        let line = |mode: &Mode| {
            format!(
                "{}.producer.compression.type={codec}\n",
                mode.target_alias()
            )
        };
        let codecs = String::from_iter(codecs.map(line));
        nodes.edit(format!(
            "tasks.max={tasks}\nklamm.coalesce={coalesce}\n{codecs}"
        ));
        let mut order = Vec::from_iter(0..nodes.count());
        self.rng.shuffle(&mut order);
        for node in order {
            nodes.stop(node);
            nodes.launch(node);
            self.wait(0, 800);
        }
    }

    /// Up to four nodes or down to one, and back.
    fn scale(&mut self, stays: usize) {
        let nodes = &self.rig.nodes;
        if self.rng.bool() {
            nodes.launch(nodes.count());
            self.wait(1500, 3000);
            nodes.stop(nodes.count());
        } else {
            let others = (0..nodes.count()).filter(|own| *own != stays);
            others.clone().for_each(|node| nodes.stop(node));
            self.wait(1500, 3000);
            others.for_each(|node| nodes.launch(node));
        }
    }
}
