//! Checking one partition: reading both sides, and waiting for a mirror that is behind.

use std::time::Duration;

use klamm_kafka::TopicPartition;
use tokio::time::{Instant, sleep};

use super::align::Aligner;
use super::cluster::{Cluster, End, Reading};
use super::digest::Log;
use super::keyed::Keyed;
use super::report::{Findings, Kind, Room};
use super::{Error, Patience, Progress};

const POLL: Duration = Duration::from_millis(250);
/// The fewest records to read at once of what the target got after the start.
const STRIDE: u64 = 1 << 16;

/// A partition and its copy, as they were at the start.
pub(super) struct Pair {
    pub names: [TopicPartition; 2],
    pub ends: [Option<End>; 2],
    pub by_key: bool,
    pub target_retains_from: i64,
    pub captured: Instant,
}

pub(super) struct Comparison<'a> {
    clusters: &'a mut [Cluster; 2],
    progress: &'a Progress,
    patience: Patience,
    source: Reading,
    target: Reading,
    captured: Instant,
    /// When the target was last seen to have grown.
    moved: Option<Instant>,
    /// Whether the target's end was taken after the deadline, and so is the last.
    late: bool,
}

impl<'a> Comparison<'a> {
    /// Reads both sides up to their captured ends.
    pub async fn read(
        clusters: &'a mut [Cluster; 2],
        pair: &Pair,
        patience: Patience,
        progress: &'a Progress,
    ) -> Result<Self, Error> {
        let read = async |cluster: &mut Cluster, side: usize| {
            let opened = cluster.open(&pair.names[side], pair.ends[side], pair.by_key);
            let mut reading = opened.await?;
            progress.expect(reading.log.end - reading.log.start);
            cluster.read(&mut reading, u64::MAX, progress).await?;
            Ok::<_, Error>(reading)
        };
        let [from, to] = &mut *clusters;
        let (source, mut target) = tokio::try_join!(read(from, 0), read(to, 1))?;
        target.log.retains_from = pair.target_retains_from;
        Ok(Self {
            clusters,
            progress,
            patience,
            source,
            target,
            captured: pair.captured,
            moved: None,
            late: false,
        })
    }

    /// The findings, and the target's end if it has the partition.
    pub async fn compare(mut self, room: Room) -> Result<(Findings, Option<i64>), Error> {
        // A partition without records may be about to be created too.
        while self.target.end.is_none() && self.wait().await? {}
        let findings = match self.source.by_key {
            true => self.by_key(room).await?,
            false => self.in_order(room).await?,
        };
        Ok((findings, self.target.end.map(|_| self.target.log.end)))
    }

    async fn in_order(&mut self, room: Room) -> Result<Findings, Error> {
        let mut aligner = Aligner::new(room);
        aligner.advance(self.logs())?;
        loop {
            let outstanding = aligner.outstanding(&self.source.log);
            if outstanding == 0 || !self.read_target(outstanding.max(STRIDE)).await? {
                break;
            }
            if aligner.follow(self.logs())? {
                self.read_source().await?;
                aligner.advance(self.logs())?;
            }
        }
        let rest = match self.is_moving() {
            true => Kind::Pending,
            false => Kind::Missing,
        };
        Ok(aligner.finish(self.logs(), rest)?)
    }

    async fn by_key(&mut self, room: Room) -> Result<Findings, Error> {
        loop {
            // A newer value may be the reason why an older one is gone.
            self.read_source().await?;
            let keyed = Keyed::compare(self.logs())?;
            let more = match keyed.is_behind() {
                true => self.read_target(u64::MAX).await?,
                false => false,
            };
            if !more {
                return Ok(keyed.finish(self.logs(), self.is_moving(), room)?);
            }
        }
    }

    fn logs(&self) -> [&Log; 2] {
        [&self.source.log, &self.target.log]
    }

    /// Reads on to the source's present end, which takes in the original of all that was read of the target.
    async fn read_source(&mut self) -> Result<(), Error> {
        let cluster = &mut self.clusters[0];
        cluster.extend(&mut self.source).await?;
        cluster
            .read(&mut self.source, u64::MAX, self.progress)
            .await
    }

    /// Reads on in the target. Returns false if no more is to be expected.
    async fn read_target(&mut self, most: u64) -> Result<bool, Error> {
        let unread = (self.target.end).is_some_and(|end| self.target.next < end.offset);
        if !unread && !self.wait().await? {
            return Ok(false);
        }
        let read = self.clusters[1].read(&mut self.target, most, self.progress);
        read.await.map(|()| true)
    }

    /// Waits for the target to grow, and says whether it has.
    async fn wait(&mut self) -> Result<bool, Error> {
        if self.moved.is_some() && !self.late {
            sleep(POLL).await;
        }
        while !self.late {
            let now = Instant::now();
            self.late = now >= self.captured + self.patience.wait;
            if self.clusters[1].extend(&mut self.target).await? {
                self.moved = Some(Instant::now());
                return Ok(true);
            }
            if self.late || now >= self.moved.unwrap_or(self.captured) + self.patience.idle {
                self.moved = self.moved.filter(|at| now < *at + self.patience.idle);
                break;
            }
            self.progress.wait();
            sleep(POLL).await;
        }
        Ok(false)
    }

    /// Whether the deadline cut off a copy that was still growing.
    fn is_moving(&self) -> bool {
        self.late && self.moved.is_some()
    }
}
