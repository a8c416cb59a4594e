//! One run of a task, from resolving its settings to its stop.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use klamm_api::Settings;
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::unit::{SLOW_START, Unit};
use crate::config::shapes_tasks;
use crate::guard::{Calls, Fault};
use crate::launch::{Ending, Launch};
use crate::store::{Connector, Phase};
use crate::{sink, source};

/// The resolved values that shape a task: its own settings, and the runtime's part of its connector's.
pub(super) type Known = Option<[Settings; 2]>;

/// Ends without a fault or a stop if the task's resolved settings have changed.
pub(super) async fn run(
    unit: &Unit,
    id: usize,
    connector: &Connector,
    known: &mut Known,
) -> Ending {
    let calls = Calls::default();
    let board = unit.home.board.task(id, calls.clone());
    let (news, stop) = (watch::Sender::new(None), unit.stop.child_token());
    let work = async {
        *known = None;
        let configure = async {
            let (resolved, config) = unit.configure(&connector.settings).await?;
            let settings = unit
                .services
                .resolve(&connector.task_settings()[id])
                .await?
                .settings;
            Ok::<_, Fault>((shaping(&resolved.settings), config, settings))
        };
        let (shaping, config, settings) = match stop.run_until_cancelled(configure).await {
            Some(Ok(configured)) => configured,
            unconfigured => {
                return Ending {
                    fault: unconfigured.and_then(Result::err),
                    stored: true,
                };
            }
        };
        *known = Some([settings.clone(), shaping]);
        let launch = Launch {
            services: unit.services.clone(),
            id,
            version: connector.task_version(),
            config: Arc::new(config),
            settings,
            budget: unit.home.budget.clone(),
            board,
            calls,
            paused: unit.handle.paused.subscribe(),
            news: news.clone(),
        };
        let mut running = AbortOnDropHandle::new(match launch.config.sink.clone() {
            Some(config) => tokio::spawn(sink::run(launch, config, stop.clone()).in_current_span()),
            None => tokio::spawn(source::run(launch, stop.clone()).in_current_span()),
        });
        let ended = tokio::select! {
            ended = &mut running => ended,
            () = settings_change(unit, connector, known) => {
                stop.cancel();
                running.await
            }
        };
        ended.unwrap_or_else(|panic| Fault::Runtime(panic.to_string()).into())
    };
    tokio::select! {
        ending = work => ending,
        never = report(unit, news.subscribe()) => match never {},
    }
}

async fn report(unit: &Unit, mut news: watch::Receiver<Option<Result<(), Fault>>>) -> Infallible {
    let mut paused = unit.handle.paused.subscribe();
    loop {
        let now = (
            news.borrow_and_update().clone(),
            *paused.borrow_and_update(),
        );
        match &now {
            (Some(Err(fault)), _) => unit.fail(fault),
            (_, true) => unit.show(Phase::Paused, None),
            (Some(Ok(())), false) => unit.show(Phase::Running, None),
            (None, false) => {}
        }
        let slow = async {
            if matches!(now, (None, false)) {
                sleep(SLOW_START).await;
                unit.show_slow_start();
            }
            pending().await
        };
        tokio::select! {
            _ = news.changed() => {}
            _ = paused.changed() => {}
            () = slow => {}
        }
    }
}

/// Completes when the connector's instance has started, and providers now give the task other values than `known`.
pub(super) async fn settings_change(unit: &Unit, connector: &Connector, known: &Known) {
    let Some(id) = unit.work.task else {
        return pending().await;
    };
    let raw = [
        connector.task_settings()[id].clone(),
        shaping(&connector.settings),
    ];
    if !raw
        .iter()
        .flat_map(Settings::iter)
        .any(|(_, value)| value.contains("${"))
    {
        return pending().await;
    }
    loop {
        unit.handle.recheck.notified().await;
        let now = tokio::try_join!(
            unit.services.resolve(&raw[0]),
            unit.services.resolve(&raw[1])
        );
        if unit.restarts_for(
            now.map(|(own, shaping)| *known != Some([own.settings, shaping.settings])),
        ) {
            return;
        }
    }
}

fn shaping(connector: &Settings) -> Settings {
    connector
        .iter()
        .filter(|(key, _)| shapes_tasks(key))
        .collect()
}
