//! The side that connects.

use std::sync::Arc;
use std::{fmt, io};

use klamm_api::{SettingError, Settings};
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, Error};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use x509_parser::prelude::{GeneralName, X509Certificate};

use crate::explain;
use crate::options::Options;
use crate::renewal::Renewed;
use crate::trust::{Trust, parse, signature_checks};

#[derive(Clone)]
pub struct ClientTls(Arc<Renewed<ClientConfig>>);

#[derive(Debug)]
pub enum ConnectError {
    /// A setting or a certificate is at fault, which the text names.
    Refused(String),
    /// The connection failed, as it also does with a server that does not speak TLS.
    Broken(io::Error),
}

impl ClientTls {
    /// Reads unprefixed `ssl.*` settings.
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let key = "ssl.endpoint.identification.algorithm";
        let checks_name = match settings.text(key) {
            Some("") => false,
            _ => settings.choice(key, &[("https", true)])?.unwrap_or(true),
        };
        let build = move |options: &Options, trust, identities| {
            let verifier = Verifier {
                trust,
                checks_name,
                algorithms: options.provider.signature_verification_algorithms,
            };
            let mut config = options
                .with_versions(ClientConfig::builder_with_provider(
                    options.provider.clone(),
                ))?
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier))
                .with_client_cert_resolver(Arc::new(identities));
            // A resumed session would outlive the certificates that it began with.
            config.resumption = Resumption::disabled();
            Ok(config)
        };
        Ok(Self(Renewed::new(
            Options::parse(settings)?,
            Box::new(build),
        )))
    }

    /// Opens the stores, as each connection does.
    pub async fn check(&self) -> Result<(), SettingError> {
        self.0.current().await.map(drop)
    }

    /// Shakes hands over `stream`, with no deadline. A server that refuses the client may say so only in place of its
    /// first reply, for which there is [`explain`].
    pub async fn connect<S>(&self, host: &str, stream: S) -> Result<TlsStream<S>, ConnectError>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let config = self.0.current().await;
        let config = config.map_err(|error| ConnectError::Refused(error.to_string()))?;
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
            .map_err(|_| ConnectError::Refused(format!("{host} is no name that TLS can check")))?;
        let stream = TlsConnector::from(config).connect(name, stream).await;
        stream.map_err(|error| {
            explain(&error).map_or(ConnectError::Broken(error), ConnectError::Refused)
        })
    }
}

impl fmt::Debug for ClientTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ClientTls")
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Arc<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.trust.verify(leaf, now, &self.algorithms, || {
            let (leaf, roots) = (ParsedCertificate::try_from(leaf)?, &self.trust.roots);
            verify_server_cert_signed_by_trust_anchor(
                &leaf,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )
        })?;
        // `rustls` holds only the listed names to a CA's limits, so the common name would get around them.
        let own = parse(leaf)?;
        let is_named =
            || has_common_name(&own, name) && !self.trust.may_limit_names(&own, intermediates);
        if self.checks_name && !is_named() {
            let leaf = ParsedCertificate::try_from(leaf);
            verify_server_name(&leaf.map_err(|_| CertificateError::NotValidForName)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    signature_checks!();
}

/// Java accepts a host in the common name, of a certificate that lists no host names.
fn has_common_name(certificate: &X509Certificate<'_>, name: &ServerName<'_>) -> bool {
    let (ServerName::DnsName(host), Ok(others)) = (name, certificate.subject_alternative_name())
    else {
        return false;
    };
    let mut others = others.iter().flat_map(|names| &names.value.general_names);
    let common = certificate.subject().iter_common_name().last();
    let Some(common) = common.and_then(|common| common.as_str().ok()) else {
        return false;
    };
    let host = host.as_ref();
    let (expected, found) = match (common.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, own))) => (domain, own),
        _ => (common, host),
    };
    expected.eq_ignore_ascii_case(found)
        && !others.any(|name| matches!(name, GeneralName::DNSName(_)))
}
