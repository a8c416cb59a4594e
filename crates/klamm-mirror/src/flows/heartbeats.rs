//! Which pairs of clusters run for their heartbeats alone, and the switch that keeps those off a source.

use klamm_api::Settings;
use klamm_config::File;

use super::layers::Layered;
use super::loops::Edge;
use super::{Flow, Notice};
use crate::config::{READ_ONLY, same_cluster};
use crate::heartbeat::{self, ENABLED, LOCATION};

/// The key that asks for the heartbeats of this very pair, if the file has it.
fn asked_for(file: &Settings, source: &str, target: &str) -> Option<String> {
    Some(format!("{source}->{target}.{ENABLED}")).filter(|key| file.boolean(key) == Ok(Some(true)))
}

pub(super) fn is_read_only(flow: &Flow) -> bool {
    flow.connector.boolean(READ_ONLY) == Ok(Some(true))
}

fn beats_at_source(flow: &Flow) -> bool {
    heartbeat::is_at_source(&flow.connector) == Ok(true)
}

/// Whether a pair that is not enabled is to run. As in Java all do, but none keeps state on a spared source unasked.
pub(super) fn runs(file: &Settings, pair: &Flow, enabled: &[Flow]) -> bool {
    let spares =
        |flow: &Flow| flow.source == pair.target && (is_read_only(flow) || beats_at_source(flow));
    heartbeat::is_wanted(&pair.connector) != Ok(false)
        && (asked_for(file, &pair.source, &pair.target).is_some()
            || !(beats_at_source(pair) || enabled.iter().any(spares)))
}

/// Refuses what the file asks to be written to a source that it also calls read-only.
pub(super) fn refuse_writes(file: &File, layered: &Layered) -> Result<(), Notice> {
    let flow = &layered.flow;
    let switch = layered.connector_origin(READ_ONLY);
    if let Err(error) = flow.connector.boolean(READ_ONLY) {
        return Err(file.notice(&switch, error.cause()));
    }
    let writing = beats_at_source(flow).then(|| layered.connector_origin(LOCATION));
    let reverse = || asked_for(&file.settings, &flow.target, &flow.source);
    match writing.or_else(reverse).filter(|_| is_read_only(flow)) {
        Some(key) => {
            let cause = format!("this writes to {}, which {switch} forbids", flow.source);
            Err(file.notice(&key, cause).help("remove one of the two"))
        }
        None => Ok(()),
    }
}

/// Refuses a pair whose worker would join the group of another, or overwrite its configuration.
pub(super) fn refuse_sharing(
    file: &File,
    pair: &Layered,
    edges: &[Edge],
    earlier: &[Layered],
) -> Result<(), Notice> {
    let worker = &pair.flow.worker;
    let others = edges.iter().map(|edge| &edge.layered).chain(earlier);
    for other in others.filter(|other| same_cluster(&other.flow.worker, worker)) {
        let mut keys = ["group.id", "config.storage.topic", "status.storage.topic"].into_iter();
        if let Some(key) = keys.find(|key| other.flow.worker.text(key) == worker.text(key)) {
            let cause = format!("the flow {} has the same {key}", other.flow.name());
            return Err(file.notice(&pair.worker_origin(key), cause));
        }
    }
    Ok(())
}
