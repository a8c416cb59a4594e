//! `klamm check`: explains a file and tests it against its clusters, changing nothing.

mod checkpoints;
mod coordinators;
mod flow;
mod heartbeats;
mod own_topics;
mod plugins;
mod probe;
mod report;
mod show;
mod worker;

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};
use klamm_runtime::Resources;

use crate::cli::CheckArgs;
use crate::failure::Failure;
use crate::logging::Console;
use crate::mirror_file::MirrorFile;
use crate::progress::{LOG_INTERVAL, follow};

pub async fn run(args: CheckArgs, resources: Resources, console: &Console) -> Result<(), Failure> {
    let file = MirrorFile::read(&args.file, &args.secrets, &args.clusters)?;
    let is_mirror = match &file {
        MirrorFile::Properties(file) => {
            (file.settings.iter()).any(|(key, _)| key == "clusters" || key.contains("->"))
        }
        MirrorFile::Resource(_) => true,
    };
    let misplaced = match is_mirror {
        true if !args.connectors.is_empty() => Some("a mirror's, which takes no connector files"),
        false if !args.clusters.is_empty() => Some("a worker's, which takes no --clusters"),
        _ => None,
    };
    if let Some(cause) = misplaced {
        return Err(Failure::Refused(format!(
            "{} is {cause}",
            args.file.display()
        )));
    }

    let bar = (console.bars).add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
    bar.enable_steady_tick(Duration::from_millis(100));
    let checking = async {
        match file {
            MirrorFile::Resource(own) => worker::check_resource(own, &resources, &bar).await,
            MirrorFile::Properties(file) if is_mirror => {
                flow::check_file(file, &args.clusters, &resources, &bar).await
            }
            MirrorFile::Properties(file) => {
                worker::check_file(file, &args.connectors, &resources, &bar).await
            }
        }
    };
    let report = tokio::select! {
        report = checking => report,
        never = follow(&bar, LOG_INTERVAL, || bar.message()) => match never {},
    };
    bar.finish_and_clear();
    let report = report?;

    if args.json {
        let mut json = serde_json::to_value(&report).expect("a report is plain data");
        console.secrets.scrub_json(&mut json);
        // A closed pipe does not change the outcome.
        let _ = writeln!(std::io::stdout(), "{json:#}");
    } else {
        show::print(&report, &console.secrets);
    }
    match report.errors {
        0 => Ok(()),
        1 => Err(Failure::Run("1 thing will not work".into())),
        errors => Err(Failure::Run(format!("{errors} things will not work"))),
    }
}
