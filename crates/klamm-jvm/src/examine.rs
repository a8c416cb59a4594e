//! Having a Java plugin describe and judge its settings.

use std::time::Instant;

use klamm_api::host::{Examined, Judged, Scope, Subject};
use klamm_api::{Definition, Error, Importance, Result, SettingType, Settings, Width};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Blocking, Hosts, Opening};

/// What `Definitions.describe` writes.
#[derive(Deserialize)]
struct Reply {
    definitions: Vec<Key>,
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Key {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    required: bool,
    default: Option<String>,
    importance: String,
    documentation: String,
    group: String,
    order: i32,
    width: String,
    label: String,
    internal: bool,
    dependents: Vec<String>,
}

#[derive(Deserialize)]
struct Finding {
    name: String,
    value: Option<String>,
    recommended: Vec<String>,
    errors: Vec<String>,
    visible: bool,
}

pub fn examine(
    hosts: &Hosts,
    subject: &Subject,
    scope: &Scope,
    settings: Option<&Settings>,
) -> Result<Examined> {
    let request = json!({
        "kind": subject.kind,
        "class": subject.class,
        "version": subject.version,
        "settings": settings.map(|own| Value::from_iter(own.iter())),
    });
    let open = || {
        let opening = Opening {
            service: "inspect",
            thread: "plugin-validation".into(),
            args: Value::Null,
        };
        Blocking::open(hosts, scope, opening)
    };
    let (began, mut service) = (Instant::now(), open().or_else(|_| open())?);
    let mut reply = service.call("examine", request.clone());
    // All validations share a JVM, which may just have ended through another's fault.
    if service.is_broken() && began.elapsed() < hosts.settings.call_timeout {
        reply = open()?.call("examine", request);
    }
    let reply: Reply = serde_json::from_value(reply?.json).map_err(Error::new)?;
    let internal = reply.definitions.iter().filter(|key| key.internal);
    Ok(Examined {
        internal: internal.map(|key| key.name.clone()).collect(),
        definitions: reply.definitions.into_iter().map(definition).collect(),
        findings: reply.findings.into_iter().map(judged).collect(),
    })
}

fn definition(key: Key) -> Definition {
    let kind = match key.kind.as_str() {
        "BOOLEAN" => SettingType::Boolean,
        "SHORT" => SettingType::Short,
        "INT" => SettingType::Int,
        "LONG" => SettingType::Long,
        "DOUBLE" => SettingType::Double,
        "LIST" => SettingType::List,
        "CLASS" => SettingType::Class,
        "PASSWORD" => SettingType::Password,
        _ => SettingType::String,
    };
    let importance = match key.importance.as_str() {
        "HIGH" => Importance::High,
        "MEDIUM" => Importance::Medium,
        _ => Importance::Low,
    };
    let width = match key.width.as_str() {
        "SHORT" => Width::Short,
        "MEDIUM" => Width::Medium,
        "LONG" => Width::Long,
        _ => Width::None,
    };
    let definition = Definition::new(&key.name, kind, importance, &key.documentation)
        .in_form(&key.group, key.order, width, &key.label)
        .with_dependents(key.dependents);
    match key.default {
        Some(value) => definition.with_default(&value),
        None if key.required => definition,
        None => definition.optional(),
    }
}

fn judged(finding: Finding) -> Judged {
    Judged {
        name: finding.name,
        value: finding.value,
        recommended: finding.recommended,
        errors: finding.errors,
        visible: finding.visible,
    }
}
