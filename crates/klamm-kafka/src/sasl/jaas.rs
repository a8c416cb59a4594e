//! The login entry in `sasl.jaas.config`. No error here shows an option's value.

use klamm_api::{SettingError, Settings};
use klamm_config::jaas::{Entry, entry};

pub const KEY: &str = "sasl.jaas.config";

const SHAPE: &str = "write one entry of the form `LoginModule required name=\"value\";`";

pub struct Login {
    pub module: String,
    pub options: Settings,
}

impl Login {
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let text = settings.text(KEY).filter(|text| !text.is_empty());
        let text =
            text.ok_or_else(|| blame("this setting is required, since Klamm reads no JAAS file"))?;
        let Entry { module, options } =
            entry(text).map_err(|cause| blame(format!("{cause}; {SHAPE}")))?;
        Ok(Self { module, options })
    }

    pub fn required(&self, name: &str) -> Result<&str, SettingError> {
        let value = self.options.raw(name).filter(|value| !value.is_empty());
        value.ok_or_else(|| blame(format!("the option {name} is required")))
    }
}

pub fn blame(cause: impl Into<String>) -> SettingError {
    SettingError::new(KEY, cause)
}
