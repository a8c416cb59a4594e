//! Placeholders that stand for values of Kubernetes Secrets: `${klammsecret:SECRET:SELECTOR}`.
//!
//! They name no path, so a connector's settings are the same wherever the Secrets are mounted.

use std::fmt;

use globset::Glob;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretRef {
    pub secret: String,
    pub selector: Selector,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    /// One key's value as it is.
    Key(String),
    /// The same, fit to stand between the quotes of a JAAS option, and without a final line break.
    Jaas(String),
    /// The values of all keys that match a glob, each on lines of its own.
    Matching(String),
}

impl SecretRef {
    /// What a worker's file calls the provider.
    pub const PROVIDER: &str = "klammsecret";
    pub const CLASS: &str = "dev.klamm.SecretConfigProvider";
    /// The provider's parameter: the directory that has a directory for each Secret.
    pub const DIRECTORY: &str = "directory";

    /// Refuses names that Kubernetes would, so that none can leave its directory or its placeholder.
    pub fn new(secret: &str, selector: Selector) -> Result<Self, String> {
        let is_name = |name: &str, more: &str| {
            let fits = |c: char| c.is_ascii_alphanumeric() || more.contains(c);
            (1..=253).contains(&name.len())
                && name.chars().all(fits)
                && name != "."
                && !name.starts_with("..")
        };
        if !is_name(secret, "-.") || secret.contains(char::is_uppercase) {
            return Err(format!("{secret:?} is not the name of a Secret"));
        }
        match &selector {
            Selector::Key(key) | Selector::Jaas(key) if !is_name(key, "-._") => {
                Err(format!("{key:?} is not the name of a Secret's key"))
            }
            Selector::Matching(glob)
                if !is_name(glob, "-._*?[]!{},") || Glob::new(glob).is_err() =>
            {
                Err(format!("{glob:?} is not a glob over a Secret's keys"))
            }
            _ => Ok(Self {
                secret: secret.into(),
                selector,
            }),
        }
    }

    /// From the path and key of a placeholder.
    pub fn parse(path: &str, key: &str) -> Result<Self, String> {
        let selector = match key.split_once('/') {
            Some(("jaas", key)) => Selector::Jaas(key.into()),
            Some(("matching", glob)) => {
                Selector::Matching(glob.replace('(', "{").replace(')', "}"))
            }
            _ => Selector::Key(key.into()),
        };
        Self::new(path, selector)
    }

    /// Those of a Secret's keys that it stands for, sorted. There is at least one.
    pub fn select<'a>(&self, keys: impl Iterator<Item = &'a str>) -> Result<Vec<&'a str>, String> {
        let (mut chosen, wanted): (Vec<_>, _) = match &self.selector {
            Selector::Key(own) | Selector::Jaas(own) => {
                (keys.filter(|key| key == own).collect(), own.clone())
            }
            Selector::Matching(glob) => {
                let matcher = Glob::new(glob).map_err(|error| error.to_string())?;
                let matcher = matcher.compile_matcher();
                // The kubelet keeps its own files under such names.
                let own = keys.filter(|key| !key.starts_with("..") && matcher.is_match(key));
                (own.collect(), format!("that matches {glob}"))
            }
        };
        chosen.sort_unstable();
        match chosen.is_empty() {
            true => Err(format!("the Secret {} has no key {wanted}", self.secret)),
            false => Ok(chosen),
        }
    }

    /// What takes the placeholder's place, given the values of the selected keys.
    pub fn render(&self, values: &[String]) -> String {
        let text = values.join("\n");
        match self.selector {
            Selector::Jaas(_) => {
                let line = text
                    .strip_suffix('\n')
                    .map(|line| line.trim_end_matches('\r'));
                crate::jaas::escape(line.unwrap_or(&text))
            }
            _ => text,
        }
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = match &self.selector {
            Selector::Key(key) => key.clone(),
            Selector::Jaas(key) => format!("jaas/{key}"),
            // A placeholder ends at the first brace.
            Selector::Matching(glob) => {
                format!("matching/{}", glob.replace('{', "(").replace('}', ")"))
            }
        };
        write!(f, "${{{}:{}:{key}}}", Self::PROVIDER, self.secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{jaas, placeholders};

    #[test]
    fn a_glob_survives_its_placeholder() {
        let own = SecretRef::new("ca", Selector::Matching("*.{crt,pem}".into())).unwrap();
        let text = own.to_string();
        let found = placeholders(&text).next().unwrap().1.unwrap();
        assert_eq!(SecretRef::parse(found.path, found.key), Ok(own.clone()));
        let keys = ["b.pem", "..data.crt", "ca.p12", "a.crt"];
        assert_eq!(own.select(keys.into_iter()).unwrap(), ["a.crt", "b.pem"]);
        assert!(own.select(["ca.p12"].into_iter()).is_err());
    }

    #[test]
    fn a_password_stays_one_option() {
        let own = SecretRef::parse("user", "jaas/password").unwrap();
        let password = "a\" other=\"b\\n\r";
        let quoted = own.render(&[format!("{password} \r\n")]);
        let entry = jaas::entry(&format!("M required password=\"{quoted}\";")).unwrap();
        let options = Vec::from_iter(entry.options.iter());
        assert_eq!(options, [("password", &*format!("{password} "))]);
    }

    #[test]
    fn no_name_leaves_its_directory() {
        for (secret, key) in [
            ("..", "k"),
            ("a/b", "k"),
            ("a", "../k"),
            ("a", "..data"),
            ("", "k"),
        ] {
            assert!(SecretRef::parse(secret, key).is_err(), "{secret} {key}");
        }
    }
}
