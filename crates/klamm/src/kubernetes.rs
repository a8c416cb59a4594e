//! `klamm operator`, `klamm crds` and `klamm convert`, and reading a resource for the other commands.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};
use klamm_api::Settings;
use klamm_config::properties::{Encoding, decode};
use klamm_config::{File, Notice};
use klamm_http::{Endpoint, Server};
use klamm_operator::convert::{self, Document};
use klamm_operator::model::{Part, declare_providers};
use klamm_operator::{Kind, Operator, Options, State};

use crate::failure::Failure;
use crate::listen::{Api, bind_public, host_name};
use crate::resource::{Resource, ResourceConnector, ResourceFlow};
use crate::signals::Signals;

#[derive(Subcommand)]
pub enum Command {
    /// Run the Kubernetes operator
    Operator(OperatorArgs),
    /// Print the CustomResourceDefinitions of Klamm's Kubernetes resources
    Crds,
    /// Print Strimzi's resources as Klamm's, with the same groups, topics and connector names
    Convert {
        /// YAML or JSON with KafkaMirrorMaker2, KafkaConnect or KafkaConnector resources, or - for standard input
        file: PathBuf,
    },
}

#[derive(Args)]
pub struct OperatorArgs {
    /// The workers' image, unless a resource names another
    #[arg(long)]
    image: String,
    /// The same for workers with Java plugins [default: IMAGE-java]
    #[arg(long, value_name = "IMAGE")]
    java_image: Option<String>,
    /// When the workers' image is pulled [default: Kubernetes decides]
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,
    /// A Secret for pulling it, which each watched namespace must have. May be repeated
    #[arg(long, value_name = "SECRET")]
    image_pull_secret: Vec<String>,
    /// The namespace to watch [default: the operator's own]
    #[arg(long)]
    namespace: Option<String>,
    /// Watch every namespace
    #[arg(long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Where to serve /health and /metrics
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    listen: String,
    /// How often each resource's Secrets, objects and connectors are looked at
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = value_parser!(u64).range(1..=3600))]
    interval: u64,
    /// The Lease, in the operator's own namespace, by which its replicas choose the one that acts
    #[arg(long, value_name = "NAME", default_value = "klamm-operator")]
    lease: String,
    /// How long the others wait for a leader that has vanished
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = value_parser!(u64).range(3..=3600))]
    lease_seconds: u64,
}

impl Command {
    pub async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Operator(args) => operate(args).await,
            Self::Crds => print(&klamm_operator::crds()),
            Self::Convert { file } if file == Path::new("-") => convert(Path::new("/dev/stdin")),
            Self::Convert { file } => convert(&file),
        }
    }
}

async fn operate(args: OperatorArgs) -> Result<(), Failure> {
    let mut signals = Signals::listen()
        .map_err(|error| Failure::Run(format!("cannot listen for signals: {error}")))?;
    let operator = Operator::new(Options {
        java_image: args.java_image.unwrap_or(format!("{}-java", args.image)),
        image: args.image,
        image_pull_policy: args.image_pull_policy,
        image_pull_secrets: args.image_pull_secret,
        namespace: args.namespace,
        all_namespaces: args.all_namespaces,
        interval: Duration::from_secs(args.interval),
        lease: args.lease,
        lease_duration: Duration::from_secs(args.lease_seconds),
        host_name: host_name(),
    });
    let operator = operator.await.map_err(Failure::Refused)?;
    let api = Api::load(&Settings::new()).await;
    let api = api.map_err(|error| Failure::Refused(error.to_string()))?;
    let listener = bind_public(Endpoint::plain(&args.listen)).await?;
    Server::new(api.config, &[]).spawn(listener.socket, None, operator.routes());
    operator.run(signals.next()).await;
    Ok(())
}

fn print(text: &str) -> Result<(), Failure> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Failure::Run(format!("cannot write the result: {error}")))
        }
        _ => Ok(()),
    }
}

fn documents(path: &Path, bytes: &[u8]) -> Result<Vec<Document>, Failure> {
    let text =
        decode(bytes, Encoding::Utf8).map_err(|error| Notice::new(path, error.to_string()))?;
    Ok(convert::documents(&text).map_err(|cause| Notice::new(path, cause))?)
}

/// Prints all or nothing, since the result is usually piped to `kubectl apply`.
fn convert(path: &Path) -> Result<(), Failure> {
    let (mut results, mut refusals) = (Vec::new(), Vec::new());
    let say = |title: &str, text: &str| _ = writeln!(std::io::stderr(), "{title}: {text}");
    for document in documents(path, &File::bytes(path)?)? {
        let title = document.title.clone();
        match document.kind.map(|_| document.convert()) {
            None => say(
                &title,
                "left out, since it is not one of Klamm's resources and needs no change",
            ),
            Some(Err(cause)) => refusals.push(format!("{title}: {cause}")),
            Some(Ok(own)) => {
                own.notes.iter().for_each(|note| say(&title, note));
                own.warnings
                    .iter()
                    .for_each(|warning| say(&title, &warning.message));
                results.push(own);
            }
        }
    }
    if results.is_empty() && refusals.is_empty() {
        refusals.push("there is no KafkaMirrorMaker2, KafkaConnect or KafkaConnector".into());
    }
    match refusals.is_empty() {
        true => print(&convert::print(&results)),
        false => Err(Notice::new(path, refusals.join("\n")).into()),
    }
}

/// The one `KafkaMirrorMaker2` of a file, in any of its shapes.
pub fn read_resource(
    path: &Path,
    bytes: &[u8],
    secrets: Option<&Path>,
) -> Result<Resource, Failure> {
    let mut mirrors = documents(path, bytes)?;
    mirrors.retain(|own| own.kind == Some(Kind::Mirror));
    let [document] = <[_; 1]>::try_from(mirrors).map_err(|all| {
        Notice::new(
            path,
            format!("expected one KafkaMirrorMaker2, found {}", all.len()),
        )
    })?;
    let converted = document
        .convert()
        .map_err(|cause| Notice::new(path, cause.message))?;
    let workers = converted.workers.expect("a mirror has workers");
    let remarks = converted
        .notes
        .into_iter()
        .chain(converted.warnings.into_iter().map(|own| own.message));
    let mut warnings = Vec::from_iter(remarks.map(|text| Notice::new(path, text)));

    if let (Some(needed), None) = (workers.secrets.first(), secrets) {
        let notice = Notice::new(
            path,
            format!("the resource needs the Secret {}", needed.secret),
        );
        return Err(notice
            .help("give --secrets DIR, with each value in the file DIR/SECRET/KEY")
            .into());
    }
    let not_text = || Failure::Refused("--secrets: the path is not UTF-8".into());
    let secrets = secrets
        .map(|own| own.to_str().ok_or_else(not_text))
        .transpose()?;
    let mut worker = workers.settings;
    declare_providers(&mut worker, secrets);

    let place = |field: &str| format!("{}: {field}", path.display());
    let flows = workers.flows.into_iter().map(|mut flow| {
        let mut take = |part| {
            let own = flow.connectors.remove(&part)?;
            let runs = own.state == State::Running;
            if !runs {
                warnings.push(Notice::new(
                    path,
                    format!("{} is {}, and does not run", own.name, own.state.name()),
                ));
            }
            Some(ResourceConnector {
                file: File::derived(&place(&own.field), &own.settings),
                name: own.name,
                runs,
            })
        };
        let [copier, checkpoints, heartbeats] =
            [Part::Source, Part::Checkpoint, Part::Heartbeat].map(&mut take);
        ResourceFlow {
            source: flow.source,
            target: flow.target,
            copier,
            checkpoints,
            heartbeats,
        }
    });
    Ok(Resource {
        flows: flows.collect(),
        name: converted.name,
        path: path.into(),
        worker: File::derived(&place("the target cluster"), &worker),
        warnings,
    })
}
