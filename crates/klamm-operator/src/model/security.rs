//! From a cluster's `tls` and `authentication` to the keys of a Kafka client. Secrets become placeholders.

use klamm_api::Settings;
use klamm_config::{SecretRef, Selector, jaas};

use super::{Remark, drop_keys, settings};
use crate::resource::{Authentication, Connection, Method, Tls};

const MODULES: &str = "org.apache.kafka.common.security";

/// The address and security keys of the cluster at `field`.
pub fn client(
    field: &str,
    cluster: &Connection,
    warnings: &mut Vec<Remark>,
) -> Result<Settings, Remark> {
    let mut keys = Settings::from_iter([("bootstrap.servers", &cluster.bootstrap_servers)]);
    if let Some(tls) = &cluster.tls {
        let field = format!("{field}.tls.trustedCertificates");
        keys.extend(
            trust(tls)
                .map_err(|cause| Remark::invalid(&field, cause))?
                .iter(),
        );
    }
    let mut has_sasl = false;
    if let Some(login) = &cluster.authentication {
        let field = format!("{field}.authentication");
        has_sasl = match login.method {
            Method::Tls if cluster.tls.is_none() => {
                return Err(Remark::invalid(
                    &field,
                    "the type tls needs a tls block beside it, which may be {}",
                ));
            }
            Method::Tls => false,
            Method::Custom => login.sasl == Some(true),
            _ => true,
        };
        if login.method == Method::Plain && cluster.tls.is_none() {
            warnings.push(Remark::new(
                "ClearPassword",
                format!("{field}: without tls, the password travels in clear text"),
            ));
        }
        let mut own = settings(&field, login.config.as_ref())?;
        let is_unfit = |key: &str| {
            login.method != Method::Custom
                || !(key.starts_with("sasl.") || key.starts_with("ssl.keystore."))
        };
        let why = "only the type custom takes keys, and only sasl.* and ssl.keystore.*";
        drop_keys(&mut own, is_unfit, (&field, why), warnings);
        keys.extend(own.iter());
        keys.extend(identity(login).map_err(|cause| Remark::invalid(&field, cause))?);
    }
    let protocol = match (cluster.tls.is_some(), has_sasl) {
        (false, false) => "PLAINTEXT",
        (false, true) => "SASL_PLAINTEXT",
        (true, false) => "SSL",
        (true, true) => "SASL_SSL",
    };
    keys.set("security.protocol", protocol);
    Ok(keys)
}

fn trust(tls: &Tls) -> Result<Settings, String> {
    let mut all = Vec::new();
    for own in tls.trusted_certificates.iter().flatten() {
        let selector = match (&own.certificate, &own.pattern) {
            (Some(key), None) => Selector::Key(key.clone()),
            (None, Some(glob)) => Selector::Matching(glob.clone()),
            _ => return Err("set exactly one of certificate and pattern".into()),
        };
        all.push(SecretRef::new(&own.secret_name, selector)?.to_string());
    }
    let keys = [
        ("ssl.truststore.type", "PEM".into()),
        ("ssl.truststore.certificates", all.join("\n")),
    ];
    Ok(keys.into_iter().filter(|_| !all.is_empty()).collect())
}

fn identity(login: &Authentication) -> Result<Vec<(&'static str, String)>, String> {
    let (mechanism, module) = match login.method {
        Method::Custom => return Ok(Vec::new()),
        Method::Tls => {
            let own = login.certificate_and_key.as_ref();
            let own = own.ok_or("the type tls needs certificateAndKey")?;
            let value = |key: &String| SecretRef::new(&own.secret_name, Selector::Key(key.clone()));
            return Ok(vec![
                ("ssl.keystore.type", "PEM".into()),
                (
                    "ssl.keystore.certificate.chain",
                    value(&own.certificate)?.to_string(),
                ),
                ("ssl.keystore.key", value(&own.key)?.to_string()),
            ]);
        }
        Method::Plain => ("PLAIN", "plain.PlainLoginModule"),
        Method::ScramSha256 => ("SCRAM-SHA-256", "scram.ScramLoginModule"),
        Method::ScramSha512 => ("SCRAM-SHA-512", "scram.ScramLoginModule"),
    };
    let both = login.username.as_ref().zip(login.password_secret.as_ref());
    let (user, secret) = both.ok_or("this type needs username and passwordSecret")?;
    let password = SecretRef::new(&secret.secret_name, Selector::Jaas(secret.password.clone()))?;
    let user = jaas::escape(user);
    Ok(vec![
        ("sasl.mechanism", mechanism.into()),
        (
            "sasl.jaas.config",
            format!("{MODULES}.{module} required username=\"{user}\" password=\"{password}\";"),
        ),
    ])
}
