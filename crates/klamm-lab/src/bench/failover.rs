//! How many records a consumer reads again after a failover, by how far it lagged.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use klamm_testkit::{
    Cluster, Klamm, MirrorMaker, PATIENCE, Record, mm2_properties, records, unique, wait_for,
};

use super::mirror::{DEFAULT_JVM, Mirror, Running};
use super::report::print_table;

pub const NAME: &str = "failover";
pub const TITLE: &str = "Records that a consumer reads again after a failover, at several lags";

const RECORDS: usize = 200_000;
const LAGS: [usize; 6] = [0, 100, 1_000, 10_000, 100_000, 190_000];
const TRANSACTION_RECORDS: usize = 250;
/// Records arrive in lots while the mirror runs. In one burst, MM2 would drop most of its offset syncs.
const LOT: usize = 1_000;
const LOT_PAUSE: Duration = Duration::from_millis(50);
/// Long enough for several rounds of either mirror, so that each has said its last word.
const SETTLE: Duration = Duration::from_secs(8);
const SETTINGS: &str = "A.consumer.isolation.level=read_committed
emit.heartbeats.enabled=false
refresh.groups.interval.seconds=1
emit.checkpoints.interval.seconds=1
sync.group.offsets.enabled=true
sync.group.offsets.interval.seconds=1
B.offset.flush.interval.ms=1000
";

/// Measures each build of Klamm among `mirrors`, and MM2 with its defaults if any of them is Java's.
pub fn run(mirrors: &[Mirror]) -> Result<()> {
    let mut builds: Vec<_> = mirrors.iter().map(Mirror::build).collect();
    builds.dedup();
    eprintln!("{TITLE}");
    let (source, target) = Cluster::builder().proxies(0).start_pair();
    let mut rows = Vec::new();
    for build in builds {
        let (alias, stem) = (unique("A"), unique("orders"));
        let topics = ["plain", "transactional"].map(|kind| format!("{stem}-{kind}"));
        topics
            .iter()
            .for_each(|topic| source.create_topic(topic, 1, &[]));
        let properties = mm2_properties(("A", &source.bootstrap()), ("B", &target.bootstrap()))
            + SETTINGS
            + &format!("topics={stem}-.*\ngroups={stem}-.*\n")
            + &build
                .map(|build| build.settings.join("\n"))
                .unwrap_or_default();
        // An alias of its own gives each mirror its own internal topics.
        let properties = rename(&properties, &alias);
        let running = match build {
            Some(build) => {
                Running::Klamm(Klamm::command(&build.binary).properties(properties).start())
            }
            None => Running::Java(MirrorMaker::start_with(&properties, DEFAULT_JVM)),
        };
        let trials = topics.map(|topic| Trial {
            source: &source,
            target: &target,
            remote: format!("{alias}.{topic}"),
            topic,
        });
        trials.iter().for_each(Trial::prepare);
        trials.iter().for_each(Trial::await_sync);
        thread::sleep(SETTLE);
        running.stop()?;
        for trial in &trials {
            let counts = LAGS.map(|lag| trial.repeats(lag).map(|count| count.to_string()));
            let counts = counts.into_iter().collect::<Result<Vec<_>>>()?;
            let label = build.map_or("MM2, default", |build| &build.label);
            rows.push(format!(
                "{label} | {} | {}",
                trial.kind(),
                counts.join(" | ")
            ));
            eprintln!("  {}", rows[rows.len() - 1]);
        }
    }
    println!(
        "\nRecords that a consumer reads a second time on the target, where group offset sync has put its group.\n\
         One partition of {RECORDS} records, in transactions of {TRANSACTION_RECORDS} or in none. The groups commit \
         once all is mirrored,\nand both mirrors sync every second. No record was skipped."
    );
    let lags = LAGS.map(|lag| format!("Lag {lag}")).join(" | ");
    print_table(&format!("Mirror | Topic | {lags}"), rows.into_iter());
    Ok(())
}

/// Gives the cluster A of a file another alias.
fn rename(properties: &str, alias: &str) -> String {
    let lines = properties.lines().map(|line| match line.strip_prefix('A') {
        Some(rest) => format!("{alias}{rest}\n"),
        None => line.replace("clusters=A", &format!("clusters={alias}")) + "\n",
    });
    lines.collect()
}

struct Trial<'a> {
    source: &'a Cluster,
    target: &'a Cluster,
    topic: String,
    remote: String,
}

impl Trial<'_> {
    fn kind(&self) -> &str {
        self.topic.split_once('-').map_or("", |(_, kind)| kind)
    }

    fn group(&self, lag: usize) -> String {
        format!("{}-{lag}", self.topic)
    }

    /// Writes the records while the mirror runs, and leaves a group at each lag.
    fn prepare(&self) {
        self.target.wait_for_topic(&self.remote);
        let is_transactional = self.kind() == "transactional";
        let producer = match is_transactional {
            true => self.source.producer().transactional().open(),
            false => self.source.producer().open(),
        };
        for start in (0..RECORDS).step_by(LOT) {
            let lot = records(start..start + LOT, 1);
            if is_transactional {
                (lot.chunks(TRANSACTION_RECORDS))
                    .for_each(|own| producer.send_committed(&self.topic, own));
            } else {
                producer.send(&self.topic, &lot);
                thread::sleep(LOT_PAUSE);
            }
            if start == 0 {
                self.target.wait_for_records(&self.remote, LOT);
            }
        }
        self.target.wait_for_records(&self.remote, RECORDS);
        let written = self.source.wait_for_records(&self.topic, RECORDS);
        for lag in LAGS {
            let offset = written[RECORDS - lag - 1].offset + 1;
            self.source
                .commit_offset(&self.group(lag), &self.topic, 0, offset);
        }
    }

    fn await_sync(&self) {
        for lag in LAGS {
            wait_for("a synced offset", PATIENCE, || {
                self.target.committed(&self.group(lag), &self.remote)[0].ok_or(self.group(lag))
            });
        }
    }

    /// Has the group go on on the target, and counts what it reads beyond the records that it had left.
    fn repeats(&self, lag: usize) -> Result<usize> {
        let read = self
            .target
            .consume(&self.group(lag), &self.remote, usize::MAX);
        let keys = HashSet::<_>::from_iter(read.iter().map(|record| &record.key));
        let is_read = |record: &Record| keys.contains(&record.key);
        let is_whole = records(RECORDS - lag..RECORDS, 1).iter().all(is_read);
        ensure!(
            is_whole,
            "the group {} has skipped records",
            self.group(lag)
        );
        Ok(read.len() - lag)
    }
}
