//! Reads both clusters after a run, and has each partition judged.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use klamm_testkit::{Cluster, Isolation, PATIENCE, wait_for};

use crate::flow::{Checkpoint, Mode};
use crate::groups::{GROUPS, Positions, Synced};
use crate::judge::{Arrival, Defect, Findings, History, Original, Translation};
use crate::traffic::{Ledger, Topic};

/// What became of one flow's records.
#[derive(Debug, Clone, Default)]
pub struct Verdict {
    pub records: usize,
    /// Those that compaction removed before the mirror read them.
    pub overtaken: usize,
    pub translations: usize,
    pub findings: Findings,
}

impl Verdict {
    pub fn keeps_promises(&self, mode: Mode) -> bool {
        let is_allowed = |own| (own, mode) == (Defect::Repeated, Mode::AtLeastOnce);
        self.findings.defects().all(is_allowed)
    }
}

/// The source's side of each partition's history.
pub struct Audit(BTreeMap<(Topic, i32), History>);

impl Audit {
    /// Fails if the source itself has lost an acknowledged record, since that leaves nothing to judge by.
    pub fn of_source(source: &Cluster, ledgers: [Ledger; 3]) -> Result<Self> {
        let mut all = BTreeMap::new();
        for (topic, mut ledger) in Topic::ALL.into_iter().zip(ledgers) {
            for (partition, stored) in read(source, topic.name(), topic) {
                let original = |own: &Arrival| {
                    let (number, offset) = (own.number?, own.offset);
                    Some(Original { number, offset })
                };
                let required: Option<Vec<_>> = stored.iter().map(original).collect();
                let required = required.context("the source has changed a record")?;
                let numbers: HashSet<_> = required.iter().map(|own| own.number).collect();
                let key = |number| topic.record(partition, number).key;
                let latest: HashMap<_, _> = match topic {
                    Topic::Compacted => {
                        (required.iter().map(|own| (key(own.number), own.number))).collect()
                    }
                    _ => HashMap::new(),
                };
                let acknowledged = ledger.remove(&partition).into_iter().flatten();
                let gone = acknowledged.filter(|own| !numbers.contains(&own.number));
                let compacted: HashMap<_, _> = gone.map(|own| (own.number, own.offset)).collect();
                ensure!(
                    (compacted.keys()).all(|own| latest.get(&key(*own)) > Some(own)),
                    "the source has lost records of {topic:?}-{partition}"
                );
                let history = History {
                    required,
                    compacted,
                    ..History::default()
                };
                all.insert((topic, partition), history);
            }
            ensure!(ledger.is_empty(), "the source has lost a partition");
        }
        Ok(Self(all))
    }

    /// Waits until the flow has copied each partition's last record, and has checkpoints of the groups' last commits.
    pub fn await_end(&self, target: &Cluster, mode: Mode, positions: &Positions) {
        for topic in Topic::ALL {
            wait_for(
                &format!("the end of {}", mode.copy_of(topic)),
                PATIENCE,
                || {
                    let copy = read(target, &mode.copy_of(topic), topic);
                    let lacks_end = |((own, partition), history): &(&(Topic, i32), &History)| {
                        let last = history.required.last().map(|own| own.number);
                        let mut arrivals = copy.get(partition).into_iter().flatten().rev();
                        *own == topic && !arrivals.any(|own| own.number == last)
                    };
                    let behind = self.0.iter().find(lacks_end);
                    behind.map_or(Ok(()), |(own, _)| Err(format!("{own:?} is behind")))
                },
            );
        }
        wait_for("checkpoints of the last commits", PATIENCE, || {
            let entry = |own: Checkpoint| ((own.group, own.topic, own.partition), own.upstream);
            let latest: HashMap<_, _> = checkpoints(target, mode).into_iter().map(entry).collect();
            for (group, share) in GROUPS {
                for (&(topic, partition), position) in positions {
                    let key = (group.to_owned(), mode.copy_of(topic), partition);
                    if latest.get(&key) != Some(&(position * share / 100)) {
                        return Err(format!("{key:?} has {:?}", latest.get(&key)));
                    }
                }
            }
            Ok(())
        });
    }

    pub fn judge(
        &self,
        target: &Cluster,
        mode: Mode,
        topics: &[Topic],
        synced: &Synced,
    ) -> Verdict {
        let (mut verdict, checkpoints) = (Verdict::default(), checkpoints(target, mode));
        for &topic in topics {
            let name = mode.copy_of(topic);
            let mut copy = read(target, &name, topic);
            for (&(_, partition), history) in self.0.range((topic, 0)..=(topic, i32::MAX)) {
                let written = (checkpoints.iter())
                    .filter(|own| (&own.topic, own.partition) == (&name, partition))
                    .map(|own| Translation {
                        upstream: own.upstream,
                        downstream: own.downstream,
                    });
                let committed = (synced.iter())
                    .filter(|own| (own.0, own.1, own.2) == (mode, topic, partition))
                    .map(|own| own.3);
                let mut history = History {
                    arrivals: copy.remove(&partition).unwrap_or_default(),
                    translations: written.chain(committed).collect(),
                    ..history.clone()
                };
                if mode == Mode::ExactlyOnce {
                    history.require_arrivals();
                }
                let place = format!("{}-{partition}", topic.name());
                history.judge(&place, &mut verdict.findings);
                let arrived = history.arrivals.iter().filter_map(|own| own.number);
                let arrived: HashSet<_> = arrived.collect();
                verdict.overtaken += (history.compacted.keys())
                    .filter(|own| !arrived.contains(own))
                    .count();
                verdict.records += history.required.len() + history.compacted.len();
                verdict.translations += history.translations.len();
            }
        }
        verdict
    }

    /// Shows that the checker sees a loss, a duplicate and a skip, by making one of each on the target.
    pub fn prove_itself(&self, target: &Cluster) -> Result<()> {
        let (mode, topic) = (Mode::ExactlyOnce, Topic::Plain);
        let copy = mode.copy_of(topic);
        let arrivals = read(target, &copy, topic);
        target.delete_records(&copy, 0, arrivals[&0][0].offset + 1);
        let last = arrivals[&1].last().and_then(|own| own.number);
        target.produce(&copy, &[topic.record(1, last.context("an empty copy")?)]);
        let skip = Checkpoint {
            group: "planted".into(),
            topic: copy,
            partition: 2,
            upstream: 0,
            downstream: arrivals[&2][0].offset + 1,
        };
        target.produce(&mode.checkpoints_topic(), &[skip.record()]);
        let found = self.judge(target, mode, &[topic], &Synced::new()).findings;
        let planted = [Defect::Lost, Defect::Repeated, Defect::Skipped];
        ensure!(
            found.defects().eq(planted) && planted.iter().all(|own| found.count(*own) == 1),
            "the checker should have found one planted loss, duplicate and skip, and found:{found}"
        );
        Ok(())
    }
}

fn read(cluster: &Cluster, name: &str, topic: Topic) -> BTreeMap<i32, Vec<Arrival>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    cluster.scan(name, Isolation::Committed, |view| {
        let record = view.to_record();
        let (partition, offset) = (record.partition, record.offset);
        let number = topic.identify(record);
        (all.entry(partition).or_default()).push(Arrival { number, offset });
    });
    all
}

/// All that were ever committed, since the topic rolls no segment within a run.
fn checkpoints(target: &Cluster, mode: Mode) -> Vec<Checkpoint> {
    let mut all = Vec::new();
    target.scan(&mode.checkpoints_topic(), Isolation::Committed, |view| {
        let (key, value) = (
            view.key().unwrap_or_default(),
            view.value().unwrap_or_default(),
        );
        all.push(Checkpoint::read(key, value).expect("a damaged checkpoint"));
    });
    all
}
