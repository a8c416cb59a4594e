//! `klamm mirror`: one worker for each flow, until a signal.

use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};
use klamm_kafka::{Client, ClientConfig};
use klamm_runtime::{Resources, StatusReader, Worker};
use tokio::net::TcpListener;
use tracing::{info, warn};

use crate::cli::MirrorArgs;
use crate::failure::Failure;
use crate::logging::Console;
use crate::progress;
use crate::setup::{FlowConfig, Setup};
use crate::signals::Signals;

const DEFAULT_LISTENER: &str = "127.0.0.1:8083";

pub async fn run(args: MirrorArgs, console: &Console) -> Result<(), Failure> {
    let mut signals = Signals::listen()
        .map_err(|error| Failure::Run(format!("cannot listen for signals: {error}")))?;
    let setup = tokio::select! {
        setup = Setup::new(&args) => setup?,
        () = signals.next() => return Ok(()),
    };
    let listeners = bind(args.listen.map_or(setup.listeners, |address| vec![address])).await?;

    let resources = Resources::new(setup.registry, setup.memory_bytes);
    let (mut workers, mut clusters) = (Vec::new(), Vec::new());
    for FlowConfig {
        worker,
        connector,
        clients,
    } in setup.flows
    {
        clusters.extend([clients.source_admin, clients.target_admin]);
        let mut worker = Worker::start(worker, resources.clone());
        worker.run(connector).await;
        workers.push(worker);
    }
    let statuses: Arc<[StatusReader]> = workers.iter().map(Worker::status).collect();
    for listener in listeners {
        tokio::spawn(klamm_http::serve(listener, statuses.clone()));
    }

    let outcome = tokio::select! {
        () = signals.next() => Ok(()),
        Err(failure) = try_join_all(clusters.into_iter().map(refuse_if_too_old)) => Err(failure),
        never = progress::show(&console.bars, &statuses) => match never {},
    };
    info!("stopping");
    let clean = tokio::select! {
        stored = join_all(workers.into_iter().map(Worker::shutdown)) => stored.into_iter().all(|stored| stored),
        () = signals.next() => false,
    };
    outcome?;
    if !clean {
        let cause = "stopped before all positions were stored: nothing is lost, but the next start may repeat records";
        return Err(Failure::Run(cause.into()));
    }
    info!("stopped, with all positions stored");
    Ok(())
}

/// An address that was asked for must work. The default one may be taken, since mirroring does not depend on it.
async fn bind(addresses: Vec<String>) -> Result<Vec<TcpListener>, Failure> {
    let bind = async |address: &str| {
        let listener = TcpListener::bind(address).await?;
        info!(address = %listener.local_addr()?, "serving status");
        Ok::<_, std::io::Error>(listener)
    };
    let mut listeners = Vec::new();
    for address in &addresses {
        listeners.push(
            bind(address)
                .await
                .map_err(|error| Failure::Run(format!("cannot listen on {address}: {error}")))?,
        );
    }
    if addresses.is_empty() {
        match bind(DEFAULT_LISTENER).await {
            Ok(listener) => listeners.push(listener),
            Err(error) => warn!(
                "no status or metrics on {DEFAULT_LISTENER}: {error}; --listen chooses another address"
            ),
        }
    }
    Ok(listeners)
}

/// Asks once. A cluster that answers only later fails its own flow, and leaves the others running.
async fn refuse_if_too_old(cluster: ClientConfig) -> Result<(), Failure> {
    match Client::new(cluster).metadata(&[]).await {
        Err(error @ klamm_kafka::Error::TooOld { .. }) => Err(Failure::Refused(error.to_string())),
        _ => Ok(()),
    }
}
