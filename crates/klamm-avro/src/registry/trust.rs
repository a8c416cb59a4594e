//! The certificates that an HTTPS registry must chain up to.

use std::sync::Arc;

use klamm_api::{SettingError, Settings};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::keys::Keys;
use crate::definitions::TRUST_KEYS;

/// Those of the trust store, or else the system's if `needed`.
pub fn tls(keys: Keys<'_>, needed: bool) -> Result<TlsConfig, SettingError> {
    let given = TRUST_KEYS
        .into_iter()
        .filter_map(|key| Some((key, keys.text(key)?)));
    let given = Settings::from_iter(given);
    let roots = match needed || given.iter().next().is_some() {
        true => klamm_tls::trusted_certificates(&given)
            .map_err(|error| keys.blame(error.key(), error.cause()))?,
        false => Vec::new(),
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
