//! Fields that Strimzi's v1 no longer has, and what takes their place.

use klamm_config::{SecretRef, Selector, jaas};
use serde_json::{Value, json};

use crate::model::Remark;
use crate::yaml::{items, merged, take};

/// The fields of an `oauth` login that are plain options of the login module.
const OAUTH_OPTIONS: [(&str, &str); 7] = [
    ("tokenEndpointUri", "token.endpoint.uri"),
    ("clientId", "client.id"),
    ("scope", "scope"),
    ("audience", "audience"),
    ("connectTimeoutSeconds", "connect.timeout.seconds"),
    ("readTimeoutSeconds", "read.timeout.seconds"),
    ("maxTokenExpirySeconds", "max.token.expiry.seconds"),
];

pub fn pause(connector: &mut Value) {
    if take(connector, "pause") == Some(true.into()) && connector["state"].is_null() {
        connector["state"] = "paused".into();
    }
}

pub fn of_pods(spec: &mut Value, notes: &mut Vec<String>) -> Result<(), Remark> {
    if spec
        .get_mut("template")
        .and_then(|own| take(own, "deployment"))
        .is_some()
    {
        notes.push("dropped spec.template.deployment: the workers are a StatefulSet, whose metadata is podSet".into());
    }
    let Some(mut external) = take(spec, "externalConfiguration") else {
        return Ok(());
    };
    let [env, volumes] = ["env", "volumes"].map(|own| take(&mut external, own).unwrap_or_default());
    if external != json!({}) {
        return Err(Remark::invalid(
            "spec.externalConfiguration",
            "expected env and volumes",
        ));
    }
    let mounts = items(&volumes).map(|own| {
        let path = format!(
            "/opt/kafka/external-configuration/{}",
            own["name"].as_str().unwrap_or_default()
        );
        json!({"name": own["name"], "mountPath": path})
    });
    let mounts = Value::from_iter(mounts);
    for (parent, field, more) in [
        ("connectContainer", "env", env),
        ("connectContainer", "volumeMounts", mounts),
        ("pod", "volumes", volumes),
    ] {
        let all = Vec::from_iter(
            items(&spec["template"][parent][field])
                .chain(items(&more))
                .cloned(),
        );
        if !all.is_empty() {
            *spec = merged(spec.take(), json!({"template": {parent: {field: all}}}));
        }
    }
    notes.push(
        "moved spec.externalConfiguration to spec.template, with the same variables and paths"
            .into(),
    );
    Ok(())
}

/// Turns an `oauth` login with client credentials into a `custom` one.
pub fn oauth(place: &str, cluster: &mut Value) -> Result<(), Remark> {
    let Some(login) = cluster
        .get_mut("authentication")
        .filter(|own| own["type"] == "oauth")
    else {
        return Ok(());
    };
    let refuse = |cause: String| Remark::invalid(&format!("the authentication of {place}"), cause);
    let mut options = Vec::new();
    for (field, option) in OAUTH_OPTIONS {
        let value = take(login, field)
            .map(|own| own.as_str().map_or_else(|| own.to_string(), jaas::escape));
        options.extend(value.map(|value| (option, value)));
    }
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let reference =
        |own: &Value, selector| match SecretRef::new(&text(&own["secretName"]), selector) {
            Ok(own) => Ok(own.to_string()),
            Err(cause) => Err(refuse(cause)),
        };
    let secret = take(login, "clientSecret");
    let secret = secret.ok_or_else(|| {
        refuse("of OAuth, Klamm has only client credentials, with a clientSecret".into())
    })?;
    options.push((
        "client.secret",
        reference(&secret, Selector::Jaas(text(&secret["key"])))?,
    ));
    if let Some(trusted) = take(login, "tlsTrustedCertificates") {
        let all = items(&trusted).map(|own| match own["pattern"].as_str() {
            Some(glob) => reference(own, Selector::Matching(glob.into())),
            None => reference(own, Selector::Key(text(&own["certificate"]))),
        });
        options.push((
            "ssl.truststore.certificates",
            all.collect::<Result<Vec<_>, _>>()?.join("\\n"),
        ));
    }
    if let Some(field) = login
        .as_object()
        .and_then(|all| all.keys().find(|key| *key != "type"))
    {
        return Err(refuse(format!(
            "Klamm has nothing for {field}; remove it, or write the type custom"
        )));
    }
    let options = String::from_iter(
        options
            .iter()
            .map(|(name, value)| format!(" oauth.{name}=\"{value}\"")),
    );
    *login = json!({"type": "custom", "sasl": true, "config": {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.login.callback.handler.class": "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler",
        "sasl.jaas.config": format!("org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required{options};"),
    }});
    Ok(())
}
