//! The side that listens.

use std::sync::Arc;
use std::{fmt, io};

use klamm_api::{SettingError, Settings};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{CertificateError, DistinguishedName, Error, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::options::Options;
use crate::renewal::Renewed;
use crate::trust::{Trust, signature_checks};

const CLIENT_AUTH: &str = "ssl.client.auth";

#[derive(Clone)]
pub struct ServerTls {
    config: Arc<Renewed<ServerConfig>>,
    requires_certificates: bool,
}

impl ServerTls {
    /// Reads unprefixed `ssl.*` settings.
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let choices = [
            ("none", None),
            ("requested", Some(false)),
            ("required", Some(true)),
        ];
        let required = settings.choice(CLIENT_AUTH, &choices)?.flatten();
        let options = Options::parse(settings)?;
        let missing = |key, by| {
            Err(SettingError::new(
                key,
                format!("this setting is required by {by}"),
            ))
        };
        if options.identity.is_none() {
            return missing("ssl.keystore.location", "an https listener");
        }
        // The system's roots would admit anyone who has a public certificate.
        if required.is_some() && options.trust.is_none() {
            return missing("ssl.truststore.location", CLIENT_AUTH);
        }
        let build = move |options: &Options, trust, identities| {
            let builder = ServerConfig::builder_with_provider(options.provider.clone());
            let clients = match required {
                Some(required) => Arc::new(Verifier::new(options, trust, required)?),
                None => WebPkiClientVerifier::no_client_auth(),
            };
            let mut config = options
                .with_versions(builder)?
                .with_client_cert_verifier(clients)
                .with_cert_resolver(Arc::new(identities));
            // A resumed session would outlive the certificates that it began with.
            config.session_storage = Arc::new(NoServerSessionStorage {});
            Ok(config)
        };
        Ok(Self {
            config: Renewed::new(options, Box::new(build)),
            requires_certificates: required == Some(true),
        })
    }

    /// Whether only clients with a trusted certificate get in.
    pub fn requires_certificates(&self) -> bool {
        self.requires_certificates
    }

    /// Opens the stores, as each connection does.
    pub async fn check(&self) -> Result<(), SettingError> {
        self.config.current().await.map(drop)
    }

    /// Shakes hands over `stream`, with no deadline.
    pub async fn accept<S>(&self, stream: S) -> io::Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let config = self.config.current().await.map_err(io::Error::other)?;
        TlsAcceptor::from(config).accept(stream).await
    }
}

impl fmt::Debug for ServerTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ServerTls")
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Arc<Trust>,
    /// `None` if the trust store has no CA.
    chains: Option<Arc<dyn ClientCertVerifier>>,
    subjects: Vec<DistinguishedName>,
    required: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(options: &Options, trust: Arc<Trust>, required: bool) -> Result<Self, SettingError> {
        let chains = WebPkiClientVerifier::builder_with_provider(
            trust.roots.clone(),
            options.provider.clone(),
        );
        Ok(Self {
            subjects: trust.subjects(),
            chains: (!trust.roots.is_empty())
                .then(|| chains.build())
                .transpose()
                .map_err(|error| SettingError::new(CLIENT_AUTH, error.to_string()))?,
            trust,
            required,
            algorithms: options.provider.signature_verification_algorithms,
        })
    }
}

impl ClientCertVerifier for Verifier {
    fn client_auth_mandatory(&self) -> bool {
        self.required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.subjects
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let by_chain = || {
            let chains = self
                .chains
                .as_ref()
                .ok_or(CertificateError::UnknownIssuer)?;
            chains
                .verify_client_cert(leaf, intermediates, now)
                .map(drop)
        };
        self.trust.verify(leaf, now, &self.algorithms, by_chain)?;
        Ok(ClientCertVerified::assertion())
    }

    signature_checks!();
}
