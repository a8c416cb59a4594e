//! `klamm worker` beside Java's worker: start-up, idle memory and the creation of connectors.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_testkit::{Cluster, ConnectCluster, PATIENCE, Request, ScratchDir, Worker};
use serde_json::json;

use super::mirror::{Build, DEFAULT_JVM, Mirror};
use super::report::{against, median, print_table};

pub const NAME: &str = "worker";
pub const TITLE: &str = "A Connect worker: start-up, idle memory, and creating 200 connectors";

const CONNECTORS: usize = 200;
const TIMES_SOONER: f64 = 10.0;
const TIMES_LESS_MEMORY: f64 = 8.0;
const TIMES_QUICKER: f64 = 1.0;

/// How long a worker idles before its memory is read.
const IDLE: Duration = Duration::from_secs(5);
const TOPIC: &str = "lines";

#[derive(Clone, Copy)]
struct Figures {
    start_seconds: f64,
    idle_mib: f64,
    create_seconds: f64,
}

/// Measures each build of Klamm among `mirrors`, and Java if any of them is Java's.
pub fn run(mirrors: &[Mirror], runs: u32) -> Result<()> {
    let mut builds: Vec<_> = mirrors.iter().map(Mirror::build).collect();
    builds.dedup();
    eprintln!("{TITLE}");
    let kafka = Cluster::builder().full_speed().proxies(0).start();
    kafka.create_topic(TOPIC, 1, &[]);
    // A broker's first group and first records cost it seconds, which would fall on the first run.
    measure(&kafka, builds[0])?;

    let mut series = vec![Vec::new(); builds.len()];
    for _ in 0..runs {
        for (&build, series) in builds.iter().zip(&mut series) {
            let figures = measure(&kafka, build)?;
            eprintln!("  {}", figure_row(build, figures));
            series.push(figures);
        }
    }
    let medians = series.iter().map(|runs| Figures::median(runs));
    print(&builds.into_iter().zip(medians).collect::<Vec<_>>(), runs);
    Ok(())
}

/// Without a build, it measures Java.
fn measure(kafka: &Cluster, build: Option<&Build>) -> Result<Figures> {
    let cluster =
        ConnectCluster::on(kafka).with("offset.storage.partitions=25\nstatus.storage.partitions=5");
    let command = match build {
        Some(build) => cluster
            .klamm(&build.binary)
            .with(&build.settings.join("\n")),
        None => cluster.java_with(DEFAULT_JVM),
    };
    let start = Instant::now();
    let worker = command.spawn();
    poll(&worker, Duration::from_millis(2), || {
        let reply = Request::new("GET", "/health").try_send(worker.address());
        reply.is_ok_and(|reply| reply.status == 200)
    })?;
    let start_seconds = start.elapsed().as_secs_f64();
    thread::sleep(IDLE);
    Ok(Figures {
        start_seconds,
        idle_mib: worker.rss() as f64 / f64::from(1 << 20),
        create_seconds: create_connectors(&worker)?.as_secs_f64(),
    })
}

fn create_connectors(worker: &Worker) -> Result<Duration> {
    let dir = ScratchDir::new("lines");
    let file = dir.write("lines.txt", "one\n");
    let config = json!({"connector.class": "FileStreamSource", "file": file, "topic": TOPIC});
    let start = Instant::now();
    for number in 0..CONNECTORS {
        worker.create(&format!("file-{number}"), &config);
    }
    poll(worker, Duration::from_millis(50), || {
        let all = worker.get("/connectors?expand=status").json();
        let entries = all.as_object().into_iter().flat_map(|all| all.values());
        let running = entries.filter(|entry| entry["status"]["tasks"][0]["state"] == "RUNNING");
        running.count() == CONNECTORS
    })?;
    Ok(start.elapsed())
}

/// The kit's waits back off, which would blur a short time.
fn poll(worker: &Worker, pause: Duration, done: impl Fn() -> bool) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !done() {
        let alive = worker.exit_status().is_none() && Instant::now() < deadline;
        ensure!(alive, "a worker ended or stalled:\n{}", worker.log_tail());
        thread::sleep(pause);
    }
    Ok(())
}

impl Figures {
    fn median(runs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(figure).collect());
        Self {
            start_seconds: of(|run| run.start_seconds),
            idle_mib: of(|run| run.idle_mib),
            create_seconds: of(|run| run.create_seconds),
        }
    }
}

fn figure_row(build: Option<&Build>, figures: Figures) -> String {
    format!(
        "{} | {:.2} | {:.0} | {:.2}",
        build.map_or("Java", |build| &build.label),
        figures.start_seconds,
        figures.idle_mib,
        figures.create_seconds
    )
}

fn print(entries: &[(Option<&Build>, Figures)], runs: u32) {
    println!(
        "\nEach worker has default settings and creates its internal topics, on a broker with no \
         initial rebalance delay.\nMemory is what is resident {IDLE:?} after the start. The \
         connectors are file sources, created one after another\nand timed until all their tasks \
         run. Runs behind each median: {runs}."
    );
    print_table(
        &format!("Worker | Start to healthy, s | Idle MiB | {CONNECTORS} connectors, s"),
        (entries.iter()).map(|&(build, figures)| figure_row(build, figures)),
    );
    let Some((_, java)) = entries.iter().find(|(build, _)| build.is_none()) else {
        return;
    };
    let row = |(build, ours): &(Option<&Build>, Figures)| {
        Some(format!(
            "{} | {} | {} | {}",
            (*build)?.label,
            against(java.start_seconds / ours.start_seconds, TIMES_SOONER),
            against(java.idle_mib / ours.idle_mib, TIMES_LESS_MEMORY),
            against(java.create_seconds / ours.create_seconds, TIMES_QUICKER),
        ))
    };
    print_table(
        "Against Java's worker (target) | Healthy, times sooner | Times less memory \
         | Connectors, times sooner",
        entries.iter().filter_map(row),
    );
}
