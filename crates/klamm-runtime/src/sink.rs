//! The sink loop: does a sink task's I/O with Kafka, so that the task's own thread may stall.

mod dead_letters;
mod ends;

use klamm_kafka::{Client, CommitNews, Consumer};
use tokio::sync::mpsc;
use tokio::time::interval;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use self::dead_letters::DeadLetters;
use crate::config::SinkConfig;
use crate::guard::{Fault, GuardedSink, SinkEvent};
use crate::launch::{Ending, Launch, TopicTracker, WATCH_INTERVAL};

/// Runs the task until `stop` or a fault. Then lets it flush, commits and leaves the group.
pub(crate) async fn run(launch: Launch, sink: SinkConfig, stop: CancellationToken) -> Ending {
    serve(&launch, &sink, stop)
        .await
        .unwrap_or_else(Ending::from)
}

async fn serve(
    launch: &Launch,
    sink: &SinkConfig,
    stop: CancellationToken,
) -> Result<Ending, Fault> {
    let (config, worker) = (&launch.config, &launch.services.config);
    let client = Client::new(sink.client(worker, &config.name, launch.id)?);
    let (mut consumer, feed) = Consumer::new(
        client.clone(),
        sink.consumer.clone(),
        sink.subscription.clone(),
        launch.budget.clone(),
        config.max_tasks,
    );
    let board = launch.board.clone();
    consumer.on_commits(move |news| match news {
        CommitNews::Began => board.commit_began(),
        CommitNews::Failed => board.commit_stumbled(),
        CommitNews::Stored => board.commit_ended(true),
        CommitNews::GivenUp => board.commit_ended(false),
    });
    let (post, letters) = mpsc::channel(1);
    let dead_letters = DeadLetters::new(launch, sink)?;
    let mut task =
        launch
            .services
            .guard
            .start_sink(launch.for_thread(), sink.clone(), feed, post)?;
    let mut topics = TopicTracker::new(launch);
    let fault = {
        let mut io = std::pin::pin!(futures_util::FutureExt::fuse(async {
            tokio::select! {
                error = consumer.run() => Fault::Runtime(format!("cannot consume as the group {}: {error}", sink.consumer.group.id)),
                Err(fault) = dead_letters.run(letters) => fault,
                never = ends::keep_current(&client, sink.consumer.limits.isolation, &launch.board) => match never {},
            }
        }));
        let fault = tokio::select! {
            biased;
            () = stop.cancelled() => None,
            fault = &mut io => Some(fault),
            fault = watch(launch, &mut task, &mut topics) => Some(fault),
        };
        if let Some(fault) = &fault {
            launch.news.send_replace(Some(Err(fault.clone())));
        }
        // The last commit needs the member's seat, and the dead-letter topic.
        let mut stopping = std::pin::pin!(task.stop(worker.grace));
        let stopped = loop {
            tokio::select! {
                stopped = &mut stopping => break stopped,
                fault = &mut io => warn!("{fault}"),
            }
        };
        fault.or(stopped.err())
    };
    let committed = consumer.leave(worker.flush_timeout).await;
    if !committed {
        warn!(
            "stopping although the last offsets could not be committed: nothing is lost, but the next start may repeat records"
        );
    }
    Ok(Ending {
        stored: committed && fault.is_none(),
        fault,
    })
}

/// Passes on what the task says, until it has a fault.
async fn watch(launch: &Launch, task: &mut GuardedSink, topics: &mut TopicTracker) -> Fault {
    let mut ticks = interval(WATCH_INTERVAL);
    loop {
        tokio::select! {
            event = task.next() => match event {
                Ok(SinkEvent::Started) => _ = launch.news.send_replace(Some(Ok(()))),
                Ok(SinkEvent::Read(names)) => names.iter().for_each(|name| topics.note(name)),
                Err(fault) => return fault,
            },
            _ = ticks.tick() => match task.overdue() {
                Some(fault) => return fault,
                None => topics.forget(),
            },
        }
    }
}
