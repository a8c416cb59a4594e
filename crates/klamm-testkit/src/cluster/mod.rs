//! Real Kafka brokers on loopback.

mod acls;
mod admin;
mod groups;
mod launch;
mod operate;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rdkafka::ClientConfig;

pub use self::launch::ClusterBuilder;
use self::launch::{Broker, ZooKeeper};
pub use self::operate::Quota;
use crate::java::Helper;
use crate::port::address_list;
use crate::wait::{PATIENCE, lock, wait_for};
use crate::{Process, Proxy, Version};

/// A running cluster, killed and removed on drop. Its brokers have the ids 1, 2 and so on.
///
/// Topics are never created automatically, so a test sees only those that someone asked for.
pub struct Cluster {
    version: Version,
    brokers: Vec<Broker>,
    _zookeeper: Option<ZooKeeper>,
    /// The indexes of the proxied listeners that no [`Proxy`] is using.
    free_links: Arc<Mutex<Vec<usize>>>,
    admin: Mutex<Option<Arc<admin::Client>>>,
    operator: Mutex<Option<Helper>>,
}

impl Cluster {
    /// Describes a cluster, by default one broker of the current release.
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder::default()
    }

    /// The release that the brokers run.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The brokers' direct addresses, as a value for `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        address_list(self.brokers.iter().map(|broker| broker.direct.address()))
    }

    /// The same for a listener that the builder added.
    pub fn bootstrap_of(&self, listener: &str) -> String {
        address_list(
            self.brokers
                .iter()
                .map(|broker| broker.others[listener].address()),
        )
    }

    /// Puts a fault proxy in front of every broker.
    ///
    /// Each proxy has a broker listener to itself, which advertises the proxy's address. Its faults
    /// thus reach only clients that start from [`Proxy::bootstrap`], and it is safe on a shared
    /// cluster. When all listeners are taken, this waits for another proxy to be dropped.
    #[track_caller]
    pub fn proxy(&self) -> Proxy {
        let link = wait_for("a free proxied listener", PATIENCE * 3, || {
            lock(&self.free_links).pop().ok_or("all are in use")
        });
        let routes = self.brokers.iter().map(|broker| broker.route(link));
        let free_links = Arc::clone(&self.free_links);
        Proxy::start(routes.collect(), move || lock(&free_links).push(link))
    }

    /// Shuts a broker down cleanly.
    #[track_caller]
    pub fn stop_broker(&self, id: i32) {
        self.broker(id).take_process().terminate();
    }

    /// Kills a broker with SIGKILL.
    #[track_caller]
    pub fn kill_broker(&self, id: i32) {
        self.broker(id).take_process().kill();
    }

    /// Freezes a broker with SIGSTOP.
    #[track_caller]
    pub fn pause_broker(&self, id: i32) {
        self.broker(id).with_process(Process::pause);
    }

    /// Thaws a paused broker.
    #[track_caller]
    pub fn resume_broker(&self, id: i32) {
        self.broker(id).with_process(Process::resume);
    }

    /// Starts a stopped or killed broker on its old ports and data, and waits until it serves.
    #[track_caller]
    pub fn start_broker(&self, id: i32) {
        self.broker(id).spawn();
        self.await_broker(self.broker(id));
    }

    /// Starts a stopped broker so that it serves what it has, and gets nothing more from any leader.
    #[track_caller]
    pub fn start_broker_stalled(&self, id: i32) {
        self.broker(id).add_settings(
            "replica.fetch.min.bytes=1000000000\nreplica.fetch.wait.max.ms=600000\n\
             replica.socket.timeout.ms=600000\nreplica.lag.time.max.ms=600000\n",
        );
        self.start_broker(id);
    }

    /// Shuts a broker down cleanly and starts it again.
    #[track_caller]
    pub fn restart_broker(&self, id: i32) {
        self.stop_broker(id);
        self.start_broker(id);
    }

    /// The directory in which a partition's leader keeps its segments.
    #[track_caller]
    pub fn log_dir(&self, topic: &str, partition: i32) -> PathBuf {
        self.data_dir(self.leader(topic, partition))
            .join(format!("{topic}-{partition}"))
    }

    /// A broker's `log.dirs`.
    pub fn data_dir(&self, id: i32) -> PathBuf {
        self.broker(id).data.path().to_owned()
    }

    /// Settings from which to make any other librdkafka client of this cluster.
    pub fn client_config(&self) -> ClientConfig {
        client_config(&self.bootstrap())
    }

    #[track_caller]
    fn broker(&self, id: i32) -> &Broker {
        let found = self.brokers.iter().find(|broker| broker.id == id);
        found.unwrap_or_else(|| panic!("there is no broker {id}"))
    }
}

fn client_config(bootstrap: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", bootstrap)
        .set("client.id", "klamm-testkit")
        .set("socket.nagle.disable", "true")
        .set("reconnect.backoff.ms", "20")
        .set("reconnect.backoff.max.ms", "250")
        .set("retry.backoff.ms", "20")
        .set("retry.backoff.max.ms", "250");
    config
}
