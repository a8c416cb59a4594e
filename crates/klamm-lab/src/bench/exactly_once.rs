//! What exactly-once delivery costs: Klamm with and without it, and tuned MM2 with it, on the same backlog.

use anyhow::Result;

use super::Bench;
use super::mirror::Mirror;
use super::report::{Figures, against, print_table};
use super::rig::Run;
use super::workload::{BACKLOG_BYTES, USUAL};

pub const NAME: &str = "exactly-once";
pub const TITLE: &str = "Exactly once, 64 records a batch";

pub const PROPERTIES: &str = "B.exactly.once.source.support=enabled
A.consumer.isolation.level=read_committed
";

/// How much of its at-least-once throughput Klamm should keep.
const SHARE: f64 = 0.8;

pub(super) fn run(bench: &Bench<'_>, mirrors: &[Mirror]) -> Result<()> {
    let modes = mirrors.iter().flat_map(|mirror| match mirror {
        Mirror::Klamm(_) => vec![(mirror, false), (mirror, true)],
        Mirror::TunedMm2 => vec![(mirror, true)],
        Mirror::DefaultMm2 | Mirror::Librdkafka => Vec::new(),
    });
    let mut series = Vec::from_iter(modes.map(|mode| (mode, Vec::new())));
    eprintln!("{TITLE}");
    bench.rig.prepare(USUAL.shape)?;
    let backlog = bench.rig.backlog(USUAL.shape, BACKLOG_BYTES)?;
    for _ in 0..bench.options.runs {
        for ((mirror, exactly_once), runs) in &mut series {
            let run = Run {
                workload: &USUAL,
                mirror,
                backlog: &backlog,
                link: None,
                exactly_once: *exactly_once,
                profile: None,
            };
            runs.push(bench.measure(&run, &format!(", {}", delivery(*exactly_once)))?);
        }
    }

    let rows = series.iter().map(|((mirror, exactly_once), runs)| {
        let figures = Figures::median(runs);
        let usual = series
            .iter()
            .find(|(mode, _)| *exactly_once && *mode == (mirror, false));
        let share = usual.map(|(_, runs)| {
            against(
                figures.megabytes_per_second / Figures::median(runs).megabytes_per_second,
                SHARE,
            )
        });
        format!(
            "{} | {} | {:.3} | {:.1} | {:.0} | {}",
            mirror.label(),
            delivery(*exactly_once),
            figures.cpu_seconds_per_gb,
            figures.megabytes_per_second,
            figures.peak_mib,
            share.unwrap_or_default()
        )
    });
    print_table(
        "Mirror | Delivery | CPU s/GB | MB/s | Peak MiB | Share of at least once (target)",
        rows,
    );
    Ok(())
}

fn delivery(exactly_once: bool) -> &'static str {
    if exactly_once {
        "exactly once"
    } else {
        "at least once"
    }
}
