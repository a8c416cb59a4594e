//! `cargo xtask scale`: time and memory at large sizes, and at a tenth of each.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use klamm_testkit::{
    Cluster, ConnectCluster, Klamm, PATIENCE, Process, Record, ScratchDir, Worker, mm2_properties,
    records, unique, wait_for,
};
use serde_json::json;

use crate::bench::print_table;
use crate::feed::{Feed, Shape};
use crate::wire::Wire;

const STEP: usize = 10;
const IDLE: Duration = Duration::from_secs(10);
const LIMIT: Duration = PATIENCE.saturating_mul(5);
const TOPIC: Shape = Shape {
    partitions: 100,
    batch_records: 4,
    ..Shape::USUAL
};
const GROUP_PARTITIONS: usize = 12;

#[derive(clap::Args)]
pub struct Options {
    /// Measure only this; repeatable
    #[arg(long = "only", value_name = "WHAT")]
    subjects: Vec<Subject>,
    /// Measure this binary and build none
    #[arg(long, value_name = "PATH")]
    klamm_bin: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Subject {
    Partitions,
    Groups,
    Connectors,
    ConfigLog,
}

/// From a process's start until it has done what the step is about.
struct Figures {
    step: &'static str,
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    /// Of one core, with nothing to do afterwards.
    idle_percent: f64,
}

impl Figures {
    fn take(step: &'static str, process: &Process, start: Instant) -> Self {
        let (seconds, cpu) = (start.elapsed().as_secs_f64(), process.cpu_time());
        thread::sleep(IDLE / 2);
        let settled = process.cpu_time();
        thread::sleep(IDLE);
        Self {
            step,
            seconds,
            cpu_seconds: cpu.as_secs_f64(),
            peak_mib: process.peak_rss() as f64 / f64::from(1 << 20),
            idle_percent: (process.cpu_time() - settled).div_duration_f64(IDLE) * 100.0,
        }
    }

    fn cells(&self) -> [f64; 4] {
        [
            self.seconds,
            self.cpu_seconds,
            self.peak_mib,
            self.idle_percent,
        ]
    }
}

pub fn run(options: &Options) -> Result<()> {
    let binary = crate::klamm_binary(options.klamm_bin.as_deref())?;
    let cluster = Cluster::builder().full_speed().proxies(0);
    // Each partition has two mapped index files of this size.
    let (source, target) = cluster.set("log.index.size.max.bytes", 65536).start_pair();
    let lab = Lab {
        binary: &binary,
        source,
        target,
    };
    // The partitions come last, since they slow the brokers down.
    let all: [(Subject, &str, usize, Measure); 4] = [
        (
            Subject::ConfigLog,
            "config records",
            100_000,
            |lab, size| lab.config_log(size),
        ),
        (Subject::Connectors, "connectors", 1000, |lab, size| {
            lab.connectors(size)
        }),
        (Subject::Groups, "groups", 1000, |lab, size| {
            lab.groups(size)
        }),
        (Subject::Partitions, "partitions", 10_000, |lab, size| {
            lab.partitions(size)
        }),
    ];
    let mut rows = Vec::new();
    for (subject, unit, size, measure) in all {
        if !options.subjects.is_empty() && !options.subjects.contains(&subject) {
            continue;
        }
        for (small, large) in measure(&lab, size / STEP)?.iter().zip(measure(&lab, size)?) {
            let pairs = small.cells().into_iter().zip(large.cells());
            let cells = Vec::from_iter(pairs.clone().map(|(a, b)| format!("{a:.2} / {b:.2}")));
            let growth = pairs.take(3).map(|(a, b)| b / a).fold(0.0, f64::max);
            let verdict = if growth <= STEP as f64 {
                "met"
            } else {
                "**missed**"
            };
            let (step, tenth, cells) = (large.step, size / STEP, cells.join(" | "));
            rows.push(format!(
                "{tenth} / {size} {unit} | {step} | {cells} | {growth:.1} ({STEP}, {verdict})"
            ));
            eprintln!("{}", rows[rows.len() - 1]);
        }
    }
    print_table(
        "Size | Until | Seconds | CPU seconds | Peak MiB | Idle, % of a core | Steepest growth (limit)",
        rows.into_iter(),
    );
    Ok(())
}

type Measure = fn(&Lab<'_>, usize) -> Result<Vec<Figures>>;

struct Lab<'a> {
    binary: &'a Path,
    source: Cluster,
    target: Cluster,
}

impl Lab<'_> {
    fn mirror(&self, alias: &str, lines: &str) -> Klamm {
        let (from, to) = (self.source.bootstrap(), self.target.bootstrap());
        let own = format!("heartbeats.replication.enabled=false\nB.group.id={alias}\n{lines}");
        let file = mm2_properties((alias, &from), ("B", &to)) + &own;
        Klamm::command(self.binary).properties(file).start()
    }

    fn partitions(&self, size: usize) -> Result<Vec<Figures>> {
        let (alias, stem) = (unique("A"), unique("wide"));
        let create = |number| Feed::create(&self.source, &format!("{stem}-{number}"), TOPIC, &[]);
        let mut feeds = (0..size / TOPIC.partitions)
            .map(create)
            .collect::<Result<Vec<_>>>()?;
        let mut all = Vec::new();
        for step in [
            "each is created and copied",
            "each is copied after a restart",
        ] {
            (feeds.iter_mut()).try_for_each(|own| own.write(&self.source, 1))?;
            let start = Instant::now();
            let klamm = self.mirror(&alias, &format!("topics={stem}-.*"));
            for feed in &feeds {
                let mut copy = Wire::connect(&self.target, &format!("{alias}.{}", feed.topic))?;
                wait_for("a copy", LIMIT, || {
                    match copy.count_records(TOPIC.partitions) {
                        Ok(count) if count == feed.records() => Ok(()),
                        other => Err(format!("{other:?} of {} records", feed.records())),
                    }
                });
            }
            all.push(Figures::take(step, &klamm, start));
            anyhow::ensure!(klamm.terminate().success(), "{}", klamm.log_tail());
        }
        Ok(all)
    }

    fn groups(&self, size: usize) -> Result<Vec<Figures>> {
        let (alias, topic, stem) = (unique("A"), unique("read"), unique("group"));
        self.source.create_topic(&topic, GROUP_PARTITIONS, &[]);
        self.source
            .produce(&topic, &records(0..1200, GROUP_PARTITIONS));
        let lines = format!(
            "topics={topic}\ngroups={stem}.*\nsync.group.offsets.enabled=true\n\
             sync.group.offsets.interval.seconds=5\nemit.checkpoints.interval.seconds=5"
        );
        let (copy, checkpoints) = (
            format!("{alias}.{topic}"),
            format!("{alias}.checkpoints.internal"),
        );
        let first = self.mirror(&alias, &lines);
        self.target.wait_for_records(&copy, 1200);
        first.terminate();
        self.source.commit_for_many(&stem, 0..size, &topic, 50);
        let mut written = Wire::connect(&self.target, &checkpoints)?;
        let mut synced = Wire::connect(&self.target, "__consumer_offsets")?;
        let before = synced.count_records(1)?;

        let start = Instant::now();
        let klamm = self.mirror(&alias, &lines);
        let offsets = (size * GROUP_PARTITIONS) as u64;
        for (wire, goal) in [(&mut written, offsets), (&mut synced, before + offsets)] {
            wait_for("all groups", LIMIT, || match wire.count_records(1) {
                Ok(count) if count >= goal => Ok(()),
                other => Err(format!("{other:?} of {goal} records")),
            });
        }
        let figures = Figures::take("each has a checkpoint and is synced", &klamm, start);
        let last = self.target.committed(&format!("{stem}{}", size - 1), &copy);
        anyhow::ensure!(
            last == [Some(50); GROUP_PARTITIONS],
            "the last group stands at {last:?}"
        );
        Ok(vec![figures])
    }

    fn connectors(&self, size: usize) -> Result<Vec<Figures>> {
        let (dir, topic) = (ScratchDir::new("lines"), unique("lines"));
        self.target.create_topic(&topic, 1, &[]);
        let config = json!({"connector.class": "FileStreamSource", "file": dir.write("in", "one\n"), "topic": topic});
        let mut lines = Wire::connect(&self.target, &topic)?;
        let mut await_lines = |goal: usize| {
            wait_for("a line from each connector", LIMIT, || {
                match lines.count_records(1) {
                    Ok(count) if count == goal as u64 => Ok(()),
                    other => Err(format!("{other:?} of {goal} records")),
                }
            })
        };
        let start = Instant::now();
        let mut worker = ConnectCluster::on(&self.target).klamm(self.binary).start();
        (0..size).for_each(|number| _ = worker.create(&format!("file-{number}"), &config));
        await_lines(size);
        let created = Figures::take("each is created and has sent a line", &worker, start);
        worker.stop();

        dir.write("in", "one\ntwo\n");
        let start = Instant::now();
        worker.spawn_again();
        await_lines(2 * size);
        Ok(vec![
            created,
            Figures::take("each has sent a line after a restart", &worker, start),
        ])
    }

    /// The log has a hundred stopped connectors, each configured over and over, and is not compacted yet.
    fn config_log(&self, size: usize) -> Result<Vec<Figures>> {
        const CONNECTORS: usize = 100;
        let connect = ConnectCluster::on(&self.target);
        self.target
            .create_topic(&connect.config_topic, 1, &[("cleanup.policy", "compact")]);
        let change = |number: usize| {
            let name = format!("file-{}", number % CONNECTORS);
            let settings = json!({"properties": {
                "name": name, "connector.class": "FileStreamSource", "topic": "lines", "file": number.to_string(),
            }});
            let stopped = json!({"state": "PAUSED", "state.v2": "STOPPED"});
            [
                (format!("target-state-{name}"), stopped),
                (format!("connector-{name}"), settings.clone()),
                (format!("task-{name}-0"), settings),
                (format!("commit-{name}"), json!({"tasks": 0})),
            ]
            .map(|(key, value)| Record::new(value.to_string()).key(key))
        };
        let log = Vec::from_iter((0..size / 4).flat_map(change));
        (self.target.producer().batch(4).open()).send(&connect.config_topic, &log);

        let start = Instant::now();
        let worker: Worker = connect.klamm(self.binary).start();
        let last = worker
            .get(&format!("/connectors/file-{}/config", CONNECTORS - 1))
            .json();
        anyhow::ensure!(
            last["file"].as_str() == Some(&(size / 4 - 1).to_string()),
            "the last config is {last}"
        );
        Ok(vec![Figures::take("the worker is healthy", &worker, start)])
    }
}
