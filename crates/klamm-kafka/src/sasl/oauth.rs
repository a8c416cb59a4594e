//! OAUTHBEARER (RFC 7628) with the client credentials grant, under Kafka's keys or Strimzi's.

use std::time::Duration;

use async_trait::async_trait;
use klamm_api::{SettingError, Settings};

use super::jaas::{self, Login};
use super::token::{Endpoint, Grant, Tokens};
use super::{Exchange, Kind, Mechanism};
use crate::Result;

const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const STRIMZI_URL: &str = "oauth.token.endpoint.uri";
const CLIENT_ID: &str = "sasl.oauthbearer.client.credentials.client.id";
const SECRET: &str = "sasl.oauthbearer.client.credentials.client.secret";
const RETRIEVER: &str = "sasl.oauthbearer.jwt.retriever.class";

/// How the keys of other grants start, among the settings or the options.
const OTHER_GRANTS: [&str; 5] = [
    "sasl.oauthbearer.assertion.",
    "oauth.access.token.location",
    "oauth.refresh.token",
    "oauth.password.grant.",
    "oauth.client.assertion",
];

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub const KINDS: &[Kind] = &[Kind {
    name: "OAUTHBEARER",
    classes: &[
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule",
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
        "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
        "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler",
    ],
    keys: "sasl.oauthbearer.token.endpoint.url sasl.oauthbearer.client.credentials.client.id \
        sasl.oauthbearer.client.credentials.client.secret sasl.oauthbearer.scope sasl.oauthbearer.header.urlencode \
        sasl.oauthbearer.jwt.retriever.class sasl.login.connect.timeout.ms sasl.login.read.timeout.ms",
    build,
}];

struct OAuth {
    tokens: Tokens,
    /// Each with its separator.
    extensions: String,
}

fn build(login: &Login, settings: &Settings) -> Result<Box<dyn Mechanism>, SettingError> {
    const ONLY: &str = "is not supported: OAUTHBEARER has only the client credentials grant";
    let is_other = |(key, _): &(&str, &str)| {
        *key == "oauth.access.token" || OTHER_GRANTS.iter().any(|start| key.starts_with(start))
    };
    if let Some((key, _)) = settings.iter().find(is_other) {
        return Err(SettingError::new(key, format!("this setting {ONLY}")));
    }
    if let Some((name, _)) = login.options.iter().find(is_other) {
        return Err(jaas::blame(format!("the option {name} {ONLY}")));
    }
    let is_built_in = |class: &str| {
        let name = class.trim_start_matches("org.apache.kafka.common.security.oauthbearer.");
        ["", "DefaultJwtRetriever", "ClientCredentialsJwtRetriever"].contains(&name)
    };
    if let Some(class) = settings.text(RETRIEVER).filter(|class| !is_built_in(class)) {
        return Err(SettingError::new(RETRIEVER, format!("{class} {ONLY}")));
    }
    let (grant, prefix) = match login.options.text(STRIMZI_URL) {
        Some(url) => (strimzis(login, url)?, "oauth.sasl.extension."),
        None => (kafkas(login, settings)?, "extension_"),
    };
    let extension = |(name, value): (&str, &str)| {
        let is_sound = name != "auth"
            && name.chars().all(|c| c.is_ascii_alphabetic())
            && value.chars().all(|c| (' '..='~').contains(&c));
        let unsound = || {
            jaas::blame(format!(
                "the option {prefix}{name} is not a valid SASL extension"
            ))
        };
        is_sound
            .then(|| format!("{name}={value}\x01"))
            .ok_or_else(unsound)
    };
    Ok(Box::new(OAuth {
        tokens: Tokens::new(grant),
        extensions: login
            .options
            .under(prefix)
            .iter()
            .map(extension)
            .collect::<Result<_, _>>()?,
    }))
}

fn kafkas(login: &Login, settings: &Settings) -> Result<Grant, SettingError> {
    let either = |key, option| {
        settings
            .text(key)
            .map_or_else(|| login.required(option), Ok)
    };
    let timeout = |key| {
        let millis = settings.integer(key, 1..=i32::MAX as u64)?;
        Ok::<_, SettingError>(millis.map_or(DEFAULT_TIMEOUT, Duration::from_millis))
    };
    let scope = either("sasl.oauthbearer.scope", "scope").ok();
    Ok(Grant {
        endpoint: Endpoint::parse(settings.required(URL)?, URL, &login.options, "")?,
        client: (
            either(CLIENT_ID, "clientId")?.into(),
            either(SECRET, "clientSecret")?.into(),
        ),
        secret_key: if settings.raw(SECRET).is_some() {
            SECRET
        } else {
            jaas::KEY
        },
        escapes_client: settings.boolean("sasl.oauthbearer.header.urlencode")? == Some(true),
        fields: Vec::from_iter(scope.map(|scope| ("scope", scope.into()))),
        timeout: timeout("sasl.login.connect.timeout.ms")? + timeout("sasl.login.read.timeout.ms")?,
        longest_life: None,
    })
}

fn strimzis(login: &Login, url: &str) -> Result<Grant, SettingError> {
    let options = login.options.under("oauth.");
    let seconds = |name| {
        let seconds = options.integer(name, -1..=i32::MAX);
        let seconds = seconds
            .map_err(|_| jaas::blame(format!("the option oauth.{name} must be a whole number")))?;
        Ok::<_, SettingError>(
            seconds
                .filter(|own| *own > 0)
                .map(|own| Duration::from_secs(own as u64)),
        )
    };
    let timeout = |name| seconds(name).map(|own| own.unwrap_or(DEFAULT_TIMEOUT));
    let field = |name| Some((name, options.text(name)?.into()));
    let endpoint = Endpoint::parse(url, STRIMZI_URL, &options, "oauth.");
    Ok(Grant {
        endpoint: endpoint.map_err(|error| match error.key() {
            STRIMZI_URL => jaas::blame(format!("the option {error}")),
            _ => error,
        })?,
        client: (
            login.required("oauth.client.id")?.into(),
            login.required("oauth.client.secret")?.into(),
        ),
        secret_key: jaas::KEY,
        escapes_client: false,
        fields: ["scope", "audience"]
            .into_iter()
            .filter_map(field)
            .collect(),
        timeout: timeout("connect.timeout.seconds")? + timeout("read.timeout.seconds")?,
        longest_life: seconds("max.token.expiry.seconds")?,
    })
}

#[async_trait]
impl Mechanism for OAuth {
    async fn converse(&self, exchange: &mut Exchange<'_>) -> Result<()> {
        let peer = exchange.peer().clone();
        let token = self.tokens.get(&peer).await?;
        let message = format!("n,,\x01auth=Bearer {token}\x01{}\x01", self.extensions);
        // Kafka's validators complain in a challenge, and Strimzi's with an error code.
        let complaint = match exchange.offer(message).await? {
            Ok(challenge) if challenge.is_empty() => return Ok(()),
            Ok(challenge) => String::from_utf8_lossy(&challenge).into_owned(),
            Err(words) => words,
        };
        self.tokens.forget().await;
        let (source, complaint) = (self.tokens.source(), complaint.replace(&token, "<hidden>"));
        Err(peer.refused(format!(
            "it rejects the token from {source}: {complaint:.300}"
        )))
    }
}
