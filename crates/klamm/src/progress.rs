//! How far the flows have come: a bar on a terminal, and otherwise a line in the log now and then.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use indicatif::{
    DecimalBytes, HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressFinish,
    ProgressStyle,
};
use klamm_runtime::Control;
use tracing::info;

const DRAW_INTERVAL: Duration = Duration::from_millis(200);
pub const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// Rates are averages over about this long.
const WINDOW: Duration = Duration::from_secs(5);
const TEMPLATE: &str = "{prefix:>11.bold} [{bar:20}] {percent:>3}% {wide_msg}";

/// Shows what a command is `doing`: on its bar, or without a terminal in the log. Runs until it is dropped.
pub async fn follow(
    bar: &ProgressBar,
    log_interval: Duration,
    doing: impl Fn() -> String,
) -> Infallible {
    loop {
        if bar.is_hidden() {
            tokio::time::sleep(log_interval).await;
            info!("{}", doing());
        } else {
            tokio::time::sleep(DRAW_INTERVAL).await;
            bar.set_message(doing());
        }
    }
}

#[derive(Debug, Clone, Copy)]
struct Sample {
    at: Instant,
    records: u64,
    bytes: u64,
    /// The sum of the offsets that are settled, which changes with anything but heartbeats.
    positions: i64,
    lag: u64,
    /// Of the partition that is furthest behind.
    lag_seconds: u64,
    held: usize,
    /// Whether the end of any partition is known.
    connected: bool,
}

impl Sample {
    fn take(workers: &[Control]) -> Self {
        let mut sample = Self {
            at: Instant::now(),
            records: 0,
            bytes: 0,
            positions: 0,
            lag: 0,
            lag_seconds: 0,
            held: 0,
            connected: false,
        };
        let connectors = workers.iter().flat_map(|worker| worker.status().connectors);
        for connector in connectors.filter(|connector| connector.off_switch.is_none()) {
            sample.records += connector.totals.copied_records;
            sample.bytes += connector.totals.bytes();
            let is_beat = |source: &str| source.rsplit('.').next() == Some("heartbeats-0");
            let data = connector.routes().filter(|route| !is_beat(&route.source));
            let offsets = data.filter_map(|route| route.next_offset);
            sample.positions = offsets.fold(sample.positions, i64::wrapping_add);
            sample.lag += connector.lag();
            let ages = connector.routes().filter_map(|route| route.lag_seconds);
            sample.lag_seconds = ages.fold(sample.lag_seconds, |most, age| most.max(age as u64));
            sample.held += connector.routes().filter(|route| route.is_held()).count();
            sample.connected |= connector.routes().any(|route| route.end_offset.is_some());
        }
        sample
    }

    /// Rate, lag and time left, as of `self` and measured since `earlier`.
    fn describe(&self, earlier: &Self) -> String {
        let seconds = (self.at - earlier.at).as_secs_f64().max(1e-3);
        let rate = DecimalBytes(((self.bytes - earlier.bytes) as f64 / seconds) as u64);
        // New records lengthen the wait, so it follows from how fast the lag shrinks.
        let gained = if earlier.connected {
            earlier.lag.saturating_sub(self.lag)
        } else {
            self.records - earlier.records
        };
        let left = match Duration::try_from_secs_f64(self.lag as f64 * seconds / gained as f64) {
            _ if self.lag == 0 => String::new(),
            Ok(left) => format!(", {:#} left", HumanDuration(left)),
            Err(_) => ", ? left".into(),
        };
        let held = if self.held > 0 {
            format!(", {} held", self.held)
        } else {
            String::new()
        };
        let behind = match self.lag_seconds {
            0 => String::new(),
            age => format!(", {:#} behind", HumanDuration(Duration::from_secs(age))),
        };
        format!("{rate}/s, lag {}{left}{held}{behind}", HumanCount(self.lag))
    }
}

/// Runs until it is dropped.
pub async fn show(bars: &MultiProgress, workers: &[Control]) -> Infallible {
    if bars.is_hidden() || !workers.iter().any(Control::is_essential) {
        log(workers).await
    } else {
        draw(bars, workers).await
    }
}

/// A mirror that is idle but for heartbeats logs nothing.
async fn log(workers: &[Control]) -> Infallible {
    let mut earlier = Sample::take(workers);
    loop {
        tokio::time::sleep(LOG_INTERVAL).await;
        let now = Sample::take(workers);
        let has_copied = now.records > earlier.records && now.positions != earlier.positions;
        if has_copied || now.lag > 0 {
            info!(
                copied = now.records,
                lag = now.lag,
                "copying at {}",
                now.describe(&earlier)
            );
        }
        earlier = now;
    }
}

async fn draw(bars: &MultiProgress, workers: &[Control]) -> Infallible {
    let style = ProgressStyle::with_template(TEMPLATE)
        .expect("the template is valid")
        .progress_chars("=> ");
    let bar = bars.add(
        ProgressBar::new(1)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear),
    );
    let mut samples = VecDeque::from([Sample::take(workers)]);
    // The records that had been copied when the mirror was last caught up.
    let mut base = 0;
    loop {
        tokio::time::sleep(DRAW_INTERVAL).await;
        let now = Sample::take(workers);
        samples.retain(|sample| {
            now.at - sample.at <= WINDOW
                && (sample.connected || !now.connected || now.at - sample.at < 2 * DRAW_INTERVAL)
        });
        samples.push_back(now);
        let (state, done) = match now.lag {
            _ if !now.connected => ("waiting", 0),
            0 => {
                base = now.records;
                ("caught up", 1)
            }
            _ => ("catching up", now.records - base),
        };
        bar.set_length((done + now.lag).max(1));
        bar.set_position(done);
        bar.set_prefix(state);
        bar.set_message(now.describe(&samples[0]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_follows_the_shrinking_lag() {
        let earlier = Sample {
            at: Instant::now(),
            records: 0,
            bytes: 0,
            positions: 0,
            lag: 9_000,
            lag_seconds: 0,
            held: 0,
            connected: true,
        };
        let at = earlier.at + Duration::from_secs(2);
        let now = Sample {
            at,
            records: 5_000,
            bytes: 4_000_000,
            lag: 8_000,
            ..earlier
        };
        assert_eq!(now.describe(&earlier), "2.00 MB/s, lag 8,000, 16s left");
        assert_eq!(
            Sample {
                lag: 9_500,
                lag_seconds: 180,
                held: 2,
                ..now
            }
            .describe(&earlier),
            "2.00 MB/s, lag 9,500, ? left, 2 held, 3m behind"
        );
        assert_eq!(
            Sample { lag: 0, ..now }.describe(&earlier),
            "2.00 MB/s, lag 0"
        );
    }
}
