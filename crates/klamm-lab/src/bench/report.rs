//! The benchmark's results as Markdown.

use std::fmt;

use super::mirror::Mirror;
use super::workload::{
    BACKLOG_BYTES, Goal, MEMORY_LIMIT_MIB, SHARE_OF_UNDELAYED, TIMES_FLOOR, TIMES_LESS_MEMORY,
    TIMES_SOONER, Workload,
};
use crate::feed::Shape;

/// What one run measured. Rates count uncompressed values.
#[derive(Clone, Copy)]
pub struct Figures {
    pub cpu_seconds_per_gb: f64,
    pub megabytes_per_second: f64,
    pub peak_mib: f64,
    pub first_record_seconds: f64,
    pub passed_megabytes: f64,
    pub rebuilt_megabytes: f64,
}

impl Figures {
    /// The median of each figure on its own.
    pub fn median(runs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(figure).collect());
        Self {
            cpu_seconds_per_gb: of(|run| run.cpu_seconds_per_gb),
            megabytes_per_second: of(|run| run.megabytes_per_second),
            peak_mib: of(|run| run.peak_mib),
            first_record_seconds: of(|run| run.first_record_seconds),
            passed_megabytes: of(|run| run.passed_megabytes),
            rebuilt_megabytes: of(|run| run.rebuilt_megabytes),
        }
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.3} CPU s/GB, {:.1} MB/s, {:.0} MiB, first record after {:.2} s",
            self.cpu_seconds_per_gb,
            self.megabytes_per_second,
            self.peak_mib,
            self.first_record_seconds
        )
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

/// One mirror's medians on one workload.
pub struct Entry {
    pub mirror: Mirror,
    pub figures: Figures,
    /// The same through the same proxy with no delay.
    pub undelayed: Option<Figures>,
}

pub struct Outcome {
    pub workload: &'static Workload,
    /// Bytes of values for each byte on the wire.
    pub compression: f64,
    pub floor_cpu_seconds_per_gb: f64,
    pub entries: Vec<Entry>,
}

impl Outcome {
    fn figure_rows(&self) -> Vec<String> {
        let title = self.workload.title;
        let mut rows = Vec::new();
        for entry in &self.entries {
            let mut label = entry.mirror.label().to_owned();
            let backlog = self.workload.default_backlog_bytes;
            if entry.mirror == Mirror::DefaultMm2 && backlog < BACKLOG_BYTES {
                label += &format!(" (backlog of only {} MB)", backlog / 1_000_000);
            }
            let figures = entry.figures;
            let batches = match entry.mirror {
                Mirror::Klamm(_) => format!(
                    "{:.2} | {:.0} / {:.0}",
                    figures.cpu_seconds_per_gb * self.compression,
                    figures.passed_megabytes,
                    figures.rebuilt_megabytes
                ),
                _ => " | ".to_owned(),
            };
            rows.push(format!(
                "{title} | {label} | {:.3} | {:.1} | {:.0} | {:.2} | {batches}",
                figures.cpu_seconds_per_gb,
                figures.megabytes_per_second,
                figures.peak_mib,
                figures.first_record_seconds,
            ));
        }
        let floor = self.floor_cpu_seconds_per_gb;
        let on_wire = floor * self.compression;
        rows.push(format!(
            "{title} | Floor | {floor:.3} | | | | {on_wire:.2} | "
        ));
        rows
    }

    fn target_rows(&self) -> Vec<String> {
        let tuned = self.entries.iter().find(|e| e.mirror == Mirror::TunedMm2);
        let (Goal::Peer { cpu, throughput }, Some(tuned)) = (self.workload.goal, tuned) else {
            return Vec::new();
        };
        let row = |entry: &Entry| {
            let (ours, theirs) = (entry.figures, tuned.figures);
            let sooner = theirs.first_record_seconds / ours.first_record_seconds;
            let fits = verdict(ours.peak_mib < MEMORY_LIMIT_MIB);
            let cells = [
                self.workload.title.to_owned(),
                entry.mirror.label().to_owned(),
                against(theirs.cpu_seconds_per_gb / ours.cpu_seconds_per_gb, cpu),
                against(
                    ours.megabytes_per_second / theirs.megabytes_per_second,
                    throughput,
                ),
                format!("{:.0} ({MEMORY_LIMIT_MIB}, {fits})", ours.peak_mib),
                against(theirs.peak_mib / ours.peak_mib, TIMES_LESS_MEMORY),
                if self.workload.shape.partitions == Shape::USUAL.partitions {
                    against(sooner, TIMES_SOONER)
                } else {
                    format!("{sooner:.2}")
                },
            ];
            cells.join(" | ")
        };
        let entries = self.entries.iter();
        let builds = entries.filter(|entry| matches!(entry.mirror, Mirror::Klamm(_)));
        builds.map(row).collect()
    }

    fn native_rows(&self) -> Vec<String> {
        let relay = self.entries.iter().find(|e| e.mirror == Mirror::Librdkafka);
        let row = |entry: &Entry| {
            let (build, ours) = (entry.mirror.build()?, entry.figures);
            let peer = relay.map(
                |Entry {
                     figures: theirs, ..
                 }| {
                    let cpu = theirs.cpu_seconds_per_gb / ours.cpu_seconds_per_gb;
                    let throughput = ours.megabytes_per_second / theirs.megabytes_per_second;
                    [cpu, throughput, theirs.peak_mib / ours.peak_mib].map(|own| against(own, 1.0))
                },
            );
            let times_floor = ours.cpu_seconds_per_gb / self.floor_cpu_seconds_per_gb;
            let is_passed =
                ours.rebuilt_megabytes < ours.passed_megabytes / 100.0 && !self.workload.tls;
            let floor = match is_passed {
                true => format!(
                    "{times_floor:.2} ({TIMES_FLOOR}, {})",
                    verdict(times_floor <= TIMES_FLOOR)
                ),
                false => format!("{times_floor:.2}"),
            };
            let peer = peer.unwrap_or_default().join(" | ");
            Some(format!(
                "{} | {} | {peer} | {floor}",
                self.workload.title, build.label
            ))
        };
        self.entries.iter().filter_map(row).collect()
    }

    fn distance_rows(&self) -> Vec<String> {
        let row = |entry: &Entry| {
            let far = entry.figures.megabytes_per_second;
            let near = entry.undelayed?.megabytes_per_second;
            Some(format!(
                "{} | {} | {far:.1} | {near:.1} | {}",
                self.workload.title,
                entry.mirror.label(),
                against(far / near, SHARE_OF_UNDELAYED)
            ))
        };
        self.entries.iter().filter_map(row).collect()
    }
}

pub fn against(ratio: f64, target: f64) -> String {
    format!("{ratio:.2} ({target}, {})", verdict(ratio >= target))
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}

pub fn print(outcomes: &[Outcome], runs: u32) {
    println!(
        "\nValues are JSON of 1 KiB in 12 partitions, with lz4, unless stated. Each backlog holds \
         {} MB of them.\nCPU and throughput count uncompressed values, over the backlog's last two \
         thirds.\nRuns behind each median: {runs}. Default MM2 runs once. Every copy was checked \
         with librdkafka.\nThe floor relays the same bytes between two sockets.",
        BACKLOG_BYTES / 1_000_000
    );
    print_table(
        "Workload | Mirror | CPU s/GB | MB/s | Peak MiB | First record, s \
         | CPU s/GB on the wire | MB passed / rebuilt",
        outcomes.iter().flat_map(Outcome::figure_rows),
    );
    print_table(
        "Against tuned MM2 (target) | Mirror | Times less CPU | Times the throughput | Peak MiB \
         | Times less memory | First record, times sooner",
        outcomes.iter().flat_map(Outcome::target_rows),
    );
    print_table(
        "Against librdkafka and the floor (target) | Mirror | Times less CPU | Times the throughput \
         | Times less memory | Times the floor's CPU",
        outcomes.iter().flat_map(Outcome::native_rows),
    );
    print_table(
        "Against no delay (target) | Mirror | MB/s | MB/s with no delay | Share",
        outcomes.iter().flat_map(Outcome::distance_rows),
    );
}

pub fn print_table(header: &str, rows: impl Iterator<Item = String>) {
    let mut rows = rows.peekable();
    if rows.peek().is_some() {
        println!("\n| {header} |");
        println!("|{}", "---|".repeat(header.split('|').count()));
        rows.for_each(|row| println!("| {row} |"));
    }
}
