//! The mirrors under test, and how each is set up.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use klamm_testkit::{Klamm, MirrorMaker, Process};

use super::workload::Workload;

pub const TUNED_JVM: &[&str] = &["-Xms1G", "-Xmx1G", "-XX:+UseParallelGC"];
/// What Kafka's `connect-mirror-maker.sh` and `connect-distributed.sh` run with.
pub const DEFAULT_JVM: &[&str] = &[
    "-Xms256M",
    "-Xmx2G",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
];

#[derive(Clone, PartialEq)]
pub enum Mirror {
    Klamm(Build),
    TunedMm2,
    DefaultMm2,
}

#[derive(Clone, PartialEq)]
pub struct Build {
    pub label: String,
    pub binary: PathBuf,
    pub settings: Vec<String>,
}

impl Mirror {
    pub fn label(&self) -> &str {
        match self {
            Self::Klamm(build) => &build.label,
            Self::TunedMm2 => "MM2, tuned",
            Self::DefaultMm2 => "MM2, default",
        }
    }

    /// Klamm's build, or nothing for Java.
    pub fn build(&self) -> Option<&Build> {
        match self {
            Self::Klamm(build) => Some(build),
            Self::TunedMm2 | Self::DefaultMm2 => None,
        }
    }

    /// Starts the mirror on `common`, the properties that all mirrors get.
    pub fn start(&self, common: &str, workload: &Workload) -> Running {
        match self {
            Self::Klamm(build) => {
                let properties = format!("{common}{}\n", build.settings.join("\n"));
                Running::Klamm(Klamm::command(&build.binary).properties(properties).start())
            }
            Self::TunedMm2 => {
                let properties = format!("{common}{}", tuning(workload));
                Running::Java(MirrorMaker::start_with(&properties, TUNED_JVM))
            }
            Self::DefaultMm2 => Running::Java(MirrorMaker::start_with(common, DEFAULT_JVM)),
        }
    }
}

fn tuning(workload: &Workload) -> String {
    format!(
        "tasks.max=2
offset.lag.max=10000
A.consumer.max.poll.records=10000
A.consumer.receive.buffer.bytes=-1
B.producer.compression.type={}
B.producer.batch.size={}
B.producer.linger.ms=20
B.producer.send.buffer.bytes=-1
B.producer.buffer.memory=134217728
B.producer.max.request.size=8388608
B.producer.enable.idempotence=true
B.producer.max.in.flight.requests.per.connection=5
",
        workload.shape.codec, workload.tuned_batch_bytes
    )
}

pub enum Running {
    Klamm(Klamm),
    Java(MirrorMaker),
}

impl Running {
    pub fn process(&self) -> &Process {
        match self {
            Self::Klamm(klamm) => klamm,
            Self::Java(mm2) => mm2,
        }
    }

    /// The megabytes of batches with this fate, `passed` or `rebuilt`. MM2 keeps no such count.
    pub fn batch_megabytes(&self, action: &str) -> f64 {
        match self {
            Self::Klamm(klamm) => {
                let labels = [("connector", "MirrorSourceConnector"), ("action", action)];
                klamm.metric("klamm_batch_bytes_total", &labels) / 1e6
            }
            Self::Java(_) => 0.0,
        }
    }

    pub fn stop(self) -> Result<()> {
        match self {
            Self::Klamm(klamm) => {
                let status = klamm.terminate();
                let log = klamm.log_tail();
                ensure!(status.success(), "klamm ended with {status}:\n{log}");
            }
            // Its clean stop takes seconds, and all that it would store is about to be deleted.
            Self::Java(mm2) => mm2.kill(),
        }
        Ok(())
    }
}
