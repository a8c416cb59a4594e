//! PEM, also where a properties file has joined its lines.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::PrivateKeyDer;

use super::{Fault, Key, Store};

pub fn open(text: &str) -> Result<Store, Fault> {
    let fault = |cause: &str| Fault::Content(cause.into());
    if !text.contains("-----BEGIN ") {
        return Err(fault("is not in PEM, PKCS12 or JKS"));
    }
    let mut store = Store::default();
    for block in text.split("-----BEGIN ").skip(1) {
        let parts = block.split_once("-----");
        let parts = parts.and_then(|(label, rest)| Some((label, rest.split_once("-----END ")?.0)));
        let (label, body) = parts.ok_or_else(|| fault("has a PEM block without an end"))?;
        if body.contains("Proc-Type:") {
            return Err(fault(
                "has a key in OpenSSL's old encryption; convert it with `openssl pkcs8 -topk8`",
            ));
        }
        let der = BASE64_STANDARD.decode(body.replace(char::is_whitespace, ""));
        let der = der.map_err(|_| fault("has a PEM block that is not in Base64"))?;
        match label {
            "CERTIFICATE" => store.certificates.push(der.into()),
            "ENCRYPTED PRIVATE KEY" => store.keys.push(Key::Encrypted(der)),
            "PRIVATE KEY" => store
                .keys
                .push(Key::Clear(PrivateKeyDer::Pkcs8(der.into()))),
            "RSA PRIVATE KEY" => store
                .keys
                .push(Key::Clear(PrivateKeyDer::Pkcs1(der.into()))),
            "EC PRIVATE KEY" => store.keys.push(Key::Clear(PrivateKeyDer::Sec1(der.into()))),
            _ => {}
        }
    }
    store.trusted = store.certificates.clone();
    Ok(store)
}
