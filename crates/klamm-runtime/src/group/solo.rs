//! The membership of a standalone worker, which leads a group of one and asks no coordinator.

use std::convert::Infallible;

use super::{Leader, Standing, Term};
use crate::worker::Services;

/// Gives this worker all work that exists. New tasks start behind the same barrier as in a group.
pub(crate) async fn hold_all_work(services: &Services) -> Infallible {
    let (mut snapshots, mut occupancy) = (services.configs.watch(), services.occupancy.subscribe());
    services.statuses.set_generation(0);
    // Joining makes the worker healthy, and reads are refused until the supervisor has seen the configs.
    let offset = snapshots.borrow().offset;
    drop(occupancy.wait_for(|now| now.offset >= offset).await);
    loop {
        let snapshot = snapshots.borrow_and_update().clone();
        let term = Term {
            generation: 0,
            leader: Leader::Here(Default::default()),
            barrier: occupancy.borrow_and_update().settled,
            config_offset: snapshot.offset,
            signed: false,
            has_java: false,
            peers: Vec::new(),
        };
        let work = snapshot
            .connectors
            .keys()
            .flat_map(|name| snapshot.work_of(name));
        services.standing.send_replace(Standing {
            term: Some(term),
            work: work.collect(),
            has_joined: true,
            ..Standing::default()
        });
        services.statuses.tidy(&snapshot);
        // The senders live as long as the services.
        tokio::select! {
            _ = snapshots.changed() => {}
            _ = occupancy.changed() => {}
        }
    }
}
