//! `klamm failover`: moves consumer groups between two clusters of a file, and prints what became of each.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressFinish};
use klamm_mirror::Flow;
use klamm_mirror::checkpoint::GroupFilter;
use klamm_mirror::failover::{
    Action, Failover, Group, Link, Options, Outcome, Partition, Progress, Report,
};
use klamm_runtime::Resources;

use crate::cli::FailoverArgs;
use crate::failure::Failure;
use crate::logging::Console;
use crate::mirror_file::MirrorFile;
use crate::progress::follow;
use crate::table;

const LOG_INTERVAL: Duration = Duration::from_secs(3);
const WAIT_SECONDS: u32 = 300;

pub async fn run(
    args: FailoverArgs,
    resources: Resources,
    console: &Console,
) -> Result<(), Failure> {
    let groups = args.groups.as_deref().map(GroupFilter::of).transpose();
    let wait = args
        .wait
        .unwrap_or(if args.dry_run { 0 } else { WAIT_SECONDS });
    let options = Options {
        groups: groups.map_err(|error| Failure::Refused(format!("--groups: {error}")))?,
        dry_run: args.dry_run,
        force: args.force,
        partial: args.partial,
        wait: Duration::from_secs(wait.into()),
    };
    let file = MirrorFile::read(&args.file, &args.secrets, &[])?;
    let plan = file.flows(&resources, &[]).await?;
    let flows = Vec::from_iter(plan.all.iter().map(|flow| [&*flow.source, &*flow.target]));
    let [from, to] = direction(&flows, args.from.as_deref(), args.to.as_deref())?;
    let link = async |source: &str, target: &str| {
        let is_it = |flow: &&Flow| flow.source == source && flow.target == target;
        let Some(flow) = plan.all.iter().find(is_it) else {
            return Ok(None);
        };
        let link = Link::new(flow, &plan.java).await;
        link.map(Some).map_err(|error| plan.blame(flow, &error))
    };
    let (along, against) = (link(from, to).await?, link(to, from).await?);
    let failover = Failover::new([from, to], along, against, options);
    let failover = failover.expect("the direction is that of a flow, or its reverse");

    let progress = Progress::default();
    let report = tokio::select! {
        report = failover.run(&progress) => report,
        never = show(&console.bars, &progress) => match never {},
    };
    let report = report.map_err(|error| Failure::Refused(error.to_string()))?;
    if args.json {
        let json = serde_json::to_string_pretty(&report).expect("a report is plain data");
        // A closed pipe does not change what was done.
        let _ = writeln!(io::stdout(), "{json}");
    } else if !report.groups.is_empty() {
        print(&report, &args);
    }
    conclude(&report, &args)
}

/// The clusters that the groups leave and go to. A flow's own direction comes before its reverse.
fn direction<'a>(
    flows: &[[&'a str; 2]],
    from: Option<&str>,
    to: Option<&str>,
) -> Result<[&'a str; 2], Failure> {
    let fits = |[source, target]: &[&str; 2]| {
        from.is_none_or(|from| from == *source) && to.is_none_or(|to| to == *target)
    };
    let mut fitting = BTreeSet::from_iter(flows.iter().copied().filter(fits));
    if fitting.is_empty() {
        fitting.extend(
            flows
                .iter()
                .map(|[source, target]| [*target, *source])
                .filter(fits),
        );
    }
    let names = Vec::from_iter(flows.iter().map(|flow| flow.join("->"))).join(", ");
    match Vec::from_iter(fitting)[..] {
        [only] => Ok(only),
        [] => Err(Failure::Refused(format!(
            "no flow fits --from and --to in either direction; the file has {names}"
        ))),
        _ => Err(Failure::Refused(format!(
            "the file has the flows {names}; say with --from and --to where the groups go"
        ))),
    }
}

fn conclude(report: &Report, args: &FailoverArgs) -> Result<(), Failure> {
    let (all, from) = (report.groups.len(), &report.from);
    let refused = report.groups.iter().filter(|group| !group.moves()).count();
    let verb = if args.dry_run {
        "would not be"
    } else {
        "were not"
    };
    let mut failures = report.problems.clone();
    failures.extend((refused > 0).then(|| format!("{refused} of {all} groups {verb} moved")));
    match (failures.is_empty(), all) {
        (false, _) => Err(Failure::Run(failures.join("; "))),
        (true, 0) => Err(Failure::Refused(match args.force {
            true => format!("no selected group of {from} has a checkpoint"),
            false => format!("no selected group on {from} has an offset in a mirrored topic"),
        })),
        _ => Ok(()),
    }
}

fn print(report: &Report, args: &FailoverArgs) {
    let (on_origin, on_destination) = (format!("ON {}", report.from), format!("ON {}", report.to));
    let gap = if args.force {
        "CHECKPOINT AGE"
    } else {
        "NOT MIRRORED"
    };
    let header = [
        "GROUP",
        "PARTITION",
        &on_origin,
        gap,
        "TO",
        &on_destination,
        "TRANSLATED",
        "ACTION",
    ];
    let rows = report
        .groups
        .iter()
        .flat_map(|group| (group.partitions.iter()).map(|own| partition_row(group, own)));
    table::print(&header, &Vec::from_iter(rows));
    table::line("");
    let rows = report
        .groups
        .iter()
        .map(|group| vec![group.name.to_string(), result(group)]);
    table::print(&["GROUP", "RESULT"], &Vec::from_iter(rows));
    if args.dry_run {
        table::line("");
        table::line("This was a dry run. Nothing was committed.");
    }
}

fn partition_row(group: &Group, own: &Partition) -> Vec<String> {
    let number = |offset: Option<i64>| offset.map_or("-".into(), |offset| offset.to_string());
    let age = |ms: i64| format!("{:#}", HumanDuration(Duration::from_millis(ms as u64)));
    let is_inexact = own.translated.is_some() && !own.exact;
    vec![
        group.name.to_string(),
        format!("{}-{}", own.topic, own.partition),
        own.offset.to_string(),
        (own.checkpoint_age_ms).map_or(own.unmirrored.to_string(), age),
        format!("{}-{}", own.to_topic, own.partition),
        number(own.found),
        number(own.translated) + if is_inexact { " (inexact)" } else { "" },
        match (own.action, &own.problem) {
            (_, Some(problem)) => format!("none: {problem}"),
            (Action::Commit, _) => "commit".into(),
            (Action::Keep, _) if own.found > own.translated => "keep, it is ahead".into(),
            (Action::Keep, _) => "keep".into(),
            (Action::None, _) => "none".into(),
        },
    ]
}

fn result(group: &Group) -> String {
    if let Some(reason) = &group.reason {
        return format!("not moved: {reason}");
    }
    let count = |is: fn(&Partition) -> bool| group.partitions.iter().filter(|own| is(own)).count();
    let mut text = match group.outcome {
        Outcome::Moved => "moved",
        _ => "would be moved",
    }
    .to_owned();
    text += &match count(|own| own.translated.is_some() && !own.exact) {
        0 => ", exactly".into(),
        inexact => format!(", inexactly in {inexact} of its partitions"),
    };
    let ahead = count(|own| own.translated.is_some() && own.found > own.translated);
    if ahead > 0 {
        text += &format!("; it stays further ahead in {ahead} of its partitions");
    }
    let lost = count(Partition::loses_records);
    if lost > 0 {
        text += &format!("; it leaves records unread in {lost} of its partitions");
    }
    if let Some(first) = group.without_checkpoint.first() {
        text += &format!(
            "; auto.offset.reset applies in {} partitions without a checkpoint, such as {first}",
            group.without_checkpoint.len()
        );
    }
    let left = count(|own| own.translated.is_none());
    if left > 0 {
        text += &format!("; {left} of its partitions are left out");
    }
    if !group.other_topics.is_empty() {
        let topics = Vec::from_iter(group.other_topics.iter().map(|topic| &**topic));
        text += &format!("; its offsets in {} are not mirrored", topics.join(", "));
    }
    text
}

async fn show(bars: &MultiProgress, progress: &Progress) -> std::convert::Infallible {
    let bar = bars.add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
    follow(&bar, LOG_INTERVAL, || progress.borrow().clone()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_direction_must_follow_from_the_flows_and_the_flags() {
        let chosen = |flows: &[[&'static str; 2]], from, to| direction(flows, from, to).ok();
        let (one_way, both_ways) = ([["A", "B"]], [["A", "B"], ["B", "A"]]);
        assert_eq!(chosen(&one_way, None, None), Some(["A", "B"]));
        assert_eq!(chosen(&one_way, None, Some("A")), Some(["B", "A"]));
        assert_eq!(chosen(&one_way, Some("B"), None), Some(["B", "A"]));
        assert_eq!(chosen(&one_way, Some("A"), Some("A")), None);
        assert_eq!(chosen(&both_ways, None, None), None);
        assert_eq!(chosen(&both_ways, None, Some("A")), Some(["B", "A"]));
        let fan_out = [["A", "B"], ["A", "C"]];
        assert_eq!(chosen(&fan_out, Some("A"), None), None);
        assert_eq!(chosen(&fan_out, Some("B"), Some("C")), None);
        assert_eq!(chosen(&fan_out, Some("C"), Some("A")), Some(["C", "A"]));
    }
}
