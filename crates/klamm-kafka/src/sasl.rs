//! SASL: choosing a mechanism, and carrying its messages to a broker.
//!
//! A mechanism is one file that has a constant `KINDS`, which [`KINDS`] lists.

mod jaas;
mod oauth;
mod plain;
mod scram;
mod token;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, SaslAuthenticateRequest, SaslHandshakeRequest};
use klamm_api::{SettingError, Settings};
use tokio::time::Instant;

use self::jaas::Login;
use crate::connection::Connection;
use crate::peer::Peer;
use crate::{Code, Result};

const KINDS: &[&[Kind]] = &[plain::KINDS, scram::KINDS, oauth::KINDS];

const MECHANISM: &str = "sasl.mechanism";
const HANDLERS: [&str; 2] = [
    "sasl.login.callback.handler.class",
    "sasl.client.callback.handler.class",
];
const LOGIN_CLASS: &str = "sasl.login.class";

/// Leaves a connection time for its work, however short the broker makes its sessions.
const LEAST_RENEWAL: Duration = Duration::from_millis(100);

type Build = fn(&Login, &Settings) -> Result<Box<dyn Mechanism>, SettingError>;

struct Kind {
    /// The value of `sasl.mechanism`.
    name: &'static str,
    /// The Java classes whose work this does. A login module comes first.
    classes: &'static [&'static str],
    /// The settings that it reads, separated by blanks.
    keys: &'static str,
    build: Build,
}

#[async_trait]
trait Mechanism: Send + Sync {
    /// Proves the client to the broker. This runs again whenever a session is renewed.
    async fn converse(&self, exchange: &mut Exchange<'_>) -> Result<()>;
}

fn kinds() -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().copied().flatten()
}

/// The `sasl.*` keys that have an effect.
pub(crate) fn keys() -> impl Iterator<Item = &'static str> {
    let shared = [MECHANISM, jaas::KEY, LOGIN_CLASS]
        .into_iter()
        .chain(HANDLERS);
    shared.chain(kinds().flat_map(|kind| kind.keys.split_whitespace()))
}

#[derive(Clone)]
pub(crate) struct Sasl {
    name: &'static str,
    mechanism: Arc<dyn Mechanism>,
}

impl Sasl {
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let given = settings.text(MECHANISM);
        let Some(kind) =
            kinds().find(|kind| given.is_some_and(|own| own.eq_ignore_ascii_case(kind.name)))
        else {
            let name = given.unwrap_or("the default, GSSAPI,");
            let known = Vec::from_iter(kinds().map(|kind| kind.name)).join(", ");
            let cause = format!("{name} is not supported; Klamm has {known}");
            return Err(SettingError::new(MECHANISM, cause));
        };
        let login = Login::parse(settings)?;
        if !kind.classes.contains(&login.module.as_str()) {
            let (found, name, expected) = (&login.module, kind.name, kind.classes[0]);
            let cause =
                format!("the login module {found} is not supported; {name} takes {expected}");
            return Err(SettingError::new(jaas::KEY, cause));
        }
        for key in HANDLERS.into_iter().chain([LOGIN_CLASS]) {
            let class = settings.text(key).filter(|class| !class.is_empty());
            if let Some(class) = class.filter(|class| !kind.classes.contains(class)) {
                let cause = format!(
                    "{class} is not supported: SASL is built in, and loads no Java classes"
                );
                return Err(SettingError::new(key, cause));
            }
        }
        Ok(Self {
            name: kind.name,
            mechanism: (kind.build)(&login, settings)?.into(),
        })
    }

    /// Returns when to do this again, if the broker ends sessions.
    pub async fn authenticate(&self, connection: &mut Connection) -> Result<Option<Instant>> {
        let (started, peer) = (Instant::now(), connection.writer.peer.clone());
        let request = SaslHandshakeRequest::default().with_mechanism(self.name.into());
        let reply = connection
            .exchange(&request, 1, connection.reader.patience())
            .await?;
        match Code::try_from_code(reply.error_code) {
            None => {}
            Some(Code::UnsupportedSaslMechanism) => {
                let offered =
                    Vec::from_iter(reply.mechanisms.iter().map(|name| name.as_str())).join(", ");
                return Err(peer.refused(format!(
                    "{MECHANISM} is {}, and this port offers {offered}",
                    self.name
                )));
            }
            Some(_) => {
                return Err(
                    peer.refused("security.protocol asks for SASL, which this port does not have")
                );
            }
        }
        let mut exchange = Exchange {
            connection,
            session: Duration::ZERO,
        };
        self.mechanism.converse(&mut exchange).await?;
        // The rest of the session is for requests that are on their way.
        let usable = (exchange.session / 5 * 4).max(LEAST_RENEWAL);
        Ok(started
            .checked_add(usable)
            .filter(|_| !exchange.session.is_zero()))
    }
}

impl fmt::Debug for Sasl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// One mechanism's turn on a connection.
struct Exchange<'a> {
    connection: &'a mut Connection,
    /// Zero if it has no end.
    session: Duration,
}

impl Exchange<'_> {
    fn peer(&self) -> &Peer {
        &self.connection.writer.peer
    }

    /// Sends one message of a login with a password, and returns the broker's.
    async fn send(&mut self, message: impl Into<Bytes>) -> Result<Bytes> {
        self.offer(message).await?.map_err(|words| {
            let key = jaas::KEY;
            self.peer().refused(format!(
                "it rejects the user name or password in {key}: {words}"
            ))
        })
    }

    /// Sends one message. Returns the broker's, or its words for rejecting the login.
    async fn offer(&mut self, message: impl Into<Bytes>) -> Result<Result<Bytes, String>> {
        let request = SaslAuthenticateRequest::default().with_auth_bytes(message.into());
        let version = self
            .connection
            .writer
            .version(ApiKey::SaslAuthenticate as i16, 0..=2)?;
        let limit = self.connection.reader.patience();
        let reply = self.connection.exchange(&request, version, limit).await?;
        if let Some(code) = Code::try_from_code(reply.error_code) {
            return Ok(Err(crate::error::describe(
                code,
                reply.error_message.as_deref(),
            )));
        }
        self.session = Duration::from_millis(reply.session_lifetime_ms.max(0) as u64);
        Ok(Ok(reply.auth_bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_built_in_is_refused_by_name() {
        const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required username=a password=b;";
        let refusal = |entries: &[(&str, &str)]| {
            let settings = entries.iter().copied().collect();
            Sasl::parse(&settings).unwrap_err().to_string()
        };
        let kerberos = "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true;";
        let iam = "software.amazon.msk.auth.iam.IAMClientCallbackHandler";
        for (entries, expected) in [
            (
                &[(jaas::KEY, kerberos)][..],
                "sasl.mechanism: the default, GSSAPI, is not supported",
            ),
            (
                &[(MECHANISM, "AWS_MSK_IAM")],
                "sasl.mechanism: AWS_MSK_IAM is not supported",
            ),
            (
                &[(MECHANISM, "PLAIN")],
                "sasl.jaas.config: this setting is required",
            ),
            (
                &[(MECHANISM, "PLAIN"), (jaas::KEY, kerberos)],
                "sasl.jaas.config: the login module com.sun.security.auth.module.Krb5LoginModule is not",
            ),
            (
                &[(MECHANISM, "PLAIN"), (jaas::KEY, PLAIN), (HANDLERS[1], iam)],
                "sasl.client.callback.handler.class: software.amazon.msk.auth.iam.IAMClientCallbackHandler is not",
            ),
        ] {
            assert!(
                refusal(entries).starts_with(expected),
                "{}",
                refusal(entries)
            );
        }
    }
}
