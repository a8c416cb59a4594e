//! Gives the registry the Java plugins that a file asks for, and `klamm java-host`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use klamm_api::{SettingError, Settings};
use klamm_config::File;
use klamm_jvm::discovery::{Discovered, Found, discover, locations};
use klamm_jvm::{Hosts, Java, JavaSettings, Toolchain};
use klamm_runtime::{ForeignPlugin, PluginKind, Resources, resolve_file};
use tracing::warn;

use crate::cli::JavaHostArgs;
use crate::failure::Failure;

const PATH: &str = "plugin.path";
const PROVIDERS: &str = "config.providers";

/// Resolves a file's placeholders. Its Java plugins come first, since a config provider may be one.
pub async fn resolve(
    resources: &Resources,
    file: &mut File,
) -> Result<Option<Discovered>, Failure> {
    let found = attach(resources, file).await;
    let found = found.map_err(|error| file.blame(&error))?;
    let resolved = resolve_file(resources, file).await;
    resolved.map_err(|error| file.blame(&error))?;
    Ok(found)
}

/// The settings that starting Java takes, with what Klamm's own providers can resolve in them.
async fn early_settings(resources: &Resources, file: &File) -> Settings {
    let own = file
        .settings
        .iter()
        .filter(|(key, _)| JavaSettings::reads(key));
    let mut early = Settings::from_iter(own);
    for name in file.settings.list(PROVIDERS).unwrap_or_default() {
        if !early
            .iter()
            .any(|(_, value)| value.contains(&format!("${{{name}:")))
        {
            continue;
        }
        let (mut part, prefix) = (file.clone(), format!("{PROVIDERS}.{name}."));
        part.settings = early.clone();
        part.settings.extend(
            file.settings
                .iter()
                .filter(|(key, _)| key.starts_with(&prefix)),
        );
        part.settings.set(PROVIDERS, name);
        // The whole file's turn reports what is amiss.
        if resolve_file(resources, &mut part).await.is_ok() {
            early = part
                .settings
                .iter()
                .filter(|(key, _)| JavaSettings::reads(key))
                .collect();
        }
    }
    early
}

/// `None` if the file has no plugins to discover. No JVM is started then.
async fn attach(resources: &Resources, file: &File) -> Result<Option<Discovered>, SettingError> {
    let mut settings = JavaSettings::parse(&early_settings(resources, file).await)?;
    let (mut places, warnings) = locations(&settings.plugin_path);
    places.retain(|place| !(is_built_in(place) && settings.preferred.is_empty()));
    for warning in warnings {
        warn!("{}", file.notice(PATH, warning));
    }
    let is_needed = !places.is_empty() || klamm_mirror::names_java_class(&file.settings);
    if !(is_needed || settings.kafka_libs.is_some()) || resources.registry().foreign().is_some() {
        return Ok(None);
    }
    // A mirror connector that comes later may name a class among Kafka's jars.
    let toolchain = match Toolchain::find(&settings) {
        Err(_) if !is_needed => return Ok(None),
        found => found?,
    };
    settings.worker_file = file.path.canonicalize().ok();
    let hosts = Hosts::new(settings, toolchain)
        .map_err(|error| SettingError::new(PATH, error.to_string()))?;
    let follower = Arc::downgrade(&hosts);
    resources.loggers().follow(move |all| {
        let levels = all
            .iter()
            .map(|(name, own)| (name.clone(), format!("{:?}", own.level).to_uppercase()));
        follower
            .upgrade()
            .into_iter()
            .zip([levels])
            .for_each(|(hosts, levels)| hosts.set_levels(levels.collect()));
    });

    if places.is_empty() {
        resources
            .registry()
            .attach(Arc::new(Java(hosts)), Vec::new());
        return Ok(None);
    }
    let own = hosts.clone();
    let found =
        tokio::task::spawn_blocking(move || discover(&own, &places, own.settings.discovery)).await;
    let found = found.unwrap_or_else(|panic| Err(panic.to_string()));
    let found = found.map_err(|cause| SettingError::new(PATH, cause))?;
    for warning in &found.warnings {
        warn!("{}", file.notice(PATH, warning));
    }
    hosts.set_catalog(found.catalog.clone());
    let plugins = listed(&found.plugins, &hosts.settings.preferred);
    resources.registry().attach(Arc::new(Java(hosts)), plugins);
    Ok(Some(found))
}

/// Kafka's quick start names the jar of the file connectors, which Klamm has without Java.
fn is_built_in(location: &Path) -> bool {
    let name = location.file_name().and_then(|name| name.to_str());
    let version = name.and_then(|name| name.strip_prefix("connect-file-")?.strip_suffix(".jar"));
    version.is_some_and(|own| own.starts_with(|c: char| c.is_ascii_digit()))
}

/// Each class once for each of its kinds. Discovery gives the highest version first.
fn listed(all: &[Found], preferred: &[String]) -> Vec<ForeignPlugin> {
    let mut versions = BTreeMap::<_, Vec<String>>::new();
    for own in all {
        let kind = match own.kind.as_str() {
            "source" => PluginKind::Source,
            "sink" => PluginKind::Sink,
            "converter" => PluginKind::Converter,
            "header_converter" => PluginKind::HeaderConverter,
            "transformation" => PluginKind::Transformation,
            "predicate" => PluginKind::Predicate,
            _ => PluginKind::ConfigProvider,
        };
        let known = versions.entry((kind, own.class.clone())).or_default();
        known.extend(Some(own.version.clone()).filter(|own| !known.contains(own)));
    }
    let plugins = versions
        .into_iter()
        .map(|((kind, class), versions)| ForeignPlugin {
            is_preferred: preferred.contains(&class),
            kind,
            class,
            versions,
        });
    plugins.collect()
}

pub fn compile_host(args: JavaHostArgs) -> Result<(), Failure> {
    let refused = |error: SettingError| Failure::Refused(error.cause().into());
    let mut settings = JavaSettings::parse(&Settings::new()).map_err(refused)?;
    settings.kafka_libs = args.kafka_libs;
    let toolchain = Toolchain::find(&settings).map_err(refused)?;
    toolchain
        .compile_into(&args.dir)
        .map(drop)
        .map_err(Failure::Run)
}
