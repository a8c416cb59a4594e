//! The dashboard, the alert rules and the manual, against what a node serves.

use std::collections::{BTreeMap, BTreeSet};

use klamm_testkit::ScratchDir;
use serde_json::{Value, json};

use super::scrape::{Scrape, promtool};
use crate::worker::rig::list;

const RULES_DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/prometheus");
const ALERTS: &str = include_str!("../../../../../deploy/prometheus/alerts.yaml");
const DASHBOARD: &str = include_str!("../../../../../deploy/grafana/klamm.json");
const MANUAL: &str = include_str!("../../../../../docs/metrics.md");

/// Prometheus adds them to every series.
const TARGET_LABELS: [&str; 2] = ["job", "instance"];

/// Each query of the dashboard, with its legend.
fn queries() -> Vec<(String, String)> {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let targets = list(&dashboard["panels"]).flat_map(|panel| list(&panel["targets"]));
    let panels = targets.map(|target| (text(&target["expr"]), text(&target["legendFormat"])));
    let variables = list(&dashboard["templating"]["list"]).filter_map(|variable| {
        let arguments = variable["query"].as_str()?.strip_prefix("label_values(")?;
        let (selector, label) = arguments.strip_suffix(')')?.rsplit_once(", ")?;
        Some((selector.into(), format!("{{{{{label}}}}}")))
    });
    let all = Vec::from_iter(panels.chain(variables));
    assert_eq!(
        all.len(),
        DASHBOARD.matches("\"expr\"").count() + DASHBOARD.matches("label_values").count()
    );
    all
}

fn word(text: &str) -> &str {
    let is_other = |own: char| !own.is_ascii_alphanumeric() && own != '_';
    text.split(is_other).next().unwrap_or_default()
}

/// What follows each `start`, up to `end`.
fn enclosed<'a>(text: &'a str, start: &'a str, end: char) -> impl Iterator<Item = &'a str> {
    (text.split(start).skip(1)).filter_map(move |rest| rest.split(end).next())
}

/// Asserts that each metric in `text` is served, with the labels and literal values that select it. Returns their labels.
fn assert_selectors<'a>(scrape: &'a Scrape, text: &str) -> BTreeSet<&'a str> {
    let mut all = BTreeSet::from(TARGET_LABELS);
    for (at, _) in text.match_indices("klamm_") {
        let name = word(&text[at..]);
        let is_served = scrape
            .sum(name, &[])
            .or(scrape.sum(&format!("{name}_count"), &[]));
        assert!(is_served.is_some(), "{name} is not served");
        let labels = scrape.labels(name);
        let selector = text[at + name.len()..].strip_prefix('{');
        let selector = selector.and_then(|rest| rest.split('}').next());
        for matcher in selector
            .into_iter()
            .flat_map(|all| all.split(','))
            .map(str::trim)
        {
            let key = word(matcher);
            assert!(labels.contains(key), "{name} has no label {key}");
            let test = matcher[key.len()..].trim_start_matches('!');
            if let Some(value) = test.strip_prefix("=\"") {
                let value = value.trim_end_matches('"');
                assert!(scrape.has_label(key, value), "nothing has {key}={value}");
            }
        }
        all.extend(labels);
    }
    all
}

fn assert_query<'a>(scrape: &Scrape, query: &'a str, shown: impl Iterator<Item = &'a str>) {
    let labels = assert_selectors(scrape, query);
    let groups = ["by (", "on (", "ignoring (", "without ("].into_iter();
    let groups = groups.flat_map(|start| enclosed(query, start, ')'));
    for label in groups.flat_map(|group| group.split(',')).chain(shown) {
        assert!(labels.contains(label.trim()), "no label {label} in {query}");
    }
}

/// `scrape` must have a series of every metric.
pub fn assert_matches(scrape: &Scrape) {
    for (query, legend) in &queries() {
        assert_query(scrape, query, enclosed(legend, "{{", '}'));
    }
    let rules = Vec::from_iter(ALERTS.split("- alert:").skip(1));
    assert_eq!(rules.len(), ALERTS.matches("expr:").count());
    for rule in rules {
        assert_query(scrape, rule, enclosed(rule, "$labels.", ' '));
    }
    assert_selectors(scrape, MANUAL);

    let rows = MANUAL.lines().filter(|line| line.starts_with("| `klamm_"));
    let described = BTreeMap::from_iter(rows.map(|row| {
        let cells = Vec::from_iter(row.split('|').map(|cell| cell.trim_matches([' ', '`'])));
        let labels = cells[3].split("`, `").filter(|label| !label.is_empty());
        (cells[1], (cells[2], BTreeSet::from_iter(labels)))
    }));
    for (name, kind) in &scrape.families {
        let mut labels = &scrape.labels(name) | &scrape.labels(&format!("{name}_count"));
        labels.retain(|label| !["flow", "connector"].contains(label));
        let expected = (kind.as_str(), labels);
        assert_eq!(
            described.get(name.as_str()),
            Some(&expected),
            "the manual's row for {name}"
        );
    }
}

#[test]
fn promtool_accepts_the_rules_their_tests_and_the_queries_of_the_dashboard() {
    for arguments in [
        ["check", "rules", "alerts.yaml"],
        ["test", "rules", "alerts.test.yaml"],
    ] {
        promtool(|command| command.current_dir(RULES_DIR).args(arguments));
    }
    let rules = queries().into_iter().enumerate().map(|(index, (query, _))| {
        json!({"record": format!("query{index}"), "expr": query.replace("$__rate_interval", "1m")})
    });
    let rules = json!({"groups": [{"name": "dashboard", "rules": Value::from_iter(rules)}]});
    let dir = ScratchDir::new("dashboard");
    let file = dir.write("queries.yaml", rules.to_string());
    promtool(|command| command.args(["check", "rules"]).arg(file));
}
