//! `klamm worker`: a member of a Connect cluster or a standalone worker, until a signal.

use std::sync::Arc;

use klamm_http::{HttpCourier, Scope, worker_routes};
use klamm_runtime::{Identity, IdleWorker, Resources};

use crate::cli::WorkerArgs;
use crate::connector_files::ConnectorFiles;
use crate::failure::Failure;
use crate::listen::{bind_all, host_name};
use crate::signals::Signals;
use crate::worker_file::WorkerFile;

pub async fn run(args: WorkerArgs, resources: Resources) -> Result<(), Failure> {
    let mut signals = Signals::listen()
        .map_err(|error| Failure::Run(format!("cannot listen for signals: {error}")))?;
    let file = tokio::select! {
        file = WorkerFile::load(&args.file, &resources) => file?,
        () = signals.next() => return Ok(()),
    };
    file.accepts_connectors(&args.file, &args.connectors)?;
    let connector_files = ConnectorFiles::read(&args.connectors)?;
    let listeners = bind_all(&file.listeners).await?;
    let admin_listeners = bind_all(file.admin_listeners.as_deref().unwrap_or_default()).await?;

    let bound = listeners[0]
        .local_addr()
        .map_err(|error| Failure::Run(error.to_string()))?;
    let named = file.listeners[0]
        .rsplit_once(':')
        .map(|(host, _)| host.to_owned())
        .filter(|_| !bound.ip().is_unspecified());
    let host = file.advertised_host.or(named).unwrap_or_else(host_name);
    let host = if host.contains(':') && !host.starts_with('[') {
        format!("[{host}]")
    } else {
        host
    };
    let id = format!("{host}:{}", file.advertised_port.unwrap_or(bound.port()));
    let identity = Identity {
        url: format!("http://{id}/"),
        id,
        courier: Some(Arc::new(HttpCourier)),
    };

    let idle = IdleWorker::new(file.config, identity, resources, file.memory);
    let mut worker = tokio::select! {
        connectors = connector_files.check(&idle) => idle.start(connectors?),
        () = signals.next() => return Ok(()),
    };
    let scope = if file.admin_listeners.is_some() {
        Scope::Public
    } else {
        Scope::All
    };
    for (listeners, scope) in [(listeners, scope), (admin_listeners, Scope::Admin)] {
        listeners.into_iter().for_each(|listener| {
            klamm_http::spawn(listener, worker_routes(worker.control(), scope))
        });
    }
    tokio::select! {
        () = signals.next() => signals.drain(vec![worker]).await,
        cause = worker.failure() => Err(Failure::Refused(cause)),
    }
}
