//! `klamm worker`: a member of a Connect cluster or a standalone worker, until a signal.

use std::sync::Arc;

use futures_util::future::try_join_all;
use klamm_http::{HttpCourier, Scope, Server, worker_routes};
use klamm_runtime::{Identity, IdleWorker, Resources};

use crate::cli::WorkerArgs;
use crate::connector_files::ConnectorFiles;
use crate::failure::Failure;
use crate::listen::{Bound, bind_all, bind_public, host_name};
use crate::signals::Signals;
use crate::worker_file::WorkerFile;

pub async fn run(args: WorkerArgs, resources: Resources) -> Result<(), Failure> {
    let mut signals = Signals::listen()
        .map_err(|error| Failure::Run(format!("cannot listen for signals: {error}")))?;
    let file = tokio::select! {
        file = WorkerFile::load(&args.file, args.mode, &resources) => file?,
        () = signals.next() => return Ok(()),
    };
    file.accepts_connectors(&args.file, &args.connectors)?;
    let connector_files = ConnectorFiles::read(&args.connectors)?;
    let scope = if file.admin_listeners.is_some() {
        Scope::Public
    } else {
        Scope::All
    };
    let listeners = bind_all(file.listeners, &file.api).await?;
    let admin_listeners = bind_all(file.admin_listeners.unwrap_or_default(), &file.api).await?;
    let metrics_listeners =
        try_join_all(file.metrics_listeners.into_iter().map(bind_public)).await?;

    let scheme = file.advertised_scheme;
    let bound = listeners.iter().find(|own| own.endpoint.scheme() == scheme);
    let Bound {
        address, endpoint, ..
    } = bound.unwrap_or(&listeners[0]);
    let named = (!address.ip().is_unspecified()).then(|| endpoint.host().to_owned());
    let host = args
        .advertise
        .or(file.advertised_host)
        .or(named)
        .unwrap_or_else(host_name);
    let host = if host.contains(':') && !host.starts_with('[') {
        format!("[{host}]")
    } else {
        host
    };
    let id = format!("{host}:{}", file.advertised_port.unwrap_or(address.port()));
    let identity = Identity {
        url: format!("{scheme}://{id}/"),
        id,
        courier: Some(Arc::new(HttpCourier(file.peers.clone()))),
    };

    let idle = IdleWorker::new(file.config, identity, resources, file.memory);
    let mut worker = tokio::select! {
        connectors = connector_files.check(&idle) => idle.start(connectors?),
        () = signals.next() => return Ok(()),
    };
    let server = Server::new(file.api, &[worker.control()]);
    for (listeners, scope) in [
        (listeners, scope),
        (admin_listeners, Scope::Admin),
        (metrics_listeners, Scope::Metrics),
    ] {
        for own in listeners {
            let routes = worker_routes(worker.control(), file.peers.clone(), scope);
            server.spawn(own.socket, own.endpoint.tls, routes);
        }
    }
    tokio::select! {
        () = signals.next() => signals.drain(vec![worker]).await,
        cause = worker.failure() => Err(Failure::Refused(cause)),
    }
}
