//! PKCS #12 stores, and the encrypted keys of PKCS #8, which use the same ciphers.

use p12_keystore::error::Error;
use p12_keystore::{CertificateBag, Pkcs12Archive};
use rustls::pki_types::PrivateKeyDer;

use super::{Fault, Key, Store};

const SEQUENCE: u8 = 0x30;
const OCTETS: u8 = 0x04;
const EXPLICIT: u8 = 0xA0;
const VERSION_3: &[u8] = b"\x02\x01\x03";
/// The object identifiers of `data` and of `pkcs8ShroudedKeyBag`.
const DATA: &[u8] = b"\x06\x09\x2A\x86\x48\x86\xF7\x0D\x01\x07\x01";
const KEY_BAG: &[u8] = b"\x06\x0B\x2A\x86\x48\x86\xF7\x0D\x01\x0C\x0A\x01\x02";

pub fn open(bytes: &[u8], password: &str) -> Result<Store, Fault> {
    let archive = Pkcs12Archive::from_pkcs12(bytes, password).map_err(|error| match error {
        Error::MacError(_) => Fault::Password,
        other => Fault::Content(format!(
            "is not a PKCS12 store that Klamm can read: {other}"
        )),
    })?;
    let der = |bag: &CertificateBag| bag.cert.as_der().to_vec().into();
    // Java marks what it trusts. A store from OpenSSL has no marks, and without keys it can only mean all.
    let is_trusted = |bag: &&CertificateBag| {
        bag.trusted || bag.local_key_id.is_some() || archive.keys.is_empty()
    };
    let keys = archive.keys.iter().map(|bag| bag.key.as_der().to_vec());
    Ok(Store {
        certificates: archive.certs.iter().map(der).collect(),
        trusted: archive.certs.iter().filter(is_trusted).map(der).collect(),
        keys: Vec::from_iter(keys.map(|der| Key::Clear(PrivateKeyDer::Pkcs8(der.into())))),
    })
}

/// Opens the key as the only entry of a store. The `pkcs8` crate lacks the SHA-1 ciphers that Java's users have.
pub fn decrypt_key(info: &[u8], password: &str) -> Result<Vec<u8>, Fault> {
    let typed = |kind, content: &[u8]| wrap(SEQUENCE, &[kind, &wrap(EXPLICIT, &[content])]);
    let list = |entry: &[u8]| typed(DATA, &wrap(OCTETS, &[&wrap(SEQUENCE, &[entry])]));
    let store = wrap(SEQUENCE, &[VERSION_3, &list(&list(&typed(KEY_BAG, info)))]);
    match Pkcs12Archive::from_pkcs12(&store, password).map(|mut archive| archive.keys.pop()) {
        Ok(Some(bag)) => Ok(bag.key.as_der().to_vec()),
        Err(Error::UnsupportedEncryptionScheme | Error::InvalidParameters) => Err(Fault::Content(
            "has a key in a cipher that Klamm lacks; convert it with `openssl pkcs8 -topk8 -v2 aes256`".into(),
        )),
        // There is no checksum, so a wrong password shows as bad padding or as noise.
        _ => Err(Fault::Password),
    }
}

/// One DER value.
fn wrap(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let length = content.len().to_be_bytes();
    let digits = &length[content.len().leading_zeros() as usize / 8..];
    let header = match content.len() {
        short @ ..0x80 => vec![tag, short as u8],
        _ => [&[tag, 0x80 | digits.len() as u8], digits].concat(),
    };
    [header, content].concat()
}
