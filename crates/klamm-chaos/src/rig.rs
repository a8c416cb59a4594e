//! Two clusters, the nodes between them, and the clients on both sides.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm_testkit::Cluster;

use crate::audit::{Audit, Verdict};
use crate::flow::Mode;
use crate::groups::Groups;
use crate::nodes::Nodes;
use crate::pulse::Pulse;
use crate::traffic::{Topic, Traffic};

/// Brokers notice a failure within seconds, so that a run holds many.
const QUICK: [(&str, u64); 6] = [
    ("broker.session.timeout.ms", 2500),
    ("replica.lag.time.max.ms", 4000),
    ("replica.fetch.wait.max.ms", 500),
    ("group.min.session.timeout.ms", 1000),
    ("log.cleaner.backoff.ms", 1000),
    (
        "transaction.abort.timed.out.transaction.cleanup.interval.ms",
        2000,
    ),
];

pub struct Rig {
    pub nodes: Nodes,
    pub traffic: Traffic,
    pub pulse: Pulse,
    groups: Groups,
    pub source: Cluster,
    pub target: Cluster,
}

impl Rig {
    /// `size` is the number of nodes, and of brokers in each cluster. The nodes' logs go to the file `log`.
    pub fn start(size: usize, binary: &Path, log: &Path) -> Result<Self> {
        let log = File::create(log).with_context(|| format!("cannot create {}", log.display()))?;
        let cluster = Cluster::builder().brokers(size as i32).proxies(size + 1);
        let cluster = (QUICK.iter()).fold(cluster, |own, (key, value)| own.set(key, value));
        let (source, target) = cluster.start_pair();
        let traffic = Traffic::start(&source);
        let nodes = Nodes::start(size, binary, (&source, &target), log);
        Ok(Self {
            pulse: Pulse::start(&target),
            groups: Groups::start(&source, &target),
            nodes,
            traffic,
            source,
            target,
        })
    }

    /// Ends the traffic, waits for the mirror to catch up, and judges each flow. Fails if one broke a promise.
    pub fn finish(self) -> Result<[Verdict; 2]> {
        let (nodes, target) = (&self.nodes, &self.target);
        self.pulse.await_flow();
        let (positions, watch) = self.groups.finish();
        let audit = Audit::of_source(&self.source, self.traffic.finish())?;
        (Mode::ALL.iter()).for_each(|mode| audit.await_end(target, *mode, &positions));
        let synced = watch.finish();
        (0..nodes.count()).for_each(|node| nodes.stop(node));
        let verdicts = Mode::ALL.map(|mode| audit.judge(target, mode, &Topic::ALL, &synced));
        for (mode, verdict) in Mode::ALL.into_iter().zip(&verdicts) {
            let findings = &verdict.findings;
            ensure!(
                verdict.keeps_promises(mode),
                "{mode}: a promise is broken:{findings}"
            );
            let has_synced = synced.iter().any(|own| own.0 == mode);
            ensure!(has_synced, "{mode}: no group was synced");
        }
        audit.prove_itself(target)?;
        Ok(verdicts)
    }
}
