//! The task: finds its groups, and turns their offsets into checkpoints and commits on the target.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::host::{Foreign, GroupPosition, set_groups};
use klamm_api::{Error, Output, Result, Settings, SourceContext, SourceTask, async_trait};
use klamm_kafka::{Client, GroupAdmin, TopicPartition};
use tokio::time::{Instant, sleep_until};

use super::CheckpointConfig;
use super::crossing::{Crossing, FOLLOWED, Position};
use super::discovery::Discovery;
use super::record::Checkpoint;
use super::rounds::Rounds;
use super::share::Share;
use super::sync::GroupSync;
use super::troubles::Troubles;
use crate::Java;
use crate::source::Clients;

/// How long a turn waits for groups whose coordinator is moving, before it goes on without them.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);
const RECORDS_PER_POLL: usize = 2000;

#[derive(Default)]
pub struct MirrorCheckpointTask(Option<Follower>, Java);

struct Follower {
    context: SourceContext,
    topic: Arc<str>,
    source: GroupAdmin,
    discovery: Discovery,
    crossing: Crossing,
    emits: Rounds,
    syncs: Option<(Rounds, GroupSync)>,
    troubles: Troubles,
    /// The latest checkpoints, which are not written again.
    emitted: BTreeMap<Arc<str>, BTreeMap<TopicPartition, Checkpoint>>,
    /// The positions of each group when it was last read, for the dashboard.
    shown: BTreeMap<Arc<str>, Arc<[GroupPosition]>>,
    /// What the last turn has left to yield.
    unsent: VecDeque<Checkpoint>,
}

#[async_trait(?Send)]
impl SourceTask for MirrorCheckpointTask {
    fn lend(&mut self, java: Arc<dyn Foreign>) {
        self.1 = Some(java);
    }

    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        let config = CheckpointConfig::load(settings, &self.1).await?;
        let index = settings.text("task.index").unwrap_or("0");
        let owner = format!("{}-{index}", settings.required("name")?);
        let clients = Clients::parse(&config.mirror, &owner)?;
        let target = clients
            .target_admin
            .because(crate::reasons::of_group_sync());
        let [source, target] = [clients.source_admin, target].map(Client::new);
        let mut crossing = Crossing::to(GroupAdmin::new(target.clone(), PATIENCE));
        for way in FOLLOWED {
            crossing.add(way, &config.mirror, source.clone(), target.clone());
        }
        let sync = GroupSync::new(GroupAdmin::new(target, PATIENCE));
        context.mark_synced();
        self.0 = Some(Follower {
            context,
            discovery: Discovery::new(&config, Share::parse(settings)?),
            source: GroupAdmin::new(source, PATIENCE),
            crossing,
            emits: Rounds::new(config.emit_interval),
            syncs: (config.sync_interval).map(|interval| (Rounds::new(Some(interval)), sync)),
            troubles: Troubles::default(),
            emitted: BTreeMap::new(),
            shown: BTreeMap::new(),
            unsent: VecDeque::new(),
            topic: config.topic.name,
        });
        Ok(())
    }

    async fn poll(&mut self) -> Result<Output> {
        let own = (self.0.as_mut()).ok_or_else(|| Error::new("the task has not started"))?;
        while own.unsent.is_empty() {
            own.turn().await;
        }
        let checkpoints = own.unsent.drain(..own.unsent.len().min(RECORDS_PER_POLL));
        let records = checkpoints.map(|checkpoint| checkpoint.record(&own.topic));
        Ok(Output::Serialized(records.collect()))
    }

    async fn stop(&mut self) -> Result<()> {
        self.0 = None;
        Ok(())
    }
}

impl Follower {
    /// Waits until something is due, and does it. No failure ends the task.
    async fn turn(&mut self) {
        let syncs_at = self.syncs.as_ref().and_then(|(rounds, _)| rounds.due_at());
        let times = [self.discovery.due_at(), self.emits.due_at(), syncs_at];
        match times.into_iter().flatten().min() {
            Some(time) => sleep_until(time).await,
            None => pending().await,
        }
        let now = Instant::now();
        // A new group does not wait for the next round.
        let new = self.discovery.refresh(&mut self.source).await;
        let groups = self.discovery.groups();
        self.troubles.keep_only(groups);
        self.emitted.retain(|group, _| groups.contains(group));
        self.shown.retain(|group, _| groups.contains(group));

        let mut asked = BTreeSet::new();
        let mut begin = |rounds: &mut Rounds| {
            let is_due = rounds.begin(now, groups) || !new.is_empty();
            if is_due {
                rounds.open.extend(new.iter().cloned());
                asked.extend(rounds.open.iter().cloned());
            }
            is_due
        };
        let emits = begin(&mut self.emits);
        let syncs = self.syncs.as_mut().is_some_and(|(rounds, sync)| {
            sync.keep_only(groups);
            begin(rounds)
        });

        let (positions, failed) = self.look_up(&asked).await;
        if emits {
            for (group, positions) in &positions {
                if self.emits.open.contains(group) {
                    self.emit(group, positions);
                }
            }
            self.emits.open.retain(|group| failed.contains(group));
            self.emits.end(Instant::now(), !self.emits.open.is_empty());
        }
        if let Some((rounds, sync)) = self.syncs.as_mut().filter(|_| syncs) {
            let open = (positions.into_iter()).filter(|(group, _)| rounds.open.contains(group));
            let translated =
                |own: &[Position]| own.iter().filter_map(Position::translated).collect();
            let wanted = open.map(|(group, own)| (group, translated(&own))).collect();
            let refused = sync.apply(wanted).await;
            (rounds.open).retain(|group| failed.contains(group) || refused.contains(group));
            rounds.end(Instant::now(), !rounds.open.is_empty());
        }
        self.report(if self.syncs.is_some() { syncs } else { emits });
    }

    /// The positions of the groups, and the groups for which a cluster did not answer all.
    async fn look_up(
        &mut self,
        groups: &BTreeSet<Arc<str>>,
    ) -> (BTreeMap<Arc<str>, Vec<Position>>, BTreeSet<Arc<str>>) {
        let (mut stored, mut failed) = (BTreeMap::new(), BTreeSet::new());
        for (group, commits) in self.source.commits(groups, false).await {
            self.troubles.clear(&group);
            match commits {
                Ok(commits) => _ = stored.insert(group, commits),
                Err(error) => {
                    self.troubles
                        .add("read the offsets of", &group, None, error);
                    failed.insert(group);
                }
            }
        }
        let positions = self.crossing.translate(&stored).await;
        for (group, own) in &positions {
            let shown = own.iter().map(|position| position.shown(group));
            self.shown.insert(group.clone(), shown.collect());
            for position in own {
                if let Err(obstacle) = &position.translation {
                    let partition = Some(&position.from);
                    (self.troubles).add("translate the offset of", group, partition, obstacle);
                    if obstacle.failure().is_some() {
                        failed.insert(group.clone());
                    }
                }
            }
        }
        (positions, failed)
    }

    fn emit(&mut self, group: &Arc<str>, positions: &[Position]) {
        let earlier = self.emitted.remove(group).unwrap_or_default();
        let checkpoints = positions.iter().filter_map(|position| {
            let (partition, commit) = position.translated()?;
            let checkpoint = Checkpoint {
                group: group.clone(),
                partition: partition.clone(),
                upstream: position.commit.offset,
                downstream: commit.offset,
                metadata: commit.metadata,
            };
            if earlier.get(&partition) != Some(&checkpoint) {
                self.unsent.push_back(checkpoint.clone());
            }
            Some((partition, checkpoint))
        });
        self.emitted.insert(group.clone(), checkpoints.collect());
    }

    fn report(&self, has_synced: bool) {
        let mut problems = self.discovery.problems().to_vec();
        let mut is_complete = problems.is_empty() && !self.emits.has_failed();
        problems.extend(self.troubles.lines());
        if let Some((rounds, sync)) = &self.syncs {
            problems.extend(sync.troubles.lines());
            is_complete &= !rounds.has_failed();
        }
        self.context.set_problems(problems);
        set_groups(&self.context, self.shown.values().cloned().collect());
        if has_synced && is_complete {
            self.context.mark_synced();
        }
    }
}
