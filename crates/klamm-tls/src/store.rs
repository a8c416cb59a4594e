//! The certificates and keys in a PEM, PKCS12 or JKS store.

mod jks;
mod pem;
mod pkcs12;

use std::fs;
use std::io;
use std::path::Path;

use klamm_api::SettingError;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::options::{Content, Source};

const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Store {
    pub certificates: Vec<CertificateDer<'static>>,
    /// Those that count when this is a trust store.
    pub trusted: Vec<CertificateDer<'static>>,
    pub keys: Vec<Key>,
}

pub enum Key {
    Clear(PrivateKeyDer<'static>),
    /// An `EncryptedPrivateKeyInfo` of PKCS #8.
    Encrypted(Vec<u8>),
}

pub enum Fault {
    Password,
    /// Completes "the store ...".
    Content(String),
}

impl Store {
    pub fn open(source: &Source, bytes: &[u8]) -> Result<Self, SettingError> {
        let password = source.password.as_deref();
        let opened = match bytes {
            [0xFE, 0xED, 0xFE, 0xED, ..] => jks::open(bytes, password),
            [0x30, 0x80..=0x84, ..] => pkcs12::open(bytes, password.unwrap_or_default()),
            _ => pem::open(&String::from_utf8_lossy(bytes)),
        };
        opened.map_err(|fault| source.blame(fault, source.password_key, password))
    }
}

impl Key {
    pub fn open(self, password: &str) -> Result<PrivateKeyDer<'static>, Fault> {
        let info = match self {
            Self::Clear(key) => return Ok(key),
            Self::Encrypted(info) => info,
        };
        let clear = jks::decrypt_key(&info, password);
        let clear = clear.unwrap_or_else(|| pkcs12::decrypt_key(&info, password))?;
        Ok(PrivateKeyDer::Pkcs8(clear.into()))
    }
}

impl Source {
    pub fn read(&self) -> Result<Vec<u8>, SettingError> {
        match &self.content {
            Content::Pem(text) => Ok(text.clone().into_bytes()),
            Content::File(path) => {
                read_file(path).map_err(|error| self.fault(format!("cannot be read: {error}")))
            }
        }
    }

    fn name(&self) -> String {
        match &self.content {
            Content::Pem(_) => "the text".into(),
            Content::File(path) => path.display().to_string(),
        }
    }

    /// `cause` completes "the store ...".
    pub fn fault(&self, cause: impl std::fmt::Display) -> SettingError {
        SettingError::new(self.key, format!("{} {cause}", self.name()))
    }

    pub fn blame(&self, fault: Fault, password_key: &str, password: Option<&str>) -> SettingError {
        let cause = match (fault, password) {
            (Fault::Content(cause), _) => return self.fault(cause),
            (Fault::Password, Some(_)) => "it is not the right one for",
            (Fault::Password, None) => "this setting is required by",
        };
        SettingError::new(password_key, format!("{cause} what {} holds", self.key))
    }
}

/// Only a regular file is opened, since a pipe or a device could block for good.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let about = fs::metadata(path)?;
    if !about.is_file() || about.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(
            "it is not a regular file of at most 8 MiB",
        ));
    }
    fs::read(path)
}
