//! Follows a mirror's progress on the target, at little cost to the cores that they share.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_testkit::{PATIENCE, Process};

use crate::wire::Wire;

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
    pub wire: Wire,
    pub partitions: usize,
    pub mirror: &'a Process,
}

impl Meter<'_> {
    /// The first sample that shows a record.
    pub fn first_record(&mut self) -> Result<Sample> {
        let start = Instant::now();
        // A late sample is then off by at most a fiftieth.
        self.sample_until(1, |sample| (sample.at - start) / 50)
    }

    /// The first sample with at least `goal` records. Samples grow denser as the goal nears.
    pub fn reach(&mut self, goal: u64, first: Sample) -> Result<Sample> {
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
        let records = self.wire.count_records(self.partitions)?;
        Ok(Sample {
            at: start + start.elapsed() / 2,
            cpu: (cpu_before + self.mirror.cpu_time()) / 2,
            records,
        })
    }
}
