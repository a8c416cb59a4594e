//! What an HTTP client shows of itself: a password, a certificate, or both.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use crate::{Authority, Identity};

/// By default, a client without TLS or a password.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub(crate) tls: Option<Arc<ClientConfig>>,
    pub(crate) authorization: Option<String>,
}

impl Caller {
    /// A client that speaks HTTPS to servers that `trusted` vouches for.
    pub fn https(trusted: &Authority, own: Option<&Identity>) -> Self {
        let certificates = |pem: &str| {
            let all = CertificateDer::pem_slice_iter(pem.as_bytes());
            all.collect::<Result<Vec<_>, _>>().expect("certificates")
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(&trusted.pem()));
        #[allow(deprecated, reason = "ring builds quickly")]
        let provider = rustls::crypto::ring::default_provider();
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("versions of TLS")
            .with_root_certificates(roots);
        let config = match own {
            Some(own) => {
                let key = PrivateKeyDer::from_pem_slice(own.key.as_bytes()).expect("a key");
                builder
                    .with_client_auth_cert(certificates(&own.chain), key)
                    .expect("an identity")
            }
            None => builder.with_no_client_auth(),
        };
        Self {
            tls: Some(config.into()),
            authorization: None,
        }
    }

    /// The same client, with a bearer token.
    pub(crate) fn bearer(&self, token: &str) -> Self {
        Self {
            tls: self.tls.clone(),
            authorization: Some(format!("Bearer {token}")),
        }
    }

    /// The same client, with basic authentication.
    pub fn login(&self, user: &str, password: &str) -> Self {
        let code = BASE64_STANDARD.encode(format!("{user}:{password}"));
        Self {
            tls: self.tls.clone(),
            authorization: Some(format!("Basic {code}")),
        }
    }
}
