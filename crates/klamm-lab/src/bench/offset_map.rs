//! The size of an offset map of ten million segments, and the time that a mirror and `klamm failover` take to load it.

use std::collections::BTreeMap;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_testkit::{
    Cluster, Codec, Isolation, Klamm, PATIENCE, Process, Record, ScratchDir, mm2_properties,
    now_ms, unique,
};

use super::mirror::Build;
use super::report::{median, print_table};
use super::rig::clear;
use crate::batch::BatchBuilder;
use crate::wire::Wire;

pub const NAME: &str = "offset-map";
pub const TITLE: &str = "An offset map of ten million segments: size and load time";

const SEGMENTS: [i64; 2] = [BATCH_PAIRS, 10_000_000];
const BATCH_PAIRS: i64 = 1_000;
const TOPIC: &str = "gaps";
const COPY: &str = "A.gaps";
const MAP: &str = "mm2-offset-map.A.internal";

/// Every other record is dropped, so each one that is copied makes a segment.
const FLOW: &str = "topics=gaps
emit.heartbeats.enabled=false
emit.checkpoints.enabled=false
A->B.transforms=live
A->B.transforms.live.type=org.apache.kafka.connect.transforms.Filter
A->B.transforms.live.predicate=gone
A->B.predicates=gone
A->B.predicates.gone.type=org.apache.kafka.connect.transforms.predicates.RecordIsTombstone
";

pub fn run(build: &Build, runs: u32) -> Result<()> {
    eprintln!("{TITLE}");
    let (source, target) = Cluster::builder().full_speed().proxies(0).start_pair();
    let clusters = mm2_properties(("A", &source.bootstrap()), ("B", &target.bootstrap()));
    let bench = Bench {
        build,
        properties: format!("{clusters}{FLOW}{}\n", build.settings.join("\n")),
        source,
        target,
    };
    let rows = SEGMENTS.map(|segments| bench.measure(segments, runs));
    println!(
        "\nOne partition. A restart is timed from the launch to the next copied record. Runs behind each median: {runs}."
    );
    print_table(
        "Segments | Records in the map | MB | Restart, s | Restart, peak MiB | `klamm failover --dry-run`, s | Its peak MiB",
        rows.into_iter().collect::<Result<Vec<_>>>()?.into_iter(),
    );
    Ok(())
}

struct Bench<'a> {
    build: &'a Build,
    properties: String,
    source: Cluster,
    target: Cluster,
}

impl Bench<'_> {
    fn measure(&self, segments: i64, runs: u32) -> Result<String> {
        self.fill(segments)?;
        self.copy(segments)?;
        let mut sizes = BTreeMap::new();
        self.target.scan(MAP, Isolation::Committed, |record| {
            let [key, value] = [record.key(), record.value()].map(Option::unwrap_or_default);
            sizes.insert(key.to_vec(), key.len() + value.len());
        });
        let megabytes = sizes.values().sum::<usize>() as f64 / 1e6;

        let mut series = [const { Vec::new() }; 4];
        for run in 1..=i64::from(runs) {
            self.source.produce(TOPIC, &[Record::new("next")]);
            let figures = [self.copy(segments + run)?, self.translate(segments)?];
            (series.iter_mut().zip(figures.as_flattened()))
                .for_each(|(own, figure)| own.push(*figure));
        }
        let [restart, restart_mib, failover, failover_mib] = series.map(median);
        [&self.source, &self.target]
            .into_iter()
            .for_each(|cluster| clear(cluster, |_| false));
        Ok(format!(
            "{segments} | {} | {megabytes:.1} | {restart:.2} | {restart_mib:.0} | {failover:.2} | {failover_mib:.0}",
            sizes.len()
        ))
    }

    fn fill(&self, segments: i64) -> Result<()> {
        self.source.create_topic(TOPIC, 1, &[]);
        let mut builder = BatchBuilder::new(Codec::Lz4)?;
        for _ in 0..BATCH_PAIRS {
            builder.push(b"kept");
            builder.push_tombstone();
        }
        let (batch, mut wire) = (
            [builder.finish(now_ms())?],
            Wire::connect(&self.source, TOPIC)?,
        );
        (0..segments / BATCH_PAIRS).try_for_each(|_| wire.produce(&batch))?;
        wire.flush()
    }

    /// Mirrors until the target has `count` records. Returns the seconds that took, and the peak MiB.
    fn copy(&self, count: i64) -> Result<[f64; 2]> {
        let (mut wire, start) = (Wire::connect(&self.target, COPY)?, Instant::now());
        let klamm = Klamm::command(&self.build.binary)
            .properties(&self.properties)
            .start();
        while wire.count_records(1)? < count as u64 {
            klamm.assert_running();
            ensure!(
                start.elapsed() < 5 * PATIENCE,
                "the mirror stalled:\n{}",
                klamm.log_tail()
            );
            thread::sleep(Duration::from_millis(5));
        }
        let figures = [start.elapsed().as_secs_f64(), mib(klamm.peak_rss())];
        ensure!(klamm.terminate().success(), "{}", klamm.log_tail());
        Ok(figures)
    }

    /// Translates a group in the middle of the map. Returns the seconds that took, and the peak MiB.
    fn translate(&self, segments: i64) -> Result<[f64; 2]> {
        let (dir, group) = (ScratchDir::new("failover"), unique("group"));
        self.source.commit_offset(&group, TOPIC, 0, segments);
        let mut command = Command::new(&self.build.binary);
        command
            .arg("failover")
            .arg(dir.write("mm2.properties", &self.properties));
        command.args(["--dry-run", "--json", "--groups", &group]);
        let (start, mut peak) = (Instant::now(), 0);
        let klamm = Process::spawn("klamm", &mut command);
        while klamm.exit_status().is_none() {
            ensure!(
                start.elapsed() < PATIENCE,
                "klamm failover stalled:\n{}",
                klamm.log_tail()
            );
            peak = klamm.try_peak_rss().unwrap_or(peak);
            thread::sleep(Duration::from_millis(1));
        }
        let seconds = start.elapsed().as_secs_f64();
        let expected = format!("\"translated\": {},", segments / 2);
        ensure!(
            klamm.log().contains(&expected),
            "a wrong translation:\n{}",
            klamm.log()
        );
        Ok([seconds, mib(peak)])
    }
}

fn mib(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
