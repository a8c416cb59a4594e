//! Configuring and starting brokers.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rdkafka::producer::{BaseProducer, Producer};

use super::{Cluster, client_config};
use crate::java::{LIGHT_JVM, jvm};
use crate::wait::{PATIENCE, lock, wait_for};
use crate::{Identity, Port, Process, ScratchDir, Version};

const SETTINGS_FILE: &str = "server.properties";
const FULL_JVM: &[&str] = &["-Xms1G", "-Xmx1G"];

const ALWAYS: &str = "auto.create.topics.enable=false
auto.leader.rebalance.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
transaction.state.log.num.partitions=1
transaction.state.log.min.isr=1
log.segment.delete.delay.ms=500
log.initial.task.delay.ms=0
log.retention.ms=-1
";

const LIGHT: &str = "num.network.threads=1
num.io.threads=4
background.threads=2
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=8388608
replica.fetch.backoff.ms=100
replica.fetch.wait.max.ms=100
";

/// Describes a [`Cluster`].
#[derive(Clone, Debug)]
pub struct ClusterBuilder {
    version: Version,
    brokers: i32,
    proxies: usize,
    light: bool,
    settings: String,
    /// The names and protocols of further listeners.
    listeners: Vec<(String, String)>,
    scram_users: Vec<String>,
}

impl Default for ClusterBuilder {
    fn default() -> Self {
        Self {
            version: Version::CURRENT,
            brokers: 1,
            proxies: 4,
            light: true,
            settings: String::new(),
            listeners: Vec::new(),
            scram_users: Vec::new(),
        }
    }
}

impl ClusterBuilder {
    /// Chooses the Kafka release.
    pub fn version(mut self, version: Version) -> Self {
        self.version = version;
        self
    }

    /// Sets the number of brokers, which is also the default replication factor. With three, any
    /// one may be down, and `min.insync.replicas` is 2.
    pub fn brokers(mut self, count: i32) -> Self {
        self.brokers = count;
        self
    }

    /// Sets how many proxies can exist at once. The default is four.
    pub fn proxies(mut self, count: usize) -> Self {
        self.proxies = count;
        self
    }

    /// Runs an ordinary JVM with Kafka's own thread counts, for measurements. The default starts
    /// sooner and is slower.
    pub fn full_speed(mut self) -> Self {
        self.light = false;
        self
    }

    /// Has leaders send a consumer to the replica in its rack. Broker 1 is in `rack1`, and so on.
    pub fn rack_aware(self) -> Self {
        let class = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
        self.set("replica.selector.class", class)
            .set("broker.rack", "rack{id}")
    }

    /// Enforces ACLs, for [`Cluster::deny_writes`]. All that no ACL names stays open to everyone.
    pub fn authorizer(self) -> Self {
        let class = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
        self.set("authorizer.class.name", class)
            .set("allow.everyone.if.no.acl.found", true)
    }

    /// Adds a listener, which [`Cluster::bootstrap_of`] gives. `settings` get its prefix.
    pub fn listener(mut self, name: &str, protocol: &str, settings: &[(&str, &str)]) -> Self {
        self.listeners.push((name.into(), protocol.into()));
        let prefix = format!("listener.name.{}", name.to_lowercase());
        settings.iter().fold(self, |own, (key, value)| {
            own.set(&format!("{prefix}.{key}"), value)
        })
    }

    /// Adds a listener that speaks TLS as `identity`, which must outlive the cluster.
    pub fn tls_listener(
        self,
        name: &str,
        protocol: &str,
        identity: &Identity,
        settings: &[(&str, &str)],
    ) -> Self {
        let file = identity.file().display().to_string();
        let own = [
            ("ssl.keystore.type", "PEM"),
            ("ssl.keystore.location", &file),
        ];
        self.listener(name, protocol, &[&own, settings].concat())
    }

    /// Adds a user to both SCRAM mechanisms. This takes a release without ZooKeeper.
    pub fn scram_user(mut self, name: &str, password: &str) -> Self {
        let entry = |bits| format!("SCRAM-SHA-{bits}=[name={name},password={password}]");
        self.scram_users.extend([256, 512].map(entry));
        self
    }

    /// Sets a broker setting, overriding the kit's. `{id}` stands for the broker's id.
    pub fn set(mut self, key: &str, value: impl std::fmt::Display) -> Self {
        self.settings += &format!("{key}={value}\n");
        self
    }

    /// Starts the cluster and waits until every broker serves.
    #[track_caller]
    pub fn start(&self) -> Cluster {
        let zookeeper = (self.version.needs_zookeeper()).then(|| ZooKeeper::start(self.version));
        let brokers: Vec<_> = (1..=self.brokers).map(|id| Broker::new(id, self)).collect();
        for broker in &brokers {
            let settings = self.properties(broker, &brokers, zookeeper.as_ref());
            broker.dir.write(SETTINGS_FILE, settings);
        }
        if zookeeper.is_none() {
            format_storage(&brokers, &self.scram_users);
        }
        let cluster = Cluster {
            version: self.version,
            brokers,
            _zookeeper: zookeeper,
            free_links: Arc::new(Mutex::new((0..self.proxies).collect())),
            admin: Mutex::default(),
            operator: Mutex::default(),
        };
        cluster.brokers.iter().for_each(Broker::spawn);
        for broker in &cluster.brokers {
            cluster.await_broker(broker);
        }
        cluster
    }

    /// Starts two such clusters at the same time.
    pub fn start_pair(&self) -> (Cluster, Cluster) {
        thread::scope(|scope| {
            let first = scope.spawn(|| self.start());
            let second = self.start();
            (first.join().expect("a cluster did not start"), second)
        })
    }

    fn properties(&self, broker: &Broker, all: &[Broker], zookeeper: Option<&ZooKeeper>) -> String {
        let mut listeners = vec![format!("DIRECT://{}", broker.direct.address())];
        let mut advertised = listeners.clone();
        let mut protocols = "DIRECT:PLAINTEXT,CONTROLLER:PLAINTEXT".to_owned();
        for link in 0..self.proxies {
            let (front, back) = broker.route(link);
            listeners.push(format!("PROXIED{link}://{back}"));
            advertised.push(format!("PROXIED{link}://{front}"));
            protocols += &format!(",PROXIED{link}:PLAINTEXT");
        }

        for (name, protocol) in &self.listeners {
            let listener = format!("{name}://{}", broker.others[name].address());
            listeners.push(listener.clone());
            advertised.push(listener);
            protocols += &format!(",{name}:{protocol}");
        }

        let (id, replicas) = (broker.id, self.brokers.min(3));
        let coordination = if let Some(zookeeper) = zookeeper {
            format!(
                "broker.id={id}\nzookeeper.connect={}\nzookeeper.session.timeout.ms=18000\n",
                zookeeper.port.address()
            )
        } else {
            listeners.push(format!("CONTROLLER://{}", broker.controller.address()));
            let voter = |broker: &Broker| format!("{}@{}", broker.id, broker.controller.address());
            format!(
                "node.id={id}\nprocess.roles=broker,controller\n\
                 controller.listener.names=CONTROLLER\ncontroller.quorum.voters={}\n\
                 broker.heartbeat.interval.ms=500\n",
                all.iter().map(voter).collect::<Vec<_>>().join(",")
            )
        };
        format!(
            "{coordination}log.dirs={}\nlisteners={}\nadvertised.listeners={}\n\
             listener.security.protocol.map={protocols}\ninter.broker.listener.name=DIRECT\n\
             default.replication.factor={replicas}\nmin.insync.replicas={}\n\
             offsets.topic.replication.factor={replicas}\n\
             transaction.state.log.replication.factor={replicas}\n{ALWAYS}{}{}",
            broker.data.path().display(),
            listeners.join(","),
            advertised.join(","),
            (replicas - 1).max(1),
            if self.light { LIGHT } else { "" },
            self.settings.replace("{id}", &id.to_string()),
        )
    }
}

fn format_storage(brokers: &[Broker], scram_users: &[String]) {
    // A cluster id is 22 digits of base 64, and the last has only two bits.
    let id = format!("klamm{:016x}A", RandomState::new().hash_one(()));
    let format = |broker: &Broker| {
        let mut command = broker.java(LIGHT_JVM, "kafka.tools.StorageTool");
        command.args(["format", "-t", &id, "-c", SETTINGS_FILE]);
        command.args(scram_users.iter().flat_map(|user| ["--add-scram", user]));
        Process::spawn("the storage tool", &mut command)
    };
    for tool in brokers.iter().map(format).collect::<Vec<_>>() {
        assert!(tool.wait().success(), "cannot format a broker's storage");
    }
}

pub(super) struct Broker {
    // First, so that the process is gone before its ports and directories.
    process: Mutex<Option<Process>>,
    pub(super) id: i32,
    version: Version,
    flags: &'static [&'static str],
    pub(super) direct: Port,
    controller: Port,
    /// For each proxied listener, the proxy's port and the broker's.
    links: Vec<(Port, Port)>,
    pub(super) others: HashMap<String, Port>,
    dir: ScratchDir,
    pub(super) data: ScratchDir,
}

impl Broker {
    fn new(id: i32, cluster: &ClusterBuilder) -> Self {
        let link = |_| (Port::claim(), Port::claim());
        Self {
            process: Mutex::default(),
            id,
            version: cluster.version,
            flags: if cluster.light { LIGHT_JVM } else { FULL_JVM },
            direct: Port::claim(),
            controller: Port::claim(),
            links: (0..cluster.proxies).map(link).collect(),
            others: (cluster.listeners.iter())
                .map(|(name, _)| (name.clone(), Port::claim()))
                .collect(),
            dir: ScratchDir::new("broker"),
            data: ScratchDir::for_data("logs"),
        }
    }

    fn java(&self, flags: &[&str], class: &str) -> Command {
        let mut command = jvm(&self.version.class_path(), flags, &self.dir);
        command.arg(class);
        command
    }

    pub(super) fn route(&self, link: usize) -> (SocketAddr, SocketAddr) {
        let (front, back) = &self.links[link];
        (front.address(), back.address())
    }

    pub(super) fn add_settings(&self, lines: &str) {
        let settings = std::fs::read_to_string(self.dir.path().join(SETTINGS_FILE));
        let settings = settings.expect("cannot read a broker's settings");
        self.dir.write(SETTINGS_FILE, settings + lines);
    }

    pub(super) fn spawn(&self) {
        let name = format!("Kafka {} broker {}", self.version, self.id);
        let mut process = lock(&self.process);
        assert!(process.is_none(), "{name} is already running");
        let mut command = self.java(self.flags, "kafka.Kafka");
        *process = Some(Process::spawn(&name, command.arg(SETTINGS_FILE)));
    }

    #[track_caller]
    pub(super) fn take_process(&self) -> Process {
        let process = lock(&self.process).take();
        process.expect("the broker is not running")
    }

    #[track_caller]
    pub(super) fn with_process(&self, act: fn(&Process)) {
        act(lock(&self.process)
            .as_ref()
            .expect("the broker is not running"));
    }

    pub(super) fn is_up(&self) -> bool {
        lock(&self.process).is_some()
    }
}

impl Cluster {
    /// Restarts every broker with another protocol on a plaintext listener that the builder added.
    #[track_caller]
    pub fn switch_listener(&self, name: &str, protocol: &str) {
        for broker in &self.brokers {
            let settings = std::fs::read_to_string(broker.dir.path().join(SETTINGS_FILE));
            let (old, new) = (format!(",{name}:PLAINTEXT"), format!(",{name}:{protocol}"));
            broker.dir.write(
                SETTINGS_FILE,
                settings.expect("a broker's file").replace(&old, &new),
            );
            self.restart_broker(broker.id);
        }
    }

    /// Waits until `broker` itself lists every running broker.
    #[track_caller]
    pub(super) fn await_broker(&self, broker: &Broker) {
        let address = broker.direct.address();
        wait_for(&format!("the broker at {address}"), PATIENCE * 2, || {
            if let Some(process) = &*lock(&broker.process) {
                process.assert_running();
            }
            TcpStream::connect(address).map_err(|error| error.to_string())?;
            let probe: BaseProducer = client_config(&address.to_string())
                .create()
                .expect("cannot create a client");
            let metadata = probe.client().fetch_metadata(None, Duration::from_secs(2));
            let metadata = metadata.map_err(|error| error.to_string())?;
            let listed: Vec<_> = metadata.brokers().iter().map(|peer| peer.id()).collect();
            let mut running = self.brokers.iter().filter(|peer| peer.is_up());
            match running.find(|peer| !listed.contains(&peer.id)) {
                Some(absent) => Err(format!("it does not list broker {}", absent.id)),
                None => Ok(()),
            }
        });
    }
}

pub(super) struct ZooKeeper {
    _process: Process,
    port: Port,
    _dirs: [ScratchDir; 2],
}

impl ZooKeeper {
    fn start(version: Version) -> Self {
        let (dir, data) = (ScratchDir::new("zk"), ScratchDir::for_data("zk"));
        let port = Port::claim();
        let settings = format!(
            "dataDir={}\nclientPort={}\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n",
            data.path().display(),
            port.address().port()
        );
        let mut command = jvm(&version.class_path(), LIGHT_JVM, &dir);
        command
            .arg("org.apache.zookeeper.server.ZooKeeperServerMain")
            .arg(dir.write("zookeeper.properties", settings));
        let process = Process::spawn("ZooKeeper", &mut command);
        wait_for("ZooKeeper", PATIENCE, || {
            process.assert_running();
            TcpStream::connect(port.address())
        });
        Self {
            _process: process,
            port,
            _dirs: [dir, data],
        }
    }
}
