//! The command line.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use tracing::level_filters::LevelFilter;

/// Kafka Connect and MirrorMaker 2 in one binary
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How to write the log [default: plain, with a progress bar on a terminal]
    #[arg(long, global = true, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// The least severe messages to log: error, warn, info or debug
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Plain,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Copy topics between Kafka clusters
    Mirror(MirrorArgs),
    /// Explain a file and test it against its clusters, changing nothing. Exits with 1 if something will not work
    Check(CheckArgs),
    /// Run a Kafka Connect worker, distributed or standalone as its file says
    Worker(WorkerArgs),
    /// Show the flows, connectors, tasks and lag of a running mirror or Connect cluster
    Status(crate::status::StatusArgs),
    /// Compare a mirror's topics with their copies. Exits with 0 if they match, and 1 if they differ
    Verify(VerifyArgs),
    /// Move stopped consumer groups to the same records on another cluster. Exits with 1 if a group was not moved
    Failover(FailoverArgs),
    #[cfg(feature = "kubernetes")]
    #[command(flatten)]
    Kubernetes(crate::kubernetes::Command),
    /// Compile the code that hosts Java plugins, for a machine or an image that has no JDK
    JavaHost(JavaHostArgs),
    /// Print a script that completes this command in a shell, as in `source <(klamm completions bash)`
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct WorkerArgs {
    /// Connect's connect-distributed.properties or connect-standalone.properties
    pub file: PathBuf,
    /// For a standalone worker, a file of properties or JSON for each connector to start with
    #[arg(value_name = "CONNECTOR")]
    pub connectors: Vec<PathBuf>,
    /// The host name under which other workers reach this one [default: the file's `rest.advertised.host.name`]
    #[arg(long, value_name = "HOST")]
    pub advertise: Option<String>,
    /// Under the name of one of Kafka's scripts, that name decides.
    #[arg(skip)]
    pub mode: Option<WorkerMode>,
}

#[derive(Clone, Copy)]
pub enum WorkerMode {
    Distributed,
    Standalone,
}

/// What a command that reads a mirror's file takes beside it.
#[derive(Args)]
pub struct SecretsArg {
    /// For a KafkaMirrorMaker2, the directory that has each value of its Secrets as SECRET/KEY
    #[arg(long, value_name = "DIR", requires = "file")]
    pub secrets: Option<PathBuf>,
}

#[derive(Args)]
pub struct CheckArgs {
    /// An mm2.properties, a KafkaMirrorMaker2 in YAML, or a Connect worker's file
    pub file: PathBuf,
    /// For a standalone worker, its connectors' files
    #[arg(value_name = "CONNECTOR")]
    pub connectors: Vec<PathBuf>,
    #[command(flatten)]
    pub secrets: SecretsArg,
    /// Check only the file's flows into these clusters
    #[arg(long, num_args = 1.., value_name = "ALIAS")]
    pub clusters: Vec<String>,
    /// Print everything as JSON, in place of tables
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(group(ArgGroup::new("flows").required(true).args(["file", "from"])))]
pub struct MirrorArgs {
    /// MirrorMaker 2's mm2.properties, or a KafkaMirrorMaker2 in YAML
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub secrets: SecretsArg,
    /// Run only the file's flows into these clusters
    #[arg(long, num_args = 1.., value_name = "ALIAS", conflicts_with = "from")]
    pub clusters: Vec<String>,
    /// Copy from this cluster, without a file. Topics keep their names
    #[arg(long, value_name = "HOST:PORT", requires = "to")]
    pub from: Option<String>,
    /// Copy to this cluster
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "file")]
    pub to: Option<String>,
    /// The topics to copy, as Java regular expressions separated by commas [default: all]
    #[arg(long, value_name = "PATTERNS", conflicts_with = "file")]
    pub topics: Option<String>,
    /// Where to serve the status and metrics [default: the file's `listeners`, or 127.0.0.1:8083]
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
}

#[derive(Args)]
pub struct VerifyArgs {
    /// MirrorMaker 2's mm2.properties, or a KafkaMirrorMaker2 in YAML
    pub file: PathBuf,
    #[command(flatten)]
    pub secrets: SecretsArg,
    /// Check only the file's flows into these clusters
    #[arg(long, num_args = 1.., value_name = "ALIAS")]
    pub clusters: Vec<String>,
    /// How long after the start to wait for a mirror that is catching up
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    pub wait: u32,
    /// How long a copy may stand still before what it lacks is missing
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    pub idle: u32,
    /// The most ranges to list. The totals count all
    #[arg(long, value_name = "RANGES", default_value_t = 100)]
    pub limit: usize,
    /// Print JSON in place of tables
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct FailoverArgs {
    /// MirrorMaker 2's mm2.properties, or a KafkaMirrorMaker2 in YAML
    pub file: PathBuf,
    #[command(flatten)]
    pub secrets: SecretsArg,
    /// The cluster that the groups leave [default: the source of the only flow]
    #[arg(long, value_name = "ALIAS")]
    pub from: Option<String>,
    /// The cluster that they go to, which may be a flow's source [default: the target of the only flow]
    #[arg(long, value_name = "ALIAS")]
    pub to: Option<String>,
    /// The groups to move, as Java regular expressions separated by commas [default: those that the file selects]
    #[arg(long, value_name = "PATTERNS")]
    pub groups: Option<String>,
    /// Show what would be done, and commit nothing
    #[arg(long)]
    pub dry_run: bool,
    /// How long to wait for the mirror to pass the groups [default: 300, or 0 in a dry run]
    #[arg(long, value_name = "SECONDS", conflicts_with = "force")]
    pub wait: Option<u32>,
    /// Move a group even if some of its offsets cannot be translated, are still not mirrored after the wait, or lie
    /// before records that the other cluster lacks
    #[arg(long)]
    pub partial: bool,
    /// The source is gone: do not ask it, and work from the last checkpoints
    #[arg(long)]
    pub force: bool,
    /// Print JSON in place of tables
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct JavaHostArgs {
    /// Where to put it. PREFIX/bin/klamm looks in PREFIX/lib/klamm
    pub dir: PathBuf,
    /// The folder of the Kafka jars that it will run with [default: KAFKA_HOME's]
    #[arg(long, value_name = "DIR")]
    pub kafka_libs: Option<PathBuf>,
}
