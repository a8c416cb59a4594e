//! The source connector's settings, parsed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_config::JavaRegex;
use klamm_kafka::{Client, ConfigEntry, ConfigOrigin, Rack, is_connection_key};

use crate::filter::{self, Pins, TopicFilter, Verdict};
use crate::java::{CONFIG_FILTER, Classes, Java, Known, POLICY, TOPIC_FILTER, is_custom};
use crate::policy::{KEEP_ALL_NAMES, ReplicationPolicy};
use crate::source::Start;
use crate::{OffsetSyncs, internal, map};

pub(crate) const MIRROR_PACKAGE: &str = "org.apache.kafka.connect.mirror.";
pub(crate) const CONVERTERS: [&str; 3] = ["key.converter", "value.converter", "header.converter"];
/// `klamm.loop.<loop>.<flow>.topics` and its excludes: the filters of the other flows of a loop.
pub(crate) const LOOP_PREFIX: &str = "klamm.loop.";
/// Under such a prefix: that flow reads names by the same Java policy, as do all others of its loop.
pub(crate) const SHARES_POLICY: &str = "shares.policy";
pub(crate) const RATE_LIMIT: &str = "klamm.max.bytes.per.second";
pub(crate) const READ_ONLY: &str = "klamm.source.read.only";
pub(crate) const STATE_TOPIC: &str = "klamm.state.topic";

/// Where to start without a usable position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OffsetReset {
    Earliest,
    Latest,
    None,
}

/// What the source connector of one flow does.
#[derive(Clone)]
pub struct MirrorConfig {
    pub enabled: bool,
    pub source_alias: String,
    pub target_alias: String,
    pub policy: ReplicationPolicy,
    /// -1 leaves it to the target.
    pub replication_factor: i16,
    /// How often to look for new topics and partitions. `None` is never.
    pub refresh_interval: Option<Duration>,
    /// How often topic configs and ACLs are synced. `None` is never.
    pub config_sync_interval: Option<Duration>,
    pub acl_sync_interval: Option<Duration>,
    pub admin_timeout: Duration,
    /// Client settings after precedence, without prefixes.
    pub source_consumer: Settings,
    pub source_admin: Settings,
    pub target_admin: Settings,
    pub read_committed: bool,
    pub offset_reset: OffsetReset,
    pub fetch_max_bytes: Option<usize>,
    pub partition_fetch_bytes: Option<usize>,
    pub fetch_max_wait: Duration,
    pub fetch_min_bytes: i32,
    pub rack: Rack,
    /// Whether topic configs that are defaults on the source are set on the target too.
    pub copy_source_defaults: bool,
    pub max_bytes_per_second: Option<usize>,
    /// Whether to stop when the source has deleted records that were not yet copied.
    pub halt_on_loss: bool,
    pub state_topic: String,
    pub map_topic: String,
    pub offset_syncs: Option<OffsetSyncs>,
    pub(crate) topics: TopicFilter,
    /// The entries of `topics` that are plain names.
    pub(crate) named_topics: Vec<Arc<str>>,
    pub(crate) pins: Pins,
    pub(crate) start: Option<Start>,
    pub(crate) always_heartbeats: bool,
    excluded_configs: Option<JavaRegex>,
    loops: Vec<Vec<OtherFlow>>,
}

/// Another flow of a loop.
#[derive(Clone)]
struct OtherFlow {
    topics: TopicFilter,
    shares_policy: bool,
}

impl MirrorConfig {
    /// Reads a connector configuration with the keys of Java's `MirrorSourceConnector`, to check it. Its own Java
    /// classes are not built, so it decides nothing that depends on them.
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        Self::with(settings, Classes::default())
    }

    /// Reads a configuration to work with, and builds its own Java classes if it has any.
    pub async fn load(settings: &Settings, java: &Java) -> Result<Self, SettingError> {
        let classes = Classes::load(settings, &[POLICY, TOPIC_FILTER, CONFIG_FILTER], java);
        Self::with(settings, classes.await?)
    }

    pub(crate) fn with(settings: &Settings, classes: Classes) -> Result<Self, SettingError> {
        const MAX: i32 = i32::MAX;
        refuse_unsupported(settings)?;
        let source_alias = settings.required("source.cluster.alias")?;
        let source_consumer = client(settings, "source", "consumer")?;
        let target_admin = client(settings, "target", "admin")?;
        if settings.boolean(KEEP_ALL_NAMES)? == Some(true)
            && same_cluster(&source_consumer, &target_admin)
        {
            let cause = "source and target are the same cluster, so each topic would be copied into itself for ever";
            return Err(SettingError::new("target.cluster.bootstrap.servers", cause));
        }
        // The key that gives the consumer a setting, so that an error blames the right one.
        let consumer = |name: &str| {
            let specific = format!("source.consumer.{name}");
            if settings.raw(&specific).is_some() {
                specific
            } else {
                format!("consumer.{name}")
            }
        };
        let size = |name| settings.integer(&consumer(name), 0..=MAX as usize);
        let reset = consumer("auto.offset.reset");
        if settings
            .text(&reset)
            .is_some_and(|value| value.starts_with("by_duration:"))
        {
            return Err(unsupported(
                settings,
                &reset,
                "it has earliest, latest and none",
            ));
        }
        let resets = [
            ("earliest", OffsetReset::Earliest),
            ("latest", OffsetReset::Latest),
            ("none", OffsetReset::None),
        ];
        let isolation = [("read_uncommitted", false), ("read_committed", true)];
        let admin_timeout = settings
            .integer("admin.timeout.ms", 1..=i64::MAX as u64)?
            .unwrap_or(15_000);
        let fetch_max_wait = settings
            .integer(&consumer("fetch.max.wait.ms"), 0..=MAX as u64)?
            .unwrap_or(500);
        let target_alias = settings.text("target.cluster.alias").unwrap_or("target");
        let policy = ReplicationPolicy::parse(settings, source_alias, classes.clone())?;
        Ok(Self {
            offset_syncs: OffsetSyncs::parse(settings, &policy, (source_alias, target_alias))?,
            map_topic: settings
                .text(map::topic::KEY)
                .map_or_else(|| map::topic::default_name(source_alias), str::to_owned),
            enabled: settings.boolean("enabled")?.unwrap_or(true),
            source_alias: source_alias.into(),
            target_alias: target_alias.into(),
            policy,
            replication_factor: internal::replication_factor(settings, "replication.factor", 2)?,
            refresh_interval: interval(settings, "refresh.topics", 5)?,
            config_sync_interval: interval(settings, "sync.topic.configs", 600)?,
            acl_sync_interval: interval(settings, "sync.topic.acls", 600)?,
            // The upper bound keeps deadlines from overflowing.
            admin_timeout: Duration::from_millis(admin_timeout.min(MAX as u64)),
            rack: Rack::parse(&source_consumer)
                .map_err(|error| SettingError::new(consumer(error.key()), error.cause()))?,
            source_consumer,
            source_admin: client(settings, "source", "admin")?,
            target_admin,
            read_committed: settings
                .choice(&consumer("isolation.level"), &isolation)?
                .unwrap_or(false),
            offset_reset: settings
                .choice(&reset, &resets)?
                .unwrap_or(OffsetReset::Earliest),
            fetch_max_bytes: size("fetch.max.bytes")?,
            partition_fetch_bytes: size("max.partition.fetch.bytes")?,
            fetch_max_wait: Duration::from_millis(fetch_max_wait),
            fetch_min_bytes: settings
                .integer(&consumer("fetch.min.bytes"), 0..=MAX)?
                .unwrap_or(1),
            copy_source_defaults: settings
                .choice("use.defaults.from", &[("target", false), ("source", true)])?
                .is_some_and(|copies| copies && !is_custom(settings, CONFIG_FILTER)),
            max_bytes_per_second: settings.bytes(RATE_LIMIT, 1)?,
            halt_on_loss: settings
                .choice(
                    "klamm.on.source.loss",
                    &[("continue", false), ("halt", true)],
                )?
                .unwrap_or(false),
            state_topic: settings
                .text(STATE_TOPIC)
                .map_or_else(|| state_topic(source_alias), str::to_owned),
            topics: TopicFilter::parse(settings, &classes)?,
            named_topics: filter::named_topics(settings),
            pins: Pins::parse(settings)?,
            start: Start::parse(settings)?,
            always_heartbeats: settings
                .boolean("heartbeats.replication.enabled")?
                .unwrap_or(true),
            excluded_configs: filter::excluded_configs(settings)?,
            loops: loops(&settings.under(LOOP_PREFIX)).map_err(|error| error.under(LOOP_PREFIX))?,
        })
    }

    pub(crate) fn classes(&self) -> &Classes {
        &self.policy.classes
    }

    /// Whether a source topic is mirrored, as far as the settings alone show that.
    pub fn verdict(&self, topic: &str) -> Verdict {
        self.judge(topic).unwrap_or(Verdict::Undecided)
    }

    /// Whether a source topic is mirrored.
    pub(crate) fn judge(&self, topic: &str) -> Known<Verdict> {
        if self.policy.is_internal(topic)? {
            return Ok(Verdict::Internal);
        }
        let verdict = match self.always_heartbeats && self.policy.is_heartbeats(topic)? {
            true => Verdict::Mirrored,
            false => self.topics.verdict(topic)?,
        };
        Ok(match verdict {
            Verdict::Mirrored if self.policy.came_from(topic, &self.target_alias)? => {
                Verdict::Cycle
            }
            Verdict::Mirrored if self.may_come_back(topic)? => Verdict::Undecided,
            verdict => verdict,
        })
    }

    pub(crate) fn mirrors(&self, topic: &str) -> Known<bool> {
        Ok(self.judge(topic)? == Verdict::Mirrored)
    }

    /// Whether the patterns let a topic config of the source be set on the target.
    pub fn copies_topic_config(&self, key: &str) -> bool {
        (self.excluded_configs.iter()).all(|excluded| excluded.matches(key) == Ok(false))
    }

    /// The configs of source topics, with what a Java filter says written into them: one that it excludes is
    /// read-only, and a default that it wants copied counts as set.
    pub(crate) async fn source_configs(
        &self,
        source: &Client,
        topics: &[Arc<str>],
    ) -> klamm_kafka::Result<Vec<klamm_kafka::Result<BTreeMap<String, ConfigEntry>>>> {
        let mut described = source.topic_configs(topics).await?;
        if self.excluded_configs.is_none() {
            let classes = self.classes();
            let entries = Vec::from_iter(described.iter_mut().flatten().flatten());
            classes.forget(CONFIG_FILTER);
            let answers = classes.each(&entries, |(key, entry)| {
                let holds = |method| classes.holds(CONFIG_FILTER, method, key);
                let is_default = matches!(entry.origin, ConfigOrigin::BuiltIn);
                Ok((
                    holds("shouldReplicateConfigProperty")?,
                    is_default && holds("shouldReplicateSourceDefault")?,
                ))
            });
            let answers = answers.await?;
            for ((_, entry), (is_copied, counts_as_set)) in entries.into_iter().zip(answers) {
                entry.read_only |= !is_copied;
                if counts_as_set {
                    entry.origin = ConfigOrigin::Dynamic;
                }
            }
        }
        Ok(described)
    }

    fn may_come_back(&self, topic: &str) -> Known<bool> {
        if self.loops.is_empty() {
            return Ok(false);
        }
        let (policy, copy) = (&self.policy, self.policy.remote_topic(topic)?);
        let selects = |other: &OtherFlow| {
            let verdict = other.topics.verdict(&copy);
            matches!(verdict, Ok(Verdict::Mirrored | Verdict::Undecided))
        };
        if !policy.is_java() {
            return Ok(copy == topic && self.loops.iter().any(|others| others.iter().all(selects)));
        }
        // Each loop lists only the next flow. A policy that knows just its own alias would not stop the copy there.
        let is_traced = policy.traces(&self.source_alias, topic)?
            && policy.traces(&self.target_alias, &copy)?;
        let passes_filters = policy.is_heartbeats(&copy)?;
        Ok((self.loops.iter().flatten())
            .any(|next| !(is_traced && next.shares_policy) && (passes_filters || selects(next))))
    }
}

/// The pause of a job that has `<stem>.enabled` and `<stem>.interval.seconds`, unless either turns it off.
pub(crate) fn interval(
    settings: &Settings,
    stem: &str,
    default_seconds: i64,
) -> Result<Option<Duration>, SettingError> {
    let seconds = settings
        .integer(&format!("{stem}.interval.seconds"), i64::MIN..=i64::MAX)?
        .unwrap_or(default_seconds);
    let enabled = settings
        .boolean(&format!("{stem}.enabled"))?
        .unwrap_or(true);
    // The upper bound keeps deadlines from overflowing.
    let pause = Duration::from_secs(seconds.clamp(1, i32::MAX.into()) as u64);
    Ok((enabled && seconds >= 0).then_some(pause))
}

pub(crate) fn state_topic(alias: &str) -> String {
    format!("mm2-klamm.{alias}.internal")
}

fn loops(settings: &Settings) -> Result<Vec<Vec<OtherFlow>>, SettingError> {
    let groups = |settings: &Settings| {
        let names: BTreeSet<&str> = settings
            .iter()
            .filter_map(|(key, _)| key.split('.').next())
            .collect();
        Vec::from_iter(
            names
                .into_iter()
                .map(|name| settings.under(&format!("{name}."))),
        )
    };
    let other = |settings: &Settings| {
        Ok(OtherFlow {
            topics: TopicFilter::parse(settings, &Classes::default())?,
            shares_policy: settings.boolean(SHARES_POLICY)?.unwrap_or(false),
        })
    };
    groups(settings)
        .iter()
        .map(|flows| groups(flows).iter().map(other).collect())
        .collect()
}

pub(crate) fn client(
    settings: &Settings,
    side: &str,
    role: &str,
) -> Result<Settings, SettingError> {
    let prefixes = [
        format!("{side}.cluster."),
        format!("{role}."),
        format!("{side}.{role}."),
    ];
    let mut client: Settings = settings
        .under(&prefixes[0])
        .iter()
        .filter(|(key, _)| is_connection_key(key))
        .collect();
    for prefix in &prefixes[1..] {
        // `admin.timeout.ms` and `consumer.poll.timeout.ms` only look like client settings.
        client.extend(
            settings
                .under(prefix)
                .iter()
                .filter(|(key, _)| !matches!(*key, "timeout.ms" | "poll.timeout.ms")),
        );
    }
    let key = |name: &str| {
        let given = prefixes
            .iter()
            .map(|prefix| format!("{prefix}{name}"))
            .rfind(|key| settings.raw(key).is_some());
        given.unwrap_or_else(|| format!("{}{name}", prefixes[0]))
    };
    refuse_classes(settings, &key("interceptor.classes"))?;
    if client.text("bootstrap.servers").is_none_or(str::is_empty) {
        return Err(SettingError::new(
            key("bootstrap.servers"),
            "this setting is required",
        ));
    }
    Ok(client)
}

/// Whether two clients share a bootstrap address.
pub(crate) fn same_cluster(a: &Settings, b: &Settings) -> bool {
    let addresses = |client: &Settings| -> BTreeSet<String> {
        let list = client.list("bootstrap.servers").unwrap_or_default();
        let bare = list
            .into_iter()
            .filter_map(|address| address.rsplit("://").next())
            .filter(|address| !address.is_empty());
        bare.map(|address| {
            address
                .to_ascii_lowercase()
                .replace("localhost:", "127.0.0.1:")
        })
        .collect()
    };
    !addresses(a).is_disjoint(&addresses(b))
}

pub(crate) fn refuse_unsupported(settings: &Settings) -> Result<(), SettingError> {
    const ADMIN: &str = "forwarding.admin.class";
    const BUILT_IN: &str = "org.apache.kafka.clients.admin.ForwardingAdmin";
    if settings.text(ADMIN).is_some_and(|class| class != BUILT_IN) {
        let reason = format!("it has only {BUILT_IN}");
        return Err(unsupported(settings, ADMIN, &reason));
    }
    for key in PRODUCER_CLASSES {
        refuse_classes(settings, &format!("producer.override.{key}"))?;
    }
    Ok(())
}

pub(crate) fn unsupported(settings: &Settings, key: &str, reason: &str) -> SettingError {
    let value = settings.text(key).unwrap_or_default();
    SettingError::new(
        key,
        format!("{value:?} is not supported by this version: {reason}"),
    )
}

pub(crate) const PRODUCER_CLASSES: [&str; 2] = ["interceptor.classes", "partitioner.class"];

/// Kafka's own partitioners pass, because a mirrored record already has its partition.
pub(crate) fn refuse_classes(settings: &Settings, key: &str) -> Result<(), SettingError> {
    let classes = settings.list(key).unwrap_or_default();
    if classes
        .iter()
        .all(|class| class.starts_with("org.apache.kafka.clients.producer."))
    {
        return Ok(());
    }
    Err(unsupported(
        settings,
        key,
        "its Kafka clients load no Java classes",
    ))
}
