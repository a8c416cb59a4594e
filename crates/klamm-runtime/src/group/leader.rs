//! The leader's part of a rebalance.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_api::Settings;
use klamm_kafka::Seat;
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

use super::assignor::{Assignor, Member, Pool, Share};
use super::protocol::{Assignment, Extra, Metadata, Protocol};
use crate::Work;
use crate::config::GroupConfig;
use crate::store::{Change, Phase, Snapshot};
use crate::worker::Services;

/// How soon a mirror's leader tries again to write its configuration.
const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Leadership {
    assignor: Assignor,
    pub owners: Arc<BTreeMap<Work, Arc<str>>>,
    /// The URLs of the other members.
    pub followers: Vec<String>,
}

impl Leadership {
    /// Each member's assignment.
    pub async fn assign(
        &mut self,
        services: &Services,
        config: &GroupConfig,
        seat: &Seat,
        protocol: Protocol,
        joined: Vec<(String, Bytes)>,
    ) -> Vec<(String, Bytes)> {
        let decode =
            |(id, bytes): (String, Bytes)| (id, Metadata::decode(&bytes).unwrap_or_default());
        let joined: BTreeMap<_, _> = joined.into_iter().map(decode).collect();
        let newest = joined
            .values()
            .map(|member| member.config_offset)
            .max()
            .unwrap_or(-1);
        let caught_up = services.configs.snapshot().offset >= newest || {
            let read = timeout(config.sync_timeout, services.configs.catch_up()).await;
            matches!(read, Ok(Ok(snapshot)) if snapshot.offset >= newest)
        };
        let members = joined.iter().map(|(id, member)| Member {
            id: id.clone(),
            url: member.url.as_str().into(),
            holds: member
                .allocation
                .as_ref()
                .map(|allocation| allocation.assigned.clone())
                .unwrap_or_default(),
        });
        let members: Vec<_> = members.collect();
        let followers = members.iter().filter(|member| member.id != seat.member_id);
        self.followers = followers.map(|member| member.url.to_string()).collect();
        let is_klamm: Vec<_> = joined.values().map(|member| member.is_klamm).collect();

        let ready = caught_up && write_own_connectors(services, seat).await;
        let snapshot = services.configs.snapshot();
        let (shares, delay) = if ready {
            let own = members
                .iter()
                .position(|member| member.id == seat.member_id)
                .unwrap_or(0);
            let pools = pools(services, &snapshot, &is_klamm, own);
            self.deal(services, config, &members, &pools, protocol)
                .await
        } else {
            (members.iter().map(|_| Share::default()).collect(), RETRY)
        };
        // Only a member that runs tasks can have stale ones.
        let runs_tasks = |member: &Member| member.holds.iter().any(|work| work.task.is_some());
        let offsets = members
            .iter()
            .zip(joined.values())
            .filter(|(member, _)| runs_tasks(member));
        let barrier = offsets
            .map(|(_, member)| member.config_offset)
            .fold(snapshot.offset, i64::min);
        let common = Assignment {
            mismatch: !caught_up,
            leader_id: seat.member_id.clone(),
            leader_url: services.identity.url.clone(),
            config_offset: snapshot.offset.max(newest),
            // Rounded up, so that members come back after the time and not just before it.
            delay_ms: delay
                .as_micros()
                .div_ceil(1000)
                .try_into()
                .unwrap_or(i32::MAX),
            extra: Some(Extra {
                barrier: if ready { barrier } else { -1 },
                has_java: is_klamm.contains(&false),
            }),
            ..Assignment::default()
        };
        let assignments =
            members
                .into_iter()
                .zip(shares)
                .map(|(member, Share { assigned, revoked })| {
                    (
                        member.id,
                        Assignment {
                            assigned,
                            revoked,
                            ..common.clone()
                        }
                        .encode(protocol),
                    )
                });
        assignments.collect()
    }

    async fn deal(
        &mut self,
        services: &Services,
        config: &GroupConfig,
        members: &[Member],
        pools: &[Pool],
        protocol: Protocol,
    ) -> (Vec<Share>, Duration) {
        let patience = if protocol == Protocol::Eager {
            Duration::ZERO
        } else {
            config.rebalance_delay
        };
        if !patience.is_zero() && self.assignor.misses_member(members) {
            // Without the latest statuses a drain passes for a crash, which only delays the handover.
            let _ = timeout(config.sync_timeout, services.statuses.log().catch_up()).await;
        }
        let released = |work: &Work| {
            services
                .statuses
                .get(work)
                .is_some_and(|status| status.state == Phase::Unassigned)
        };
        self.assignor.inherit(members, pools, |work| {
            Some(services.statuses.get(work)?.worker_id.into())
        });
        let (shares, delay) =
            self.assignor
                .assign(members, pools, (Instant::now(), patience), released);
        if !delay.is_zero() {
            info!(
                "the work of a missing worker waits {} s for it",
                delay.as_secs()
            );
        }
        let owned = members.iter().zip(&shares).flat_map(|(member, share)| {
            let work = member
                .holds
                .difference(&share.revoked)
                .chain(&share.assigned);
            work.map(|work| (work.clone(), member.url.clone()))
        });
        self.owners = Arc::new(owned.collect());
        (shares, delay)
    }
}

/// Stores a mirror's configuration, so that nothing starts on an earlier one. Says whether it is stored.
async fn write_own_connectors(services: &Services, seat: &Seat) -> bool {
    let Some(own) = &services.config.own_connectors else {
        return true;
    };
    let snapshot = services.configs.snapshot();
    let differs = |(name, settings): &(&Arc<str>, &Settings)| {
        snapshot
            .connectors
            .get(*name)
            .is_none_or(|stored| *stored.settings != **settings)
    };
    let changes: Vec<_> = own
        .iter()
        .filter(differs)
        .map(|(name, settings)| Change::Connector(name, settings))
        .collect();
    if changes.is_empty() {
        return true;
    }
    let write = async {
        services.configs.claim(seat.generation).await?;
        services.configs.write(&changes).await
    };
    write
        .await
        .inspect_err(|cause| warn!("cannot store this node's configuration: {cause}; retrying"))
        .is_ok()
}

/// A mirror's connectors stay with the leader, which alone can store their tasks' settings. On a worker,
/// connectors that Klamm lacks go to Java's members, if there are any.
fn pools(services: &Services, snapshot: &Snapshot, is_klamm: &[bool], leader: usize) -> [Pool; 2] {
    let everyone = Vec::from_iter(0..is_klamm.len());
    let java: Vec<_> = everyone
        .iter()
        .copied()
        .filter(|member| !is_klamm[*member])
        .collect();
    let (members, (special, usual)): (_, (BTreeSet<_>, BTreeSet<_>)) =
        match &services.config.own_connectors {
            Some(own) => (
                vec![leader],
                own.keys()
                    .flat_map(|name| snapshot.work_of(name))
                    .partition(|work| work.task.is_none()),
            ),
            None => {
                let is_foreign = |work: &Work| {
                    services
                        .resources
                        .registry
                        .connector_of(&snapshot.connectors[&work.connector].settings)
                        .is_none()
                };
                let all = snapshot
                    .connectors
                    .keys()
                    .flat_map(|name| snapshot.work_of(name));
                let split = all.partition(|work| !java.is_empty() && is_foreign(work));
                (
                    if java.is_empty() {
                        everyone.clone()
                    } else {
                        java
                    },
                    split,
                )
            }
        };
    [
        Pool {
            work: special,
            members,
        },
        Pool {
            work: usual,
            members: everyone,
        },
    ]
}
