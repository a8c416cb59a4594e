//! `klamm mirror`: one worker for each flow, until a signal.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use klamm_http::{Endpoint, Server};
use klamm_kafka::{Client, ClientConfig, Error};
use klamm_runtime::{Control, Identity, IdleWorker, Resources, Worker};
use tokio::time::timeout;
use tracing::warn;

use crate::cli::MirrorArgs;
use crate::failure::Failure;
use crate::listen::{Api, Bound, bind, bind_all, host_name};
use crate::logging::Console;
use crate::setup::Node;
use crate::signals::Signals;
use crate::{companions, progress};

const DEFAULT_LISTENER: &str = "127.0.0.1:8083";
/// How long a stop waits for the workers that only write heartbeats, which have nothing to lose.
const HEARTBEATS_PATIENCE: Duration = Duration::from_secs(3);

pub async fn run(args: MirrorArgs, resources: Resources, console: &Console) -> Result<(), Failure> {
    let mut signals = Signals::listen()
        .map_err(|error| Failure::Run(format!("cannot listen for signals: {error}")))?;
    let (node, api) = tokio::select! {
        node = Node::new(&args, &resources) => node?,
        () = signals.next() => return Ok(()),
    };
    let listeners = listen(args.listen, &api).await?;

    // No node calls another, so the URL only tells them apart.
    let id = format!("{}/{}", host_name(), std::process::id());
    let identity = Identity {
        url: id.clone(),
        id,
        courier: None,
    };
    let start = |config| {
        IdleWorker::new(
            config,
            identity.clone(),
            resources.clone(),
            node.memory.clone(),
        )
        .start(Vec::new())
    };
    let workers = Vec::from_iter(node.workers.into_iter().map(start));
    let beating = Vec::from_iter(node.beating.into_iter().map(start));
    let statuses: Arc<[Control]> = workers
        .iter()
        .chain(&beating)
        .map(Worker::control)
        .collect();
    let server = Server::new(api.config, &statuses);
    for own in listeners {
        let routes = klamm_http::mirror_routes(statuses.clone());
        server.spawn(own.socket, own.endpoint.tls, routes);
    }

    let outcome = tokio::select! {
        () = signals.next() => Ok(()),
        Err(failure) = try_clusters(node.trials) => Err(failure),
        never = progress::show(&console.bars, &statuses) => match never {},
        never = companions::watch(&statuses) => match never {},
    };
    let beating = join_all(beating.into_iter().map(Worker::shutdown));
    let (drained, _) = tokio::join!(
        signals.drain(workers),
        timeout(HEARTBEATS_PATIENCE, beating)
    );
    outcome.and(drained)
}

/// An address that was asked for must work. The default one may be taken, since mirroring does not depend on it.
async fn listen(flag: Option<String>, api: &Api) -> Result<Vec<Bound>, Failure> {
    let mut endpoints = api.listeners.clone().unwrap_or_default();
    if let Some(address) = flag {
        // The flag moves the API, and takes no protection away.
        let tls = endpoints.into_iter().find_map(|own| own.tls);
        endpoints = vec![Endpoint { address, tls }];
    }
    if !endpoints.is_empty() {
        return bind_all(endpoints, &api.config).await;
    }
    let listener = bind(Endpoint::plain(DEFAULT_LISTENER), &api.config).await;
    let listener = listener.inspect_err(|failure| {
        warn!("no status or metrics: {failure}; --listen chooses another address")
    });
    Ok(listener.into_iter().collect())
}

/// Asks once with each flow's clients. A cluster that answers only later fails its own flow, and leaves the others
/// running. One that refuses a client ends the process only if that leaves no flow.
async fn try_clusters(flows: Vec<[ClientConfig; 4]>) -> Result<(), Failure> {
    let ask = async |config| match Client::new(config).metadata(&[]).await {
        Err(error @ Error::TooOld { .. }) => Err(Failure::Refused(error.to_string())),
        Err(error @ Error::Refused { .. }) => Ok(Some(error)),
        _ => Ok(None),
    };
    let answers = try_join_all(
        flows
            .into_iter()
            .map(|clients| try_join_all(clients.map(ask))),
    )
    .await?;
    let refusals = answers
        .into_iter()
        .map(|own| own.into_iter().flatten().next());
    match refusals.collect::<Option<Vec<_>>>().as_deref() {
        Some([first, ..]) => Err(Failure::Refused(first.to_string())),
        _ => Ok(()),
    }
}
