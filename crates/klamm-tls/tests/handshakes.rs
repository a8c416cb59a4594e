//! Both sides of a handshake, with the certificates that Java accepts and plain `rustls` does not.

use std::fs;
use std::path::{Path, PathBuf};

use klamm_api::Settings;
use klamm_testkit::{Authority, ScratchDir, StoreType, openssl};
use klamm_tls::{ClientTls, ConnectError, ServerTls};

fn settings(own: &Path, trusted: &Path, more: &[(&str, &str)]) -> Settings {
    let mut settings = Settings::from_iter([
        ("ssl.keystore.location", own.to_str().unwrap()),
        ("ssl.truststore.location", trusted.to_str().unwrap()),
        ("ssl.client.auth", "required"),
    ]);
    settings.extend(more.iter().copied());
    settings
}

/// The client's complaint, or else the server's.
async fn shake(client: &ClientTls, server: &ServerTls, host: &str) -> Result<(), String> {
    let (near, far) = tokio::io::duplex(1 << 16);
    match tokio::join!(client.connect(host, near), server.accept(far)) {
        (Err(ConnectError::Refused(cause)), _) => Err(cause),
        (_, Err(error)) => Err(format!("the server: {error}")),
        (outcome, _) => outcome.map(drop).map_err(|error| format!("{error:?}")),
    }
}

async fn outcome(client: &Settings, server: &Settings, host: &str) -> String {
    let (client, server) = (
        ClientTls::parse(client).unwrap(),
        ServerTls::parse(server).unwrap(),
    );
    shake(&client, &server, host)
        .await
        .err()
        .unwrap_or("fine".into())
}

#[tokio::test]
async fn certificates_from_openssls_recipes_work_only_where_they_are_trusted() {
    let dir = ScratchDir::new("recipes");
    let file = |name: &str| dir.path().join(name);
    let curve = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    for name in ["ca", "namesake"] {
        openssl(
            &dir,
            &format!("req -x509 {curve} -subj /CN=localhost -keyout {name}.key -out {name}.crt"),
        );
    }
    openssl(
        &dir,
        "req -newkey rsa:2048 -passout pass:secret -subj /CN=*.example.com -keyout old.key -out old.csr",
    );
    // Before OpenSSL 3.2, this certificate is in version 1.
    openssl(
        &dir,
        "x509 -req -in old.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out old.crt",
    );
    let [ca, old] = ["ca", "old"].map(|name| {
        let read = |end| fs::read_to_string(file(&format!("{name}.{end}"))).unwrap();
        dir.write(name, read("key") + &read("crt"))
    });

    // In TLS 1.3, the client's handshake ends before the server has judged it.
    for (protocol, refusal) in [
        ("TLSv1.2", "it refuses the"),
        ("TLSv1.3", "the server: invalid peer"),
    ] {
        let more = [("ssl.key.password", "secret"), ("ssl.protocol", protocol)];
        for (own, host) in [(&ca, "localhost"), (&old, "a.example.com")] {
            let [good, wary] =
                ["ca.crt", "namesake.crt"].map(|trusted| settings(own, &file(trusted), &more));
            assert_eq!(outcome(&good, &good, host).await, "fine");
            assert!(
                outcome(&good, &good, "b.a.example.com")
                    .await
                    .contains("another host name")
            );
            assert!(
                outcome(&wary, &good, host)
                    .await
                    .starts_with("its certificate")
            );
            assert!(outcome(&good, &wary, host).await.contains(refusal));
        }
    }
}

#[tokio::test]
async fn a_common_name_counts_only_where_no_host_is_listed() {
    let authority = Authority::root();
    for (hosts, works) in [
        (&[][..], true),
        (&["127.0.0.1"], true),
        (&["other.invalid"], false),
    ] {
        let own = authority.issue_for("localhost", hosts);
        let both = settings(&own.file(), &authority.file(), &[]);
        assert_eq!(
            outcome(&both, &both, "localhost").await == "fine",
            works,
            "{hosts:?}"
        );
    }
}

/// Makes `name.crt`, and returns a key store with it and its issuer. Without extensions it is in version 1 where OpenSSL
/// still can.
fn issue(dir: &ScratchDir, name: &str, issuer: Option<&str>, extensions: &[&str]) -> PathBuf {
    let curve = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    openssl(
        dir,
        &format!("req {curve} -subj /CN={name} -keyout {name}.key -out {name}.csr"),
    );
    let mut args = match issuer {
        Some(issuer) => format!("-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial"),
        None => format!("-signkey {name}.key"),
    };
    if !extensions.is_empty() {
        dir.write("extensions", extensions.join("\n"));
        args += " -extfile extensions";
    }
    openssl(
        dir,
        &format!("x509 -req -in {name}.csr -out {name}.crt {args}"),
    );
    let read = |name, end| fs::read_to_string(dir.path().join(format!("{name}.{end}"))).unwrap();
    let link = issuer.map(|issuer| read(issuer, "crt")).unwrap_or_default();
    dir.write(name, read(name, "key") + &read(name, "crt") + &link)
}

const CA: &str = "basicConstraints=critical,CA:true";
const NO_CA: &str = "basicConstraints=CA:false";

#[tokio::test]
async fn a_trusted_certificate_that_is_no_ca_vouches_only_for_itself() {
    let dir = ScratchDir::new("pinned");
    let trusted = dir.path().join("pinned.crt");
    issue(&dir, "root", None, &[CA]);
    for (issuer, extensions) in [
        (None, &[NO_CA][..]),
        (None, &[CA, "keyUsage=digitalSignature"]),
        (Some("root"), &[NO_CA]),
        (Some("root"), &[]),
    ] {
        let pinned = settings(&issue(&dir, "pinned", issuer, extensions), &trusted, &[]);
        assert_eq!(outcome(&pinned, &pinned, "pinned").await, "fine");
        for kind in [&[NO_CA][..], &[]] {
            let minted = settings(&issue(&dir, "minted", Some("pinned"), kind), &trusted, &[]);
            let as_server = outcome(&pinned, &minted, "minted").await;
            assert!(
                as_server.contains("ssl.truststore"),
                "{extensions:?}: {as_server}"
            );
            let as_client = outcome(&minted, &pinned, "pinned").await;
            assert!(
                as_client.contains("the server: invalid peer"),
                "{extensions:?}: {as_client}"
            );
        }
    }
}

#[tokio::test]
async fn a_common_name_does_not_get_around_the_limits_of_a_ca() {
    let dir = ScratchDir::new("limits");
    issue(&dir, "root", None, &[CA]);
    issue(
        &dir,
        "limited",
        Some("root"),
        &[CA, "nameConstraints=permitted;DNS:inside.test"],
    );
    let listed = issue(
        &dir,
        "listed",
        Some("limited"),
        &["subjectAltName=DNS:a.inside.test"],
    );
    let outside = issue(&dir, "outside.test", Some("limited"), &[NO_CA]);
    // The server then does not show the CA.
    let read = |end| fs::read_to_string(dir.path().join(format!("outside.test.{end}"))).unwrap();
    let alone = dir.write("alone", read("key") + &read("crt"));
    for (trusted, shown) in [("root.crt", &outside), ("limited.crt", &alone)] {
        let [inside, outside] =
            [&listed, shown].map(|own| settings(own, &dir.path().join(trusted), &[]));
        assert_eq!(outcome(&inside, &inside, "a.inside.test").await, "fine");
        let refusal = outcome(&inside, &outside, "outside.test").await;
        assert!(
            refusal.contains("another host name"),
            "{trusted}: {refusal}"
        );
    }
}

#[tokio::test]
async fn a_half_written_renewal_leaves_the_old_certificate_in_use() {
    let authority = Authority::root();
    let (own, expired) = (authority.issue("a"), authority.issue_expired("a"));
    let both = settings(&own.file(), &authority.file(), &[]);
    let (client, server) = (
        ClientTls::parse(&both).unwrap(),
        ServerTls::parse(&both).unwrap(),
    );
    assert_eq!(shake(&client, &server, "localhost").await, Ok(()));
    fs::write(own.file(), format!("{}{}", expired.key, own.chain)).unwrap();
    assert_eq!(shake(&client, &server, "localhost").await, Ok(()));
    fs::copy(expired.file(), own.file()).unwrap();
    assert!(
        shake(&client, &server, "localhost")
            .await
            .unwrap_err()
            .contains("expired")
    );
}

#[tokio::test]
async fn a_store_that_cannot_be_used_is_named() {
    let (authority, dir) = (Authority::root(), ScratchDir::new("stores"));
    let own = authority.issue("a");
    let jks = own.store(StoreType::Jks, "secret1", "secret2");
    let cut = dir.write("cut", &fs::read(&jks).unwrap()[..100]);
    let encrypted = dir.write(
        "encrypted",
        own.encrypted_key("-v2 aes128", "secret2") + &own.chain,
    );
    let mismatched = dir.write("mismatched", authority.issue("b").key + &own.chain);
    for (store, password, expected) in [
        (
            jks.clone(),
            "secret0",
            "ssl.keystore.password: it is not the right one",
        ),
        (jks, "secret1", "ssl.key.password: this setting is required"),
        (encrypted, "", "ssl.key.password: this setting is required"),
        (cut, "secret1", "is a damaged JKS store"),
        (mismatched, "", "fits none of the certificates"),
        (authority.file(), "", "has no private key"),
        (
            dir.write("text", "hello"),
            "",
            "is not in PEM, PKCS12 or JKS",
        ),
        (dir.path().into(), "", "not a regular file"),
    ] {
        let settings = settings(
            &store,
            &authority.file(),
            &[("ssl.keystore.password", password)],
        );
        let error = ClientTls::parse(&settings)
            .unwrap()
            .check()
            .await
            .unwrap_err()
            .to_string();
        assert!(
            error.contains(expected) && !error.contains("secret"),
            "{error}"
        );
    }
}
