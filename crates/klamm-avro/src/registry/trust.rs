//! The certificates that an HTTPS registry must chain up to.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use klamm_api::SettingError;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::keys::Keys;
use crate::definitions::{TRUST_CERTIFICATES, TRUST_LOCATION, TRUST_TYPE};

const MAX_FILE: u64 = 8 << 20;

/// Those of the trust store, or else the system's if `needed`.
pub fn tls(keys: Keys<'_>, needed: bool) -> Result<TlsConfig, SettingError> {
    let roots = match trust_store(keys)? {
        Some(own) => own,
        None if needed => rustls_native_certs::load_native_certs().certs,
        None => Vec::new(),
    };
    let roots = roots
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    #[allow(
        deprecated,
        reason = "ring builds quickly, but has no post-quantum key exchange"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .build())
}

fn trust_store(keys: Keys<'_>) -> Result<Option<Vec<CertificateDer<'static>>>, SettingError> {
    let kind = keys.text(TRUST_TYPE);
    let (key, pem) = match (keys.text(TRUST_LOCATION), keys.text(TRUST_CERTIFICATES)) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => {
            return Err(keys.blame(TRUST_CERTIFICATES, format!("{TRUST_LOCATION} is set too")));
        }
        _ if kind.is_some_and(|kind| !kind.eq_ignore_ascii_case("PEM")) => {
            return Err(keys.blame(TRUST_TYPE, "this version supports only PEM"));
        }
        (None, Some(text)) => (TRUST_CERTIFICATES, with_line_breaks(text).into_bytes()),
        (Some(path), None) => {
            let mut pem = Vec::new();
            let read = File::open(path).and_then(|file| file.take(MAX_FILE).read_to_end(&mut pem));
            read.map_err(|error| keys.blame(TRUST_LOCATION, format!("cannot read it: {error}")))?;
            (TRUST_LOCATION, pem)
        }
    };
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();
    let usable = |der: &CertificateDer<'_>| RootCertStore::empty().add(der.clone()).is_ok();
    match all {
        Ok(all) if !all.is_empty() && all.iter().all(usable) => Ok(Some(all)),
        _ => Err(keys.blame(
            key,
            "expected certificates in PEM; JKS and PKCS12 are not supported",
        )),
    }
}

/// A properties file joins the lines of a value.
fn with_line_breaks(pem: &str) -> String {
    let marks = ["-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"];
    let alone = |pem: String, mark: &str| pem.replace(mark, &format!("\n{mark}\n"));
    marks.into_iter().fold(pem.into(), alone)
}
