//! Which settings are secrets.

use klamm_api::SettingType;
use klamm_config::{may_be_secret, placeholders};

pub const HIDDEN: &str = "[hidden]";

/// The last words of keys whose values are no secret, whichever plugin or client they are for.
const HARMLESS: &str = "ms seconds bytes size records acks retries servers protocol mechanism class type location \
    enable enabled alias topic topics partitions groups factor policy level reset rack";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrecy {
    Open,
    /// Nothing defines the key, so it might be a password.
    Unknown,
    Secret,
}

impl Secrecy {
    /// `kind` is the key's type, if something defines it.
    pub fn of(key: &str, value: &str, kind: Option<SettingType>) -> Self {
        let last_word = key.rsplit(['.', '_']).next().unwrap_or(key);
        let is_harmless = HARMLESS.split(' ').any(|word| word == last_word);
        match kind {
            _ if is_only_placeholders(value) => Self::Open,
            Some(SettingType::Password) => Self::Secret,
            _ if !logins_in(value).is_empty() => Self::Secret,
            Some(SettingType::String) | None if may_be_secret(key, "") => Self::Secret,
            Some(_) => Self::Open,
            None if is_harmless || key.starts_with("klamm.") => Self::Open,
            None => Self::Unknown,
        }
    }
}

fn is_only_placeholders(value: &str) -> bool {
    placeholders(value).all(|(text, _)| text.trim().is_empty())
}

/// The secrets within a longer value: that of `scheme://user:secret@host`, and of options like `password="secret"`.
pub fn logins_in(value: &str) -> Vec<&str> {
    let in_urls = value.split([' ', ',']).filter_map(|url| {
        let (login, _) = url.split_once("://")?.1.rsplit_once('@')?;
        Some(login.split_once(':').map_or(login, |(_, secret)| secret))
    });
    let (mut found, mut rest) = (Vec::from_iter(in_urls), value);
    while let Some((before, after)) = rest.split_once('=') {
        let in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let name = before.trim_end().rsplit(|c| !in_name(c)).next();
        rest = after.trim_start();
        if may_be_secret(name.unwrap_or_default(), "") {
            let (secret, more) = option_value(rest);
            found.push(secret);
            rest = more;
        }
    }
    found.retain(|secret| !is_only_placeholders(secret));
    found
}

/// The value at the start of `text`, without its quotes, and what follows it.
fn option_value(text: &str) -> (&str, &str) {
    let Some(quote) = text.chars().next().filter(|c| ['"', '\''].contains(c)) else {
        let end = text.find(|c: char| c.is_whitespace() || ";&".contains(c));
        return text.split_at(end.unwrap_or(text.len()));
    };
    let (inside, mut is_escaped) = (&text[1..], false);
    let end = inside.find(|c| {
        let ends = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends
    });
    inside.split_at(end.unwrap_or(inside.len()))
}

#[cfg(test)]
mod tests {
    use SettingType::{Int, List, Password, String as Text};

    use super::*;

    #[test]
    fn a_value_shows_only_if_something_vouches_for_it() {
        for (key, value, kind, expected) in [
            ("pin", "1234", Some(Password), Secrecy::Secret),
            ("pin", "${file:/a:b}", Some(Password), Secrecy::Open),
            ("pin", "${file:/a:b}4", Some(Password), Secrecy::Secret),
            ("pin", "1234", None, Secrecy::Unknown),
            ("db.password", "x", Some(Text), Secrecy::Secret),
            ("token.lifetime", "5", Some(Int), Secrecy::Open),
            ("topics", "tokens,secrets", Some(List), Secrecy::Open),
            ("urls", "http://a,http://u:p@b", Some(List), Secrecy::Secret),
            ("url", "db://h?user=u", Some(Text), Secrecy::Open),
            (
                "producer.override.sasl.jaas.config",
                "x",
                None,
                Secrecy::Secret,
            ),
            ("producer.override.own.pin", "1", None, Secrecy::Unknown),
            ("producer.override.linger.ms", "1", None, Secrecy::Open),
        ] {
            assert_eq!(Secrecy::of(key, value, kind), expected, "{key}={value}");
        }
    }

    #[test]
    fn secrets_are_found_within_urls_and_options() {
        let jaas = r#"M required username="u" password = "a \" b" clientSecret='é';"#;
        assert_eq!(logins_in(jaas), [r#"a \" b"#, "é"]);
        assert_eq!(logins_in("db://u:p@ss@h/d?a=1&pwd=x&b=2"), ["p@ss", "x"]);
        assert!(logins_in("db://u:${env:P}@h?password=${env:P}").is_empty());
    }
}
