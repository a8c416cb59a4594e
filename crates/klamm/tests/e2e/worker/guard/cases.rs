//! The methods to break, and a connector that calls each.

use serde_json::{Value, json};

use self::Stage::{Altering, Connector, Stopping, Task, Validating};
use super::DEADLINE;
use crate::worker::rig::merged;

/// What the worker is doing when it calls a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Validating,
    Altering,
    /// Running the connector's instance.
    Connector,
    /// Running its task.
    Task,
    Stopping,
}

#[derive(Debug, PartialEq)]
pub struct Case {
    pub stage: Stage,
    pub plugin: &'static str,
    pub method: &'static str,
    /// A method that runs before the plugin has settings is broken in a copy of its class, which
    /// no other case uses. Copy 0 is everyone's.
    copy: usize,
    pub is_sink: bool,
}

const fn case(stage: Stage, plugin: &'static str, method: &'static str, copy: usize) -> Case {
    Case {
        stage,
        plugin,
        method,
        copy,
        is_sink: false,
    }
}

const fn of_sink(stage: Stage, plugin: &'static str, method: &'static str, copy: usize) -> Case {
    Case {
        is_sink: true,
        ..case(stage, plugin, method, copy)
    }
}

pub const CASES: &[Case] = &[
    case(Validating, "connector", "new", 1),
    case(Validating, "connector", "definitions", 2),
    case(Validating, "connector", "validate", 0),
    case(Validating, "converter", "new", 1),
    case(Validating, "converter", "definitions", 2),
    case(Validating, "transform", "new", 1),
    case(Validating, "transform", "definitions", 2),
    case(Validating, "provider", "new", 1),
    case(Validating, "provider", "configure", 0),
    case(Validating, "provider", "get", 0),
    case(Altering, "connector", "alter_offsets", 0),
    case(Connector, "connector", "new", 3),
    case(Connector, "connector", "start", 0),
    case(Connector, "connector", "task_settings", 0),
    case(Connector, "provider", "new", 3),
    case(Connector, "provider", "configure", 0),
    case(Connector, "provider", "get", 0),
    case(Connector, "provider", "lifetime", 0),
    case(Connector, "provider", "drop", 0),
    case(Task, "task", "new", 4),
    case(Task, "task", "start", 0),
    case(Task, "task", "feedback", 0),
    case(Task, "task", "poll", 0),
    case(Task, "task", "acknowledged", 0),
    case(Task, "task", "pause", 0),
    case(Task, "task", "resume", 0),
    case(Task, "task", "before_commit", 0),
    case(Task, "task", "committed", 0),
    case(Task, "converter", "new", 3),
    case(Task, "converter", "configure", 0),
    case(Task, "converter", "keeps_bytes", 0),
    case(Task, "converter", "serialize", 0),
    case(Task, "transform", "new", 3),
    case(Task, "transform", "configure", 0),
    case(Task, "transform", "apply", 0),
    case(Stopping, "connector", "stop", 0),
    case(Stopping, "connector", "drop", 0),
    case(Stopping, "task", "stop", 0),
    case(Stopping, "task", "drop", 0),
    case(Stopping, "converter", "drop", 0),
    case(Stopping, "transform", "drop", 0),
    case(Validating, "predicate", "new", 1),
    case(Validating, "predicate", "definitions", 2),
    case(Task, "predicate", "new", 3),
    case(Task, "predicate", "configure", 0),
    case(Task, "predicate", "test", 0),
    case(Stopping, "predicate", "drop", 0),
    of_sink(Altering, "connector", "alter_offsets", 0),
    of_sink(Task, "task", "new", 5),
    of_sink(Task, "task", "start", 0),
    of_sink(Task, "task", "open", 0),
    of_sink(Task, "task", "put", 0),
    of_sink(Task, "task", "pre_commit", 0),
    of_sink(Task, "converter", "deserialize", 0),
    of_sink(Task, "transform", "apply", 0),
    of_sink(Stopping, "task", "close", 0),
    of_sink(Stopping, "task", "stop", 0),
    of_sink(Stopping, "task", "drop", 0),
];

impl Case {
    pub fn name(&self) -> String {
        let place = CASES.iter().position(|case| case == self);
        format!("case{:02}", place.unwrap())
    }

    /// What the broken plugin calls itself.
    pub fn label(&self) -> String {
        match self.copy {
            0 => self.name(),
            copy => format!("copy{copy}"),
        }
    }

    /// Whether an error of the method fails something. That of `pre_commit` only brings the records again.
    pub fn returns_errors(&self) -> bool {
        let infallible = "new definitions feedback acknowledged pause resume keeps_bytes lifetime drop pre_commit";
        infallible.split(' ').all(|method| method != self.method)
    }

    /// Whether the method has no deadline.
    pub fn may_take_long(&self) -> bool {
        matches!(self.method, "start" | "poll" | "put")
    }

    /// Whether the method is called only for a topic that is missing at first.
    pub fn needs_an_outage(&self) -> bool {
        matches!(self.method, "pause" | "resume")
    }

    pub fn config(&self, topic: &str) -> Value {
        let (name, copy) = (self.name(), self.copy);
        let own = match (self.plugin, self.method) {
            (_, "acknowledged" | "pause" | "resume") => json!({
                "connector.class": "test.BatchesConnector",
                "key.converter": "ByteArray",
                "value.converter": "ByteArray",
                "header.converter": "ByteArray",
            }),
            (_, "before_commit" | "committed") => json!({"feedback": "yes"}),
            ("converter", _) => json!({
                "key.converter": format!("test.converter{copy}"),
                "key.converter.name": name,
            }),
            ("transform", _) => json!({
                "transforms": "only",
                "transforms.only.type": format!("test.transform{copy}"),
                "transforms.only.name": name,
            }),
            ("predicate", _) => json!({
                "transforms": "only",
                "transforms.only.type": "test.transform0",
                "transforms.only.predicate": "only",
                "predicates": "only",
                "predicates.only.type": format!("test.predicate{copy}"),
                "predicates.only.name": name,
            }),
            _ if self.is_sink => json!({"connector.class": format!("test.sink{copy}")}),
            ("provider", _) => json!({"word": format!("${{{name}:path:key}}")}),
            _ => json!({"connector.class": format!("test.connector{copy}")}),
        };
        let base = match self.is_sink {
            false => json!({"connector.class": "test.connector0", "topic": topic}),
            true => json!({
                "connector.class": "test.sink0",
                "topics": topic,
                "consumer.override.group.id": format!("{topic}-{name}"),
                "consumer.override.max.poll.interval.ms": DEADLINE.as_millis().to_string(),
            }),
        };
        merged(&base, &own)
    }

    /// A change to the offsets of the connector that has this config.
    pub fn offsets(&self, config: &Value) -> Value {
        let entry = match self.is_sink {
            false => json!({"partition": {"task": 0}, "offset": {"last": 7}}),
            true => {
                json!({"partition": {"kafka_topic": config["topics"], "kafka_partition": 0}, "offset": {"kafka_offset": 0}})
            }
        };
        json!({"offsets": [entry]})
    }
}

/// The lines that give each case of a provider one of its own.
pub fn providers() -> String {
    let cases = Vec::from_iter(CASES.iter().filter(|case| case.plugin == "provider"));
    let names = Vec::from_iter(cases.iter().map(|case| case.name()));
    let mut lines = format!("config.providers={}\n", names.join(","));
    for (case, name) in cases.iter().zip(&names) {
        lines += &format!("config.providers.{name}.class=test.provider{}\n", case.copy);
        lines += &format!("config.providers.{name}.param.name={name}\n");
    }
    lines
}
