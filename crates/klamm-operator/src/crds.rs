//! The CustomResourceDefinitions, made from the resources' types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::resource::{
    ConnectorStatus, GROUP, KafkaConnectSpec, KafkaConnectorSpec, KafkaMirrorMaker2Spec, Kind,
    WorkersStatus,
};
use crate::yaml;

/// Kubernetes describes what is below these. Its texts would take the definitions past the size that `kubectl apply` takes.
const UNDESCRIBED: [&str; 3] = ["pod", "connectContainer", "resources"];

/// All three, as YAML.
pub fn crds() -> String {
    yaml::write(&Kind::ALL.map(definition))
}

pub fn spec_schema(kind: Kind) -> Value {
    match kind {
        Kind::Mirror => schema::<KafkaMirrorMaker2Spec>(),
        Kind::Connect => schema::<KafkaConnectSpec>(),
        Kind::Connector => schema::<KafkaConnectorSpec>(),
    }
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    make_structural(&mut schema, true);
    schema
}

/// Without `nullable`, the API server drops a null, as in a key with nothing after it.
fn make_structural(schema: &mut Value, is_described: bool) {
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
    fields.retain(|key, value| match key.as_str() {
        "title" | "nullable" => false,
        "description" => is_described,
        "default" => *value == 1,
        _ => true,
    });
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("enum", Value::Array(values)) => values.retain(|value| !value.is_null()),
            ("items" | "additionalProperties", inner) => make_structural(inner, is_described),
            ("properties", Value::Object(properties)) => {
                for (name, inner) in properties {
                    make_structural(inner, is_described && !UNDESCRIBED.contains(&name.as_str()));
                }
            }
            _ => {}
        }
    }
}

fn definition(kind: Kind) -> Value {
    let column = |name, kind, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    let scale = json!({
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.labelSelector",
    });
    let mut columns = vec![
        column("Desired", "integer", ".spec.replicas"),
        column("Workers", "integer", ".status.readyReplicas"),
    ];
    let (short_name, status, scale) = match kind {
        Kind::Mirror => {
            columns.push(column("Lag", "integer", ".status.lag.records"));
            ("klmm", schema::<WorkersStatus>(), scale)
        }
        Kind::Connect => ("klc", schema::<WorkersStatus>(), scale),
        Kind::Connector => {
            columns = vec![
                column("Class", "string", ".spec.class"),
                column("Max tasks", "integer", ".spec.tasksMax"),
                column("State", "string", ".status.connectorStatus.connector.state"),
            ];
            let scale = json!({"specReplicasPath": ".spec.tasksMax", "statusReplicasPath": ".status.tasksMax"});
            ("klctr", schema::<ConnectorStatus>(), scale)
        }
    };
    columns.extend([
        column("Ready", "string", &ready("status")),
        column("Reason", "string", &ready("reason")),
        column("Age", "date", ".metadata.creationTimestamp"),
        json!({"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1}),
    ]);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", kind.plural())},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name(),
                "plural": kind.plural(),
                "singular": kind.name().to_lowercase(),
                "shortNames": [short_name],
                "categories": ["klamm"],
            },
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}, "scale": scale},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": spec_schema(kind), "status": status},
                }},
            }],
        },
    })
}

#[cfg(test)]
mod tests {
    const PATH: &str = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../deploy/helm/klamm/crds/klamm.yaml"
    );

    #[test]
    fn the_generated_definitions_of_the_chart_are_current() {
        if std::env::var_os("KLAMM_WRITE_DOCS").is_some() {
            std::fs::write(PATH, super::crds()).unwrap();
        }
        let is_current = std::fs::read_to_string(PATH).unwrap() == super::crds();
        assert!(is_current, "run `cargo xtask docs`");
    }
}
