//! A reading of `/metrics`, and `promtool` as its judge.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::process::Command;

use klamm_testkit::{PATIENCE, ScratchDir, wait_for};

type Labels = BTreeMap<String, String>;

pub struct Scrape {
    text: String,
    /// The type of each family.
    pub families: BTreeMap<String, String>,
    samples: Vec<(String, Labels, f64)>,
}

impl Scrape {
    #[track_caller]
    pub fn parse(text: String) -> Self {
        let types = text
            .lines()
            .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
        let families = types
            .map(|(name, kind)| (name.into(), kind.into()))
            .collect();
        let samples = Vec::from_iter(
            text.lines()
                .filter(|line| !line.starts_with('#'))
                .map(sample),
        );
        let distinct = BTreeSet::from_iter(samples.iter().map(|(name, labels, _)| (name, labels)));
        assert_eq!(
            distinct.len(),
            samples.len(),
            "a series is there twice:\n{text}"
        );
        Self {
            text,
            families,
            samples,
        }
    }

    /// Scrapes until the reading is accepted.
    #[track_caller]
    pub fn when(what: &str, get: impl Fn() -> String, accept: impl Fn(&Self) -> bool) -> Self {
        wait_for(what, PATIENCE, || match Self::parse(get()) {
            scrape if accept(&scrape) => Ok(scrape),
            scrape => Err(scrape.text),
        })
    }

    pub fn series(&self, name: &str) -> impl Iterator<Item = (&Labels, f64)> {
        let own = self.samples.iter().filter(move |(own, ..)| own == name);
        own.map(|(_, labels, value)| (labels, *value))
    }

    /// The sum of the series that have all of `labels`, if there is any.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let matches = |own: &Labels| {
            (labels.iter()).all(|(key, value)| own.get(*key).is_some_and(|own| own == value))
        };
        let own = self.series(name).filter(|(own, _)| matches(own));
        own.map(|(_, value)| value).reduce(|sum, value| sum + value)
    }

    pub fn labels(&self, name: &str) -> BTreeSet<&str> {
        let all = self.series(name).flat_map(|(labels, _)| labels.keys());
        all.map(String::as_str).collect()
    }

    pub fn has_label(&self, key: &str, value: &str) -> bool {
        let mut values = self.samples.iter().filter_map(|(_, own, _)| own.get(key));
        values.any(|own| own == value)
    }

    /// Has `promtool` check the format and the naming conventions.
    #[track_caller]
    pub fn assert_well_formed(&self) {
        let dir = ScratchDir::new("scrape");
        let input = File::open(dir.write("metrics", &self.text)).unwrap();
        promtool(|command| command.args(["check", "metrics"]).stdin(input));
    }
}

fn sample(line: &str) -> (String, Labels, f64) {
    let (series, value) = line.rsplit_once(' ').unwrap();
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = Labels::new();
    while let Some((key, after)) = rest.split_once('=') {
        // The escapes of a label's value are among those of JSON.
        let mut values = serde_json::Deserializer::from_str(after).into_iter::<String>();
        labels.insert(key.into(), values.next().unwrap().unwrap());
        rest = &after[values.byte_offset() + 1..];
    }
    (name.into(), labels, value.parse().unwrap())
}

#[track_caller]
pub fn promtool(prepare: impl FnOnce(&mut Command) -> &mut Command) {
    let output = prepare(&mut Command::new("promtool")).output();
    let output = output.expect("cannot run promtool, which `cargo xtask test` installs");
    let said = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&said)
    );
}
