//! Every key that Klamm or MirrorMaker knows: where it is written, and what it does here.

use Effect::{Always, Ignored, Renamed, Works};
use klamm_kafka::{is_connection_key, security_keys};

/// Where a key is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// At top level only.
    File,
    /// At top level, or after `A->B.`.
    Connector,
    /// After `A->B.` only.
    Flow,
    /// After the target's alias, and at top level if `reaches_worker` says so.
    Worker,
    /// At top level, after an alias, or after the prefix of any client.
    Connection,
    /// After the prefix of any client.
    Client,
    Consumer,
    Producer,
}

#[derive(Clone, Copy)]
pub enum Effect {
    Works,
    /// Works, but has a newer name.
    Renamed(&'static str),
    /// Has no effect, for this reason.
    Ignored(&'static str),
    /// Has no effect, which matters only if the value is none of these.
    Always(&'static [&'static str], &'static str),
}

const NO_PEERS: &str = "Klamm's nodes need no network path to each other";
const IDEMPOTENT: &str = "the producer is always idempotent, with acks=all";
const RETRIES: &str = "Klamm retries until it succeeds, at its own pace";
const NO_CLASSES: &str = "no Java class can run inside Klamm's Kafka clients";
const METRICS: &str = "Klamm has no JMX metrics or reporters";

/// Names are separated by blanks. One that ends in `*` stands for every key that starts so.
#[rustfmt::skip]
const KEYS: &[(Home, Effect, &str)] = &[
    (Home::File, Works, "clusters listeners klamm.memory.bytes config.providers config.providers.*"),
    (Home::File, Works, "listeners.https.ssl.* ssl.client.auth rest.extension.classes klamm.auth.password.file \
        klamm.auth.admins klamm.http.hosts klamm.http.max.connections klamm.http.timeout.ms"),
    (Home::File, Works, "plugin.path plugin.discovery klamm.java.home klamm.java.kafka.libs klamm.java.heap.bytes klamm.java.total.heap.bytes \
        klamm.java.options klamm.java.kill.timeout.ms klamm.java.prefer"),
    (Home::File, Always(&["false"], NO_PEERS), "dedicated.mode.enable.internal.rest rest.*"),
    (Home::File, Ignored("a mirror serves all its routes on `listeners`"), "admin.listeners klamm.metrics.listeners"),

    (Home::Connector, Works, "enabled name source.cluster.alias target.cluster.alias topics topics.exclude \
        config.properties.exclude replication.factor replication.policy.class replication.policy.separator \
        replication.policy.internal.topic.separator.enabled refresh.topics.enabled refresh.topics.interval.seconds \
        heartbeats.replication.enabled admin.timeout.ms tasks.max errors.tolerance topic.filter.class \
        config.property.filter.class forwarding.admin.class transforms transforms.* predicates predicates.* \
        key.converter key.converter.* value.converter value.converter.* header.converter header.converter.* \
        errors.retry.timeout errors.retry.delay.max.ms errors.log.enable errors.log.include.messages klamm.coalesce klamm.max.bytes.per.second klamm.on.source.loss klamm.keep.all.names \
        klamm.start.time klamm.start.group klamm.auto.restart klamm.auto.restart.max.backoff.ms config.action.reload"),
    (Home::Connector, Renamed("topics.exclude"), "topics.blacklist"),
    (Home::Connector, Renamed("groups.exclude"), "groups.blacklist"),
    (Home::Connector, Renamed("config.properties.exclude"), "config.properties.blacklist"),
    (Home::Connector, Works, "emit.heartbeats.enabled emit.heartbeats.interval.seconds heartbeats.topic.replication.factor \
        klamm.heartbeats.topic.location klamm.source.read.only"),
    (Home::Connector, Works, "emit.checkpoints.enabled emit.checkpoints.interval.seconds \
        checkpoints.topic.replication.factor groups groups.exclude group.filter.class \
        refresh.groups.enabled refresh.groups.interval.seconds"),
    (Home::Connector, Works, "sync.group.offsets.enabled sync.group.offsets.interval.seconds"),
    (Home::Connector, Works, "emit.offset-syncs.enabled offset-syncs.topic.location \
        offset-syncs.topic.replication.factor offset.lag.max"),
    (Home::Connector, Works, "sync.topic.configs.enabled sync.topic.configs.interval.seconds klamm.pinned.topic.configs \
        sync.topic.acls.enabled sync.topic.acls.interval.seconds"),
    (Home::Connector, Always(&["required", "requested"], "configs are always changed one by one, as in Kafka 4"),
        "use.incremental.alter.configs"),
    (Home::Connector, Ignored("a fetch waits for the consumer's fetch.max.wait.ms"), "consumer.poll.timeout.ms"),
    (Home::Connector, Ignored(METRICS), "metric.reporters metric.names.formats add.source.alias.to.metrics auto.include.jmx.reporter"),
    (Home::Connector, Always(&["true"], "Klamm never runs more than tasks.max tasks"), "tasks.max.enforce"),
    (Home::Connector, Ignored("a flow chooses its connectors itself"), "connector.class"),

    (Home::Flow, Works, "use.defaults.from klamm.state.topic klamm.offset.map.topic"),
    (Home::Flow, Works, "exactly.once.support transaction.boundary transaction.boundary.interval.ms offsets.storage.topic"),

    (Home::Worker, Works, "offset.storage.topic offset.storage.partitions offset.storage.replication.factor offset.storage.* \
        offset.flush.interval.ms offset.flush.timeout.ms task.shutdown.graceful.timeout.ms client.id \
        key.converter key.converter.* value.converter value.converter.* header.converter header.converter.*"),
    (Home::Worker, Works, "config.storage.topic config.storage.replication.factor config.storage.* status.storage.topic \
        status.storage.partitions status.storage.replication.factor status.storage.* group.id session.timeout.ms \
        heartbeat.interval.ms rebalance.timeout.ms scheduled.rebalance.max.delay.ms worker.sync.timeout.ms \
        topic.tracking.enable connector.client.config.override.policy klamm.plugin.call.timeout.ms"),
    (Home::Worker, Works, "exactly.once.source.support klamm.summary.topic"),
    (Home::Worker, Ignored("the nodes of a mirror have a protocol of their own"), "connect.protocol worker.unsync.backoff.ms"),

    (Home::Connection, Works, "bootstrap.servers security.protocol"),
    (Home::Connection, Ignored(NO_CLASSES), "ssl.provider ssl.keymanager.algorithm ssl.trustmanager.algorithm \
        ssl.secure.random.implementation"),
    (Home::Connection, Ignored("Klamm has no Kerberos"), "sasl.kerberos.*"),
    (Home::Connection, Ignored("Klamm renews a token after three quarters of its life, and judges none itself"),
        "sasl.login.refresh.* sasl.login.retry.* sasl.oauthbearer.*"),

    (Home::Client, Works, "client.id request.timeout.ms socket.connection.setup.timeout.ms send.buffer.bytes receive.buffer.bytes"),
    (Home::Client, Ignored(RETRIES), "retries retry.backoff.ms retry.backoff.max.ms reconnect.backoff.ms \
        reconnect.backoff.max.ms default.api.timeout.ms socket.connection.setup.timeout.max.ms"),
    (Home::Client, Ignored("Klamm manages connections and metadata itself"), "connections.max.idle.ms client.dns.lookup \
        metadata.max.age.ms metadata.max.idle.ms metadata.recovery.*"),
    (Home::Client, Ignored(METRICS), "metric.reporters metrics.* enable.metrics.push"),
    (Home::Client, Always(&[""], NO_CLASSES), "interceptor.classes security.providers"),

    (Home::Consumer, Works, "isolation.level auto.offset.reset fetch.max.bytes max.partition.fetch.bytes fetch.max.wait.ms fetch.min.bytes"),
    (Home::Consumer, Ignored("Klamm fetches whole batches, bounded in bytes"), "max.poll.records max.poll.interval.ms"),
    (Home::Consumer, Works, "client.rack metadata.max.age.ms"),
    (Home::Consumer, Always(&["true"], "Klamm handles checksums and internal topics itself"), "check.crcs exclude.internal.topics"),
    (Home::Consumer, Always(&["false"], "the consumer commits nothing and creates no topic"), "enable.auto.commit allow.auto.create.topics"),
    (Home::Consumer, Ignored("the consumer joins no group"), "group.id group.instance.id group.protocol \
        session.timeout.ms heartbeat.interval.ms auto.commit.interval.ms partition.assignment.strategy"),
    (Home::Consumer, Ignored("bytes are copied as they are"), "key.deserializer value.deserializer"),

    (Home::Producer, Works, "compression.type max.request.size batch.size max.in.flight.requests.per.connection"),
    (Home::Producer, Always(&["all", "-1"], IDEMPOTENT), "acks"),
    (Home::Producer, Always(&["true"], IDEMPOTENT), "enable.idempotence"),
    (Home::Producer, Always(&["0"], "the producer never waits: it merges the batches that queue up"), "linger.ms"),
    (Home::Producer, Ignored("klamm.memory.bytes bounds all buffers"), "buffer.memory"),
    (Home::Producer, Always(&["2147483647", "9223372036854775807"], RETRIES), "retries delivery.timeout.ms max.block.ms"),
    (Home::Producer, Ignored("each record keeps its partition"), "partitioner.*"),
    (Home::Producer, Ignored("rebuilt batches use each codec's default level"), "compression.gzip.level compression.lz4.level compression.zstd.level"),
    (Home::Producer, Works, "transaction.timeout.ms"),
    (Home::Producer, Ignored("each task has the transactional id that Connect gives it"), "transactional.id"),
    (Home::Producer, Ignored("bytes are copied as they are"), "key.serializer value.serializer"),
];

/// Names that people expect to work, and the keys they mean.
const MISTAKES: [(&str, &str); 5] = [
    ("topics.whitelist", "topics"),
    ("topics.include", "topics"),
    ("topics.regex", "topics"),
    ("groups.whitelist", "groups"),
    ("replication.policy", "replication.policy.class"),
];

/// The homes of `key`, and its effect in each.
pub(super) fn lookup(key: &str) -> impl Iterator<Item = (Home, Effect)> {
    let fits = move |name: &str| {
        name.strip_suffix('*')
            .map_or(name == key, |prefix| key.starts_with(prefix))
    };
    known_keys()
        .filter(move |(_, _, name)| fits(name))
        .map(|(home, effect, _)| (home, effect))
}

/// Each key with its home and effect. The settings reference is made from these.
pub fn known_keys() -> impl Iterator<Item = (Home, Effect, &'static str)> {
    let listed = KEYS
        .iter()
        .flat_map(|(home, effect, names)| names.split(' ').map(|name| (*home, *effect, name)));
    security_keys()
        .map(|name| (Home::Connection, Works, name))
        .chain(listed)
}

/// The known key that `key` most likely means.
pub(super) fn nearest(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase().replace('_', ".");
    if let Some((_, meant)) = MISTAKES.iter().find(|(mistake, _)| *mistake == key) {
        return Some(meant);
    }
    let names = known_keys()
        .map(|(_, _, name)| name)
        .filter(|name| !name.ends_with('*'));
    let allowed = (key.len() / 4).clamp(1, 4);
    let close = names.filter(|name| name.len().abs_diff(key.len()) <= allowed);
    let (distance, name) = close
        .map(|name| (strsim::osa_distance(&key, name), name))
        .min()?;
    (distance <= allowed).then_some(name)
}

/// Whether a top-level key goes to every connector.
pub(super) fn reaches_connector(key: &str) -> bool {
    key.starts_with("config.providers")
        || key.starts_with("replication.policy")
        || (is_connection_key(key) && key != "bootstrap.servers")
        || lookup(key).any(|(home, _)| home == Home::Connector)
}

/// Whether a top-level key goes to every worker.
pub(super) fn reaches_worker(key: &str) -> bool {
    const PREFIXES: &str = "offset.storage config.storage status.storage key.converter value.converter \
        header.converter task worker replication.policy config.providers klamm.summary";
    PREFIXES.split(' ').any(|prefix| key.starts_with(prefix))
}
