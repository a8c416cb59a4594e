//! `klamm verify`: compares the clusters of a file's flows, and prints what differs.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use klamm_mirror::verify::{
    Kind, Outcome, PartitionReport, Patience, Progress, Span, Stage, Totals, Verifier, verify,
};
use klamm_runtime::Resources;
use serde_json::json;

use crate::cli::VerifyArgs;
use crate::failure::Failure;
use crate::logging::Console;
use crate::mirror_file::MirrorFile;
use crate::progress::{LOG_INTERVAL, follow};
use crate::table;

const TEMPLATE: &str = "{prefix:>11.bold} [{bar:20}] {wide_msg}";

pub async fn run(args: VerifyArgs, resources: Resources, console: &Console) -> Result<(), Failure> {
    let file = MirrorFile::read(&args.file, &args.secrets, &args.clusters)?;
    let plan = file.flows(&resources, &args.clusters).await?;
    let mut flows = Vec::new();
    for flow in &plan.all {
        let verifier = Verifier::new(flow, &plan.java).await;
        flows.push(verifier.map_err(|error| plan.blame(flow, &error))?);
    }
    let patience = Patience {
        wait: Duration::from_secs(args.wait.into()),
        idle: Duration::from_secs(args.idle.into()),
    };

    let progress = Arc::<Progress>::default();
    let display = tokio::spawn(show(console.bars.clone(), progress.clone()));
    let reports = verify(flows, patience, args.limit, &progress).await;
    display.abort();
    // The bar must be gone before the tables come.
    let _ = display.await;
    let reports = reports.map_err(|error| Failure::Refused(error.to_string()))?;

    let outcomes = reports.iter().map(PartitionReport::outcome);
    let outcome = outcomes.max().unwrap_or(Outcome::Undecided);
    if args.json {
        let report = json!({"result": outcome, "partitions": reports});
        // A closed pipe does not change the verdict.
        let _ = writeln!(io::stdout(), "{report:#}");
    } else {
        print_topics(&reports);
        print_ranges(&reports);
    }
    let count = reports.iter().filter(|it| it.outcome() == outcome).count();
    let share = format!("{count} of {} partitions", reports.len());
    match outcome {
        Outcome::Match if args.json => Ok(()),
        Outcome::Match => {
            table::line("");
            table::line(&format!("The copy matches in {share}."));
            Ok(())
        }
        Outcome::Undecided => Err(Failure::Refused(format!(
            "the mirror was still catching up in {share}; --wait gives it more time"
        ))),
        Outcome::Differ => Err(Failure::Run(format!("the copy differs in {share}"))),
    }
}

fn print_topics(reports: &[PartitionReport]) {
    let topics = reports.chunk_by(|a, b| (&a.flow, &a.topic) == (&b.flow, &b.topic));
    let rows = topics.map(|partitions| {
        let topic = &partitions[0];
        let mut row = vec![
            topic.flow.to_string(),
            topic.topic.to_string(),
            if topic.by_key { "keys" } else { "records" }.into(),
        ];
        let counts: [fn(&Totals) -> u64; 6] = [
            |totals| totals.matched,
            |totals| totals.missing,
            |totals| totals.extra,
            |totals| totals.repeated,
            |totals| totals.different,
            |totals| totals.expired,
        ];
        row.extend(counts.map(|count| {
            let counts = partitions.iter().map(|it| count(&it.totals));
            counts.sum::<u64>().to_string()
        }));
        let absent = partitions.iter().filter(|it| it.target_end.is_none());
        let worst = partitions.iter().map(PartitionReport::outcome).max();
        row.push(match (absent.count(), worst) {
            (0, Some(Outcome::Match)) => "match".into(),
            (0, Some(Outcome::Undecided)) => "undecided".into(),
            (0, _) => "differ".into(),
            (absent, _) => format!(
                "the target lacks {absent} of {} partitions",
                partitions.len()
            ),
        });
        row
    });
    let header = [
        "FLOW",
        "TOPIC",
        "BY",
        "MATCHED",
        "MISSING",
        "EXTRA",
        "REPEATED",
        "DIFFERENT",
        "EXPIRED",
        "RESULT",
    ];
    table::print(&header, &Vec::from_iter(rows));
}

fn print_ranges(reports: &[PartitionReport]) {
    let offsets = |span: Option<Span>| match span {
        None => "-".into(),
        Some(Span { first, last }) if first == last => first.to_string(),
        Some(Span { first, last }) => format!("{first}-{last}"),
    };
    let (mut damage, mut expired) = (Vec::new(), Vec::new());
    for report in reports {
        for range in &report.ranges {
            let (rows, kind) = match range.kind {
                Kind::Missing => (&mut damage, "missing"),
                Kind::Extra => (&mut damage, "extra"),
                Kind::Repeated => (&mut damage, "repeated"),
                Kind::Different => (&mut damage, "different"),
                Kind::Pending => (&mut damage, "pending"),
                Kind::Expired if range.source.is_some() => (&mut expired, "target"),
                Kind::Expired => (&mut expired, "source"),
            };
            rows.push(vec![
                report.flow.to_string(),
                format!("{}-{}", report.topic, report.partition),
                kind.into(),
                range.records.to_string(),
                offsets(range.source),
                offsets(range.target),
            ]);
        }
    }
    for (kind, rows) in [("FOUND", damage), ("EXPIRED ON", expired)] {
        if !rows.is_empty() {
            table::line("");
            let header = ["FLOW", "PARTITION", kind, "RECORDS", "SOURCE", "TARGET"];
            table::print(&header, &rows);
        }
    }
    let unlisted: u64 = reports.iter().map(|report| report.unlisted_ranges).sum();
    if unlisted > 0 {
        table::line("");
        table::line(&format!(
            "Ranges not listed: {unlisted}. --limit lists more."
        ));
    }
}

async fn show(bars: MultiProgress, progress: Arc<Progress>) {
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
    let bar = ProgressBar::new(1).with_style(style.progress_chars("=> "));
    let bar = bars.add(bar.with_prefix("Verifying"));
    let doing = || {
        let stage = progress.stage();
        bar.set_length(stage.partitions.max(1) as u64);
        bar.set_position(stage.partitions_done as u64);
        describe(&stage)
    };
    follow(&bar, LOG_INTERVAL, doing).await;
}

fn describe(stage: &Stage) -> String {
    let doing = match stage {
        Stage { partitions: 0, .. } => return "finding the ends of the logs".into(),
        Stage { waiting: true, .. } => "waiting for the mirror".into(),
        _ if stage.offsets_read >= stage.offsets => "comparing".into(),
        _ => format!("{}% read", stage.offsets_read * 100 / stage.offsets),
    };
    let number = stage.partitions_done + 1;
    format!("{} ({number} of {}): {doing}", stage.name, stage.partitions)
}
