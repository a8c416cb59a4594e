//! The keys that one side can prove itself with, and which of them it shows.

use std::sync::Arc;

use klamm_api::SettingError;
use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::pki_types::CertificateDer;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::{CertifiedKey, SigningKey};
use x509_parser::prelude::X509Certificate;

use crate::options::{Options, Source};
use crate::store::Store;
use crate::trust::parse;

#[derive(Debug, Default)]
pub struct Identities(Vec<Arc<CertifiedKey>>);

impl Identities {
    pub fn of(options: &Options, source: &Source, store: Store) -> Result<Self, SettingError> {
        let password = options.key_password.as_ref().or(source.password.as_ref());
        let password = password.map(String::as_str);
        let identity = |key: crate::store::Key| {
            let key = key.open(password.unwrap_or_default());
            let given = options.key_password.as_deref();
            let key = key.map_err(|fault| source.blame(fault, "ssl.key.password", given))?;
            let key = options
                .provider
                .key_provider
                .load_private_key(key)
                .map_err(|_| {
                    source.fault(
                        "has a key that is not RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519",
                    )
                })?;
            let chain = chain(&*key, &store.certificates);
            let chain = chain
                .ok_or_else(|| source.fault("has a key that fits none of the certificates"))?;
            Ok(Arc::new(CertifiedKey::new(chain, key)))
        };
        let (usable, faults): (Vec<_>, Vec<Result<_, SettingError>>) = store
            .keys
            .into_iter()
            .map(identity)
            .partition(Result::is_ok);
        // A store may hold other keys for other purposes.
        if usable.is_empty() {
            let first = faults.into_iter().find_map(Result::err);
            return Err(first.unwrap_or_else(|| source.fault("has no private key")));
        }
        Ok(Self(usable.into_iter().flatten().collect()))
    }

    fn signing_in(&self, schemes: &[SignatureScheme]) -> impl Iterator<Item = &Arc<CertifiedKey>> {
        self.0
            .iter()
            .filter(|own| own.key.choose_scheme(schemes).is_some())
    }
}

/// The key's certificate that lasts longest, and then its issuers.
fn chain(
    key: &dyn SigningKey,
    all: &[CertificateDer<'static>],
) -> Option<Vec<CertificateDer<'static>>> {
    let public = key.public_key()?;
    let mut unused = Vec::from_iter(all.iter().filter_map(|der| Some((der, parse(der).ok()?))));
    unused.sort_by_key(|(_, parsed)| std::cmp::Reverse(parsed.validity().not_after));
    let mut take = |fits: &dyn Fn(&X509Certificate<'_>) -> bool| {
        let (der, parsed) = unused.remove(unused.iter().position(|(_, parsed)| fits(parsed))?);
        let is_root = parsed.issuer().as_raw() == parsed.subject().as_raw();
        Some((
            der.clone(),
            (!is_root).then(|| parsed.issuer().as_raw().to_vec()),
        ))
    };
    let leaf = take(&|own| own.public_key().raw == public.as_ref())?;
    let links = std::iter::successors(Some(leaf), |(_, issuer)| {
        take(&|own| Some(own.subject().as_raw()) == issuer.as_deref())
    });
    Some(links.map(|(der, _)| der).collect())
}

impl ResolvesClientCert for Identities {
    /// Like Java, shows no certificate that the server would not trust: it may admit a client that has none.
    fn resolve(&self, issuers: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let is_named = |der: &CertificateDer<'_>| {
            parse(der).is_ok_and(|own| {
                issuers.contains(&own.issuer().as_raw())
                    || issuers.contains(&own.subject().as_raw())
            })
        };
        let fits = |own: &&Arc<CertifiedKey>| issuers.is_empty() || own.cert.iter().any(is_named);
        self.signing_in(schemes).find(fits).cloned()
    }

    fn has_certs(&self) -> bool {
        !self.0.is_empty()
    }
}

impl ResolvesServerCert for Identities {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.signing_in(hello.signature_schemes()).next().cloned()
    }
}
