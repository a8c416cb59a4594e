//! The interface between Klamm and its plugins.

mod settings;

pub use settings::{SettingError, Settings};
