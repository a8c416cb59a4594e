//! Certificates for tests, in the files that OpenSSL and Java's `keytool` make of them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};

use crate::java::{LIGHT_JVM, jdk_tool};
use crate::{Process, ScratchDir, unique};

/// The kinds of store that `keytool` writes.
#[derive(Clone, Copy, Debug)]
pub enum StoreType {
    /// With the ciphers of the installed JDK.
    Pkcs12,
    /// Java's own.
    Jks,
}

/// A certificate authority.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// The certificates between its own and the root, its own first. Empty for a root.
    links: String,
    dir: ScratchDir,
}

/// A private key and its certificates.
pub struct Identity {
    /// In PEM, and not encrypted.
    pub key: String,
    /// In PEM, without the root.
    pub chain: String,
    dir: ScratchDir,
}

fn params(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let hosts = Vec::from_iter(hosts.iter().map(|host| host.to_string()));
    let mut params = CertificateParams::new(hosts).expect("valid host names");
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("a key")
}

impl Authority {
    /// A new root.
    pub fn root() -> Self {
        Self::new(None)
    }

    /// A new authority that this one vouches for.
    pub fn intermediate(&self) -> Self {
        Self::new(Some(self))
    }

    fn new(parent: Option<&Self>) -> Self {
        let mut params = params(&unique("Test CA "), &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = match parent {
            Some(parent) => CertifiedIssuer::signed_by(params, new_key(), &parent.issuer),
            None => CertifiedIssuer::self_signed(params, new_key()),
        };
        let issuer = issuer.expect("a certificate");
        let dir = ScratchDir::new("ca");
        dir.write("ca.pem", issuer.pem());
        Self {
            links: parent.map_or(String::new(), |parent| issuer.pem() + &parent.links),
            issuer,
            dir,
        }
    }

    /// Its certificate.
    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    /// A file with its certificate in PEM.
    pub fn file(&self) -> PathBuf {
        self.dir.path().join("ca.pem")
    }

    /// A trust store with its certificate.
    #[track_caller]
    pub fn store(&self, kind: StoreType, password: &str) -> PathBuf {
        let name = unique("trust");
        let args =
            format!("-importcert -noprompt -file ca.pem -keystore {name} -storetype {kind:?}");
        keytool(&self.dir, &args, &[("-storepass", password)]);
        self.dir.path().join(name)
    }

    /// An identity for `localhost` and `127.0.0.1`, which serves a client too.
    pub fn issue(&self, common_name: &str) -> Identity {
        self.issue_for(common_name, &["localhost", "127.0.0.1"])
    }

    /// An identity for these hosts.
    pub fn issue_for(&self, common_name: &str, hosts: &[&str]) -> Identity {
        self.sign(params(common_name, hosts))
    }

    /// Like [`issue`](Self::issue), but it ran out years ago.
    pub fn issue_expired(&self, common_name: &str) -> Identity {
        let mut params = params(common_name, &["localhost", "127.0.0.1"]);
        params.not_after = date_time_ymd(2020, 1, 1);
        self.sign(params)
    }

    fn sign(&self, params: CertificateParams) -> Identity {
        let key = new_key();
        let certificate = params.signed_by(&key, &self.issuer).expect("a certificate");
        let (key, chain) = (key.serialize_pem(), certificate.pem() + &self.links);
        let dir = ScratchDir::new("identity");
        dir.write("identity.pem", format!("{key}{chain}"));
        Identity { key, chain, dir }
    }
}

impl Identity {
    /// A file with the key and the chain in PEM.
    pub fn file(&self) -> PathBuf {
        self.dir.path().join("identity.pem")
    }

    /// The key in encrypted PKCS #8. `cipher` holds the options of `openssl pkcs8`, such as `-v2 aes256`.
    #[track_caller]
    pub fn encrypted_key(&self, cipher: &str, password: &str) -> String {
        openssl(
            &self.dir,
            &format!(
                "pkcs8 -topk8 -in identity.pem -out key.pem {cipher} -passout pass:{password}"
            ),
        );
        fs::read_to_string(self.dir.path().join("key.pem")).expect("a key file")
    }

    /// A key store. Only in JKS may the two passwords differ.
    #[track_caller]
    pub fn store(&self, kind: StoreType, password: &str, key_password: &str) -> PathBuf {
        let name = unique("keys");
        openssl(
            &self.dir,
            "pkcs12 -export -in identity.pem -name own -out own.p12 -passout pass:transit",
        );
        let args = format!(
            "-importkeystore -srckeystore own.p12 -srcstorepass transit -srcalias own -destkeystore {name} \
             -deststoretype {kind:?}"
        );
        keytool(
            &self.dir,
            &args,
            &[("-deststorepass", password), ("-destkeypass", key_password)],
        );
        self.dir.path().join(name)
    }
}

/// Runs `openssl` in `dir`, with arguments that blanks separate.
#[track_caller]
pub fn openssl(dir: &ScratchDir, args: &str) {
    run(
        "openssl",
        Command::new("openssl").args(args.split(' ')),
        dir,
    );
}

#[track_caller]
fn keytool(dir: &ScratchDir, args: &str, passwords: &[(&str, &str)]) {
    let mut command = jdk_tool("keytool");
    command
        .args(LIGHT_JVM.iter().map(|flag| format!("-J{flag}")))
        .arg("-J-Dfile.encoding=UTF-8");
    command.args(args.split(' '));
    // From a file, since the locale decides how Java reads an argument.
    for (flag, password) in passwords {
        command
            .arg(format!("{flag}:file"))
            .arg(dir.write(&unique("password"), password));
    }
    run("keytool", &mut command, dir);
}

#[track_caller]
fn run(name: &str, command: &mut Command, dir: &ScratchDir) {
    let tool = Process::spawn(name, command.current_dir(dir.path()));
    assert!(tool.wait().success(), "{name} failed: {}", tool.log_tail());
}
