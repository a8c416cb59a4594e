//! Moves clusters to where the documented spelling has them, keeping the group, the topics and the connectors' names.

use serde_json::{Value, json};

use super::retired;
use crate::model::Remark;
use crate::resource::MIXED;
use crate::yaml::{items, merged, take};

/// Each key of a worker, Strimzi's field for it, and the end of its old default.
const STORAGE: [(&str, &str, &str); 4] = [
    ("group.id", "groupId", ""),
    ("config.storage.topic", "configStorageTopic", "-configs"),
    ("offset.storage.topic", "offsetStorageTopic", "-offsets"),
    ("status.storage.topic", "statusStorageTopic", "-status"),
];
const CONNECTORS: [&str; 3] = [
    "sourceConnector",
    "checkpointConnector",
    "heartbeatConnector",
];

pub fn of_connect(spec: &mut Value) -> Result<(), Remark> {
    for (key, field, end) in STORAGE {
        let old = spec.get_mut("config").and_then(|config| take(config, key));
        spec[field] = take(spec, field)
            .or(old)
            .unwrap_or(format!("connect-cluster{end}").into());
    }
    retired::oauth("spec", spec)
}

pub fn of_mirror(spec: &mut Value, notes: &mut Vec<String>) -> Result<(), Remark> {
    let is_strimzis = ["connectCluster", "clusters", "target"]
        .iter()
        .any(|own| !spec[own].is_null());
    if !is_strimzis {
        return Ok(());
    } else if !spec["targetCluster"].is_null() || !spec["sourceClusters"].is_null() {
        return Err(Remark::invalid("spec", MIXED));
    }
    let clusters = objects(spec, "clusters")?;
    let mut mirrors = objects(spec, "mirrors")?;
    let mut used = Vec::new();
    let mut find = |field: &str, alias: &Value| {
        used.push(alias.clone());
        let mut found = clusters.iter().filter(|own| own["alias"] == *alias);
        match (found.next(), found.next()) {
            _ if alias.is_null() => Err(Remark::invalid(field, "this field is required")),
            (Some(own), None) => Ok(own.clone()),
            (Some(_), Some(_)) => Err(Remark::invalid(
                "spec.clusters",
                format!("the alias {alias} is repeated"),
            )),
            _ if clusters.is_empty() => Err(Remark::invalid(field, MIXED)),
            _ => Err(Remark::invalid(
                field,
                format!("{alias} is an unknown alias: add it to clusters"),
            )),
        }
    };

    // Where a resource has both, Strimzi's new fields win.
    let home = take(spec, "connectCluster").unwrap_or_default();
    let named = Vec::from_iter(
        mirrors
            .iter_mut()
            .filter_map(|own| take(own, "targetCluster")),
    );
    let mut target = match take(spec, "target").filter(Value::is_object) {
        Some(target) => with_storage(target, false)?,
        None => {
            let home = with_storage(find("spec.connectCluster", &home)?, true)?;
            let named = named
                .iter()
                .map(|alias| find("spec.mirrors[].targetCluster", alias));
            as_named(home, &named.collect::<Result<Vec<_>, _>>()?)?
        }
    };
    let mut sources = Vec::new();
    for (at, mirror) in mirrors.iter_mut().enumerate() {
        let field = format!("spec.mirrors[{at}]");
        let mut source = match take(mirror, "source").filter(Value::is_object) {
            Some(source) => source,
            None => {
                let source = find(&format!("{field}.sourceCluster"), &mirror["sourceCluster"])?;
                refuse_overrides(&field, mirror, [("source", &source), ("target", &target)])?;
                source
            }
        };
        retired::oauth(&format!("the source of {field}"), &mut source)?;
        mirror["sourceCluster"] = source["alias"].clone();
        sources.push(source);
        modernise(&field, mirror, notes);
    }
    retired::oauth("the target", &mut target)?;
    let unused = clusters.iter().filter(|own| !used.contains(&own["alias"]));
    notes.extend(
        unused.map(|own| format!("dropped the cluster {}, which no mirror uses", own["alias"])),
    );
    (
        spec["targetCluster"],
        spec["sourceClusters"],
        spec["mirrors"],
    ) = (target, sources.into(), mirrors.into());
    Ok(())
}

fn objects(spec: &mut Value, field: &str) -> Result<Vec<Value>, Remark> {
    match take(spec, field).unwrap_or(json!([])) {
        list if list.is_array() && items(&list).all(Value::is_object) => {
            Ok(items(&list).cloned().collect())
        }
        _ => Err(Remark::invalid(
            &format!("spec.{field}"),
            "expected a list of objects",
        )),
    }
}

/// Spells out the group and topics in `config`, where Strimzi had fields or defaults.
fn with_storage(mut cluster: Value, has_defaults: bool) -> Result<Value, Remark> {
    let mut config = take(&mut cluster, "config").unwrap_or(json!({}));
    if !config.is_object() {
        return Err(Remark::invalid("the target's config", "expected an object"));
    }
    for (key, field, end) in STORAGE {
        let value = match has_defaults {
            true => take(&mut config, key).or(Some(format!("mirrormaker2-cluster{end}").into())),
            false => take(&mut cluster, field),
        };
        config[key] = value.ok_or_else(|| {
            Remark::invalid(&format!("spec.target.{field}"), "this field is required")
        })?;
    }
    cluster["config"] = config;
    Ok(cluster)
}

/// The workers' cluster under the alias that the mirrors have for it, since that is in their connectors' names.
fn as_named(mut home: Value, named: &[Value]) -> Result<Value, Remark> {
    let Some(first) = named.first() else {
        return Ok(home);
    };
    let differs = ["bootstrapServers", "tls", "authentication"]
        .into_iter()
        .find(|own| first[own] != home[own]);
    let cause = if let Some(other) = named.iter().find(|own| own["alias"] != first["alias"]) {
        format!(
            "there are two targets, {} and {}, and a resource has one; split it, and give each part its own group and topics",
            first["alias"], other["alias"]
        )
    } else if let Some(field) = differs {
        format!(
            "{} differs from the connectCluster {} in {field}, and a resource keeps its state on its target; \
             use a KafkaConnect with KafkaConnectors",
            first["alias"], home["alias"]
        )
    } else {
        home["alias"] = first["alias"].clone();
        home["config"] = merged(first["config"].clone(), home["config"].take());
        return Ok(home);
    };
    Err(Remark::invalid("spec.mirrors[].targetCluster", cause))
}

/// Strimzi up to 0.48 let the cluster win, and later the connector. A wrong guess at an alias would copy all again.
fn refuse_overrides(
    field: &str,
    mirror: &Value,
    clusters: [(&str, &Value); 2],
) -> Result<(), Remark> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    for connector in CONNECTORS {
        for (key, value) in mirror[connector]["config"]
            .as_object()
            .into_iter()
            .flatten()
        {
            let of_cluster = clusters.iter().find_map(|(side, cluster)| {
                Some(match key.strip_prefix(side)?.strip_prefix(".cluster.")? {
                    "alias" => &cluster["alias"],
                    "bootstrap.servers" => &cluster["bootstrapServers"],
                    other => cluster["config"].get(other)?,
                })
            });
            if of_cluster.is_some_and(|own| text(own) != text(value)) {
                let cause = format!(
                    "{key} contradicts the cluster's own value. Strimzi up to 0.48 ignored this key, so remove it if you \
                     come from there. Later ones obey it, so remove it now and add it to the result again"
                );
                return Err(Remark::invalid(
                    &format!("{field}.{connector}.config"),
                    cause,
                ));
            }
        }
    }
    Ok(())
}

fn modernise(field: &str, mirror: &mut Value, notes: &mut Vec<String>) {
    for stem in ["topics", "groups"] {
        let (old, new) = (
            format!("{stem}BlacklistPattern"),
            format!("{stem}ExcludePattern"),
        );
        match take(mirror, &old) {
            Some(pattern) if mirror[&new].is_null() => mirror[&new] = pattern,
            Some(_) => notes.push(format!("dropped {field}.{old}, over which {new} wins")),
            None => {}
        }
    }
    for connector in CONNECTORS {
        mirror
            .get_mut(connector)
            .into_iter()
            .for_each(retired::pause);
    }
    if !mirror["heartbeatConnector"].is_null() {
        notes.push(format!(
            "{field}.heartbeatConnector now writes to the source cluster, whose user needs to write the topic heartbeats"
        ));
    }
}
