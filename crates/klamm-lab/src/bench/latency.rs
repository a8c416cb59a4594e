//! The time from a record's send to the source until a consumer has it from the target, at a steady rate.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use klamm_testkit::{Cluster, PATIENCE, unique};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::mirror::{Job, Mirror};
use super::report::{against, median, print_table};
use super::rig::{Rig, clear};
use super::workload::USUAL;
use crate::feed::{Feed, Shape};
use crate::wire::Wire;

pub const NAME: &str = "latency";
pub const TITLE: &str = "End-to-end latency at 10,000 records a second";

/// One request with a batch for each partition every 4.8 ms, much as Java's producer sends with its default linger.
const SHAPE: Shape = Shape {
    batch_records: 4,
    ..Shape::USUAL
};
const TICK: Duration = Duration::from_micros(100 * (SHAPE.partitions * SHAPE.batch_records) as u64);
const MEASURED: Duration = Duration::from_secs(8);
/// Until the compilers have come to rest: a Java mirror's, and with any mirror the brokers'.
const WARM_UP: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
struct Figures {
    median_ms: f64,
    p99_ms: f64,
    /// Of one core.
    cpu_percent: f64,
}

pub fn run(rig: &Rig, mirrors: &[Mirror], runs: u32) -> Result<()> {
    eprintln!("{TITLE}");
    let entrants = mirrors.iter().flat_map(|mirror| match mirror {
        Mirror::Klamm(_) => vec![(mirror, 0)],
        Mirror::TunedMm2 | Mirror::Librdkafka => vec![(mirror, 0), (mirror, 2)],
        Mirror::DefaultMm2 => Vec::new(),
    });
    let mut series = Vec::from_iter(entrants.map(|own| (own, Vec::new())));
    rig.prepare(SHAPE)?;
    for _ in 0..runs {
        for ((mirror, linger_ms), runs) in &mut series {
            let figures = measure(rig, mirror, *linger_ms)?;
            eprintln!("  {}", row(mirror, *linger_ms, figures));
            runs.push(figures);
        }
    }
    let medians = Vec::from_iter(series.iter().map(|((mirror, linger_ms), runs)| {
        let of = |figure: fn(&Figures) -> f64| median(runs.iter().map(figure).collect());
        let figures = Figures {
            median_ms: of(|own| own.median_ms),
            p99_ms: of(|own| own.p99_ms),
            cpu_percent: of(|own| own.cpu_percent),
        };
        (*mirror, *linger_ms, figures)
    }));
    print_table(
        "Latency | Median, ms | p99, ms | % of a core",
        medians.iter().map(|own| row(own.0, own.1, own.2)),
    );
    let verdict = |(mirror, _, ours): &(&Mirror, u32, Figures)| {
        let ratio = |figure: fn(&Figures) -> f64| {
            let java = medians.iter().filter(|own| *own.0 == Mirror::TunedMm2);
            let best = java.map(|own| figure(&own.2)).min_by(f64::total_cmp)?;
            Some(against(best / figure(ours), 1.0))
        };
        let (median, p99) = (ratio(|own| own.median_ms)?, ratio(|own| own.p99_ms)?);
        Some(format!("{} | {median} | {p99}", mirror.build()?.label))
    };
    print_table(
        "Against MM2's better figure (target) | Median, times sooner | p99, times sooner",
        medians.iter().filter_map(verdict),
    );
    Ok(())
}

fn row(mirror: &Mirror, linger_ms: u32, figures: Figures) -> String {
    let linger = mirror
        .build()
        .map_or(format!(", linger.ms={linger_ms}"), |_| String::new());
    let Figures {
        median_ms,
        p99_ms,
        cpu_percent,
    } = figures;
    format!(
        "{}{linger} | {median_ms:.2} | {p99_ms:.2} | {cpu_percent:.1}",
        mirror.label()
    )
}

fn measure(rig: &Rig, mirror: &Mirror, linger_ms: u32) -> Result<Figures> {
    let mut feed = Feed::create(&rig.source, &unique("live"), SHAPE, &[])?;
    let (from, to, topic) = (
        rig.source.bootstrap(),
        rig.target.bootstrap(),
        feed.topic.clone(),
    );
    let job = Job {
        linger_ms,
        ..Job::new(&USUAL, (&from, &to), &topic)
    };
    let running = mirror.start(&job, &rig.target)?;
    let mut wire = Wire::connect(&rig.source, &topic)?;
    feed.write_round(&mut wire)?;
    rig.target
        .wait_for_records(&job.copy(), feed.records() as usize);

    let ticks = |time: Duration| time.div_duration_f64(TICK) as usize;
    let warm_up = ticks(WARM_UP);
    let rounds = 1 + warm_up + ticks(MEASURED);
    let (mut sent, mut cpu) = (vec![Instant::now()], Duration::ZERO);
    let arrivals = thread::scope(|scope| {
        let reader = scope.spawn(|| read(&rig.target, &job.copy(), rounds));
        for round in 1..rounds {
            if round == 1 + warm_up {
                cpu = running.process().cpu_time();
            }
            // The time counts from when the send was due, so that a stall of the sender hides nothing.
            let due = sent[0] + TICK * round as u32;
            thread::sleep(due.saturating_duration_since(Instant::now()));
            sent.push(due);
            feed.write_round(&mut wire)?;
        }
        cpu = running.process().cpu_time() - cpu;
        wire.flush()?;
        reader.join().ok().context("the reader failed")?
    })?;
    running.stop()?;
    feed.digest.verify(&rig.target, &job.copy())?;
    [&rig.source, &rig.target]
        .iter()
        .for_each(|own| clear(own, |_| false));

    let measured = arrivals.into_iter().filter(|(round, _)| *round > warm_up);
    let mut times = Vec::from_iter(measured.map(|(round, at)| at - sent[round]));
    times.sort_unstable();
    let percentile = |share: usize| times[times.len() * share / 100].as_secs_f64() * 1e3;
    Ok(Figures {
        median_ms: percentile(50),
        p99_ms: percentile(99),
        cpu_percent: cpu.div_duration_f64(MEASURED) * 100.0,
    })
}

/// Each record's round, and when it arrived.
fn read(target: &Cluster, copy: &str, rounds: usize) -> Result<Vec<(usize, Instant)>> {
    let mut config = target.client_config();
    let consumer: BaseConsumer = (config.set("group.id", "latency"))
        .set("enable.auto.commit", "false")
        .create()?;
    let mut all = TopicPartitionList::new();
    (0..SHAPE.partitions as i32)
        .try_for_each(|own| all.add_partition_offset(copy, own, Offset::Beginning))?;
    consumer.assign(&all)?;
    let total = rounds * SHAPE.partitions * SHAPE.batch_records;
    let (mut arrivals, start) = (Vec::with_capacity(total), Instant::now());
    while arrivals.len() < total {
        ensure!(
            start.elapsed() < PATIENCE,
            "only {} of {total} records arrived",
            arrivals.len()
        );
        if let Some(message) = consumer.poll(Duration::from_millis(100)) {
            arrivals.push((
                message?.offset() as usize / SHAPE.batch_records,
                Instant::now(),
            ));
        }
    }
    Ok(arrivals)
}
