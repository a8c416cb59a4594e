//! The client's keys, each of which has two spellings.

use klamm_api::{SettingError, Settings};

use crate::definitions::CLIENT_PREFIX;

#[derive(Clone, Copy)]
pub struct Keys<'a>(pub &'a Settings);

impl<'a> Keys<'a> {
    /// The spelling that counts: the long one, if it has a value.
    pub fn spelling(self, key: &str) -> String {
        let long = format!("{CLIENT_PREFIX}{key}");
        match self.0.text(&long) {
            None | Some("") => key.into(),
            Some(_) => long,
        }
    }

    /// The value, unless it is empty.
    pub fn text(self, key: &str) -> Option<&'a str> {
        let text = self.0.text(&self.spelling(key));
        text.filter(|text| !text.is_empty())
    }

    pub fn blame(self, key: &str, cause: impl Into<String>) -> SettingError {
        SettingError::new(self.spelling(key), cause)
    }
}
