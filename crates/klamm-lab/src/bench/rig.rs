//! The two clusters, and one measured run between them.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use klamm_testkit::{Authority, Cluster, Identity, PATIENCE, unique, wait_for, wait_until};

use super::meter::Meter;
use super::mirror::{Job, Mirror, Running};
use super::report::Figures;
use super::workload::{BACKLOG_BYTES, Link, Side, Workload};
use crate::feed::{Feed, Shape};
use crate::wire::Wire;

const BACKLOG_PREFIX: &str = "backlog";
const TLS: &str = "TLS";

pub struct Rig {
    pub source: Cluster,
    pub target: Cluster,
    authority: Authority,
    _identity: Identity,
}

pub struct Run<'a> {
    pub workload: &'a Workload,
    pub mirror: &'a Mirror,
    pub backlog: &'a Feed,
    pub link: Option<Link>,
    pub exactly_once: bool,
    /// Where `perf` writes its profile, if one is wanted.
    pub profile: Option<&'a Path>,
}

impl Rig {
    /// Starts the clusters, and runs data through both so that their JVMs have compiled the paths.
    pub fn start() -> Result<Self> {
        let authority = Authority::root();
        let identity = authority.issue("broker");
        let cluster = Cluster::builder().full_speed().proxies(1);
        let (source, target) = cluster
            .tls_listener(TLS, "SSL", &identity, &[])
            .start_pair();
        let shape = Shape {
            batch_records: 8,
            ..Shape::USUAL
        };
        for cluster in [&source, &target] {
            let feed = fill(cluster, "warm-up", shape, BACKLOG_BYTES / 4)?;
            feed.digest.verify(cluster, &feed.topic)?;
            clear(cluster, |_| false);
        }
        Ok(Self {
            source,
            target,
            authority,
            _identity: identity,
        })
    }

    /// Removes earlier backlogs, and warms the target up for batches of this shape.
    pub fn prepare(&self, shape: Shape) -> Result<()> {
        clear(&self.source, |_| false);
        fill(&self.target, "warm-up", shape, BACKLOG_BYTES / 8)?;
        clear(&self.target, |_| false);
        Ok(())
    }

    pub fn backlog(&self, shape: Shape, value_bytes: u64) -> Result<Feed> {
        let feed = fill(&self.source, BACKLOG_PREFIX, shape, value_bytes)?;
        feed.verify_shape(&self.source)?;
        Ok(feed)
    }

    /// Has a mirror copy a backlog to an empty target, checks the copy, and removes it.
    pub fn measure(&self, run: &Run<'_>) -> Result<Figures> {
        let (mut from, mut to) = (self.source.bootstrap(), self.target.bootstrap());
        if run.workload.tls {
            (from, to) = (self.source.bootstrap_of(TLS), self.target.bootstrap_of(TLS));
        }
        let _proxy = run.link.map(|link| {
            let (cluster, address) = match link.side {
                Side::Source => (&self.source, &mut from),
                Side::Target => (&self.target, &mut to),
            };
            let proxy = cluster.proxy();
            proxy.set_round_trip(link.round_trip);
            *address = proxy.bootstrap();
            proxy
        });
        let job = Job {
            authority: run.workload.tls.then_some(&self.authority),
            exactly_once: run.exactly_once,
            ..Job::new(run.workload, (&from, &to), &run.backlog.topic)
        };
        let copy = job.copy();
        let (figures, running) = watch(run, &job, &self.target)?;
        let verify = || run.backlog.digest.verify(&self.target, &copy);
        if run.exactly_once {
            // The meter counts markers as records, and so stops a little before the last commit.
            wait_for("the last commit", PATIENCE, verify);
        }
        running.stop()?;
        verify()?;
        clear(&self.target, |_| false);
        clear(&self.source, |topic| topic.starts_with(BACKLOG_PREFIX));
        Ok(figures)
    }
}

fn watch(run: &Run<'_>, job: &Job<'_>, target: &Cluster) -> Result<(Figures, Running)> {
    let mut wire = Wire::connect(target, &job.copy())?;
    let (shape, total) = (run.backlog.shape, run.backlog.records());
    let launch = Instant::now();
    let running = run.mirror.start(job, target)?;
    let mut meter = Meter {
        count: Box::new(move || wire.count_records(shape.partitions)),
        partitions: shape.partitions,
        mirror: running.process(),
    };
    let [first, start, end] = meter.follow(total, run.profile)?;
    let bytes = (end.records - start.records) as f64 * shape.value_bytes as f64;
    let figures = Figures {
        cpu_seconds_per_gb: (end.cpu - start.cpu).as_secs_f64() / (bytes / 1e9),
        megabytes_per_second: bytes / 1e6 / (end.at - start.at).as_secs_f64(),
        peak_mib: running.process().peak_rss() as f64 / f64::from(1 << 20),
        first_record_seconds: (first.at - launch).as_secs_f64(),
        passed_megabytes: running.batch_megabytes("passed"),
        rebuilt_megabytes: running.batch_megabytes("rebuilt"),
    };
    Ok((figures, running))
}

fn fill(cluster: &Cluster, stem: &str, shape: Shape, value_bytes: u64) -> Result<Feed> {
    let mut feed = Feed::create(cluster, &unique(stem), shape, &[])?;
    feed.write(cluster, value_bytes)?;
    Ok(feed)
}

/// Deletes topics, and waits for their files to go so that no later run pays for that.
pub fn clear(cluster: &Cluster, keep: impl Fn(&str) -> bool) {
    let mut doomed = cluster.topics();
    doomed.retain(|topic| !topic.starts_with("__") && !keep(topic));
    doomed.iter().for_each(|topic| cluster.delete_topic(topic));
    wait_until("deleted topics to leave the disk", || {
        let entries = fs::read_dir(cluster.data_dir(1)).into_iter().flatten();
        !entries.flatten().any(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let partition_of = |topic: &String| name.starts_with(&format!("{topic}-"));
            doomed.iter().any(partition_of)
        })
    });
}
