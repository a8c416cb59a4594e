//! One worker's membership: joining, heartbeats, and giving its work up before the group could give it away.
//!
//! Nothing here waits on a plugin, apart from a bounded wait for stops where Java's leader needs it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use klamm_kafka::{Backoff, Client, Code, Coordinator, Error, Join, Seat};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tracing::{debug, info, warn};

use super::leader::Leadership;
use super::protocol::{Assignment, Metadata, Protocol};
use super::{Leader, Standing, Term};
use crate::clock::pause_for;
use crate::config::GroupConfig;
use crate::worker::Services;
use crate::{Work, lock};

/// The parts of a session timeout without an answer after which work is told to stop, and is cut off.
const STOP_AT: f64 = 0.7;
const EVICT_AT: f64 = 0.9;
const RETRY: Duration = Duration::from_millis(200);
const PAUSE_PER_CONNECTOR: Duration = Duration::from_micros(300);
const LEAVE_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Membership<'a> {
    services: &'a Services,
    group: &'a GroupConfig,
    client: Client,
    state: Mutex<State>,
    /// The coordinator wants a join.
    called: Notify,
    /// Whether this is a mirror's only node. It has nobody to make way for, and a stop during an outage would
    /// repeat records, so it keeps its work. Should another node have come meanwhile, the next join settles that.
    is_sole_mirror: AtomicBool,
}

#[derive(Default)]
struct State {
    coordinator: Option<Coordinator>,
    member_id: String,
    /// The generation to send heartbeats for. They go on during the next join.
    seat: Option<Seat>,
    /// When the latest request was sent that showed this worker to be a member.
    confirmed: Option<Instant>,
}

/// What one join and sync came to.
struct Round {
    protocol: Protocol,
    assignment: Assignment,
    /// The offset that this member gave, and the work that it holds now.
    reported: i64,
    holds: BTreeSet<Work>,
}

impl<'a> Membership<'a> {
    pub fn new(services: &'a Services, group: &'a GroupConfig) -> Self {
        let client = Client::new(services.config.client.clone());
        Self {
            services,
            group,
            client,
            state: Mutex::default(),
            called: Notify::new(),
            is_sole_mirror: AtomicBool::new(false),
        }
    }

    pub async fn run(&self) -> Infallible {
        tokio::select! {
            never = self.rebalance() => never,
            never = self.beat() => never,
            never = self.watch_lease() => never,
        }
    }

    /// Spares the group the wait for this member's session to end.
    pub async fn leave(&self) {
        let member_id = lock(&self.state).member_id.clone();
        let leave = async { self.coordinator().await?.leave(&member_id).await };
        if !member_id.is_empty() && !matches!(timeout(LEAVE_PATIENCE, leave).await, Ok(Ok(()))) {
            warn!("cannot leave the group, which will notice after session.timeout.ms");
        }
    }

    async fn coordinator(&self) -> Result<Coordinator, Error> {
        if let Some(known) = lock(&self.state).coordinator.clone() {
            return Ok(known);
        }
        let found = self.client.coordinator(&self.group.options).await?;
        Ok(lock(&self.state).coordinator.insert(found).clone())
    }

    async fn rebalance(&self) -> Infallible {
        let (mut leadership, mut last, mut backoff) =
            (Leadership::default(), None, Backoff::default());
        let mut stuck = None;
        loop {
            lock(&self.services.rebalances).begin();
            match self.join(last.as_ref(), &mut leadership).await {
                Ok(round) => {
                    lock(&self.services.rebalances).end();
                    backoff.reset();
                    if self
                        .keep_up(round.assignment.config_offset, &mut stuck)
                        .await
                    {
                        self.rest(&round).await;
                    }
                    last = Some(round);
                }
                Err(error) if error.code() == Some(Code::RebalanceInProgress) => {}
                Err(error) => {
                    let cause = self.failed(&error);
                    sleep(backoff.failed("joining the group", cause)).await;
                }
            }
        }
    }

    async fn join(
        &self,
        last: Option<&Round>,
        leadership: &mut Leadership,
    ) -> Result<Round, Error> {
        let (services, group) = (self.services, self.group);
        let coordinator = self.coordinator().await?;
        let (reported, holds) = self.prepare(last).await;
        let metadata = Metadata {
            url: services.identity.url.clone(),
            config_offset: reported,
            allocation: last.map(|last| Assignment {
                assigned: holds.clone(),
                revoked: BTreeSet::new(),
                extra: None,
                ..last.assignment.clone()
            }),
            is_klamm: true,
        };
        let offers = || {
            group
                .protocols
                .iter()
                .map(|protocol| (protocol.name(), metadata.encode(*protocol)))
                .collect()
        };
        let (seat, name, members) = loop {
            let member_id = lock(&self.state).member_id.clone();
            match coordinator.join(&member_id, offers()).await? {
                Join::Named(member_id) => lock(&self.state).member_id = member_id,
                Join::Joined {
                    seat,
                    protocol,
                    members,
                } => break (seat, protocol, members),
            }
        };
        {
            let mut state = lock(&self.state);
            (state.member_id, state.seat) = (seat.member_id.clone(), Some(seat.clone()));
        }
        let protocol = group
            .protocols
            .iter()
            .copied()
            .find(|protocol| protocol.name() == name)
            .unwrap_or(group.protocols[0]);
        let leads = members.is_some();
        let is_alone = members.as_ref().is_some_and(|members| members.len() == 1);
        self.is_sole_mirror
            .store(is_alone && protocol == Protocol::Mirror, Relaxed);
        let assignments = match members {
            Some(members) => {
                leadership
                    .assign(services, group, &seat, protocol, members)
                    .await
            }
            None => {
                *leadership = Leadership::default();
                Vec::new()
            }
        };
        let bytes = coordinator.sync(&seat, assignments).await?;
        // An assignment that cannot be read counts as a failed round.
        let assignment = Assignment::decode(&bytes).unwrap_or(Assignment {
            mismatch: true,
            ..Assignment::default()
        });
        lock(&self.state).confirmed = Some(Instant::now());
        // A call to join that came meanwhile was about the last generation. The next heartbeat repeats a true one.
        futures_util::FutureExt::now_or_never(self.called.notified());

        let holds = match protocol {
            Protocol::Eager => assignment.assigned.clone(),
            _ => &(&holds - &assignment.revoked) | &assignment.assigned,
        };
        let term = Term {
            generation: seat.generation,
            leader: if leads {
                Leader::Here(leadership.owners.clone())
            } else {
                Leader::At(assignment.leader_url.clone())
            },
            barrier: match assignment.extra {
                _ if assignment.mismatch => -1,
                Some(extra) => extra.barrier,
                None => assignment.config_offset,
            },
            config_offset: assignment.config_offset,
            signed: protocol == Protocol::Sessioned,
            has_java: assignment.extra.is_none_or(|extra| extra.has_java),
            peers: match leads {
                true => leadership.followers.clone(),
                false => Vec::from_iter(
                    Some(assignment.leader_url.clone()).filter(|url| !url.is_empty()),
                ),
            },
        };
        self.take_office(term, holds.clone());
        Ok(Round {
            protocol,
            assignment,
            reported,
            holds,
        })
    }

    /// The config offset to report, and the work to report as held.
    async fn prepare(&self, last: Option<&Round>) -> (i64, BTreeSet<Work>) {
        let services = self.services;
        if last.is_some_and(|last| last.protocol == Protocol::Eager) {
            services
                .standing
                .send_modify(|standing| standing.work.clear());
        }
        // Java's leader takes a join to mean that all stops are over. Each stop has a deadline.
        let waits = last.is_some_and(|last| {
            last.protocol == Protocol::Eager
                || last.assignment.extra.is_none_or(|extra| extra.has_java)
        });
        let (offset, mut occupancy) = (
            services.configs.snapshot().offset,
            services.occupancy.subscribe(),
        );
        loop {
            let (now, work) = (
                occupancy.borrow_and_update().clone(),
                services.standing.borrow().work.clone(),
            );
            if now.offset >= offset
                && !(waits && (now.settled < now.offset || !now.busy.is_subset(&work)))
            {
                return (now.settled, &work | &now.busy);
            }
            // The sender lives as long as the services.
            let _ = occupancy.changed().await;
        }
    }

    fn take_office(&self, term: Term, work: BTreeSet<Work>) {
        let (services, generation) = (self.services, term.generation);
        services.statuses.set_generation(generation);
        let standing = Standing {
            term: Some(term),
            work,
            evict_at: None,
            trouble: None,
            has_joined: true,
        };
        let (leads, role) = (
            standing.leads(),
            if standing.leads() {
                "the leader"
            } else {
                "a follower"
            },
        );
        let before = services.standing.send_replace(standing);
        if before.term.is_none() || before.leads() != leads {
            info!(
                generation,
                "joined the group {} as {role}", self.group.options.id
            );
        }
        debug!(generation, "rebalanced");
        if leads {
            services.statuses.tidy(&services.configs.snapshot());
        }
    }

    /// Waits until this worker has read the config topic as far as its leader. `false` says to join again first.
    ///
    /// A member that is behind holds up every new task of the group, so one that reads nothing for a whole session
    /// timeout leaves until it has caught up. `stuck` is the offset that it has been at, and since when.
    async fn keep_up(&self, offset: i64, stuck: &mut Option<(i64, Instant)>) -> bool {
        let (services, mut snapshots) = (self.services, self.services.configs.watch());
        let session = self.group.options.session_timeout;
        loop {
            let own = snapshots.borrow_and_update().offset;
            if own >= offset {
                *stuck = None;
                return true;
            }
            stuck.take_if(|(at, _)| *at != own);
            let (_, since) = *stuck.get_or_insert((own, Instant::now()));
            tokio::select! {
                biased;
                _ = snapshots.changed() => {}
                () = sleep_until(since + session) => break,
                () = self.called.notified() => return false,
            }
        }
        let trouble = format!(
            "waiting to read {}, in which it is behind its group",
            services.configs.log()
        );
        services
            .standing
            .send_modify(|standing| standing.trouble = Some(trouble));
        self.resign(Instant::now() + session);
        drop(
            services
                .occupancy
                .subscribe()
                .wait_for(|now| now.busy.is_empty())
                .await,
        );
        self.leave().await;
        *lock(&self.state) = State::default();
        drop(
            snapshots
                .wait_for(|snapshot| snapshot.offset >= offset)
                .await,
        );
        false
    }

    /// Returns when there is a reason to join again.
    async fn rest(&self, round: &Round) {
        let (services, assignment) = (self.services, &round.assignment);
        if assignment.mismatch {
            return sleep(RETRY).await;
        }
        let began = Instant::now();
        let delay = u64::try_from(assignment.delay_ms)
            .ok()
            .filter(|ms| *ms > 0)
            .map(Duration::from_millis);
        let mut delay = std::pin::pin!(sleep(delay.unwrap_or(Duration::MAX)));
        // A change of settings causes no rebalance, so only a join tells a member that cannot read whether it missed
        // one. Under the eager protocol that would stop the whole group.
        let mut blinded = std::pin::pin!(async {
            loop {
                sleep(self.group.options.session_timeout).await;
                if round.protocol != Protocol::Eager && services.configs.log().trouble().is_some() {
                    break;
                }
            }
        });
        let (mut snapshots, mut occupancy) =
            (services.configs.watch(), services.occupancy.subscribe());
        loop {
            let (snapshot, now) = (
                snapshots.borrow_and_update().clone(),
                occupancy.borrow_and_update().clone(),
            );
            let has_revoked = !assignment.revoked.is_empty() && now.busy.is_subset(&round.holds);
            let has_settled =
                round.reported < snapshot.commit_version && snapshot.commit_version <= now.settled;
            // A member that joined behind a commit, but ran no tasks, held no barrier back.
            let barrier = assignment
                .extra
                .map_or(assignment.config_offset, |extra| extra.barrier);
            if snapshot.work_version > assignment.config_offset
                || has_revoked
                || (has_settled && barrier < snapshot.commit_version)
            {
                let pause = pause_for(snapshot.connectors.len(), PAUSE_PER_CONNECTOR);
                drop(snapshot);
                if let Some(pause) = pause {
                    let _ = timeout_at(began + pause, self.called.notified()).await;
                }
                return;
            }
            tokio::select! {
                () = self.called.notified() => return,
                () = &mut delay => return,
                () = &mut blinded => return,
                _ = snapshots.changed() => {}
                _ = occupancy.changed() => {}
            }
        }
    }

    async fn beat(&self) -> Infallible {
        let group = self.group;
        let (mut pause, patience) = (group.heartbeat_interval, group.options.session_timeout / 3);
        loop {
            sleep(std::mem::replace(&mut pause, group.heartbeat_interval)).await;
            let (sent, Some(seat)) = (Instant::now(), lock(&self.state).seat.clone()) else {
                continue;
            };
            let answer = timeout(patience, async {
                self.coordinator().await?.heartbeat(&seat).await
            })
            .await;
            if lock(&self.state)
                .seat
                .as_ref()
                .is_none_or(|now| now.generation != seat.generation)
            {
                continue;
            }
            let code = answer
                .as_ref()
                .ok()
                .and_then(|answer| answer.as_ref().err()?.code());
            match answer {
                Ok(answer) if answer.is_ok() || code == Some(Code::RebalanceInProgress) => {
                    let lapsed = lock(&self.state).confirmed.replace(sent).is_none();
                    self.services.standing.send_if_modified(|standing| {
                        standing.term.is_some() && standing.trouble.take().is_some()
                    });
                    if answer.is_err() || lapsed {
                        self.called.notify_one();
                    }
                }
                // The join that is under way has made a new generation, or else the next join will.
                Ok(_) if code == Some(Code::IllegalGeneration) => self.called.notify_one(),
                Ok(answer) => {
                    // Outside the macro, whose arguments are evaluated only if its level is on.
                    let cause = answer.err().map(|error| self.failed(&error));
                    debug!(cause, "a heartbeat failed");
                    pause = RETRY;
                }
                Err(_) => {
                    lock(&self.state).coordinator = None;
                    self.set_trouble(format!(
                        "it has not answered for {} ms",
                        patience.as_millis()
                    ));
                    pause = RETRY;
                }
            }
        }
    }

    /// Acts on a failed request, and returns its cause as users should read it.
    fn failed(&self, error: &Error) -> String {
        match error.code() {
            Some(Code::UnknownMemberId) => {
                *lock(&self.state) = State::default();
                self.resign(Instant::now());
                self.called.notify_one();
            }
            Some(Code::InconsistentGroupProtocol) => {
                self.is_sole_mirror.store(false, Relaxed);
                self.resign(Instant::now());
                let (id, kind) = (
                    &self.group.options.id,
                    "members of another kind, such as Java's MirrorMaker,",
                );
                let cause = format!("standing by while {kind} hold the group {id}");
                self.services
                    .standing
                    .send_modify(|standing| standing.trouble = Some(cause.clone()));
                return cause;
            }
            _ => lock(&self.state).coordinator = None,
        }
        self.set_trouble(error.to_string());
        error.to_string()
    }

    fn set_trouble(&self, cause: String) {
        let trouble = format!(
            "waiting for the coordinator of the group {}: {cause}",
            self.group.options.id
        );
        self.services
            .standing
            .send_modify(|standing| standing.trouble = Some(trouble));
    }

    /// The coordinator drops a member one session timeout after it last heard from it, at the earliest.
    async fn watch_lease(&self) -> Infallible {
        let session = self.group.options.session_timeout;
        loop {
            let confirmed = lock(&self.state).confirmed;
            match confirmed.map(|at| {
                (
                    at + session.mul_f64(STOP_AT),
                    at + session.mul_f64(EVICT_AT),
                )
            }) {
                Some((stop_at, evict_at)) if stop_at <= Instant::now() => {
                    lock(&self.state).confirmed = None;
                    self.resign(evict_at);
                }
                Some((stop_at, _)) => sleep_until(stop_at).await,
                None => sleep(session / 4).await,
            }
        }
    }

    fn resign(&self, evict_at: Instant) {
        if self.services.standing.borrow().trouble.is_none() {
            self.set_trouble("it has not confirmed this worker's membership".into());
        }
        if self.is_sole_mirror.load(Relaxed) {
            return;
        }
        self.services.standing.send_modify(|standing| {
            if standing.term.take().is_some() {
                warn!(
                    "stopping all work, since the group may give it to another worker: {}",
                    standing.trouble.as_deref().unwrap_or_default()
                );
            }
            (standing.work, standing.evict_at) = (BTreeSet::new(), Some(evict_at));
        });
    }
}
