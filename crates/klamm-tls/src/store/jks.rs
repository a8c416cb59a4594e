//! Java's JKS stores. The `jks` crate cannot open one whose password is not ASCII.
//!
//! A store is a magic number, a version, a count and the entries, then a SHA-1 of the password, a fixed phrase and all
//! that came before. Numbers are big-endian, and passwords are in UTF-16.

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use rustls::pki_types::CertificateDer;
use x509_parser::der_parser::{oid, parse_der};

use super::{Fault, Key, Store};

const HASH_BYTES: usize = 20;
const PHRASE: &[u8] = b"Mighty Aphrodite";

/// As in Java, a store opens unchecked without a password.
pub fn open(bytes: &[u8], password: Option<&str>) -> Result<Store, Fault> {
    let mut rest = Input(bytes);
    let store = entries(&mut rest).filter(|_| rest.0.len() == HASH_BYTES);
    let store = store.ok_or_else(|| Fault::Content("is a damaged JKS store".into()))?;
    let (body, hash) = bytes.split_at(bytes.len() - HASH_BYTES);
    match password {
        Some(password) if salted(password, &[PHRASE, body]) != hash => Err(Fault::Password),
        _ => Ok(store),
    }
}

fn entries(input: &mut Input<'_>) -> Option<Store> {
    let (_magic, version) = (input.number(4)?, input.number(4)?);
    let mut store = Store::default();
    for _ in 0..input.number(4)? {
        let (kind, _alias, _date) = (input.number(4)?, input.sized(2)?, input.take(8)?);
        let certificates = match kind {
            1 => {
                store.keys.push(Key::Encrypted(input.sized(4)?.into()));
                input.number(4)?
            }
            2 => 1,
            _ => return None,
        };
        for place in 0..certificates {
            if version > 1 {
                let _format = input.sized(2)?;
            }
            let certificate = CertificateDer::from(input.sized(4)?.to_vec());
            store
                .trusted
                .extend((place == 0).then(|| certificate.clone()));
            store.certificates.push(certificate);
        }
    }
    Some(store)
}

/// `None` if the key is not in JKS's cipher: a salt, the key masked by repeated hashes of that, and a hash of the key.
pub fn decrypt_key(info: &[u8], password: &str) -> Option<Result<Vec<u8>, Fault>> {
    let (_, info) = parse_der(info).ok()?;
    let [cipher, data] = &info.as_sequence().ok()?[..] else {
        return None;
    };
    if *cipher.as_sequence().ok()?.first()?.as_oid().ok()? != oid!(1.3.6.1.4.1.42.2.17.1.1) {
        return None;
    }
    let (salt, rest) = data.as_slice().ok()?.split_first_chunk::<HASH_BYTES>()?;
    let (masked, hash) = rest.split_last_chunk::<HASH_BYTES>()?;
    let masks = std::iter::successors(Some(salt.to_vec()), |last| Some(salted(password, &[last])));
    let key = masked.iter().zip(masks.skip(1).flatten());
    let key = Vec::from_iter(key.map(|(byte, mask)| byte ^ mask));
    let fits = salted(password, &[&key]) == hash;
    Some(fits.then_some(key).ok_or(Fault::Password))
}

fn salted(password: &str, parts: &[&[u8]]) -> Vec<u8> {
    let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    password
        .encode_utf16()
        .for_each(|unit| hash.update(&unit.to_be_bytes()));
    parts.iter().for_each(|part| hash.update(part));
    hash.finish().as_ref().to_vec()
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        let digits = self.take(width)?.iter();
        Some(digits.fold(0, |number, digit| number << 8 | usize::from(*digit)))
    }

    /// Bytes that follow their count.
    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSWORD: &str = "password";

    /// A key in JKS's cipher, of 4 bytes between its salt and its hash.
    fn encrypted_key() -> Vec<u8> {
        let cipher = b"\x30\x0e\x06\x0a\x2b\x06\x01\x04\x01\x2a\x02\x11\x01\x01\x05\x00";
        let salt = [7; HASH_BYTES];
        // The start of the first mask hides a key of zeros.
        let (masked, hash) = (salted(PASSWORD, &[&salt]), salted(PASSWORD, &[&[0; 4]]));
        let data = [&salt, &masked[..4], &hash].concat();
        [b"\x30\x3e", &cipher[..], b"\x04\x2c", &data].concat()
    }

    #[test]
    fn fuzz_stores() {
        let (date, certificate) = ([0; 8], b"\0\x05X.509\0\0\0\x03der");
        let sample = [
            &b"\xfe\xed\xfe\xed\0\0\0\x02\0\0\0\x02"[..],
            b"\0\0\0\x01\0\x03key",
            &date,
            b"\0\0\0\x40",
            &encrypted_key(),
            b"\0\0\0\x01",
            certificate,
            b"\0\0\0\x02\0\x02ca",
            &date,
            certificate,
            &[0; HASH_BYTES],
        ];
        klamm_fuzz::fuzz(&[sample.concat()], |input| open(input, None).ok());
    }

    #[test]
    fn fuzz_keys() {
        klamm_fuzz::fuzz(&[encrypted_key()], |input| {
            decrypt_key(input, PASSWORD)?.ok()
        });
    }
}
