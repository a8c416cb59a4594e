//! A report as tables, which sum up what is too long to list.

use std::collections::BTreeMap;

use klamm_runtime::Secrets;

use super::report::{Finding, Part, Report, Severity};
use crate::table;

/// Of topics, of ACLs, and of each kind of finding but those about keys.
const MOST_ROWS: usize = 20;
const MOST_NAMES: usize = 4;
const MOST_VALUE_CHARS: usize = 72;

struct Tables<'a>(&'a Secrets);

pub fn print(report: &Report, secrets: &Secrets) {
    let tables = Tables(secrets);
    report.parts.iter().for_each(|part| tables.part(part));
    let plugins = report.plugins.iter().map(|plugin| {
        let location = plugin.location.as_deref().unwrap_or("built in");
        [
            format!("{:?}", plugin.kind),
            plugin.class.clone(),
            plugin.version.clone(),
            location.into(),
        ]
    });
    tables.print(["KIND", "PLUGIN", "VERSION", "FROM"], plugins, usize::MAX);
    tables.findings(&report.findings, usize::MAX);
    table::line(&format!(
        "errors: {}, warnings: {}",
        report.errors, report.warnings
    ));
}

impl Tables<'_> {
    fn print<const N: usize>(
        &self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
        most: usize,
    ) {
        let mut rows = rows.into_iter();
        let scrub = |row: [String; N]| row.map(|cell| self.0.scrub(&cell).into_owned()).to_vec();
        let shown = Vec::from_iter(rows.by_ref().take(most).map(scrub));
        if !shown.is_empty() {
            table::print(&header, &shown);
            if let more @ 1.. = rows.count() {
                table::line(&format!("and {more} more rows, which --json lists"));
            }
            table::line("");
        }
    }

    fn part(&self, part: &Part) {
        table::line(&self.0.scrub(&format!("== {} {}", part.kind, part.name)));
        table::line("");
        let settings = part.settings.iter().map(|setting| {
            let origin = match &setting.origin {
                None => "default".into(),
                Some(origin) if origin.line == 0 => "resource".into(),
                Some(origin) if origin.key == setting.key => format!("line {}", origin.line),
                Some(origin) => format!("line {}: {}", origin.line, origin.key),
            };
            [
                setting.scope.into(),
                setting.key.clone(),
                cut(&self.0.scrub(&setting.value)),
                origin,
            ]
        });
        self.print(["OF", "SETTING", "VALUE", "FROM"], settings, usize::MAX);

        let clusters = part.clusters.iter().map(|cluster| {
            let brokers = cluster
                .brokers
                .map_or("unreachable".into(), |count| count.to_string());
            [
                cluster.name.clone(),
                cluster.servers.clone(),
                brokers,
                cluster.id.clone().unwrap_or_default(),
            ]
        });
        self.print(
            ["CLUSTER", "SERVERS", "BROKERS", "ID"],
            clusters,
            usize::MAX,
        );
        let state = part
            .state
            .iter()
            .map(|state| [state.kind.into(), state.name.clone(), state.state.clone()]);
        self.print(["OWN", "NAME", "STATE"], state, usize::MAX);

        let (mirrored, others): (Vec<_>, Vec<_>) =
            part.topics.iter().partition(|topic| topic.mirrored);
        if mirrored.len() <= MOST_ROWS {
            let rows = mirrored.iter().map(|topic| {
                [
                    topic.name.clone(),
                    topic.partitions.to_string(),
                    topic.copy.clone().unwrap_or_default(),
                    topic.reason.clone(),
                ]
            });
            self.print(["MIRRORED", "PARTITIONS", "COPY", "STATE"], rows, MOST_ROWS);
        }
        let summed = if mirrored.len() > MOST_ROWS {
            mirrored
        } else {
            Vec::new()
        };
        for (header, topics) in [
            (["MIRRORED", "STATE"], summed),
            (["NOT MIRRORED", "REASON"], others),
        ] {
            let reasons = grouped(topics.iter().map(|topic| (&topic.reason, &*topic.name)));
            self.print(
                header,
                reasons.map(|(reason, names)| [names, reason.clone()]),
                MOST_ROWS,
            );
        }

        let lacking = part.failover.iter().map(|acl| {
            [
                &acl.principal,
                &acl.host,
                &acl.operation,
                &acl.resource,
                &acl.pattern,
                &acl.name,
            ]
            .map(String::clone)
        });
        self.print(
            [
                "LACKS AFTER FAILOVER",
                "HOST",
                "OPERATION",
                "RESOURCE",
                "PATTERN",
                "NAME",
            ],
            lacking,
            MOST_ROWS,
        );
        if !part.rights.is_empty() {
            let granted = part
                .rights
                .iter()
                .filter(|right| right.granted == Some(true));
            table::line(&format!(
                "rights confirmed: {} of {}",
                granted.count(),
                part.rights.len()
            ));
            table::line("");
        }
        self.findings(&part.findings, MOST_ROWS);
    }

    fn findings(&self, findings: &[Finding], most: usize) {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for finding in findings {
            kinds
                .entry((finding.severity, finding.about))
                .or_default()
                .push(finding);
        }
        for ((severity, about), findings) in kinds {
            let title = if severity == Severity::Error {
                "ERROR"
            } else {
                "WARNING"
            };
            let header = [&*about.to_uppercase(), title];
            let pairs = findings
                .iter()
                .map(|finding| (&finding.message, &*finding.subject));
            if about == "key" {
                self.print(
                    header,
                    pairs.map(|(message, subject)| [subject.into(), message.clone()]),
                    most,
                );
            } else {
                self.print(
                    header,
                    grouped(pairs).map(|(message, names)| [names, message.clone()]),
                    most,
                );
            }
        }
    }
}

/// Each text once, with the first of the names that have it.
fn grouped<'a>(
    pairs: impl Iterator<Item = (&'a String, &'a str)>,
) -> impl Iterator<Item = (&'a String, String)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.for_each(|(text, name)| groups.entry(text).or_default().push(name));
    groups.into_iter().map(|(text, names)| match names.len() {
        ..=MOST_NAMES => (text, names.join(", ")),
        count => (
            text,
            format!("{}, {} and {} more", names[0], names[1], count - 2),
        ),
    })
}

fn cut(value: &str) -> String {
    match value.char_indices().nth(MOST_VALUE_CHARS) {
        Some((end, _)) => format!("{}...", &value[..end]),
        None => value.into(),
    }
}
