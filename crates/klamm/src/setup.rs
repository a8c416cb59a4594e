//! From the arguments of `klamm mirror` to checked configurations, before anything is written.

use klamm_api::host::MemoryPool;
use klamm_api::{SettingError, Settings};
use klamm_config::{File, Notice};
use klamm_kafka::{Client, ClientConfig, retry};
use klamm_mirror::flows::{Companion, DEFAULT_MEMORY_BYTES};
use klamm_mirror::source::Clients;
use klamm_mirror::{Flow, MirrorConfig, Plan};
use klamm_runtime::{Registry, Resources, WorkerConfig, check_connector, try_plugins};

use crate::cli::MirrorArgs;
use crate::failure::Failure;
use crate::listen::Api;
use crate::logging::with_help;
use crate::mirror_file::MirrorFile;

/// What one process runs.
pub struct Node {
    pub workers: Vec<WorkerConfig>,
    /// Those that only write heartbeats.
    pub beating: Vec<WorkerConfig>,
    /// For each flow, the clients to try at the start.
    pub trials: Vec<[ClientConfig; 4]>,
    pub memory: MemoryPool,
}

pub struct Setup {
    pub flows: Vec<FlowConfig>,
    pub heartbeat_flows: Vec<WorkerConfig>,
    pub memory_bytes: usize,
}

pub struct FlowConfig {
    pub worker: WorkerConfig,
    pub clients: Clients,
}

/// Which half of a flow has a bad setting.
enum Fault {
    Worker(SettingError),
    Connector(SettingError),
}

pub fn trial(clients: Clients, worker: &WorkerConfig) -> [ClientConfig; 4] {
    [
        clients.source_admin,
        clients.source_consumer,
        clients.target_admin,
        worker.client().clone(),
    ]
}

impl From<Setup> for Node {
    fn from(setup: Setup) -> Self {
        let flows = setup.flows.into_iter();
        let (trials, workers) = flows
            .map(|own| (trial(own.clients, &own.worker), own.worker))
            .unzip();
        Self {
            workers,
            beating: setup.heartbeat_flows,
            trials,
            memory: MemoryPool::new(setup.memory_bytes),
        }
    }
}

impl Node {
    /// Without a file this waits for both clusters.
    pub async fn new(args: &MirrorArgs, resources: &Resources) -> Result<(Self, Api), Failure> {
        match (&args.file, &args.from, &args.to) {
            (Some(path), ..) => match MirrorFile::read(path, &args.secrets, &args.clusters)? {
                MirrorFile::Properties(file) => {
                    Self::from_file(resources, file, &args.clusters).await
                }
                MirrorFile::Resource(resource) => resource.into_node(resources).await,
            },
            (None, Some(from), Some(to)) => {
                let setup =
                    Setup::between(resources.registry(), from, to, args.topics.as_deref()).await?;
                let api = Api::load(&Settings::new()).await;
                Ok((
                    setup.into(),
                    api.map_err(|error| Failure::Refused(error.to_string()))?,
                ))
            }
            _ => Err(Failure::Refused(
                "give a file, or both --from and --to".into(),
            )),
        }
    }

    async fn from_file(
        resources: &Resources,
        file: File,
        clusters: &[String],
    ) -> Result<(Self, Api), Failure> {
        let (mut plan, setup) = plan_flows(resources, file, clusters).await?;
        let api = load_api(&mut plan).await;
        for warning in &plan.warnings {
            tracing::warn!("{}", with_help(warning));
        }
        Ok((setup.into(), api?))
    }
}

impl Setup {
    async fn between(
        registry: &Registry,
        from: &str,
        to: &str,
        topics: Option<&str>,
    ) -> Result<Self, Failure> {
        let (source, target) = (
            client("source", "--from", from)?,
            client("target", "--to", to)?,
        );
        let flow = |cluster_id: &str| {
            configure(registry, &Flow::direct(from, to, topics, cluster_id)).map_err(|fault| {
                let (Fault::Worker(error) | Fault::Connector(error)) = fault;
                let flag = if error.key() == "topics" {
                    "--topics"
                } else {
                    "--to"
                };
                Failure::Refused(format!("{flag}: {}", error.cause()))
            })
        };
        // Mistakes in the arguments must not wait for a cluster.
        flow("source")?;
        let (source_id, target_id) = tokio::try_join!(cluster_id(&source), cluster_id(&target))?;
        if source_id == target_id {
            let cause = "--from and --to are the same cluster, so each topic would be copied into itself for ever";
            return Err(Failure::Refused(cause.into()));
        }
        let flows = vec![flow(&source_id)?];
        Ok(Self {
            flows,
            heartbeat_flows: Vec::new(),
            memory_bytes: DEFAULT_MEMORY_BYTES,
        })
    }
}

/// Apart from the flows, since a command that serves nothing needs neither passwords nor key stores.
pub async fn load_api(plan: &mut Plan) -> Result<Api, Failure> {
    let file = plan.file();
    let api = Api::load(&file.settings)
        .await
        .map_err(|error| file.blame(&error))?;
    let idle = api.idle_tls(file);
    plan.warnings.extend(idle);
    Ok(api)
}

/// The flows of a file, and in the same order their checked configurations.
pub async fn plan_flows(
    resources: &Resources,
    mut file: File,
    clusters: &[String],
) -> Result<(Plan, Setup), Failure> {
    crate::java::resolve(resources, &mut file).await?;
    let (mut plan, registry) = (Plan::for_node(file, clusters)?, resources.registry());
    let mut flows = Vec::new();
    for flow in &plan.flows {
        let config = configure(registry, flow).map_err(|fault| fault.blame(&plan, flow))?;
        let tried = try_plugins(resources, &config.worker, &flow.connector).await;
        tried.map_err(|error| plan.blame_connector(flow, &error))?;
        flows.push(config);
    }
    // Nothing about a pair that only writes heartbeats may keep the others from running.
    let mut heartbeat_flows = Vec::new();
    for flow in std::mem::take(&mut plan.heartbeat_flows) {
        match configure_worker(registry, &flow, None) {
            Ok(worker) => {
                heartbeat_flows.push(worker);
                plan.heartbeat_flows.push(flow);
            }
            Err(fault) => {
                let notice = fault.blame(&plan, &flow);
                flow.companions[0].leave_out(notice, &mut plan.warnings);
            }
        }
    }
    if flows.is_empty() && heartbeat_flows.is_empty() {
        return Err(plan.warnings.pop().expect("each pair has left one").into());
    }
    let setup = Setup {
        flows,
        heartbeat_flows,
        memory_bytes: plan.memory_bytes,
    };
    Ok((plan, setup))
}

impl Fault {
    fn blame(&self, plan: &Plan, flow: &Flow) -> Notice {
        match self {
            Self::Worker(error) => plan.blame_worker(flow, error),
            Self::Connector(error) => plan.blame_connector(flow, error),
        }
    }
}

/// The flow's worker, with its companions and perhaps the connector that copies.
fn configure_worker(
    registry: &Registry,
    flow: &Flow,
    copier: Option<(&str, &Settings)>,
) -> Result<WorkerConfig, Fault> {
    let mut worker =
        WorkerConfig::mirror((&flow.name(), &flow.target), registry, &flow.worker, copier)
            .map_err(Fault::Worker)?;
    for Companion {
        name,
        off_switch,
        settings,
        stored,
        ..
    } in &flow.companions
    {
        check_connector(&worker, registry, settings).map_err(Fault::Connector)?;
        worker.add_companion(name, stored, off_switch);
    }
    Ok(worker)
}

fn configure(registry: &Registry, flow: &Flow) -> Result<FlowConfig, Fault> {
    let name = flow.connector.required("name").map_err(Fault::Connector)?;
    let worker = configure_worker(registry, flow, Some((name, &flow.stored)))?;
    check_connector(&worker, registry, &flow.connector).map_err(Fault::Connector)?;
    let clients =
        MirrorConfig::parse(&flow.connector).and_then(|config| Clients::parse(&config, "klamm"));
    Ok(FlowConfig {
        worker,
        clients: clients.map_err(Fault::Connector)?,
    })
}

fn client(cluster: &str, flag: &str, servers: &str) -> Result<Client, Failure> {
    let config = ClientConfig::parse(
        cluster,
        "klamm",
        &Settings::from_iter([("bootstrap.servers", servers)]),
    );
    config
        .map(Client::new)
        .map_err(|error| Failure::Refused(format!("{flag}: {}", error.cause())))
}

async fn cluster_id(client: &Client) -> Result<String, Failure> {
    let metadata = retry("connecting", || client.metadata(&[])).await;
    let id = metadata
        .map_err(|error| Failure::Refused(error.to_string()))?
        .cluster_id;
    let missing = || {
        format!(
            "the {} cluster has no id to store positions under; use a file",
            client.cluster()
        )
    };
    id.filter(|id| !id.is_empty())
        .ok_or_else(|| Failure::Refused(missing()))
}
