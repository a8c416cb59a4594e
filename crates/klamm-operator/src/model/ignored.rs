//! Warnings about the fields that only Java's worker, or Strimzi, has a use for.

use super::Remark;
use crate::resource::PodsSpec;

const REASON: &str = "IgnoredFields";
const ROOT_LOGGERS: [&str; 3] = [
    "rootLogger.level",
    "connect.root.logger.level",
    "log4j.rootLogger",
];

/// Warns of those of `fields` below `parent` that are set.
pub fn fields(parent: &str, fields: &[(&str, bool)], why: &str, warnings: &mut Vec<Remark>) {
    let set = fields.iter().filter(|(_, is_set)| *is_set);
    let names = Vec::from_iter(set.map(|(name, _)| format!("{parent}.{name}")));
    if !names.is_empty() {
        warnings.push(Remark::new(
            REASON,
            format!("ignored {}: {why}", names.join(", ")),
        ));
    }
}

pub fn of_pods(pods: &PodsSpec, warnings: &mut Vec<Remark>) {
    let template = pods.template.clone().unwrap_or_default();
    let properties =
        (pods.jvm_options.iter()).any(|own| own.0.contains_key("javaSystemProperties"));
    let metrics = pods.metrics_config.as_ref();
    let topology = pods
        .rack
        .as_ref()
        .and_then(|rack| rack.topology_key.as_deref());
    let is_copied = |key| {
        matches!(
            key,
            "topology.kubernetes.io/zone" | "topology.kubernetes.io/region"
        )
    };
    let mut warn = |own: &[(&str, bool)], why| fields("spec", own, why, warnings);
    warn(
        &[
            ("jvmOptions", pods.jvm_options.is_some()),
            ("jmxOptions", pods.jmx_options.is_some()),
            ("template.jmxSecret", template.jmx_secret.is_some()),
        ],
        "the worker is no JVM",
    );
    warn(
        &[("jvmOptions.javaSystemProperties", properties)],
        "a trust store or proxy that is set there is not used; name certificates under tls",
    );
    warn(
        &[("image", pods.image.is_some())],
        "it names an image with Java's worker; klammImage names Klamm's",
    );
    warn(
        &[("tracing", pods.tracing.is_some())],
        "Klamm sends no traces",
    );
    warn(
        &[
            (
                "metricsConfig.valueFrom",
                metrics.is_some_and(|own| own.value_from.is_some()),
            ),
            (
                "metricsConfig.values",
                metrics.is_some_and(|own| own.values.is_some()),
            ),
        ],
        "port 9404 serves all of Klamm's metrics, under their own names",
    );
    warn(
        &[(
            "rack.topologyKey",
            topology.is_some_and(|key| !is_copied(key)),
        )],
        "by itself, Kubernetes gives a Pod only its Node's zone and region",
    );
    warn(
        &[
            ("clientRackInitImage", pods.client_rack_init_image.is_some()),
            ("template.initContainer", template.init_container.is_some()),
            (
                "template.clusterRoleBinding",
                template.cluster_role_binding.is_some(),
            ),
            ("template.buildPod", template.build_pod.is_some()),
            (
                "template.buildContainer",
                template.build_container.is_some(),
            ),
            ("template.buildConfig", template.build_config.is_some()),
            (
                "template.buildServiceAccount",
                template.build_service_account.is_some(),
            ),
        ],
        "the operator makes no such object",
    );
    warn(
        &[(
            "template.pod.templatedVolumes",
            template
                .pod
                .is_some_and(|pod| pod.templated_volumes.is_some()),
        )],
        "all Pods have the same volumes",
    );
}

/// The root level, as `--log-level` takes it.
pub fn log_level(pods: &PodsSpec, warnings: &mut Vec<Remark>) -> &'static str {
    let Some(logging) = &pods.logging else {
        return "info";
    };
    let mut level = "info";
    let mut unused = vec![("valueFrom".to_owned(), logging.value_from.is_some())];
    for (name, value) in logging.loggers.iter().flatten() {
        // Log4j 1 has the appenders after the level.
        let word = value
            .split(',')
            .next()
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        let word = word.replace("fatal", "error").replace("all", "trace");
        let known = ["off", "error", "warn", "info", "debug", "trace"]
            .into_iter()
            .find(|own| *own == word);
        match known.filter(|_| logging.kind == "inline" && ROOT_LOGGERS.contains(&name.as_str())) {
            Some(own) => level = own,
            None => unused.push((format!("loggers.{name}"), true)),
        }
    }
    let unused = Vec::from_iter(unused.iter().map(|(name, is_set)| (name.as_str(), *is_set)));
    fields(
        "spec.logging",
        &unused,
        "only an inline rootLogger.level has an effect",
        warnings,
    );
    level
}
