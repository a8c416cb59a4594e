//! From Strimzi's resources, of any version, to Klamm's in the documented spelling. Nothing here does I/O.

mod clusters;
mod retired;
mod schema;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::model::{Connector, Remark, Workers};
use crate::resource::{API_VERSION, Kind};
use crate::yaml::{self, items, take, without_nulls};

const VERSIONS: [&str; 3] = [
    API_VERSION,
    "kafka.strimzi.io/v1",
    "kafka.strimzi.io/v1beta2",
];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Parts of the keys of requests to Strimzi, and of those by which deployment tools claim an object and prune it.
const STALE: &str = "strimzi.io/pause- strimzi.io/restart strimzi.io/connector-offsets strimzi.io/mirrormaker-connector \
    argocd.argoproj.io/tracking-id argocd.argoproj.io/instance meta.helm.sh/ toolkit.fluxcd.io/ \
    app.kubernetes.io/instance app.kubernetes.io/managed-by";

/// One document of a file.
pub struct Document {
    /// `None` if it is of another kind than Klamm's three.
    pub kind: Option<Kind>,
    /// Its kind and name, for messages.
    pub title: String,
    value: Value,
}

/// A resource that the API server and the operator would accept.
pub struct Converted {
    pub name: String,
    /// `None` for a `KafkaConnector`.
    pub workers: Option<Workers>,
    /// What was dropped or means something else now.
    pub notes: Vec<String>,
    /// What the operator would warn of.
    pub warnings: Vec<Remark>,
    resource: Value,
}

/// The documents of a file in YAML or JSON. A `List` counts as its items.
pub fn documents(text: &str) -> Result<Vec<Document>, String> {
    let unlisted = |own: Value| match own["kind"].as_str() {
        Some(kind) if kind.ends_with("List") => items(&own["items"]).cloned().collect(),
        _ => vec![own],
    };
    let documents = yaml::read(text)?
        .into_iter()
        .flat_map(unlisted)
        .map(|value| {
            let (kind, name) = (value["kind"].as_str(), value["metadata"]["name"].as_str());
            Document {
                kind: Kind::ALL.into_iter().find(|own| Some(own.name()) == kind),
                title: match kind {
                    Some(kind) => format!("{kind} {}", name.unwrap_or("without a name")),
                    None => "a document without a kind".into(),
                },
                value,
            }
        });
    Ok(documents.collect())
}

/// As YAML.
pub fn print(all: &[Converted]) -> String {
    yaml::write(&Vec::from_iter(all.iter().map(|own| own.resource.clone())))
}

impl Document {
    pub fn convert(self) -> Result<Converted, Remark> {
        static SCHEMAS: LazyLock<[Value; 3]> =
            LazyLock::new(|| Kind::ALL.map(crate::crds::spec_schema));
        let (mut value, mut notes) = (self.value, Vec::new());
        let kind = self
            .kind
            .ok_or_else(|| Remark::invalid("kind", "Klamm has no such resource"))?;
        let version = value["apiVersion"]
            .as_str()
            .filter(|own| VERSIONS.contains(own));
        let expected = format!("expected one of {}", VERSIONS.join(", "));
        let is_old = version.ok_or_else(|| Remark::invalid("apiVersion", expected))? == VERSIONS[2];
        let name = value["metadata"]["name"].as_str().map(str::to_owned);
        let name =
            name.ok_or_else(|| Remark::invalid("metadata.name", "this field is required"))?;
        let spec = take(&mut value, "spec").filter(Value::is_object);
        let mut spec = spec.ok_or_else(|| Remark::invalid("spec", "this field is required"))?;
        let is_known =
            |key: &&String| ["apiVersion", "kind", "metadata", "status"].contains(&key.as_str());
        if let Some(key) = value
            .as_object()
            .and_then(|all| all.keys().find(|key| !is_known(key)))
        {
            return Err(Remark::invalid(
                key,
                "unknown field; does it belong below spec?",
            ));
        }

        // Strimzi's default, where Klamm's is 1.
        if (is_old || spec["clusters"].is_array())
            && kind != Kind::Connector
            && spec["replicas"].is_null()
        {
            spec["replicas"] = 3.into();
        }
        match kind {
            Kind::Mirror => clusters::of_mirror(&mut spec, &mut notes)?,
            Kind::Connect => clusters::of_connect(&mut spec)?,
            Kind::Connector => retired::pause(&mut spec),
        }
        retired::of_pods(&mut spec, &mut notes)?;
        schema::check("spec", &mut spec, &SCHEMAS[kind as usize])?;

        let mut warnings = Vec::new();
        let workers = match kind {
            Kind::Connector => Connector::parse(&name, &spec, &mut warnings).map(|_| None)?,
            _ => Some(Workers::parse(kind, &spec)?),
        };
        warnings.extend(workers.iter().flat_map(|own| own.warnings.clone()));
        let metadata = metadata(&mut value["metadata"], &mut notes);
        if spec["replicas"] == 0 {
            notes.push("spec.replicas is 0, so the operator starts no worker".into());
        }
        let resource = json!({"apiVersion": API_VERSION, "kind": kind.name(), "metadata": metadata, "spec": spec});
        Ok(Converted {
            name,
            workers,
            notes,
            warnings,
            resource,
        })
    }
}

/// Of an object that an API server has given, only what its author wrote and still means.
fn metadata(old: &mut Value, notes: &mut Vec<String>) -> Value {
    let is_stored = !old["uid"].is_null();
    let [labels, annotations] = ["labels", "annotations"].map(|field| {
        let mut all = take(old, field)?.as_object()?.clone();
        all.remove(LAST_APPLIED);
        all.retain(|key, _| {
            let is_stale = is_stored && STALE.split(' ').any(|part| key.contains(part));
            notes.extend(is_stale.then(|| {
                format!("dropped {key} from metadata.{field}, since it is about the old object")
            }));
            !is_stale
        });
        Some(all).filter(|all| !all.is_empty())
    });
    without_nulls(
        json!({"name": old["name"], "namespace": old["namespace"], "labels": labels, "annotations": annotations}),
    )
}
