//! One source partition in a task: where it stands, and what it does about each answer. No I/O.

use std::time::Duration;

use klamm_api::{Batch, Bytes, Permit, Receipt, Report, Route, SourceContext};
use klamm_kafka::{
    Backoff, Code, Detour, FetchPosition, FetchedPartition, Leader, NodeId, Rack, TopicId,
    TopicPartition,
};
use tokio::time::Instant;
use tracing::{info, warn};

use super::course::{self, Course, Log};
use super::marks::Mark;
use super::progress::Progress;
use super::slice::{OpenTransactions, slice};
use super::start::Start;
use super::survey::{Question, anchor_in};
use crate::identity::Identity;
use crate::map::{Journal, Origin, Segment};
use crate::syncs::Cadence;
use crate::{MirrorConfig, OffsetReset};

/// Trouble that lasts this long holds the partition. A leader election is usually over sooner.
const PATIENCE: Duration = Duration::from_secs(2);
/// An anchor costs the decompression of a batch, so it is renewed only this often.
const ANCHOR_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// Its leader is to be found from this time on.
    Unplaced(Instant),
    Surveying,
    /// It has jumped, and reads on once the runtime has settled the jump. Until then a pause names an offset
    /// of the earlier log.
    Announcing,
    Reading,
    Paused,
}

/// What one fetch did for a partition.
#[derive(Debug, Default)]
pub(super) struct Yield {
    /// The source has more, and the reply had no room for it.
    pub starved: bool,
    pub saw_abort: bool,
    /// The follower that answered is behind, and was given up.
    pub left_follower: bool,
}

pub(super) struct Partition {
    pub name: TopicPartition,
    /// The key of its mark.
    pub key: Bytes,
    pub route: Route,
    pub journal: Journal,
    pub cadence: Cadence,
    context: SourceContext,
    stage: Stage,
    /// Raised by a pause, so that answers to earlier requests are ignored.
    generation: u64,
    /// Absent until a partition without a position has chosen its start.
    progress: Option<Progress>,
    /// The mark of the latest commit.
    stored: Option<Mark>,
    target: Identity,
    leader: Option<(Leader, Option<TopicId>)>,
    pub detour: Detour,
    end: i64,
    /// When the leader last said where the log ends.
    pub end_seen: Instant,
    has_yielded: bool,
    must_announce: bool,
    out_of_range: bool,
    /// The end of the loss that was reported last.
    lost_until: i64,
    anchor_due: Instant,
    open_transactions: OpenTransactions,
    pub largest_entry: usize,
    bytes_per_offset: Option<usize>,
    backoff: Backoff,
    trouble_since: Option<Instant>,
    held: bool,
}

impl Partition {
    pub fn new(
        name: TopicPartition,
        key: Bytes,
        route: Route,
        context: SourceContext,
        stored: Option<Mark>,
        target: Identity,
        mut journal: Journal,
    ) -> Self {
        let mut progress = stored.clone().map(Progress::new);
        if let Some(Progress { mark, .. }) = &mut progress {
            journal.resume(mark.scanned);
            context.report(&route, Report::StartsAt(mark.scanned));
            if mark.position.is_some()
                && (mark.target.is_other_cluster(&target) || mark.target.is_other_topic(&target))
            {
                let (copy, offset) = (route.topic(), mark.scanned);
                let cause = format!(
                    "{copy} was created again on the target, and lacks the records before offset {offset}"
                );
                context.report(&route, Report::Diverged(cause));
            }
            mark.target.update(&target);
        }
        Self {
            name,
            key,
            route,
            journal,
            cadence: Cadence::default(),
            context,
            stage: Stage::Unplaced(Instant::now()),
            generation: 0,
            progress,
            stored,
            target,
            leader: None,
            detour: Detour::default(),
            end: 0,
            end_seen: Instant::now(),
            has_yielded: false,
            must_announce: false,
            out_of_range: false,
            lost_until: 0,
            anchor_due: Instant::now(),
            open_transactions: OpenTransactions::new(),
            largest_entry: 0,
            bytes_per_offset: None,
            backoff: Backoff::default(),
            trouble_since: None,
            held: false,
        }
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Whether it has no position, and has yet to [`begin`](Self::begin).
    pub fn is_new(&self) -> bool {
        self.progress.is_none()
    }

    /// The map counts too, so that it cannot pile up while commits fail.
    pub fn unsettled_bytes(&self) -> usize {
        self.progress.as_ref().map_or(0, Progress::unsettled_bytes) + self.journal.unwritten_bytes()
    }

    /// About how many bytes the source is known to have beyond what was read.
    pub fn backlog_bytes(&self) -> usize {
        let offsets = self
            .progress
            .as_ref()
            .map_or(0, |progress| self.end - progress.next());
        usize::try_from(offsets)
            .unwrap_or(0)
            .saturating_mul(self.bytes_per_offset.unwrap_or(usize::MAX))
    }

    fn report(&self, report: Report) {
        self.context.report(&self.route, report);
    }

    pub fn begin_survey(&mut self) {
        self.stage = Stage::Surveying;
    }

    pub fn question(
        &mut self,
        leader: Leader,
        topic_id: Option<TopicId>,
        identity: Identity,
    ) -> Question {
        self.leader = Some((leader, topic_id));
        self.detour.end();
        let progress = self.progress.as_ref();
        let (epoch, anchor) = (
            progress.and_then(Progress::epoch),
            progress.and_then(|progress| progress.mark.anchor),
        );
        Question {
            partition: self.name.clone(),
            identity,
            leader,
            epoch,
            anchor,
            is_new: self.is_new(),
        }
    }

    /// Decides where reading goes on. A jump that the runtime must hear of goes to `output`.
    pub fn surveyed(&mut self, log: &Log, config: &MirrorConfig, output: &mut Vec<Batch>) {
        self.set_end(log.offsets.end);
        let Some(progress) = &self.progress else {
            return;
        };
        match course::choose(progress, log, self.out_of_range) {
            Course::Continue => {}
            Course::AskAgain => {
                return self.stumble("the cluster names a leader that is out of date".into());
            }
            // What is under way may yet be dropped and read again, which would change the verdict.
            _ if !progress.is_settled() => return self.retry(),
            Course::Lost(offsets) => {
                let (first, last) = (offsets.start, offsets.end - 1);
                if offsets.end > self.lost_until {
                    let cause = "the source deleted them, by retention or on request, before they were copied";
                    self.report(Report::Lost(
                        first.max(self.lost_until)..offsets.end,
                        cause.into(),
                    ));
                    self.lost_until = offsets.end;
                }
                let halting = match config.offset_reset {
                    _ if config.halt_on_loss => Some("klamm.on.source.loss=halt"),
                    OffsetReset::None => Some("auto.offset.reset=none"),
                    OffsetReset::Earliest | OffsetReset::Latest => None,
                };
                if let Some(setting) = halting {
                    return self.hold(format!(
                        "offsets {first}-{last} are lost, and {setting} forbids going on"
                    ));
                }
                self.jump(offsets.end, Origin::Same, false);
            }
            Course::Restart(offset, cause) => self.diverge(offset, Origin::NewLog, cause, log),
            Course::Fork(offset, cause) => {
                self.diverge(offset, Origin::Truncated(progress.next()), cause, log)
            }
        }
        self.journal.identify_source(&log.identity);
        self.out_of_range = false;
        self.stage = Stage::Reading;
        if let Some(progress) = &mut self.progress {
            progress.mark.source.update(&log.identity);
            if self.must_announce {
                output.push(Batch::gap(&self.route, progress.next()..progress.next()));
                self.stage = Stage::Announcing;
            }
        }
    }

    /// Chooses where a new partition starts. Under a start setting it returns the choice, to be stored at once.
    pub fn begin(&mut self, log: &Log, config: &MirrorConfig) -> Option<(Route, i64)> {
        self.set_end(log.offsets.end);
        let scanned = match (log.chosen, &config.start, config.offset_reset) {
            (Some(chosen), ..) => chosen,
            (_, Some(Start::Time(_)), _) | (.., OffsetReset::Latest) => log.offsets.end,
            (.., OffsetReset::Earliest) => log.offsets.start,
            (.., OffsetReset::None) => {
                self.hold("it has no stored position, and auto.offset.reset=none".into());
                return None;
            }
        };
        let name = &self.name;
        match &config.start {
            Some(Start::Group(group)) if log.chosen.is_none() => warn!(
                partition = %name,
                "{name} starts at offset {scanned} by auto.offset.reset, since the group {group} has no offset there"
            ),
            Some(start) => {
                info!(partition = %name, "{name} starts at offset {scanned}, by {start}")
            }
            None => {}
        }
        let stored = config.start.is_some();
        let (source, target) = (log.identity.clone(), self.target.clone());
        self.progress = Some(Progress::new(Mark {
            position: (stored && scanned > 0).then(|| scanned - 1),
            scanned,
            source,
            target,
            ..Mark::default()
        }));
        self.journal.begin(Origin::Same, scanned);
        self.journal.identify_source(&log.identity);
        self.report(Report::StartsAt(scanned));
        self.stage = Stage::Reading;
        stored.then(|| (self.route.clone(), scanned))
    }

    fn diverge(&mut self, offset: i64, origin: Origin, cause: String, log: &Log) {
        self.report(Report::Diverged(cause));
        self.lost_until = 0;
        self.jump(offset, origin, offset > log.offsets.start);
    }

    /// `same_history` says that the log below `offset` is the one that was read.
    fn jump(&mut self, offset: i64, origin: Origin, same_history: bool) {
        self.journal.begin(origin, offset);
        if let Some(progress) = &mut self.progress {
            progress.jump(offset);
            progress.mark.anchor = None;
            if !same_history {
                progress.mark.epochs.clear();
                progress.mark.source = Identity::default();
            }
        }
        self.anchor_due = Instant::now();
        self.open_transactions.clear();
        self.must_announce = self.has_yielded;
        self.report(Report::StartsAt(offset));
    }

    /// Takes the leader's word.
    pub fn set_end(&mut self, end: i64) {
        self.end_seen = Instant::now();
        self.detour.leader_ends_at(end, self.end_seen);
        self.note_end(end);
    }

    /// While a follower is read, either broker's word may be the older one.
    fn note_end(&mut self, end: i64) {
        let end = self.detour.follower().map_or(end, |_| end.max(self.end));
        if std::mem::replace(&mut self.end, end) != end || !self.has_yielded {
            self.report(Report::EndsAt(end));
        }
    }

    /// The broker to fetch from.
    pub fn node(&self) -> Option<NodeId> {
        (self.detour.follower()).or(self.leader.map(|(leader, _)| leader.node))
    }

    /// What to ask for, if the partition is being read.
    pub fn position(&self, max_bytes: usize) -> Option<FetchPosition> {
        let (leader, topic_id) = self.leader.filter(|_| self.stage == Stage::Reading)?;
        let offset = self.progress.as_ref()?.next();
        Some(FetchPosition {
            partition: self.name.clone(),
            topic_id,
            leader_epoch: leader.epoch,
            offset,
            max_bytes,
        })
    }

    pub fn fetched(
        &mut self,
        mut fetched: FetchedPartition,
        permit: &Permit,
        rack: &Rack,
        output: &mut Vec<Batch>,
    ) -> Yield {
        let Some(end) = fetched.end else {
            return Yield {
                starved: true,
                ..Yield::default()
            };
        };
        match self.detour.follower() {
            Some(_) => self.note_end(end),
            None => self.set_end(end),
        }
        let left_follower = self.detour.answered(&fetched, rack, Instant::now());
        let Some(progress) = self
            .progress
            .as_mut()
            .filter(|_| fetched.read_from.is_none())
        else {
            return Yield::default();
        };
        let from = progress.next();
        let slices = slice(
            &fetched.records,
            (from, progress.epoch()),
            &mut fetched.transactions,
            &mut self.open_transactions,
        );
        let next = slices
            .stretches
            .last()
            .map_or(from, |last| last.offsets.end);
        let bytes: usize = slices
            .stretches
            .iter()
            .map(|stretch| stretch.bytes.len())
            .sum();
        progress.read(next, bytes, &slices.epochs);
        if let Some(entry) = slices.last_data {
            self.largest_entry = slices.largest_entry;
            self.bytes_per_offset = Some(bytes.div_ceil((next - from) as usize));
            if progress.mark.source.topic.is_some() {
                progress.mark.anchor = None;
            } else if self.anchor_due <= Instant::now() {
                progress.mark.anchor = anchor_in(entry, from).or(progress.mark.anchor);
                self.anchor_due = Instant::now() + ANCHOR_INTERVAL;
            }
        }
        self.has_yielded |= next > from;
        output.extend(
            slices
                .stretches
                .into_iter()
                .map(|stretch| match stretch.bytes.is_empty() {
                    true => Batch::gap(&self.route, stretch.offsets),
                    false => Batch::new(
                        &self.route,
                        stretch.offsets,
                        fetched.records.slice(stretch.bytes),
                        permit.clone(),
                    ),
                }),
        );
        if let Some(records @ 1..) = slices.aborted {
            self.report(Report::CopiedAborted(records));
        }
        if slices.damage.is_some() {
            // The leader's copy may be whole.
            self.detour.give_up(Instant::now());
        }
        match slices.damage {
            Some(damage) => self.hold(format!(
                "the source's batch at offset {next} is damaged: {damage}"
            )),
            None => self.recover(),
        }
        Yield {
            starved: next == from && end > next,
            saw_abort: slices.aborted.is_some(),
            left_follower,
        }
    }

    /// A request about the partition failed. Says whether that makes it give up a follower.
    pub fn failed(&mut self, error: &klamm_kafka::Error) -> bool {
        let now = Instant::now();
        let was_follower = self.detour.failed(error, now);
        self.out_of_range |= !was_follower && error.code() == Some(Code::OffsetOutOfRange);
        self.stumble(error.to_string());
        was_follower && self.detour.is_resting(now)
    }

    pub fn stumble(&mut self, cause: String) {
        tracing::debug!("retrying {}: {cause}", self.name);
        if self.held
            || self
                .trouble_since
                .get_or_insert_with(Instant::now)
                .elapsed()
                >= PATIENCE
        {
            self.hold(cause);
        } else {
            self.retry();
        }
    }

    fn hold(&mut self, cause: String) {
        self.held = true;
        self.report(Report::Held(cause));
        self.retry();
    }

    fn retry(&mut self) {
        self.detour.end();
        self.stage = Stage::Unplaced(Instant::now() + self.backoff.delay());
    }

    fn recover(&mut self) {
        self.trouble_since = None;
        self.backoff.reset();
        if std::mem::take(&mut self.held) {
            self.report(Report::Released);
        }
    }

    pub fn acknowledged(&mut self, receipt: &Receipt) {
        let Some(progress) = &mut self.progress else {
            return;
        };
        progress.settle(receipt);
        let runs = receipt.runs().iter().map(Segment::from);
        runs.clone().for_each(|run| self.cadence.note(run));
        self.journal
            .record(runs, receipt.through(), receipt.has_strays());
        self.must_announce = false;
        if self.stage == Stage::Announcing {
            self.stage = Stage::Reading;
        }
    }

    pub fn pause(&mut self, rewind_to: i64) {
        self.stage = Stage::Paused;
        self.detour.end();
        self.generation += 1;
        self.out_of_range = false;
        self.open_transactions.clear();
        if let Some(progress) = self.progress.as_mut().filter(|_| !self.must_announce) {
            progress.rewind(rewind_to);
        }
    }

    /// The log is surveyed again, since it went unwatched.
    pub fn resume(&mut self) {
        self.stage = Stage::Unplaced(Instant::now());
    }

    /// The mark for the commit that begins now and the one before it, if they differ.
    pub fn commit(&mut self) -> Option<(Mark, Option<Mark>)> {
        let current = self.progress.as_ref()?.settled_mark();
        (self.stored.as_ref() != Some(&current))
            .then(|| (current.clone(), self.stored.replace(current)))
    }
}
