//! The transform that removes headers by name.

use klamm_api::{Definition, Importance, Record, Result, SettingError, Settings};

use super::support::{Change, Names, Setup, keys};

const HEADERS: &str = "headers";

pub struct DropHeaders(Names);

impl Setup for DropHeaders {
    fn definitions() -> Vec<Definition> {
        vec![keys::list(
            HEADERS,
            Importance::High,
            "Every header with one of these names is removed.",
        )]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        keys::required_names(settings, HEADERS).map(Self)
    }
}

impl Change for DropHeaders {
    fn change(&mut self, record: &mut Record) -> Result<()> {
        record
            .headers_mut()
            .retain(|(name, _)| !self.0.contains(name));
        Ok(())
    }
}
