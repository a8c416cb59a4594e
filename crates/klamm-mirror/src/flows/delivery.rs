//! What exactly-once delivery asks of a file.

use klamm_api::{SettingError, Settings};
use klamm_config::File;

use super::Notice;
use super::loops::Edge;
use crate::MirrorConfig;

const SWITCH: &str = "exactly.once.source.support";

fn is(settings: &Settings, key: &str, value: &str) -> bool {
    (settings.text(key)).is_some_and(|own| own.eq_ignore_ascii_case(value))
}

/// What a worker's validation would ask the connector.
pub(super) fn validate(
    connector: &Settings,
    config: MirrorConfig,
) -> Result<MirrorConfig, SettingError> {
    if is(connector, "exactly.once.support", "required") && !config.read_committed {
        let cause = format!(
            "required needs {}.consumer.isolation.level=read_committed, or aborted records would be copied",
            config.source_alias
        );
        return Err(SettingError::new("exactly.once.support", cause));
    }
    if is(connector, "transaction.boundary", "connector") {
        let cause =
            "the mirror defines no transactions of its own, so this must be poll or interval";
        return Err(SettingError::new("transaction.boundary", cause));
    }
    Ok(config)
}

/// Warns of each flow here that would pass on the aborted transactions of the flow before it.
pub(super) fn broken_chains(file: &File, edges: &[Edge]) -> Vec<Notice> {
    let careless = (edges.iter()).filter(|edge| edge.runs_here && !edge.config.read_committed);
    let notices = careless.filter_map(|next| {
        let returns = |earlier: &Edge| earlier.layered.flow.source == next.layered.flow.target;
        let earlier = edges.iter().find(|earlier| {
            is(&earlier.layered.flow.worker, SWITCH, "enabled")
                && earlier.feeds(next)
                && !returns(earlier)
        })?;
        let message = format!(
            "{} reads uncommitted records, so it would copy twice what {} aborts and writes again",
            next.layered.name(),
            earlier.layered.name()
        );
        let notice = file.notice(&earlier.layered.worker_origin(SWITCH), message);
        Some(notice.help(format!(
            "write {}.consumer.isolation.level = read_committed",
            next.layered.flow.source
        )))
    });
    notices.collect()
}
