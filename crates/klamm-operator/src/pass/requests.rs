//! The annotations that ask for a restart, or for something to be done with a connector's offsets.
//!
//! One that has been served is removed. Any other stays, gets a warning and is tried again.

use std::collections::BTreeMap;

use axum::http::Method;
use kube::ResourceExt;
use kube::api::Patch;
use serde_json::{Value, json};

use super::Subject;
use crate::api::{CONFIG_MAP, type_of};
use crate::model::{Connector, Remark};
use crate::resource::{Kind, marked};
use crate::rest::Rest;

#[derive(Debug, PartialEq, Eq)]
pub struct Request {
    pub connector: String,
    action: Action,
    /// The annotations that make it up.
    keys: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
enum Action {
    Restart {
        include_tasks: bool,
        only_failed: bool,
    },
    RestartTask(u32),
    ListOffsets,
    AlterOffsets,
    ResetOffsets,
}

type Annotations = BTreeMap<String, String>;
type Parsed = (Vec<Request>, Vec<Remark>);

/// The requests on a `KafkaConnector`, and warnings about malformed ones.
pub fn of_connector(name: &str, all: &Annotations) -> Parsed {
    let request = |(key, _): (&str, &str), action| Request {
        connector: name.into(),
        action,
        keys: vec![key.into()],
    };
    let restart = marked(all, "restart")
        .filter(|(_, value)| *value != "false")
        .map(|own| {
            let flags = if own.1 == "true" { "" } else { own.1 };
            Ok(request(own, restart(own.0, flags)?))
        });
    let task = marked(all, "restart-task").map(|own| Ok(request(own, task(own.0, own.1)?)));
    let offsets = marked(all, "connector-offsets").map(|own| Ok(request(own, offsets(own)?)));
    split([restart, task, offsets])
}

/// The same for a mirror, whose annotations name one of its `connectors`.
pub fn of_mirror(connectors: &[&str], all: &Annotations) -> Parsed {
    let request = |name: &str, action: Action, keys: &[&str]| match connectors.contains(&name) {
        true => Ok(Request {
            connector: name.into(),
            action,
            keys: keys.iter().map(|key| key.to_string()).collect(),
        }),
        false => Err(Remark::new(
            action.reason(),
            format!(
                "{}: there is no connector {name}, only {}",
                keys[0],
                connectors.join(", ")
            ),
        )),
    };
    let restart = marked(all, "restart-connector").map(|(key, value)| {
        let (name, flags) = value.split_once(':').unwrap_or((value, ""));
        request(name, restart(key, flags)?, &[key])
    });
    let task = marked(all, "restart-connector-task").map(|(key, value)| {
        let (name, id) = value.split_once(':').unwrap_or((value, ""));
        request(name, task(key, id)?, &[key])
    });
    let offsets = match (
        marked(all, "mirrormaker-connector"),
        marked(all, "connector-offsets"),
    ) {
        (Some((key, name)), Some(own)) => {
            Some(offsets(own).and_then(|action| request(name, action, &[key, own.0])))
        }
        (None, None) => None,
        _ => Some(Err(Remark::new(
            "ManageOffsets",
            "the annotations connector-offsets and mirrormaker-connector work only together",
        ))),
    };
    split([restart, task, offsets])
}

fn split(all: [Option<Result<Request, Remark>>; 3]) -> Parsed {
    let mut parsed = Parsed::default();
    for own in all.into_iter().flatten() {
        match own {
            Ok(request) => parsed.0.push(request),
            Err(warning) => parsed.1.push(warning),
        }
    }
    parsed
}

fn restart(key: &str, flags: &str) -> Result<Action, Remark> {
    let flags = Vec::from_iter(flags.split_terminator(',').map(str::trim));
    let [include_tasks, only_failed] =
        ["includeTasks", "onlyFailed"].map(|own| flags.contains(&own));
    match flags.len() == usize::from(include_tasks) + usize::from(only_failed) {
        true => Ok(Action::Restart {
            include_tasks,
            only_failed,
        }),
        false => Err(Remark::new(
            "RestartConnector",
            format!("{key}: the only flags are includeTasks and onlyFailed"),
        )),
    }
}

fn task(key: &str, id: &str) -> Result<Action, Remark> {
    let wrong = |_| {
        Remark::new(
            "RestartConnectorTask",
            format!("{key}: expected the number of a task, found {id:?}"),
        )
    };
    id.trim().parse().map(Action::RestartTask).map_err(wrong)
}

fn offsets((key, verb): (&str, &str)) -> Result<Action, Remark> {
    match verb {
        "list" => Ok(Action::ListOffsets),
        "alter" => Ok(Action::AlterOffsets),
        "reset" => Ok(Action::ResetOffsets),
        _ => Err(Remark::new(
            "ManageOffsets",
            format!("{key}: expected list, alter or reset, found {verb:?}"),
        )),
    }
}

impl Action {
    fn reason(&self) -> &'static str {
        match self {
            Self::Restart { .. } => "RestartConnector",
            Self::RestartTask(_) => "RestartConnectorTask",
            Self::ListOffsets => "ListOffsets",
            Self::AlterOffsets => "AlterOffsets",
            Self::ResetOffsets => "ResetOffsets",
        }
    }
}

impl Request {
    pub async fn serve(
        &self,
        author: Subject<'_>,
        rest: &Rest<'_>,
        connector: &Connector,
    ) -> Result<(), Remark> {
        let (reason, name) = (self.action.reason(), &self.connector);
        let served = async {
            self.act(author, rest, connector).await?;
            author
                .api
                .unmark(type_of(author.kind), author.object, &self.keys)
                .await
        };
        served
            .await
            .map_err(|cause| Remark::new(reason, format!("{name}: {cause}")))?;
        author
            .note(
                reason,
                format!("{name}: did what {} asked", self.keys.join(" and ")),
            )
            .await;
        Ok(())
    }

    async fn act(
        &self,
        author: Subject<'_>,
        rest: &Rest<'_>,
        connector: &Connector,
    ) -> Result<(), Remark> {
        let name = &self.connector;
        let key = match author.kind {
            Kind::Mirror => format!("{}.json", name.replace("->", "--")),
            _ => "offsets.json".into(),
        };
        let unset = |field| Remark::invalid(&connector.field, format!("set {field}"));
        let (method, route, body) = match self.action {
            Action::Restart {
                include_tasks,
                only_failed,
            } => (
                Method::POST,
                format!("/restart?includeTasks={include_tasks}&onlyFailed={only_failed}"),
                None,
            ),
            Action::RestartTask(id) => (Method::POST, format!("/tasks/{id}/restart"), None),
            Action::ResetOffsets => (Method::DELETE, "/offsets".into(), None),
            Action::AlterOffsets => {
                let map = connector
                    .offsets_from
                    .as_ref()
                    .ok_or_else(|| unset("alterOffsets.fromConfigMap.name"))?;
                (
                    Method::PATCH,
                    "/offsets".into(),
                    Some(read(author, map, &key).await?),
                )
            }
            Action::ListOffsets => {
                let map = connector
                    .offsets_to
                    .as_ref()
                    .ok_or_else(|| unset("listOffsets.toConfigMap.name"))?;
                let offsets = rest.about(name, Method::GET, "/offsets", None).await?;
                // Unindented, or the offsets of 10,000 partitions would not fit into a ConfigMap.
                return write(author, map, json!({key: offsets.to_string()})).await;
            }
        };
        rest.about(name, method, &route, body.as_ref())
            .await
            .map(drop)
    }
}

async fn read(author: Subject<'_>, map: &str, key: &str) -> Result<Value, Remark> {
    let wrong = |cause: String| Remark::invalid(&format!("the ConfigMap {map}"), cause);
    let found = author.api.get(CONFIG_MAP, map).await?;
    let found = found.ok_or_else(|| wrong("it does not exist".into()))?;
    let text = found.data["data"][key]
        .as_str()
        .ok_or_else(|| wrong(format!("it has no key {key}")))?;
    serde_json::from_str(text).map_err(|error| wrong(format!("{key} is not JSON: {error}")))
}

/// A ConfigMap that exists keeps its other keys and its owners.
async fn write(author: Subject<'_>, map: &str, data: Value) -> Result<(), Remark> {
    let written = match author.api.get(CONFIG_MAP, map).await? {
        Some(old) => {
            author
                .api
                .patch(
                    CONFIG_MAP,
                    &old.name_any(),
                    Patch::Merge(json!({"data": data})),
                )
                .await
        }
        None => {
            let metadata =
                json!({"name": map, "ownerReferences": [author.owner().reference(false)]});
            let new = json!({"apiVersion": CONFIG_MAP.0, "kind": CONFIG_MAP.1, "metadata": metadata, "data": data});
            author.api.create(CONFIG_MAP, new).await
        }
    };
    written.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(pairs: &[(&str, &str)]) -> (Vec<Action>, Vec<&'static str>) {
        let all = pairs
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()));
        let (requests, warnings) = of_mirror(&["a->b.C"], &all.collect());
        (
            requests.into_iter().map(|own| own.action).collect(),
            warnings.iter().map(|own| own.reason).collect(),
        )
    }

    #[test]
    fn either_prefix_works_and_a_mistake_gets_a_warning() {
        let restart = Action::Restart {
            include_tasks: false,
            only_failed: true,
        };
        let good = [
            ("strimzi.io/restart-connector", "a->b.C:onlyFailed"),
            ("klamm.dev/restart-connector-task", "a->b.C:2"),
            ("strimzi.io/connector-offsets", "reset"),
            ("klamm.dev/mirrormaker-connector", "a->b.C"),
        ];
        assert_eq!(
            parse(&good),
            (
                vec![restart, Action::RestartTask(2), Action::ResetOffsets],
                vec![]
            )
        );
        let bad = [
            ("strimzi.io/restart-connector", "a->b.C:onlyfailed"),
            ("strimzi.io/restart-connector-task", "other:0"),
            ("strimzi.io/connector-offsets", "reset"),
        ];
        assert_eq!(
            parse(&bad),
            (
                vec![],
                vec!["RestartConnector", "RestartConnectorTask", "ManageOffsets"]
            )
        );
    }
}
