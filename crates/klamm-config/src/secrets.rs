//! Keeps secrets out of messages.

use klamm_api::SettingError;

/// Whether a setting's value must stay out of messages.
///
/// The value counts too, because a stray backslash pulls the next line into it.
pub fn may_be_secret(key: &str, value: &str) -> bool {
    const ANYWHERE: [&str; 7] = [
        "passw",
        "secret",
        "jaas",
        "token",
        "credential",
        "private key",
        "user.info",
    ];
    const IN_KEYS: [&str; 5] = [".param.", "passphrase", "pwd", "apikey", "authorization"];
    /// The ends of the `ssl.*` and `sasl.*` keys that only choose or locate something.
    const CHOICES: [&str; 9] = [
        ".mechanism",
        ".class",
        ".type",
        ".location",
        ".protocol",
        ".protocols",
        ".suites",
        ".algorithm",
        ".client.auth",
    ];
    let (key, value) = (key.to_ascii_lowercase(), value.to_ascii_lowercase());
    // A path or names, unless it has swallowed a line.
    let is_provider = key.strip_prefix("config.providers").is_some_and(|rest| {
        rest.is_empty() || rest.ends_with(".class") && !rest.contains(".param.")
    });
    if (is_provider || key == "klamm.auth.password.file") && !value.contains(['=', ':', ' ']) {
        return false;
    }
    ANYWHERE
        .iter()
        .any(|word| key.contains(word) || value.contains(word))
        || key
            .strip_suffix("key")
            .is_some_and(|stem| stem.ends_with(['.', '_', '-']))
        || IN_KEYS.iter().any(|part| key.contains(part))
        || (key.contains("ssl.") || key.contains("sasl."))
            && !CHOICES.iter().any(|end| key.ends_with(end))
        || value.contains("store.key")
}

/// What can be said of `error` without showing any part of `value`.
pub fn redact(error: &SettingError, value: &str) -> String {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
    }
    // The reader of a login names its module and options, and never their values.
    if error.key().ends_with("sasl.jaas.config") {
        return error.cause().into();
    }
    let kept = error.cause().split(", found ").next().unwrap_or_default();
    if words(value).any(|secret| words(kept).any(|word| word.eq_ignore_ascii_case(secret))) {
        "this version cannot use the value, which is hidden because it may be a secret".into()
    } else {
        kept.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_value_survives() {
        let redact = |cause, value| redact(&SettingError::new("k", cause), value);
        assert_eq!(
            redact("expected a number, found \"s3\"", "s3"),
            "expected a number"
        );
        assert!(!redact("hunter2 has no port", "x:1,hunter2").contains("hunter2"));
        assert!(may_be_secret("A.ssl.keystore.key", "x"));
        assert!(may_be_secret("topics", "a, A.ssl.key.password=x"));
        assert!(!may_be_secret("key.converter", "x"));
        for name in [
            "passphrase",
            "db.pwd",
            "apiKey",
            "api_key",
            "header.Authorization",
        ] {
            assert!(
                may_be_secret(&format!("value.converter.{name}"), "x"),
                "{name}"
            );
        }
    }
}
