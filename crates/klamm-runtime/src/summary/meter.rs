//! The throughput of each connector on this worker.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Rate;
use crate::lock;
use crate::supervisor::Homes;

const INTERVAL: Duration = Duration::from_secs(2);
/// A rate is the average between the first and the last of this many.
const SAMPLES: usize = 3;

/// The records and bytes of each connector so far.
type Counts = BTreeMap<Arc<str>, (u64, u64)>;

#[derive(Default)]
pub(crate) struct Meter(Mutex<VecDeque<(Instant, Counts)>>);

impl Meter {
    pub async fn run(&self, homes: &Homes) -> Infallible {
        loop {
            self.note(Instant::now(), homes.counts());
            sleep(INTERVAL).await;
        }
    }

    fn note(&self, at: Instant, counts: Counts) {
        let mut samples = lock(&self.0);
        if samples.len() == SAMPLES {
            samples.pop_front();
        }
        samples.push_back((at, counts));
    }

    pub fn rate(&self, connector: &str) -> Rate {
        let samples = lock(&self.0);
        let Some(((from, first), (to, last))) = samples.front().zip(samples.back()) else {
            return Rate::default();
        };
        let [first, last] = [first, last].map(|own| own.get(connector).copied().unwrap_or((0, 0)));
        // Rounded up, so that a trickle does not pass for a standstill.
        let millis = ((*to - *from).as_millis() as u64).max(1);
        let rate = |from, to: u64| (to.saturating_sub(from) * 1000).div_ceil(millis);
        Rate {
            records_per_second: rate(first.0, last.0),
            bytes_per_second: rate(first.1, last.1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_covers_the_latest_samples() {
        let (meter, start) = (Meter::default(), Instant::now());
        let mut rates = Vec::new();
        for (turn, records) in (0..).zip([0, 400, 401, 401, 401]) {
            let counts = [("c".into(), (records, records * 10))];
            meter.note(start + INTERVAL * turn, counts.into());
            rates.push(meter.rate("c").records_per_second);
        }
        assert_eq!(rates, [0, 200, 101, 1, 0]);
    }
}
