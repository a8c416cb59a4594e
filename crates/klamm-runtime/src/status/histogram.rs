//! Durations, counted in fixed buckets.

#[derive(Debug, Clone, Default)]
pub struct Histogram {
    /// The last holds what is above every bound.
    counts: [u64; Self::BOUNDS_MS.len() + 1],
    sum_ms: f64,
}

impl Histogram {
    const BOUNDS_MS: [u64; 15] = [
        5, 10, 25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 30_000, 60_000, 300_000,
        3_600_000,
    ];

    pub fn observe(&mut self, millis: u64, times: u64) {
        self.counts[Self::BOUNDS_MS.partition_point(|bound| *bound < millis)] += times;
        self.sum_ms += millis as f64 * times as f64;
    }

    /// Each bound in seconds, the last of them infinite, and how many durations were at most that.
    pub fn buckets(&self) -> impl Iterator<Item = (f64, u64)> {
        let bounds = Self::BOUNDS_MS.map(|millis| millis as f64 / 1e3);
        let totals = self.counts.iter().scan(0, |total, count| {
            *total += count;
            Some(*total)
        });
        bounds.into_iter().chain([f64::INFINITY]).zip(totals)
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn sum_seconds(&self) -> f64 {
        self.sum_ms / 1e3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_holds_all_up_to_and_including_its_bound() {
        let mut histogram = Histogram::default();
        histogram.observe(5, 2);
        histogram.observe(6, 1);
        histogram.observe(4_000_000, 4);
        let buckets = Vec::from_iter(histogram.buckets());
        assert_eq!(buckets[..2], [(0.005, 2), (0.01, 3)]);
        assert_eq!(buckets[14..], [(3600.0, 3), (f64::INFINITY, 7)]);
        assert_eq!(histogram.count(), 7);
        assert_eq!(histogram.sum_seconds(), 16_000.016);
    }
}
