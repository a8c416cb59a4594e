//! Follows a mirror's or worker's progress, at little cost to the cores that they share.

use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_testkit::{PATIENCE, Process};

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
/// A sample costs the broker time for each partition.
const PAUSE_PER_PARTITION: Duration = Duration::from_micros(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Sample {
    pub at: Instant,
    pub cpu: Duration,
    pub records: u64,
}

pub struct Meter<'a> {
    /// How many records have arrived.
    pub count: Box<dyn FnMut() -> Result<u64>>,
    pub partitions: usize,
    pub mirror: &'a Process,
}

impl Meter<'_> {
    /// The samples at the first record, after a third of `total`, which covers start-up and warm-up, and at the end.
    ///
    /// Between the last two, `perf` writes to `profile`.
    pub fn follow(&mut self, total: u64, profile: Option<&Path>) -> Result<[Sample; 3]> {
        let first = self.first_record()?;
        let start = self.reach(total / 3, first)?;
        let perf = profile.map(|file| start_perf(self.mirror, file));
        let end = self.reach(total, first)?;
        if let Some(perf) = perf {
            ensure!(perf.exit_status().is_none(), "perf: {}", perf.log_tail());
            perf.interrupt();
        }
        ensure!(
            start.records < total * 2 / 3,
            "the copy was too quick to measure"
        );
        Ok([first, start, end])
    }

    /// The first sample that shows a record.
    fn first_record(&mut self) -> Result<Sample> {
        let start = Instant::now();
        // A late sample is then off by at most a fiftieth.
        self.sample_until(1, |sample| (sample.at - start) / 50)
    }

    /// The first sample with at least `goal` records. Samples grow denser as the goal nears.
    fn reach(&mut self, goal: u64, first: Sample) -> Result<Sample> {
        self.sample_until(goal, |sample| {
            let copied = (sample.records - first.records).max(1);
            let share_left = (goal - sample.records) as f64 / copied as f64;
            // A third of the time that seems to be left, since a mirror speeds up as it warms.
            (sample.at - first.at).mul_f64(share_left.min(1.0) / 3.0)
        })
    }

    fn sample_until(&mut self, goal: u64, pause: impl Fn(Sample) -> Duration) -> Result<Sample> {
        let shortest = SHORTEST_PAUSE + PAUSE_PER_PARTITION * self.partitions as u32;
        let mut sample = self.sample()?;
        let mut last_advance = sample;
        while sample.records < goal {
            thread::sleep(pause(sample).min(LONGEST_PAUSE).max(shortest));
            sample = self.sample()?;
            if sample.records > last_advance.records {
                last_advance = sample;
            }
            ensure!(
                sample.at - last_advance.at < PATIENCE,
                "the mirror stalled at {} records:\n{}",
                sample.records,
                self.mirror.log_tail()
            );
        }
        Ok(sample)
    }

    /// The broker reads its offsets at some point during the request, so the clocks are averaged.
    fn sample(&mut self) -> Result<Sample> {
        self.mirror.assert_running();
        let (start, cpu_before) = (Instant::now(), self.mirror.cpu_time());
        let records = (self.count)()?;
        Ok(Sample {
            at: start + start.elapsed() / 2,
            cpu: (cpu_before + self.mirror.cpu_time()) / 2,
            records,
        })
    }
}

fn start_perf(mirror: &Process, file: &Path) -> Process {
    let mut command = Command::new("perf");
    command.args(["record", "-g", "-p", &mirror.pid().to_string(), "-o"]);
    Process::spawn("perf", command.arg(file))
}
