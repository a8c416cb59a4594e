//! `klamm worker` beside a tuned Java worker, on pipelines in which every record is converted.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use klamm_testkit::{
    Cluster, ConnectCluster, Isolation, ScratchDir, Version, Worker, kafka_libs, unique,
};
use serde_json::{Value, json};

use super::meter::Meter;
use super::mirror::{Build, Mirror, TUNED_JVM};
use super::report::{against, median, print_table};
use super::rig::{Rig, clear};
use super::workload::BACKLOG_BYTES;
use crate::feed::{Feed, Shape};
use crate::json::Events;
use crate::wire::Wire;

const TIMES_LESS_CPU: f64 = 3.0;
const TIMES_LESS_MEMORY: f64 = 5.0;
const SHARE_OF_THROUGHPUT: f64 = 0.9;
const SHAPE: Shape = Shape::USUAL;

const LEAN_JVM: &[&str] = &["-Xms32M", "-Xmx128M", "-XX:+UseSerialGC"];
/// What must shrink to fit that heap.
const LEAN_TUNING: &str = "producer.buffer.memory=16777216\nproducer.batch.size=262144";

/// The worker's settings that make Java's quick. Klamm runs on its defaults.
const TUNING: &str = "plugin.discovery=service_load
consumer.max.poll.records=2000
consumer.receive.buffer.bytes=-1
producer.batch.size=524288
producer.linger.ms=20
producer.send.buffer.bytes=-1
producer.buffer.memory=134217728
producer.max.request.size=8388608
producer.enable.idempotence=true
producer.max.in.flight.requests.per.connection=5";

#[derive(Clone, Copy, PartialEq)]
pub enum Pipeline {
    Source,
    Sink,
    Mirror,
    /// The first two, with Kafka's own Java connectors in Klamm too.
    JavaSource,
    JavaSink,
}

#[derive(Clone, Copy)]
struct Figures {
    cpu_micros: f64,
    records_per_second: f64,
    peak_mib: f64,
    /// The part of that which the connector's JVM has.
    jvm_mib: f64,
}

/// Sums up records in a way that their order does not change.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Tally {
    records: u64,
    sum: u64,
}

impl Tally {
    /// The order of a record's `parts` plays no part either.
    fn add<'a>(&mut self, parts: impl IntoIterator<Item = &'a [u8]>) {
        let own = parts
            .into_iter()
            .map(|part| u64::from(crc32c::crc32c(part)))
            .sum::<u64>();
        self.records += 1;
        self.sum = self.sum.wrapping_add(own.wrapping_mul(own | 1));
    }
}

/// Which worker runs.
#[derive(Clone, Copy, PartialEq)]
enum Peer<'a> {
    Klamm(&'a Build),
    /// Tuned for speed.
    Java,
    /// The same in a small heap, since a large one decides by itself how much memory is used.
    LeanJava,
}

impl<'a> Peer<'a> {
    fn label(self) -> &'a str {
        match self {
            Self::Klamm(build) => &build.label,
            Self::Java => "Java, tuned",
            Self::LeanJava => "Java, small heap",
        }
    }
}

enum Input {
    File(PathBuf, u64),
    Topic(Box<Feed>),
}

impl Pipeline {
    pub const ALL: [Self; 5] = [
        Self::Source,
        Self::Sink,
        Self::Mirror,
        Self::JavaSource,
        Self::JavaSink,
    ];

    fn is_java(self) -> bool {
        matches!(self, Self::JavaSource | Self::JavaSink)
    }

    fn is_sink(self) -> bool {
        matches!(self, Self::Sink | Self::JavaSink)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "file-source",
            Self::Sink => "file-sink",
            Self::Mirror => "transformed-mirror",
            Self::JavaSource => "java-source",
            Self::JavaSink => "java-sink",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Source => "File → JSON → Kafka",
            Self::Sink => "Kafka → JSON, three transforms → file",
            Self::Mirror => "A mirror with a transform",
            Self::JavaSource => "Java's file source → JSON → Kafka",
            Self::JavaSink => "Kafka → JSON, three transforms → Java's file sink",
        }
    }

    /// `output` is a topic on the target, or a file.
    fn connector(self, rig: &Rig, input: &str, output: &str) -> Value {
        const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";
        const BYTES: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";
        let transform = |name: &str| format!("org.apache.kafka.connect.transforms.{name}");
        match self {
            Self::Source | Self::JavaSource => {
                json!({"connector.class": "FileStreamSource", "file": input, "topic": output, "value.converter": JSON})
            }
            Self::Sink | Self::JavaSink => json!({
                "connector.class": "FileStreamSink",
                "topics": input,
                "file": output,
                "consumer.override.bootstrap.servers": rig.source.bootstrap(),
                "value.converter": JSON,
                "value.converter.schemas.enable": "false",
                "transforms": "rename,mask,stamp",
                "transforms.rename.type": transform("ReplaceField$Value"),
                "transforms.rename.renames": "user:customer",
                "transforms.rename.exclude": "note",
                "transforms.mask.type": transform("MaskField$Value"),
                "transforms.mask.fields": "customer",
                "transforms.stamp.type": transform("InsertField$Value"),
                "transforms.stamp.offset.field": "offset",
            }),
            Self::Mirror => json!({
                "connector.class": "MirrorSourceConnector",
                "source.cluster.alias": "A",
                "source.cluster.bootstrap.servers": rig.source.bootstrap(),
                "target.cluster.alias": "B",
                "target.cluster.bootstrap.servers": rig.target.bootstrap(),
                "topics": input,
                "replication.factor": "1",
                "key.converter": BYTES,
                "value.converter": BYTES,
                "transforms": "mark",
                "transforms.mark.type": transform("InsertHeader"),
                "transforms.mark.header": "origin",
                "transforms.mark.value.literal": "east",
            }),
        }
    }

    /// What tuned Java needs beyond [`TUNING`].
    fn tune(self, connector: &mut Value) {
        if self == Self::Mirror {
            for (key, value) in [
                ("tasks.max", "2"),
                ("offset.lag.max", "10000"),
                ("offset-syncs.topic.replication.factor", "1"),
                ("sync.topic.acls.enabled", "false"),
                ("source.consumer.max.poll.records", "10000"),
                ("source.consumer.receive.buffer.bytes", "-1"),
                ("producer.override.compression.type", "lz4"),
            ] {
                connector[key] = value.into();
            }
        }
    }
}

/// Measures each build of Klamm among `mirrors`, and Java if any of them is Java's.
pub fn run(
    rig: &Rig,
    pipelines: &[Pipeline],
    mirrors: &[Mirror],
    runs: u32,
    profile: impl Fn(&str) -> Result<Option<PathBuf>>,
) -> Result<()> {
    let mut peers = Vec::from_iter(mirrors.iter().filter_map(Mirror::build).map(Peer::Klamm));
    if mirrors.iter().any(|mirror| mirror.build().is_none()) {
        peers.extend([Peer::Java, Peer::LeanJava]);
    }
    let mut outcomes = Vec::new();
    for &pipeline in pipelines {
        eprintln!("{}", pipeline.title());
        rig.prepare(SHAPE)?;
        let dir = ScratchDir::new("pipeline");
        let input = match pipeline {
            Pipeline::Source | Pipeline::JavaSource => write_lines(dir.path().join("input"))?,
            _ => Input::Topic(Box::new(rig.backlog(SHAPE, BACKLOG_BYTES)?)),
        };
        let (mut series, mut first) = (vec![Vec::new(); peers.len()], None);
        for round in 1..=runs {
            for (index, (&peer, series)) in peers.iter().zip(&mut series).enumerate() {
                let name = format!("{}-build{}-run{round}", pipeline.name(), index + 1);
                let profile = if matches!(peer, Peer::Klamm(_)) {
                    profile(&name)?
                } else {
                    None
                };
                let trial = Trial {
                    rig,
                    pipeline,
                    peer,
                    input: &input,
                    file: dir.path().join("output"),
                };
                let (figures, tally) = trial
                    .run(profile.as_deref())
                    .with_context(|| name.clone())?;
                ensure!(
                    *first.get_or_insert(tally) == tally,
                    "the output of {name} differs from that of the first run"
                );
                eprintln!("  {}", row(pipeline, peer, figures));
                series.push(figures);
            }
        }
        outcomes.extend(
            peers
                .iter()
                .zip(series)
                .map(|(&peer, runs)| (pipeline, peer, Figures::median(&runs))),
        );
    }
    print(&outcomes, runs);
    Ok(())
}

fn write_lines(path: PathBuf) -> Result<Input> {
    let (mut events, count) = (
        Events::new(SHAPE.value_bytes),
        BACKLOG_BYTES / SHAPE.value_bytes as u64,
    );
    let mut file = BufWriter::new(File::create(&path)?);
    for _ in 0..count {
        file.write_all(events.next_value())?;
        file.write_all(b"\n")?;
    }
    file.into_inner()?.sync_all()?;
    Ok(Input::File(path, count))
}

/// One run of one worker.
struct Trial<'a> {
    rig: &'a Rig,
    pipeline: Pipeline,
    peer: Peer<'a>,
    input: &'a Input,
    file: PathBuf,
}

impl Trial<'_> {
    fn run(&self, profile: Option<&Path>) -> Result<(Figures, Tally)> {
        let (target, cluster) = (&self.rig.target, ConnectCluster::on(&self.rig.target));
        let (input, total) = match self.input {
            Input::File(path, count) => (path.display().to_string(), *count),
            Input::Topic(feed) => (feed.topic.clone(), feed.records()),
        };
        let output = match self.pipeline {
            Pipeline::Source | Pipeline::JavaSource => unique("lines"),
            Pipeline::Sink | Pipeline::JavaSink => self.file.display().to_string(),
            Pipeline::Mirror => format!("A.{input}"),
        };
        let mut connector = self.pipeline.connector(self.rig, &input, &output);
        let worker = match self.peer {
            Peer::Klamm(build) => cluster
                .klamm(&build.binary)
                .with(&self.java_lines())
                .with(&build.settings.join("\n"))
                .start(),
            java => {
                self.pipeline.tune(&mut connector);
                let (jvm, more) = if java == Peer::Java {
                    (TUNED_JVM, "")
                } else {
                    (LEAN_JVM, LEAN_TUNING)
                };
                cluster.java_with(jvm).with(TUNING).with(more).start()
            }
        };
        let count = self.counter(&output)?;
        let name = unique("pipeline");
        worker.create(&name, &connector);
        if self.pipeline.is_java() && matches!(self.peer, Peer::Klamm(_)) {
            let started: Value =
                serde_json::from_str(&worker.wait_for_line(&["started a JVM", &name]))?;
            worker.set_helper(started["pid"].as_u64().context("a JVM without a pid")? as u32);
        }
        let figures = watch(
            &worker,
            Meter {
                count,
                partitions: SHAPE.partitions,
                mirror: &worker,
            },
            total,
            profile,
        )?;
        worker.kill();
        let tally = self.tally(target, &output)?;
        ensure!(
            tally.records == total,
            "{output} has {} records, not {total}",
            tally.records
        );
        clear(target, |_| false);
        Ok((figures, tally))
    }

    fn java_lines(&self) -> String {
        if !self.pipeline.is_java() {
            return String::new();
        }
        let (libs, package) = (kafka_libs(), "org.apache.kafka.connect.file");
        format!(
            "plugin.path={0}/connect-file-{1}.jar\nklamm.java.kafka.libs={0}\n\
             klamm.java.prefer={package}.FileStreamSourceConnector,{package}.FileStreamSinkConnector",
            libs.display(),
            Version::CURRENT
        )
    }

    /// Creates the output, and returns what counts its records.
    fn counter(&self, output: &str) -> Result<Box<dyn FnMut() -> Result<u64>>> {
        if !self.pipeline.is_sink() {
            self.rig.target.create_topic(output, SHAPE.partitions, &[]);
            let mut wire = Wire::connect(&self.rig.target, output)?;
            return Ok(Box::new(move || wire.count_records(SHAPE.partitions)));
        }
        File::create(output)?;
        let (mut file, mut buffer, mut lines) = (File::open(output)?, vec![0; 1 << 18], 0);
        Ok(Box::new(move || {
            loop {
                let size = file.read(&mut buffer)?;
                lines += memchr::memchr_iter(b'\n', &buffer[..size]).count() as u64;
                if size < buffer.len() {
                    return Ok(lines);
                }
            }
        }))
    }

    fn tally(&self, target: &Cluster, output: &str) -> Result<Tally> {
        let mut tally = Tally::default();
        match (self.pipeline, self.input) {
            (Pipeline::Sink | Pipeline::JavaSink, _) => {
                for line in BufReader::new(File::open(output)?).split(b'\n') {
                    let line = line?;
                    // Each is a key with its value.
                    let parts = line
                        .split(|byte| b",{}[]".contains(byte))
                        .map(<[u8]>::trim_ascii);
                    tally.add(parts.filter(|part| !part.is_empty()));
                }
                std::fs::remove_file(output)?;
            }
            (_, Input::Topic(feed)) => {
                feed.digest.verify(target, output)?;
                target.scan(output, Isolation::Uncommitted, |record| {
                    tally.add([format!("{:?}", record.to_record().headers).as_bytes()])
                });
            }
            _ => target.scan(output, Isolation::Uncommitted, |record| {
                tally.add(record.value())
            }),
        }
        Ok(tally)
    }
}

fn watch(
    worker: &Worker,
    mut meter: Meter<'_>,
    total: u64,
    profile: Option<&Path>,
) -> Result<Figures> {
    let [_, start, end] = meter.follow(total, profile)?;
    let records = (end.records - start.records) as f64;
    let mib = |bytes| bytes as f64 / f64::from(1 << 20);
    let jvm_mib = worker.peak_rss_of_helper().map_or(0.0, mib);
    Ok(Figures {
        jvm_mib,
        cpu_micros: (end.cpu - start.cpu).as_secs_f64() * 1e6 / records,
        records_per_second: records / (end.at - start.at).as_secs_f64(),
        peak_mib: mib(worker.peak_rss()) + jvm_mib,
    })
}

impl Figures {
    fn median(runs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(figure).collect());
        Self {
            cpu_micros: of(|run| run.cpu_micros),
            records_per_second: of(|run| run.records_per_second),
            peak_mib: of(|run| run.peak_mib),
            jvm_mib: of(|run| run.jvm_mib),
        }
    }
}

fn row(pipeline: Pipeline, peer: Peer<'_>, figures: Figures) -> String {
    let Figures {
        cpu_micros,
        records_per_second,
        peak_mib,
        ..
    } = figures;
    let label = peer.label();
    format!(
        "{} | {label} | {cpu_micros:.2} | {records_per_second:.0} | {peak_mib:.0}",
        pipeline.title()
    )
}

fn print(outcomes: &[(Pipeline, Peer<'_>, Figures)], runs: u32) {
    println!(
        "\nEach pipeline gets {} MB of JSON events of 1 KiB, and is measured over their last two thirds.\n\
         All its runs gave the same output, the order of keys aside. Runs behind each median: {runs}.",
        BACKLOG_BYTES / 1_000_000
    );
    let rows = outcomes
        .iter()
        .map(|&(pipeline, peer, figures)| row(pipeline, peer, figures));
    print_table(
        "Pipeline | Worker | CPU µs a record | Records/s | Peak MiB",
        rows,
    );
    let verdict = |&(pipeline, peer, ours): &(Pipeline, Peer<'_>, Figures)| {
        let javas = outcomes
            .iter()
            .filter(|(other, peer, _)| *other == pipeline && !matches!(peer, Peer::Klamm(_)));
        let least = |figure: fn(&Figures) -> f64| {
            javas
                .clone()
                .map(|(.., java)| figure(java))
                .min_by(f64::total_cmp)
        };
        let cpu = against(
            least(|java| java.cpu_micros)? / ours.cpu_micros,
            TIMES_LESS_CPU,
        );
        let memory = against(
            least(|java| java.peak_mib)? / ours.peak_mib,
            TIMES_LESS_MEMORY,
        );
        (matches!(peer, Peer::Klamm(_)) && !pipeline.is_java())
            .then(|| format!("{} | {} | {cpu} | {memory}", pipeline.title(), peer.label()))
    };
    print_table(
        "Against Java's better figure (target) | Worker | Times less CPU | Times less memory",
        outcomes.iter().filter_map(verdict),
    );
    let hosted = |&(pipeline, peer, ours): &(Pipeline, Peer<'_>, Figures)| {
        let javas = outcomes
            .iter()
            .filter(|(other, peer, _)| *other == pipeline && !matches!(peer, Peer::Klamm(_)));
        let best = javas
            .map(|(.., java)| java.records_per_second)
            .max_by(f64::total_cmp)?;
        let share = against(ours.records_per_second / best, SHARE_OF_THROUGHPUT);
        (matches!(peer, Peer::Klamm(_)) && pipeline.is_java()).then(|| {
            format!(
                "{} | {} | {share} | {:.0}",
                pipeline.title(),
                peer.label(),
                ours.jvm_mib
            )
        })
    };
    print_table(
        "Java plugins, against Java's better figure (target) | Worker | Times the throughput | MiB for the connector",
        outcomes.iter().filter_map(hosted),
    );
}
