//! What the `ssl.*` settings ask for.

use std::path::PathBuf;
use std::sync::Arc;

use klamm_api::{SettingError, Settings};
use rustls::crypto::CryptoProvider;
use rustls::version::{TLS12, TLS13};
use rustls::{ConfigBuilder, ConfigSide, SupportedProtocolVersion, WantsVerifier, WantsVersions};

/// The keys that have an effect on a client, separated by blanks.
pub const KEYS: &str = "ssl.truststore.type ssl.truststore.location ssl.truststore.password ssl.truststore.certificates \
    ssl.keystore.type ssl.keystore.location ssl.keystore.password ssl.keystore.key ssl.keystore.certificate.chain \
    ssl.key.password ssl.endpoint.identification.algorithm ssl.protocol ssl.enabled.protocols ssl.cipher.suites \
    ssl.engine.factory.class";

const DEFAULT_ENGINE: &str = "org.apache.kafka.common.security.ssl.DefaultSslEngineFactory";

pub enum Content {
    File(PathBuf),
    Pem(String),
}

/// Where a trust store or key store is.
pub struct Source {
    /// The setting that gives it.
    pub key: &'static str,
    pub content: Content,
    pub password_key: &'static str,
    pub password: Option<String>,
}

pub struct Options {
    /// `None` trusts what the system trusts.
    pub trust: Option<Source>,
    pub identity: Option<Source>,
    pub key_password: Option<String>,
    pub provider: Arc<CryptoProvider>,
    versions: Vec<&'static SupportedProtocolVersion>,
}

impl Options {
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        const ENGINE: &str = "ssl.engine.factory.class";
        if let Some(class) = given(settings, ENGINE).filter(|class| *class != DEFAULT_ENGINE) {
            let cause =
                format!("{class} is not supported: TLS is built in, and loads no Java classes");
            return Err(SettingError::new(ENGINE, cause));
        }
        let versions = versions(settings)?;
        Ok(Self {
            trust: trust(settings)?,
            identity: identity(settings)?,
            key_password: given(settings, "ssl.key.password").map(Into::into),
            provider: Arc::new(provider(settings, &versions)?),
            versions,
        })
    }

    pub fn with_versions<S: ConfigSide>(
        &self,
        builder: ConfigBuilder<S, WantsVersions>,
    ) -> Result<ConfigBuilder<S, WantsVerifier>, SettingError> {
        let builder = builder.with_protocol_versions(&self.versions);
        builder.map_err(|error| SettingError::new("ssl.enabled.protocols", error.to_string()))
    }
}

fn given<'a>(settings: &'a Settings, key: &str) -> Option<&'a str> {
    settings.text(key).filter(|text| !text.is_empty())
}

pub fn trust(settings: &Settings) -> Result<Option<Source>, SettingError> {
    const INLINE: &str = "ssl.truststore.certificates";
    let inline = given(settings, INLINE).map(|pem| (INLINE, pem.into()));
    let keys = [
        "ssl.truststore.type",
        "ssl.truststore.location",
        "ssl.truststore.password",
    ];
    source(settings, keys, inline)
}

fn identity(settings: &Settings) -> Result<Option<Source>, SettingError> {
    const KEY: &str = "ssl.keystore.key";
    const CHAIN: &str = "ssl.keystore.certificate.chain";
    let missing = |key, by| {
        Err(SettingError::new(
            key,
            format!("this setting is required by {by}"),
        ))
    };
    let inline = match (given(settings, KEY), given(settings, CHAIN)) {
        (Some(key), Some(chain)) => Some((KEY, format!("{key}\n{chain}"))),
        (Some(_), None) => return missing(CHAIN, KEY),
        (None, Some(_)) => return missing(KEY, CHAIN),
        (None, None) => None,
    };
    let keys = [
        "ssl.keystore.type",
        "ssl.keystore.location",
        "ssl.keystore.password",
    ];
    source(settings, keys, inline)
}

/// A store's bytes tell its type, so the setting for that only has to name a type that Klamm has.
fn source(
    settings: &Settings,
    [kind, location, password_key]: [&'static str; 3],
    inline: Option<(&'static str, String)>,
) -> Result<Option<Source>, SettingError> {
    let (key, content) = match (given(settings, location), inline) {
        (None, None) => return Ok(None),
        (Some(_), Some((key, _))) => {
            return Err(SettingError::new(key, format!("{location} is set too")));
        }
        (Some(path), None) => (location, Content::File(path.into())),
        (None, Some((key, pem))) => (key, Content::Pem(pem)),
    };
    if given(settings, kind).is_some() {
        settings.choice(kind, &[("PEM", ()), ("PKCS12", ()), ("JKS", ())])?;
    }
    Ok(Some(Source {
        key,
        content,
        password_key,
        password: given(settings, password_key).map(Into::into),
    }))
}

/// As in Java, `ssl.protocol` is the newest version that may be used.
fn versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>, SettingError> {
    const ENABLED: &str = "ssl.enabled.protocols";
    let newest = [("TLSv1.3", 2), ("TLSv1.2", 1), ("TLS", 2), ("SSL", 2)];
    let count = settings.choice("ssl.protocol", &newest)?.unwrap_or(2);
    let enabled = settings.list(ENABLED).unwrap_or_default();
    let all = [("TLSv1.2", &TLS12), ("TLSv1.3", &TLS13)]
        .into_iter()
        .take(count);
    let usable = all.filter(|(name, _)| enabled.is_empty() || enabled.contains(name));
    let versions = Vec::from_iter(usable.map(|(_, version)| version));
    if versions.is_empty() {
        let cause = "it must list TLSv1.2 or TLSv1.3, and ssl.protocol must allow that version";
        return Err(SettingError::new(ENABLED, cause));
    }
    Ok(versions)
}

fn provider(
    settings: &Settings,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<CryptoProvider, SettingError> {
    const KEY: &str = "ssl.cipher.suites";
    #[allow(
        deprecated,
        reason = "ring builds quickly, but has no post-quantum key exchange"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    let suites = &mut provider.cipher_suites;
    suites.retain(|suite| versions.contains(&suite.version()));
    let name = |suite: &rustls::SupportedCipherSuite| {
        format!("{:?}", suite.suite()).replace("TLS13_", "TLS_")
    };
    let known = Vec::from_iter(suites.iter().map(name));
    let wanted = settings.list(KEY).unwrap_or_default();
    suites.retain(|suite| wanted.is_empty() || wanted.contains(&name(suite).as_str()));
    if suites.is_empty() {
        let cause = format!("it must list one of {}", known.join(", "));
        return Err(SettingError::new(KEY, cause));
    }
    Ok(provider)
}
