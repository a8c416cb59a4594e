//! Whether the other side's certificate is to be trusted.
//!
//! `rustls` judges chains. Java also accepts two things that it refuses, and that Kafka's users have: a certificate that
//! is itself in the trust store, and one in X.509 version 1, which older OpenSSL issues unless it is given extensions.
//! And it refuses one thing that `rustls` accepts: a certificate signed by one in the trust store that is no CA.

use std::sync::{Arc, LazyLock};

use klamm_api::{SettingError, Settings};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore};
use x509_parser::prelude::{FromDer, X509Certificate, X509Version};

use crate::options::{self, Source};
use crate::store::Store;

#[derive(Debug)]
pub struct Trust {
    /// Those of the certificates that may vouch for others.
    pub roots: Arc<RootCertStore>,
    certificates: Vec<CertificateDer<'static>>,
}

/// The certificates of the trust store in `settings`, or else the system's. This reads files.
pub fn trusted_certificates(
    settings: &Settings,
) -> Result<Vec<CertificateDer<'static>>, SettingError> {
    Ok(match options::trust(settings)? {
        Some(source) => Trust::of(&source, &source.read()?)?.certificates,
        None => Trust::system().certificates.clone(),
    })
}

pub fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    let (_, parsed) = X509Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed)
}

/// Version 1 cannot say that it is a CA, so there it takes a certificate that is its own issuer.
fn may_issue(own: &X509Certificate<'_>) -> bool {
    if own.version() == X509Version::V1 {
        return own.subject().as_raw() == own.issuer().as_raw();
    }
    let usage = own.key_usage();
    own.is_ca() && usage.is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()))
}

fn limits_names(own: &X509Certificate<'_>) -> bool {
    !matches!(own.name_constraints(), Ok(None))
}

impl Trust {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        let issuers = certificates
            .iter()
            .filter(|der| parse(der).is_ok_and(|own| may_issue(&own)));
        roots.add_parsable_certificates(issuers.cloned());
        Self {
            roots: Arc::new(roots),
            certificates,
        }
    }

    pub fn of(source: &Source, bytes: &[u8]) -> Result<Self, SettingError> {
        let trust = Self::new(Store::open(source, bytes)?.trusted);
        match trust.subjects().is_empty() {
            true => Err(source.fault("has no certificate to trust")),
            false => Ok(trust),
        }
    }

    /// Read once, since hundreds of clients may share them.
    pub fn system() -> Arc<Self> {
        static SYSTEM: LazyLock<Arc<Trust>> =
            LazyLock::new(|| Arc::new(Trust::new(rustls_native_certs::load_native_certs().certs)));
        SYSTEM.clone()
    }

    fn parsed(&self) -> impl Iterator<Item = X509Certificate<'_>> {
        self.certificates.iter().flat_map(|der| parse(der))
    }

    pub fn subjects(&self) -> Vec<DistinguishedName> {
        Vec::from_iter(
            self.parsed()
                .map(|own| own.subject().as_raw().to_vec().into()),
        )
    }

    /// Whether a CA that may stand above `leaf` is limited to certain names.
    pub fn may_limit_names(
        &self,
        leaf: &X509Certificate<'_>,
        intermediates: &[CertificateDer<'_>],
    ) -> bool {
        let Ok(links) = Result::<Vec<_>, _>::from_iter(intermediates.iter().map(|der| parse(der)))
        else {
            return true;
        };
        let mut issuers = Vec::from_iter(links.iter().map(|own| own.issuer().as_raw()));
        issuers.push(leaf.issuer().as_raw());
        links.iter().any(limits_names)
            || self
                .parsed()
                .any(|own| limits_names(&own) && issuers.contains(&own.subject().as_raw()))
    }

    /// Judges `leaf` if it is one of Java's two cases, and otherwise leaves it to `by_chain`.
    pub fn verify(
        &self,
        leaf: &CertificateDer<'_>,
        now: UnixTime,
        algorithms: &WebPkiSupportedAlgorithms,
        by_chain: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let own = parse(leaf)?;
        if !self.certificates.iter().any(|trusted| **trusted == **leaf) {
            if own.version() != X509Version::V1 {
                return by_chain();
            }
            let has_signed = |issuer: X509Certificate<'_>| {
                issuer.subject().as_raw() == own.issuer().as_raw()
                    && may_issue(&issuer)
                    && !limits_names(&issuer)
                    && signed(
                        &issuer,
                        algorithms.all,
                        own.tbs_certificate.as_ref(),
                        &own.signature_value.data,
                    )
            };
            if !self.parsed().any(has_signed) {
                return Err(CertificateError::UnknownIssuer.into());
            }
        }
        let (valid, now) = (own.validity(), now.as_secs() as i64);
        if now > valid.not_after.timestamp() {
            Err(CertificateError::Expired.into())
        } else if now < valid.not_before.timestamp() {
            Err(CertificateError::NotValidYet.into())
        } else {
            Ok(())
        }
    }
}

fn signed(
    signer: &X509Certificate<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.public_key().subject_public_key.data;
    algorithms
        .iter()
        .any(|own| own.verify_signature(key, message, signature).is_ok())
}

/// Whether the other side has the key of `leaf`, in TLS 1.2.
pub fn verify_tls12(
    message: &[u8],
    leaf: &CertificateDer<'_>,
    proof: &DigitallySignedStruct,
    algorithms: &WebPkiSupportedAlgorithms,
) -> Result<HandshakeSignatureValid, Error> {
    let own = parse(leaf)?;
    if own.version() != X509Version::V1 {
        return crypto::verify_tls12_signature(message, leaf, proof, algorithms);
    }
    let mut fitting = algorithms
        .mapping
        .iter()
        .filter(|(scheme, _)| *scheme == proof.scheme);
    match fitting.any(|(_, algorithms)| signed(&own, algorithms, message, proof.signature())) {
        true => Ok(HandshakeSignatureValid::assertion()),
        false => Err(CertificateError::BadSignature.into()),
    }
}

/// The same in TLS 1.3.
pub fn verify_tls13(
    message: &[u8],
    leaf: &CertificateDer<'_>,
    proof: &DigitallySignedStruct,
    algorithms: &WebPkiSupportedAlgorithms,
) -> Result<HandshakeSignatureValid, Error> {
    let own = parse(leaf)?;
    crypto::verify_tls13_signature_with_raw_key(
        message,
        &own.public_key().raw.into(),
        proof,
        algorithms,
    )
}

/// The methods that both verifiers of `rustls` have in common. `Self` needs the field `algorithms`.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            leaf: &rustls::pki_types::CertificateDer<'_>,
            proof: &rustls::DigitallySignedStruct,
        ) -> Result<rustls::client::danger::HandshakeSignatureValid, rustls::Error> {
            crate::trust::verify_tls12(message, leaf, proof, &self.algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            leaf: &rustls::pki_types::CertificateDer<'_>,
            proof: &rustls::DigitallySignedStruct,
        ) -> Result<rustls::client::danger::HandshakeSignatureValid, rustls::Error> {
            crate::trust::verify_tls13(message, leaf, proof, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}
pub(crate) use signature_checks;
