//! The connectors that run beside a flow's source connector, and without which it still copies.

use klamm_api::{SettingError, Settings};

use super::layers::BYTE_CONVERTER;
use super::{Flow, Notice};
use crate::config::{CONVERTERS, MIRROR_PACKAGE};
use crate::{checkpoint, heartbeat};

pub(super) struct Kind {
    class: &'static str,
    /// The key that turns it off.
    switch: &'static str,
    /// Whether a flow with these settings runs it. An error leaves it out, with a warning.
    is_wanted: fn(&Settings) -> Result<bool, SettingError>,
}

pub(super) const HEARTBEATS: Kind = Kind {
    class: heartbeat::CLASS,
    switch: heartbeat::ENABLED,
    is_wanted: heartbeat::is_wanted,
};

const CHECKPOINTS: Kind = Kind {
    class: checkpoint::CLASS,
    switch: checkpoint::config::ENABLED,
    is_wanted: checkpoint::config::is_wanted,
};

/// What an enabled flow may run.
pub(super) const ALL: &[Kind] = &[HEARTBEATS, CHECKPOINTS];

/// These are meant for the mirrored records. They would rename or garble those that Java's clients must read.
const DATA_ONLY: &str = "transforms predicates key.converter value.converter header.converter \
    exactly.once.support transaction.boundary";

#[derive(Debug, Clone)]
pub struct Companion {
    /// What MirrorMaker calls it.
    pub name: &'static str,
    pub class: &'static str,
    /// The line of a file that turns it off.
    pub off_switch: String,
    pub settings: Settings,
    /// The same with its placeholders.
    pub stored: Settings,
}

impl Companion {
    /// Warns that it does not run, for the cause that `notice` gives. One cause gets one warning.
    pub fn leave_out(&self, notice: Notice, warnings: &mut Vec<Notice>) {
        let message = format!("{} is left out: {}", self.name, notice.message);
        let mut earlier = warnings.iter_mut();
        match earlier.find(|own| own.key == notice.key && own.message == message) {
            Some(same) => {
                *same.help.get_or_insert_default() += &format!(" and {}", self.off_switch)
            }
            None => {
                let advice = notice.help.map(|help| help + "; ").unwrap_or_default();
                warnings.push(Notice {
                    message,
                    help: Some(format!(
                        "{advice}to do without it, write {}",
                        self.off_switch
                    )),
                    ..notice
                })
            }
        }
    }
}

impl Kind {
    /// The connector for `flow`, and whether it is to run.
    pub(super) fn of(&self, flow: &Flow) -> (Companion, Result<bool, SettingError>) {
        let name = self.class.trim_start_matches(MIRROR_PACKAGE);
        let derive = |all: &Settings| {
            let is_own = |key: &str| !DATA_ONLY.split(' ').any(|start| key.starts_with(start));
            let mut own = Settings::from_iter(all.iter().filter(|(key, _)| is_own(key)));
            own.extend([("name", name), ("connector.class", self.class)]);
            own.extend(CONVERTERS.map(|key| (key, BYTE_CONVERTER)));
            own
        };
        let companion = Companion {
            name,
            class: self.class,
            off_switch: format!("{}.{}=false", flow.name(), self.switch),
            settings: derive(&flow.connector),
            stored: derive(&flow.stored),
        };
        let is_wanted = (self.is_wanted)(&companion.settings);
        (companion, is_wanted)
    }
}
