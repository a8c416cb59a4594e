//! `cargo xtask bench`. Progress goes to stderr, and the tables to stdout.

mod exactly_once;
mod failover;
mod floor;
mod latency;
mod meter;
mod mirror;
mod offset_map;
mod pipeline;
mod report;
mod rig;
mod tls_switch;
mod worker;
mod workload;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};

use self::mirror::{Build, Mirror};
use self::pipeline::Pipeline;
pub use self::report::print_table;
use self::report::{Entry, Figures, Outcome};
use self::rig::{Rig, Run};
use self::workload::{BACKLOG_BYTES, Goal, Link, Workload};
use crate::feed::Feed;

const FLOOR_RUNS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// Run only this workload; repeatable
    #[arg(long = "workload", value_name = "NAME", value_parser = workload_names())]
    workloads: Vec<String>,
    /// Runs for each median; default MM2 runs once
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The mirrors to run; either of Java's also selects its Connect worker
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "klamm,tuned,default,librdkafka"
    )]
    peers: Vec<Peer>,
    /// A further line for Klamm's properties, whose clusters are A and B; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    klamm_set: Vec<String>,
    /// Measure this binary and build none; repeat it to compare builds
    #[arg(long, value_name = "PATH")]
    klamm_bin: Vec<PathBuf>,
    /// Record the measured part of Klamm's runs with perf, into target/profiles
    #[arg(long)]
    profile: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Peer {
    Klamm,
    Tuned,
    Default,
    Librdkafka,
}

fn workload_names() -> PossibleValuesParser {
    let value = |workload: &Workload| PossibleValue::new(workload.name).help(workload.title);
    let worker = PossibleValue::new(worker::NAME).help(worker::TITLE);
    let exactly_once = PossibleValue::new(exactly_once::NAME).help(exactly_once::TITLE);
    let failover = PossibleValue::new(failover::NAME).help(failover::TITLE);
    let map = PossibleValue::new(offset_map::NAME).help(offset_map::TITLE);
    let switch = PossibleValue::new(tls_switch::NAME).help(tls_switch::TITLE);
    let latency = PossibleValue::new(latency::NAME).help(latency::TITLE);
    let pipelines = Pipeline::ALL.map(|own| PossibleValue::new(own.name()).help(own.title()));
    PossibleValuesParser::new(
        workload::ALL
            .iter()
            .map(value)
            .chain([exactly_once, latency])
            .chain(pipelines)
            .chain([worker, failover, map, switch]),
    )
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark needs Linux");
    let all = options.mirrors()?;
    // The loop on librdkafka only copies.
    let mirrors = Vec::from_iter(
        all.iter()
            .filter(|own| **own != Mirror::Librdkafka)
            .cloned(),
    );
    let pipelines = Vec::from_iter(
        Pipeline::ALL
            .into_iter()
            .filter(|own| options.includes(own.name())),
    );
    let has_exactly_once = options.includes(exactly_once::NAME);
    let has_latency = options.includes(latency::NAME);
    if options.workloads().next().is_some()
        || has_exactly_once
        || has_latency
        || !pipelines.is_empty()
    {
        eprintln!("Starting and warming up two Kafka clusters");
        let bench = Bench {
            options,
            rig: Rig::start()?,
        };
        compare_mirrors(&bench, &all)?;
        if has_latency {
            latency::run(&bench.rig, &all, options.runs)?;
        }
        if has_exactly_once {
            exactly_once::run(&bench, &mirrors)?;
        }
        if !pipelines.is_empty() {
            pipeline::run(&bench.rig, &pipelines, &mirrors, options.runs, |name| {
                options.profile_path(name)
            })?;
        }
    }
    if options.includes(offset_map::NAME) {
        let mut builds = mirrors.iter().filter_map(Mirror::build);
        builds.try_for_each(|build| offset_map::run(build, options.runs))?;
    }
    if options.includes(tls_switch::NAME) {
        let mut builds = mirrors.iter().filter_map(Mirror::build);
        builds.try_for_each(|build| tls_switch::run(build, options.runs))?;
    }
    if options.includes(worker::NAME) {
        worker::run(&mirrors, options.runs)?;
    }
    if options.includes(failover::NAME) {
        failover::run(&mirrors)?;
    }
    Ok(())
}

fn compare_mirrors(bench: &Bench<'_>, mirrors: &[Mirror]) -> Result<()> {
    let (options, start) = (bench.options, Instant::now());
    let mut outcomes = Vec::new();
    let result = options.workloads().try_for_each(|workload| {
        let takes_part = |mirror: &&Mirror| {
            matches!(workload.goal, Goal::Peer { .. }) || matches!(mirror, Mirror::Klamm(_))
        };
        let mirrors: Vec<_> = mirrors.iter().filter(takes_part).collect();
        if !mirrors.is_empty() {
            eprintln!("[{:.0?}] {}", start.elapsed(), workload.title);
            outcomes.push(bench.compare(workload, &mirrors)?);
        }
        Ok(())
    });
    // A failure late in a long run should not cost the figures before it.
    if !outcomes.is_empty() {
        report::print(&outcomes, options.runs);
        if !options.klamm_set.is_empty() {
            println!("\nKlamm ran with: {}", options.klamm_set.join(", "));
        }
    }
    result
}

impl Options {
    fn includes(&self, name: &str) -> bool {
        self.workloads.is_empty() || self.workloads.iter().any(|chosen| chosen == name)
    }

    fn workloads(&self) -> impl Iterator<Item = &'static Workload> {
        (workload::ALL.iter()).filter(|workload| self.includes(workload.name))
    }

    fn profile_path(&self, name: &str) -> Result<Option<PathBuf>> {
        if !self.profile {
            return Ok(None);
        }
        let dir = crate::target_dir()?.join("profiles");
        fs::create_dir_all(&dir)?;
        Ok(Some(dir.join(format!("{name}.data"))))
    }

    fn mirrors(&self) -> Result<Vec<Mirror>> {
        let klamm = |label: String, binary: PathBuf| {
            let settings = self.klamm_set.clone();
            Mirror::Klamm(Build {
                label,
                binary,
                settings,
            })
        };
        let mut mirrors = Vec::new();
        if self.peers.contains(&Peer::Klamm) {
            for path in &self.klamm_bin {
                let binary = crate::klamm_binary(Some(path))?;
                mirrors.push(klamm(format!("Klamm ({})", path.display()), binary));
            }
            if mirrors.is_empty() {
                mirrors.push(klamm("Klamm".to_owned(), crate::klamm_binary(None)?));
            }
        }
        let peers = [
            (Peer::Tuned, Mirror::TunedMm2),
            (Peer::Default, Mirror::DefaultMm2),
            (Peer::Librdkafka, Mirror::Librdkafka),
        ];
        let chosen = peers.into_iter().filter(|own| self.peers.contains(&own.0));
        mirrors.extend(chosen.map(|own| own.1));
        Ok(mirrors)
    }
}

struct Bench<'a> {
    options: &'a Options,
    rig: Rig,
}

/// The runs of one mirror on one workload.
#[derive(Clone, Default)]
struct Series {
    runs: Vec<Figures>,
    undelayed: Vec<Figures>,
}

impl Bench<'_> {
    fn compare(&self, workload: &'static Workload, mirrors: &[&Mirror]) -> Result<Outcome> {
        self.rig.prepare(workload.shape)?;
        let backlog = self.rig.backlog(workload.shape, BACKLOG_BYTES)?;
        let compression = backlog.value_bytes() as f64 / backlog.wire_bytes as f64;
        let records = backlog.records();
        eprintln!("  {records} records, compressed {compression:.2} to 1");

        let run_of = |mirror| Run {
            workload,
            mirror,
            backlog: &backlog,
            link: workload.link,
            exactly_once: false,
            profile: None,
        };
        // The first copies run on cold paths of the brokers, and on memory that the machine has yet to touch.
        if let Some(&klamm) = mirrors.iter().find(|own| own.build().is_some()) {
            self.measure(&run_of(klamm), ", warming up")?;
        }

        // Mirrors take turns, so that a drift in the machine's speed hits all alike.
        let mut series = vec![Series::default(); mirrors.len()];
        for round in 1..=self.options.runs {
            for (index, &mirror) in mirrors.iter().enumerate() {
                let name = format!("{}-build{}-run{round}", workload.name, index + 1);
                let profile = self
                    .options
                    .profile_path(&name)?
                    .filter(|_| mirror.build().is_some());
                let run = Run {
                    profile: profile.as_deref(),
                    ..run_of(mirror)
                };
                if *mirror != Mirror::DefaultMm2 || round == self.options.runs {
                    self.extend(&mut series[index], run)?;
                }
            }
        }

        let entries = mirrors.iter().zip(series).map(|(&mirror, series)| Entry {
            mirror: mirror.clone(),
            figures: Figures::median(&series.runs),
            undelayed: (!series.undelayed.is_empty()).then(|| Figures::median(&series.undelayed)),
        });
        Ok(Outcome {
            workload,
            compression,
            floor_cpu_seconds_per_gb: floor_per_gb(&backlog)?,
            entries: entries.collect(),
        })
    }

    fn extend(&self, series: &mut Series, run: Run<'_>) -> Result<()> {
        let workload = run.workload;
        let short = workload.default_backlog_bytes;
        let short = (*run.mirror == Mirror::DefaultMm2 && short < BACKLOG_BYTES)
            .then(|| self.rig.backlog(workload.shape, short))
            .transpose()?;
        let backlog = short.as_ref().unwrap_or(run.backlog);
        series.runs.push(self.measure(&Run { backlog, ..run }, "")?);

        if let (Goal::Distance, Some(link)) = (workload.goal, run.link) {
            let round_trip = Duration::ZERO;
            let near = Run {
                link: Some(Link { round_trip, ..link }),
                profile: None,
                ..run
            };
            series.undelayed.push(self.measure(&near, ", no delay")?);
        }
        Ok(())
    }

    fn measure(&self, run: &Run<'_>, remark: &str) -> Result<Figures> {
        let label = format!("{}{remark}", run.mirror.label());
        let figures = (self.rig.measure(run))
            .with_context(|| format!("{label} on the workload {}", run.workload.name))?;
        eprintln!("  {label}: {figures}");
        if let Some(file) = run.profile {
            eprintln!("    perf report -i {}", file.display());
        }
        Ok(figures)
    }
}

fn floor_per_gb(backlog: &Feed) -> Result<f64> {
    let costs = (0..FLOOR_RUNS).map(|_| Ok(floor::relay_cost(backlog.wire_bytes)?.as_secs_f64()));
    Ok(report::median(costs.collect::<Result<_>>()?) / (backlog.value_bytes() as f64 / 1e9))
}
