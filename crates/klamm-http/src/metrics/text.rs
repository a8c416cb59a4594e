//! Prometheus's text format, version 0.0.4, which every scraper reads and `promtool` can check.

use std::fmt::{Display, Write};

use klamm_runtime::status::Histogram;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Escaped, and ready to stand between braces.
#[derive(Debug, Clone, Default)]
pub struct Labels(String);

impl Labels {
    pub fn with(&self, key: &str, value: impl Display) -> Self {
        let mut text = self.0.clone();
        text.extend([if text.is_empty() { "" } else { "," }, key, "=\""]);
        for character in value.to_string().chars() {
            match character {
                '\\' => text.push_str(r"\\"),
                '"' => text.push_str("\\\""),
                '\n' => text.push_str(r"\n"),
                other => text.push(other),
            }
        }
        text.push('"');
        Self(text)
    }
}

/// Each family must be written once, with no two series alike. Names get the prefix `klamm_`.
#[derive(Default)]
pub struct Exposition(String);

impl Exposition {
    /// Adds the suffix `_total`.
    pub fn counter(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, u64)>,
    ) {
        let name = format!("{name}_total");
        self.describe(&name, "counter", help);
        for (labels, value) in series {
            self.sample(&name, &labels, value);
        }
    }

    pub fn gauge(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, f64)>,
    ) {
        self.describe(name, "gauge", help);
        for (labels, value) in series {
            self.sample(name, &labels, value);
        }
    }

    pub fn histogram<'a>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (Labels, &'a Histogram)>,
    ) {
        self.describe(name, "histogram", help);
        let [bucket, sum, count] = ["bucket", "sum", "count"].map(|part| format!("{name}_{part}"));
        for (labels, histogram) in series {
            for (bound, total) in histogram.buckets() {
                let labels = match bound.is_finite() {
                    true => labels.with("le", bound),
                    false => labels.with("le", "+Inf"),
                };
                self.sample(&bucket, &labels, total);
            }
            self.sample(&sum, &labels, histogram.sum_seconds());
            self.sample(&count, &labels, histogram.count());
        }
    }

    pub fn finish(self) -> String {
        self.0
    }

    fn describe(&mut self, name: &str, kind: &str, help: &str) {
        _ = writeln!(
            self.0,
            "# HELP klamm_{name} {help}\n# TYPE klamm_{name} {kind}"
        );
    }

    fn sample(&mut self, name: &str, labels: &Labels, value: impl Display) {
        _ = match labels.0.as_str() {
            "" => writeln!(self.0, "klamm_{name} {value}"),
            labels => writeln!(self.0, "klamm_{name}{{{labels}}} {value}"),
        };
    }
}
