//! A long run of a mirror and a worker, whose memory, threads and sockets must stay flat.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_testkit::{ConnectCluster, PATIENCE, Process, Request, ScratchDir, Worker, wait_for};
use serde_json::json;

use crate::rig::Rig;
use crate::traffic::Topic;

const ROUND: Duration = Duration::from_secs(10);
/// The run is cut into so many periods. The first is for warming up, and the last is compared with the second.
const PERIODS: usize = 6;
const ROUNDS_BETWEEN_CUTS: usize = 3;
/// A worker remembers the totals of so many deleted connectors. They take memory, but no more once the list is full.
const REMEMBERED_CONNECTORS: usize = 256;
/// The default of `offset.flush.interval.ms`.
const COMMIT_INTERVAL: Duration = Duration::from_secs(60);
const MEMORY_TOLERANCE: f64 = 1.03;
const PAGES: [&str; 3] = ["/metrics", "/klamm/v1/status", "/klamm/v1/cluster"];

#[derive(Clone, Copy)]
struct Usage {
    /// Anonymous memory. The binary's own pages come and go as the kernel likes, and could hide a leak.
    kib: usize,
    threads: usize,
    /// Sockets and all other descriptors.
    files: usize,
}

impl Usage {
    fn of(process: &Process) -> Result<Self> {
        let count =
            |dir| fs::read_dir(format!("/proc/{}/{dir}", process.pid())).map(Iterator::count);
        Ok(Self {
            kib: process.anonymous_rss() as usize >> 10,
            threads: count("task")?,
            files: count("fd")?,
        })
    }

    /// A leak raises the least count, which idle connections and passing threads do not.
    fn over(samples: &[Self]) -> Self {
        let mut memory = Vec::from_iter(samples.iter().map(|own| own.kib));
        memory.sort_unstable();
        let least = |figure: fn(&Self) -> usize| samples.iter().map(figure).min().unwrap_or(0);
        Self {
            kib: memory[memory.len() / 2],
            threads: least(|own| own.threads),
            files: least(|own| own.files),
        }
    }
}

/// Prints each period's figures as Markdown, and fails if they have grown or the copies are wrong.
pub fn soak(length: Duration, binary: &Path, log: &Path) -> Result<()> {
    let rounds = (length.div_duration_f64(ROUND) as usize / PERIODS).max(1);
    let rig = Rig::start(1, binary, log)?;
    let link = rig.source.proxy();
    let worker = ConnectCluster::on(&rig.source)
        .at(link.bootstrap())
        .klamm(binary)
        .start();
    let sink = json!({
        "connector.class": "FileStreamSink",
        "topics": Topic::Plain.name(),
        "file": "/dev/null",
    });
    worker.create("lasting", &sink);
    rig.source.create_topic("lines", 1, &[]);
    for number in 0..REMEMBERED_CONNECTORS / 2 {
        come_and_go(&worker, &rig, &format!("early-{number}"))?;
    }

    let (mut samples, start) = ([Vec::new(), Vec::new()], Instant::now());
    for round in 1..=rounds * PERIODS {
        if round % ROUNDS_BETWEEN_CUTS == 0 {
            let links = [&link, &rig.nodes.to_source, &rig.nodes.to_target[0]];
            links[round / ROUNDS_BETWEEN_CUTS % links.len()].cut_connections();
        }
        come_and_go(&worker, &rig, &round.to_string())?;
        for page in PAGES {
            rig.nodes.with(0, |mirror| mirror.get(page));
            worker.get(page).expect(200);
        }
        rig.pulse.await_flow();
        thread::sleep((start + ROUND * round as u32).saturating_duration_since(Instant::now()));
        samples[0].push(rig.nodes.with(0, |mirror| Usage::of(mirror))?);
        samples[1].push(Usage::of(&worker)?);
    }
    await_lasting_sink(&rig);
    worker.wait_running("lasting", 1);
    worker.stop();
    rig.nodes.review("the worker", &worker.log());

    println!("| Process | Until minute | MiB | Threads | Descriptors |\n|---|---|---|---|---|");
    let mut growing = Vec::new();
    for (name, samples) in ["Mirror", "Worker"].into_iter().zip(samples) {
        let periods = Vec::from_iter(samples.chunks(rounds).map(Usage::over));
        for (
            count,
            Usage {
                kib,
                threads,
                files,
            },
        ) in (1..).zip(&periods)
        {
            let minute = (ROUND * (rounds * count) as u32).as_secs_f64() / 60.0;
            println!(
                "| {name} | {minute:.0} | {:.2} | {threads} | {files} |",
                *kib as f64 / 1024.0
            );
        }
        let (early, late) = (periods[1], periods[PERIODS - 1]);
        // A client may keep one more idle connection here and there, which is far less than one for each cut.
        let is_flat = late.kib as f64 <= early.kib as f64 * MEMORY_TOLERANCE
            && late.threads <= early.threads
            && late.files <= early.files + early.files / 10;
        growing.extend((!is_flat).then_some(name));
    }
    drop(link);
    let [verdict, _] = rig.finish()?;
    println!(
        "\nEach of the mirror's two flows copied {} records, and kept its promises.",
        verdict.records
    );
    ensure!(
        growing.is_empty(),
        "the use of these has grown: {growing:?}"
    );
    Ok(())
}

/// A sink that has stalled would have flat memory too.
fn await_lasting_sink(rig: &Rig) {
    let topic = Topic::Plain.name();
    let ends = rig.source.end_offsets(topic);
    wait_for("the sink to commit", COMMIT_INTERVAL + PATIENCE, || {
        let committed = rig.source.committed("connect-lasting", topic);
        let has_passed = (committed.iter().zip(&ends)).all(|(own, end)| *own >= Some(*end));
        (has_passed.then_some(())).ok_or_else(|| format!("it is at {committed:?}, not {ends:?}"))
    });
}

/// A source and a sink are created, pass a line, and are deleted.
///
/// Each call is the same work, and leaves nothing that a worker must keep: neither the line nor the source's offsets.
fn come_and_go(worker: &Worker, rig: &Rig, tag: &str) -> Result<()> {
    let dir = ScratchDir::new("soak");
    let (input, output, line) = (
        dir.path().join("in"),
        dir.path().join("out"),
        format!("line {tag}\n"),
    );
    File::create(&input)?.write_all(line.as_bytes())?;
    let direct = rig.source.bootstrap();
    let source = json!({"connector.class": "FileStreamSource", "file": input, "topic": "lines"});
    let sink = json!({
        "connector.class": "FileStreamSink",
        "file": output,
        "topics": "lines",
        "consumer.override.bootstrap.servers": direct,
    });
    let connectors = [
        (format!("source-{tag}"), source),
        (format!("sink-{tag}"), sink),
    ];
    for (name, config) in &connectors {
        worker.create(name, config);
    }
    wait_for("a line through Kafka", PATIENCE, || {
        let text = fs::read_to_string(&output).unwrap_or_default();
        text.contains(&line).then_some(()).ok_or("it has not come")
    });
    let delete =
        |path: &str| worker.send_settled(&Request::new("DELETE", &format!("/connectors/{path}")));
    for (name, _) in &connectors {
        delete(name).expect(204);
    }
    (rig.source).delete_records("lines", 0, rig.source.end_offset("lines", 0));
    // Offsets outlive their connector, and can be reset only through a stopped one of the same name.
    let [(name, config), _] = &connectors;
    let stopped = json!({"name": name, "config": config, "initial_state": "STOPPED"});
    worker
        .send_settled(&Request::new("POST", "/connectors").json(&stopped))
        .expect(201);
    delete(&format!("{name}/offsets")).expect(200);
    delete(name).expect(204);
    Ok(())
}
