//! Kafka's three config providers, and Klamm's own for Kubernetes Secrets.

mod lookup;

use std::time::Duration;

use klamm_api::{
    ConfigProvider, Definition, Error, Importance, Result, SettingType, Settings, async_trait,
};

use klamm_config::SecretRef;

use self::lookup::Provider;

const LIFETIME: &str = "klamm.ttl.ms";
const ALLOWED_PATHS: &str = "allowed.paths";
const ALLOWED_NAMES: &str = "allowlist.pattern";

/// The settings of the provider with this class.
pub fn provider_definitions(class: &str) -> Vec<Definition> {
    let limit = match class {
        EnvVarConfigProvider::CLASS => (
            ALLOWED_NAMES,
            SettingType::String,
            "A Java regular expression. Only variables whose whole names match are read.",
        ),
        FileConfigProvider::CLASS | DirectoryConfigProvider::CLASS => (
            ALLOWED_PATHS,
            SettingType::List,
            "Absolute paths. Nothing outside them is read.",
        ),
        SecretConfigProvider::CLASS => (
            SecretRef::DIRECTORY,
            SettingType::String,
            "Has each value of a [Secret](kubernetes-resources.md#secrets) as the file `SECRET/KEY`.",
        ),
        _ => return Vec::new(),
    };
    let lifetime = (
        LIFETIME,
        SettingType::Int,
        "How often values are read again. A change restarts the connectors that use them.",
    );
    let define = |(name, kind, text)| Definition::new(name, kind, Importance::Low, text).optional();
    [limit, lifetime].map(define).into()
}

macro_rules! provider {
    ($(#[$doc:meta])* $name:ident, $build:path) => {
        provider!($(#[$doc])* $name, $build, concat!("org.apache.kafka.common.config.provider.", stringify!($name)));
    };
    ($(#[$doc:meta])* $name:ident, $build:path, $class:expr) => {
        $(#[$doc])*
        #[derive(Default)]
        pub struct $name {
            provider: Option<Provider>,
            lifetime: Option<Duration>,
        }

        impl $name {
            pub const CLASS: &str = $class;
        }

        #[async_trait(?Send)]
        impl ConfigProvider for $name {
            fn configure(&mut self, settings: &Settings) -> Result<()> {
                let millis = settings.integer(LIFETIME, 1..=i32::MAX as u64)?;
                self.lifetime = millis.map(Duration::from_millis);
                self.provider = Some($build(settings)?);
                Ok(())
            }

            async fn get(&mut self, path: &str, key: &str) -> Result<Option<String>> {
                let unconfigured = || Error::new("the provider is not configured");
                let provider = self.provider.as_ref().ok_or_else(unconfigured)?;
                provider.get(path, key).map_err(Error::new)
            }

            fn lifetime(&self) -> Option<Duration> {
                self.lifetime
            }
        }
    };
}

provider! {
    /// Reads the keys of a properties file.
    FileConfigProvider, Provider::file
}

provider! {
    /// Reads whole files of a directory.
    DirectoryConfigProvider, Provider::directory
}

provider! {
    /// Reads the worker's environment.
    EnvVarConfigProvider, Provider::env
}

provider! {
    /// Reads Secrets that are mounted side by side.
    SecretConfigProvider, Provider::secrets, SecretRef::CLASS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured<P: ConfigProvider + Default>(params: &[(&str, &str)]) -> Result<P> {
        let mut provider = P::default();
        provider.configure(&params.iter().copied().collect())?;
        Ok(provider)
    }

    #[tokio::test]
    async fn each_provider_reads_its_own_source() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().to_str().unwrap();
        std::fs::write(directory.path().join("f"), "k=v\n").unwrap();

        let mut file = configured::<FileConfigProvider>(&[]).unwrap();
        assert_eq!(
            file.get(&format!("{path}/f"), "k").await.unwrap().unwrap(),
            "v"
        );
        assert!(file.get(&format!("{path}/absent"), "k").await.is_err());

        let mut files = configured::<DirectoryConfigProvider>(&[]).unwrap();
        assert_eq!(files.get(path, "f").await.unwrap().unwrap(), "k=v\n");

        let mut env =
            configured::<EnvVarConfigProvider>(&[("allowlist.pattern", "CARGO_.*")]).unwrap();
        assert_eq!(
            env.get("", "CARGO_PKG_NAME").await.unwrap().unwrap(),
            "klamm-plugins"
        );
        assert_eq!(env.get("", "PATH").await.unwrap(), None);
    }

    #[test]
    fn values_expire_only_on_request() {
        let lifetime =
            |params| configured::<FileConfigProvider>(params).map(|file| file.lifetime());
        assert_eq!(lifetime(&[]).unwrap(), None);
        assert_eq!(
            lifetime(&[(LIFETIME, "2000")]).unwrap(),
            Some(Duration::from_secs(2))
        );
        assert!(lifetime(&[(LIFETIME, "0")]).is_err());
    }
}
