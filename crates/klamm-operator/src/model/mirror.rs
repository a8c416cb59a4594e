//! From either spelling of a `KafkaMirrorMaker2` to its flows and their connectors.

use std::collections::BTreeMap;

use klamm_api::Settings;
use klamm_kafka::is_connection_key;

use super::worker::{Home, rack};
use super::{Connector, Part, Remark, drop_keys, security, settings};
use crate::resource::{Cluster, KafkaMirrorMaker2Spec, Kind, MIXED, Mirror, OLD_SHAPE, PodsSpec};

/// One entry of `mirrors`.
#[derive(Debug)]
pub struct Flow {
    pub source: String,
    pub target: String,
    pub connectors: BTreeMap<Part, Connector>,
}

/// A cluster, and the field that describes it.
type Placed<'a> = (String, &'a Cluster);

pub fn parse(
    spec: KafkaMirrorMaker2Spec,
    warnings: &mut Vec<Remark>,
) -> Result<(PodsSpec, Settings, Vec<Flow>), Remark> {
    check_spelling(&spec)?;
    let (field, target, storage) = match (&spec.target_cluster, &spec.target) {
        (Some(cluster), _) => ("spec.targetCluster", cluster, None),
        (None, Some(own)) => ("spec.target", &own.cluster, Some(&own.storage)),
        (None, None) => {
            return Err(Remark::invalid(
                "spec",
                "add targetCluster, the cluster that gets the copies",
            ));
        }
    };
    let worker = Home::new(Kind::Mirror, field, &target.connection, storage)
        .settings(&spec.pods, warnings)?;
    // The workers have warned of all that the target's keys could.
    let to = keys("target", &(field.into(), target), &mut Vec::new())?;

    let listed = spec.source_clusters.iter().flatten().enumerate();
    let listed =
        Vec::from_iter(listed.map(|(at, own)| (format!("spec.sourceClusters[{at}]"), own)));
    check_aliases(target, &listed)?;
    let sources = spec
        .mirrors
        .iter()
        .enumerate()
        .map(|(at, mirror)| source(at, mirror, &listed));
    let sources = sources.collect::<Result<Vec<_>, _>>()?;
    let in_mirrors = sources
        .iter()
        .enumerate()
        .map(|(at, (_, own))| (format!("spec.mirrors[{at}]"), *own));
    check_aliases(target, &Vec::from_iter(in_mirrors))?;

    let mut flows = Vec::new();
    for (at, (mirror, source)) in spec.mirrors.iter().zip(&sources).enumerate() {
        let mut base = keys("source", source, warnings)?;
        base.extend(to.iter());
        let flow = Flow {
            source: source.1.alias.clone(),
            target: target.alias.clone(),
            connectors: BTreeMap::new(),
        };
        flows.push(flow.with_connectors(at, mirror, &base, rack(&spec.pods)?, warnings)?);
    }
    Ok((spec.pods, worker, flows))
}

fn check_spelling(spec: &KafkaMirrorMaker2Spec) -> Result<(), Remark> {
    let any = |has: fn(&Mirror) -> bool| spec.mirrors.iter().any(has);
    let is_documented = spec.target_cluster.is_some()
        || spec.source_clusters.is_some()
        || any(|own| own.source_cluster.is_some());
    if spec.connect_cluster.is_some()
        || spec.clusters.is_some()
        || any(|own| own.target_cluster.is_some())
    {
        Err(Remark::invalid("spec", OLD_SHAPE))
    } else if is_documented && (spec.target.is_some() || any(|own| own.source.is_some())) {
        Err(Remark::invalid("spec", MIXED))
    } else {
        Ok(())
    }
}

fn check_aliases(target: &Cluster, sources: &[Placed<'_>]) -> Result<(), Remark> {
    let mut seen = Vec::new();
    let target = (String::from("spec"), target);
    for (field, Cluster { alias, .. }) in [&target].into_iter().chain(sources) {
        let fits = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=100).contains(&alias.len()) || !alias.chars().all(fits) {
            let cause = format!(
                "the alias {alias:?} must have 1 to 100 letters, digits, dots, dashes or underscores"
            );
            return Err(Remark::invalid(field, cause));
        } else if seen.contains(&alias) {
            let cause = format!(
                "the alias {alias} is repeated: each cluster needs its own, and has one mirror"
            );
            return Err(Remark::invalid(field, cause));
        }
        seen.push(alias);
    }
    Ok(())
}

fn source<'a>(at: usize, mirror: &'a Mirror, listed: &[Placed<'a>]) -> Result<Placed<'a>, Remark> {
    let field = format!("spec.mirrors[{at}]");
    match (&mirror.source, &mirror.source_cluster) {
        (Some(cluster), _) => Ok((format!("{field}.source"), cluster)),
        (None, Some(alias)) => {
            let cause = format!(
                "{alias} is an unknown alias: correct it, or add that cluster to sourceClusters"
            );
            let found = listed.iter().find(|(_, own)| own.alias == *alias).cloned();
            found.ok_or_else(|| Remark::invalid(&format!("{field}.sourceCluster"), cause))
        }
        (None, None) => Err(Remark::invalid(
            &field,
            "add sourceCluster, an alias from sourceClusters",
        )),
    }
}

/// What a connector learns of a cluster. As in Java, only keys about the connection count there.
fn keys(
    side: &str,
    (field, cluster): &Placed<'_>,
    warnings: &mut Vec<Remark>,
) -> Result<Settings, Remark> {
    let mut all = security::client(field, &cluster.connection, warnings)?;
    let mut given = settings(field, cluster.connection.config.as_ref())?;
    let why = "a source takes only ssl.* and sasl.* keys; its consumer's go in a connector's config, after `consumer.`";
    drop_keys(
        &mut given,
        |key| !is_connection_key(key) || key == "bootstrap.servers",
        (field, why),
        warnings,
    );
    all.extend(given.iter());
    all.set("alias", &cluster.alias);
    Ok(all
        .iter()
        .map(|(key, value)| (format!("{side}.cluster.{key}"), value))
        .collect())
}

impl Flow {
    fn with_connectors(
        mut self,
        at: usize,
        mirror: &Mirror,
        clusters: &Settings,
        rack: Option<String>,
        warnings: &mut Vec<Remark>,
    ) -> Result<Self, Remark> {
        let topics = [
            ("topics", &mirror.topics_pattern),
            ("topics.exclude", &mirror.topics_exclude_pattern),
        ];
        let groups = [
            ("groups", &mirror.groups_pattern),
            ("groups.exclude", &mirror.groups_exclude_pattern),
        ];
        for (part, word, spec) in [
            (Part::Source, "Source", &mirror.source_connector),
            (Part::Checkpoint, "Checkpoint", &mirror.checkpoint_connector),
            (Part::Heartbeat, "Heartbeat", &mirror.heartbeat_connector),
        ] {
            let Some(spec) = spec else { continue };
            let mut base = clusters.clone();
            // Each gets only the filters that it reads, so that a change to another does not restart it.
            let filters = match part {
                Part::Source => {
                    base.extend(rack.as_ref().map(|rack| ("consumer.client.rack", rack)));
                    topics.to_vec()
                }
                Part::Checkpoint => [topics, groups].concat(),
                Part::Heartbeat => {
                    base.set("klamm.heartbeats.topic.location", "source");
                    Vec::new()
                }
            };
            let name = format!("{}->{}.Mirror{word}Connector", self.source, self.target);
            let class = format!("org.apache.kafka.connect.mirror.Mirror{word}Connector");
            let field = format!("spec.mirrors[{at}].{}Connector", word.to_lowercase());
            let mut connector = Connector::new((&name, &class), &field, spec, base, warnings)?;
            let given = filters
                .into_iter()
                .filter_map(|(key, value)| Some((key, value.as_ref()?)));
            connector.settings.extend(given);
            self.connectors.insert(part, connector);
        }
        if self.connectors.is_empty() {
            let message = format!(
                "spec.mirrors[{at}] has no connector, and so copies nothing: add sourceConnector: {{}}"
            );
            warnings.push(Remark::new("NoConnector", message));
        }
        Ok(self)
    }
}
