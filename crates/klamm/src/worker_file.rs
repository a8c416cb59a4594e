//! From a worker's file to a checked configuration.

use std::path::{Path, PathBuf};

use klamm_api::host::MemoryPool;
use klamm_api::{SettingError, Settings};
use klamm_config::{File, Notice};
use klamm_http::{ApiConfig, Endpoint, HttpClient, peer_client};
use klamm_runtime::{DISTRIBUTED_KEYS, OFFSETS_FILE, Resources, WorkerConfig};

use crate::cli::WorkerMode;
use crate::failure::Failure;
use crate::listen::Api;
use crate::logging::with_help;

const DEFAULT_MEMORY_BYTES: usize = 256 << 20;
/// Reading further ahead makes one connector no faster.
const DEFAULT_LARGEST_SHARE: usize = 32 << 20;

/// The keys that a worker reads. One that ends in `*` stands for every key that starts so.
pub const KEYS: &str = "bootstrap.servers security.protocol ssl.* sasl.* client.id request.timeout.ms socket.connection.setup.timeout.ms \
    send.buffer.bytes receive.buffer.bytes group.id config.storage.* offset.storage.* status.storage.* key.converter \
    key.converter.* value.converter value.converter.* header.converter header.converter.* offset.flush.interval.ms \
    offset.flush.timeout.ms task.shutdown.graceful.timeout.ms session.timeout.ms heartbeat.interval.ms \
    rebalance.timeout.ms scheduled.rebalance.max.delay.ms worker.sync.timeout.ms connect.protocol inter.worker.* \
    listeners.https.ssl.* rest.extension.classes klamm.auth.password.file klamm.auth.admins klamm.http.hosts \
    klamm.http.max.connections klamm.http.timeout.ms \
    listeners admin.listeners klamm.metrics.listeners klamm.metrics.listeners.https.ssl.* rest.advertised.host.name rest.advertised.port rest.advertised.listener config.providers \
    config.providers.* topic.tracking.enable topic.tracking.allow.reset topic.creation.enable \
    connector.client.config.override.policy connector.client.config.override.allowlist exactly.once.source.support \
    producer.* consumer.* admin.* klamm.memory.bytes klamm.auto.restart klamm.auto.restart.max.backoff.ms klamm.plugin.call.timeout.ms \
    plugin.path plugin.discovery klamm.java.home klamm.java.kafka.libs klamm.java.heap.bytes klamm.java.total.heap.bytes \
    klamm.java.options klamm.java.kill.timeout.ms klamm.java.prefer";

/// Those of them that only a distributed worker reads.
const GROUP_KEYS: &str = "config.storage.* offset.storage.* status.storage.* session.timeout.ms heartbeat.interval.ms \
    rebalance.timeout.ms scheduled.rebalance.max.delay.ms worker.sync.timeout.ms connect.protocol inter.worker.*";

pub struct WorkerFile {
    pub config: WorkerConfig,
    /// What is on `plugin.path`.
    pub java: Option<klamm_jvm::discovery::Discovered>,
    pub memory: MemoryPool,
    /// Never empty.
    pub listeners: Vec<Endpoint>,
    /// `None` puts `/admin` on the other listeners.
    pub admin_listeners: Option<Vec<Endpoint>>,
    pub metrics_listeners: Vec<Endpoint>,
    pub api: ApiConfig,
    /// Reaches the other workers.
    pub peers: HttpClient,
    pub advertised_scheme: &'static str,
    pub advertised_host: Option<String>,
    pub advertised_port: Option<u16>,
}

impl WorkerFile {
    pub async fn load(
        path: &Path,
        mode: Option<WorkerMode>,
        resources: &Resources,
    ) -> Result<Self, Failure> {
        let (mut file, mut warnings) = (File::read(path)?, Vec::new());
        let others: &[&str] = match mode {
            None => &[],
            Some(WorkerMode::Distributed) => &[OFFSETS_FILE],
            Some(WorkerMode::Standalone) => &DISTRIBUTED_KEYS,
        };
        for key in others {
            if file.settings.raw(key).is_some() {
                warnings.push(file.notice(key, "has no effect under this script"));
                file.settings.remove(key);
            }
        }
        let loaded = Self::judge(&mut file, resources, &mut warnings).await;
        for warning in &warnings {
            tracing::warn!("{}", with_help(warning));
        }
        loaded
    }

    /// Adds to `warnings` the keys without effect, even if it refuses the file.
    pub async fn judge(
        file: &mut File,
        resources: &Resources,
        warnings: &mut Vec<Notice>,
    ) -> Result<Self, Failure> {
        let java = crate::java::resolve(resources, file).await?;
        let mut unresolved = file.unresolved.iter();
        if let Some((key, cause)) = unresolved.find_map(|(key, cause)| Some((key, cause.as_ref()?)))
        {
            return Err(file.notice(key, cause).into());
        }
        // A mistyped key may be the cause of an error.
        for (key, _) in file.settings.iter().filter(|(key, _)| !is_among(KEYS, key)) {
            let mut notice = file.notice(key, "has no effect in this version");
            notice.help = nearest(key).map(|known| format!("did you mean {known}?"));
            warnings.push(notice);
        }
        let api = Api::load(&file.settings)
            .await
            .map_err(|error| file.blame(&error))?;
        warnings.extend(api.idle_tls(file));
        let parsed = Self::parse(&file.settings, api, resources).await;
        let parsed = parsed.map_err(|error| {
            // A key that stops the worker has an effect.
            warnings.retain(|own| own.key.as_deref() != Some(error.key()));
            file.blame(&error)
        })?;
        let is_idle = |key: &str| {
            parsed.config.is_standalone() && key != OFFSETS_FILE && is_among(GROUP_KEYS, key)
        };
        for (key, _) in file.settings.iter().filter(|(key, _)| is_idle(key)) {
            warnings.push(file.notice(key, "has no effect on a standalone worker"));
        }
        let protocol = |prefix: &str| file.settings.text(&format!("{prefix}security.protocol"));
        let is_secured = protocol("").is_some_and(|own| !own.eq_ignore_ascii_case("PLAINTEXT"));
        for prefix in ["producer.", "consumer."] {
            if is_secured && protocol(prefix).is_none() {
                let message = format!(
                    "as in Java, it does not reach a task's {}",
                    prefix.trim_end_matches('.')
                );
                let help =
                    format!("repeat it, and the ssl.* and sasl.* keys, after the prefix {prefix}");
                warnings.push(file.notice("security.protocol", message).help(help));
            }
        }
        Ok(Self { java, ..parsed })
    }

    pub fn accepts_connectors(&self, own: &Path, paths: &[PathBuf]) -> Result<(), Failure> {
        match paths.first() {
            Some(connector) if !self.config.is_standalone() => Err(Failure::Refused(format!(
                "{}: only a standalone worker takes connector files, and {} describes a distributed one. \
                 Create its connectors with POST /connectors",
                connector.display(),
                own.display()
            ))),
            _ => Ok(()),
        }
    }

    async fn parse(
        settings: &Settings,
        api: Api,
        resources: &Resources,
    ) -> Result<Self, SettingError> {
        let own = api
            .listeners
            .unwrap_or_else(|| vec![Endpoint::plain("0.0.0.0:8083")]);
        if own.is_empty() {
            return Err(SettingError::new(
                "listeners",
                "at least one http://HOST:PORT or https://HOST:PORT is required",
            ));
        }
        let config = WorkerConfig::connect(resources.registry(), settings)?;
        let is_unsigned = (settings.text("connect.protocol"))
            .is_some_and(|own| !own.eq_ignore_ascii_case("sessioned"));
        if is_unsigned && api.config.has_passwords() && !config.is_standalone() {
            return Err(SettingError::new(
                "connect.protocol",
                "an API with passwords needs sessioned, under which workers sign their requests to each other",
            ));
        }
        Ok(Self {
            config,
            java: None,
            memory: match settings.bytes("klamm.memory.bytes", 4 << 20)? {
                Some(bytes) => MemoryPool::new(bytes),
                None => MemoryPool::with_largest_share(DEFAULT_MEMORY_BYTES, DEFAULT_LARGEST_SHARE),
            },
            advertised_scheme: advertised_scheme(settings, &own)?,
            listeners: own,
            admin_listeners: Endpoint::all(settings, "admin.listeners").await?,
            metrics_listeners: Endpoint::all(settings, "klamm.metrics.listeners")
                .await?
                .unwrap_or_default(),
            api: api.config,
            peers: peer_client(settings)?,
            advertised_host: settings
                .text("rest.advertised.host.name")
                .filter(|host| !host.is_empty())
                .map(str::to_owned),
            advertised_port: settings.integer("rest.advertised.port", 1..=u16::MAX)?,
        })
    }
}

/// As in Java, `http` is preferred. A scheme that no listener has can only be a proxy's, which has a port of its own.
fn advertised_scheme(
    settings: &Settings,
    listeners: &[Endpoint],
) -> Result<&'static str, SettingError> {
    const KEY: &str = "rest.advertised.listener";
    let has = |scheme| listeners.iter().any(|own| own.scheme() == scheme);
    match settings.choice(KEY, &[("http", "http"), ("https", "https")])? {
        Some(scheme) if has(scheme) || settings.text("rest.advertised.port").is_some() => {
            Ok(scheme)
        }
        Some(scheme) => Err(SettingError::new(KEY, format!("no listener is {scheme}"))),
        None => Ok(if has("http") { "http" } else { "https" }),
    }
}

fn is_among(keys: &str, key: &str) -> bool {
    keys.split(' ').any(|known| {
        known
            .strip_suffix('*')
            .map_or(known == key, |prefix| key.starts_with(prefix))
    })
}

fn nearest(key: &str) -> Option<&'static str> {
    let close = KEYS
        .split(' ')
        .filter(|known| !known.ends_with('*') && known.len().abs_diff(key.len()) <= 3);
    let (distance, known) = close
        .map(|known| (strsim::osa_distance(key, known), known))
        .min()?;
    (distance <= 3).then_some(known)
}
