//! The mirrors under test, and how each is set up.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use klamm_testkit::{Authority, Cluster, Klamm, MirrorMaker, Process, mm2_properties, unique};

use super::exactly_once;
use super::tls_switch::trusting;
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
    Librdkafka,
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
            Self::Librdkafka => "librdkafka",
        }
    }

    /// Klamm's build, or nothing for a peer.
    pub fn build(&self) -> Option<&Build> {
        match self {
            Self::Klamm(build) => Some(build),
            _ => None,
        }
    }

    pub fn start(&self, job: &Job<'_>, target: &Cluster) -> Result<Running> {
        let java = |more: &str, flags| MirrorMaker::start_with(&(job.properties() + more), flags);
        Ok(match self {
            Self::Klamm(build) => build.start(&job.properties()),
            Self::TunedMm2 => Running::Java(java(&tuning(job), TUNED_JVM)),
            Self::DefaultMm2 => Running::Java(java("", DEFAULT_JVM)),
            Self::Librdkafka => {
                let (shape, copy) = (job.workload.shape, job.copy());
                target.create_topic(&copy, shape.partitions, &[]);
                let mut command = Command::new(std::env::current_exe()?);
                command.args(["relay", job.from, job.to, job.topic, &copy]);
                command.args([
                    shape.partitions.to_string(),
                    shape.codec.to_string(),
                    job.linger_ms.to_string(),
                ]);
                command.args(job.authority.map(Authority::file));
                Running::Relay(Process::spawn("the loop on librdkafka", &mut command))
            }
        })
    }
}

impl Build {
    pub fn start(&self, properties: &str) -> Running {
        let properties = format!("{properties}{}\n", self.settings.join("\n"));
        Running::Klamm(Klamm::command(&self.binary).properties(properties).start())
    }
}

/// What a mirror is to copy, from the cluster A to the cluster B.
pub struct Job<'a> {
    pub workload: &'a Workload,
    pub from: &'a str,
    pub to: &'a str,
    pub topic: &'a str,
    /// Present if both clusters are reached over TLS.
    pub authority: Option<&'a Authority>,
    pub exactly_once: bool,
    /// The peers'. Klamm has no such setting.
    pub linger_ms: u32,
}

impl<'a> Job<'a> {
    pub fn new(workload: &'a Workload, (from, to): (&'a str, &'a str), topic: &'a str) -> Self {
        Self {
            workload,
            from,
            to,
            topic,
            authority: None,
            exactly_once: false,
            linger_ms: 20,
        }
    }

    pub fn copy(&self) -> String {
        format!("A.{}", self.topic)
    }

    fn properties(&self) -> String {
        // A group of its own spares each mirror the wait for its killed predecessor's session.
        let (topic, group) = (self.topic, unique("bench"));
        [
            mm2_properties(("A", self.from), ("B", self.to)).as_str(),
            &self
                .authority
                .map(|own| trusting("", own))
                .unwrap_or_default(),
            &format!("A->B.topics={topic}\nA.group.id={group}\nB.group.id={group}\n"),
            // All mirrors write heartbeats. One that found that topic in mid-run would restart its tasks to copy it.
            "heartbeats.replication.enabled=false\n",
            if self.exactly_once {
                exactly_once::PROPERTIES
            } else {
                ""
            },
        ]
        .concat()
    }
}

fn tuning(job: &Job<'_>) -> String {
    format!(
        "tasks.max=2
offset.lag.max=10000
A.consumer.max.poll.records=10000
A.consumer.receive.buffer.bytes=-1
B.producer.compression.type={}
B.producer.batch.size={}
B.producer.linger.ms={}
B.producer.send.buffer.bytes=-1
B.producer.buffer.memory=134217728
B.producer.max.request.size=8388608
B.producer.enable.idempotence=true
B.producer.max.in.flight.requests.per.connection=5
",
        job.workload.shape.codec, job.workload.tuned_batch_bytes, job.linger_ms
    )
}

pub enum Running {
    Klamm(Klamm),
    Java(MirrorMaker),
    Relay(Process),
}

impl Running {
    pub fn process(&self) -> &Process {
        match self {
            Self::Klamm(klamm) => klamm,
            Self::Java(mm2) => mm2,
            Self::Relay(relay) => relay,
        }
    }

    /// The megabytes of batches with this fate, `passed` or `rebuilt`. The peers keep no such count.
    pub fn batch_megabytes(&self, action: &str) -> f64 {
        match self {
            Self::Klamm(klamm) => {
                let labels = [("connector", "MirrorSourceConnector"), ("action", action)];
                klamm.metric("klamm_batch_bytes_total", &labels) / 1e6
            }
            _ => 0.0,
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
            Self::Relay(relay) => relay.kill(),
        }
        Ok(())
    }
}
