//! The connector: creates the checkpoints topic and, for as long as Java's workers may run its tasks, lists their groups.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::host::Foreign;
use klamm_api::{
    Connector, ConnectorContext, Definition, Error, Result, SettingError, Settings, SourceOffset,
    SourcePartition, async_trait,
};
use klamm_kafka::{Client, GroupAdmin};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::config::ENABLED;
use super::crossing::followed;
use super::discovery::Discovery;
use super::share::{self, Share};
use super::task::PATIENCE;
use super::{CheckpointConfig, definitions};
use crate::source::{Clients, validation};
use crate::{Java, internal};

/// How often the connector looks whether Java's workers have come or gone.
const GLANCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct MirrorCheckpointConnector(Option<Started>, Java);

struct Started {
    tasks: watch::Receiver<Option<Tasks>>,
    _job: AbortOnDropHandle<Infallible>,
}

#[derive(PartialEq)]
enum Tasks {
    FindTheirGroups,
    Share(BTreeSet<Arc<str>>),
}

#[async_trait(?Send)]
impl Connector for MirrorCheckpointConnector {
    fn lend(&mut self, java: Arc<dyn Foreign>) {
        self.1 = Some(java);
    }

    fn definitions(&self) -> Vec<Definition> {
        definitions::all()
    }

    async fn validate(&mut self, settings: &Settings) -> Result<Vec<SettingError>> {
        let loaded = CheckpointConfig::load(settings, &self.1).await;
        let parsed = loaded.and_then(|config| {
            if config.mirror.enabled && settings.boolean(ENABLED)? == Some(false) {
                let cause =
                    "the connector cannot run without checkpoints; enabled=false turns it off";
                return Err(SettingError::new(ENABLED, cause));
            }
            let clients = Clients::parse(&config.mirror, "");
            clients.map_err(|error| validation::as_written(settings, error))
        });
        let unreported = |error| validation::unreported(&definitions::all(), settings, error);
        Ok(Vec::from_iter(parsed.err().and_then(unreported)))
    }

    async fn alter_source_offsets(
        &mut self,
        _settings: &Settings,
        offsets: &[(SourcePartition, Option<SourceOffset>)],
    ) -> Result<bool> {
        for (partition, offset) in offsets {
            check_offset(partition, offset.as_ref())?;
        }
        Ok(true)
    }

    async fn start(&mut self, settings: &Settings, context: ConnectorContext) -> Result<()> {
        let config = CheckpointConfig::load(settings, &self.1).await?;
        if config.emit_interval.is_none() {
            return Ok(());
        }
        let clients = Clients::parse(&config.mirror, settings.required("name")?)?;
        let created = internal::ensure(&Client::new(clients.target_admin), &config.topic).await;
        created.map_err(|error| {
            Error::new(error).context(format!("cannot create the topic {}", config.topic.name))
        })?;
        let source = GroupAdmin::new(Client::new(clients.source_admin), PATIENCE);
        let (publish, mut tasks) = watch::channel(None);
        let _job = AbortOnDropHandle::new(spawn_local(plan(config, source, publish, context)));
        // An empty list of tasks would stop those of an earlier instance.
        tasks.wait_for(Option::is_some).await.map_err(Error::new)?;
        self.0 = Some(Started { tasks, _job });
        Ok(())
    }

    async fn task_settings(
        &mut self,
        settings: &Settings,
        max_tasks: usize,
    ) -> Result<Vec<Settings>> {
        let tasks = self.0.as_ref().map(|started| started.tasks.borrow());
        Ok(match tasks.as_deref() {
            Some(Some(Tasks::FindTheirGroups)) => share::finders(settings, max_tasks),
            Some(Some(Tasks::Share(groups))) => share::lists(settings, groups, max_tasks),
            _ => Vec::new(),
        })
    }

    async fn stop(&mut self) -> Result<()> {
        self.0 = None;
        Ok(())
    }
}

async fn plan(
    config: CheckpointConfig,
    mut source: GroupAdmin,
    tasks: watch::Sender<Option<Tasks>>,
    context: ConnectorContext,
) -> Infallible {
    let publish = |new| {
        let new = Some(new);
        if *tasks.borrow() != new && tasks.send_replace(new).is_some() {
            context.reconfigure_tasks();
        }
    };
    let until_java = async |is_there| {
        while context.has_java_workers() != is_there {
            sleep(GLANCE).await;
        }
    };
    loop {
        if !context.has_java_workers() {
            context.set_problems(Vec::new());
            publish(Tasks::FindTheirGroups);
            until_java(true).await;
        }
        tokio::select! {
            () = until_java(false) => {}
            never = keep_listing(&config, &mut source, &context, &publish) => match never {},
        }
    }
}

/// Publishes the groups that have an offset in a selected topic, since each change in the list restarts the tasks.
async fn keep_listing(
    config: &CheckpointConfig,
    source: &mut GroupAdmin,
    context: &ConnectorContext,
    publish: &impl Fn(Tasks),
) -> Infallible {
    let mut discovery = Discovery::new(config, Share::Found { index: 0, count: 1 });
    loop {
        discovery.refresh(source).await;
        let mut commits = source.commits(discovery.groups(), false).await;
        let partitions = commits.values().flatten().flat_map(|own| own.keys());
        let topics = BTreeSet::from_iter(partitions.map(|own| own.topic.clone()));
        // A group that cannot be read or judged is left to its task, which reports it.
        if let Ok(topics) = followed(&config.mirror, topics).await {
            commits.retain(|_, commits| {
                (commits.iter()).all(|own| own.keys().any(|own| topics.contains(&own.topic)))
            });
        }
        let (groups, odd): (BTreeSet<_>, _) = commits
            .into_keys()
            .partition(|group| share::is_listable(group));
        let mut problems = discovery.problems().to_vec();
        if !groups.is_empty() || problems.is_empty() {
            publish(Tasks::Share(groups));
        }
        problems.extend(odd.first().map(|group| {
            format!(
                "the task lists of Java's workers cannot name {} of the groups, such as {group:?}",
                odd.len()
            )
        }));
        context.set_problems(problems);
        match discovery.due_at() {
            Some(time) => sleep_until(time).await,
            None => pending().await,
        }
    }
}

/// Anything may be removed, so that a malformed entry can be cleaned up.
fn check_offset(partition: &SourcePartition, offset: Option<&SourceOffset>) -> Result<()> {
    let Some(offset) = offset else {
        return Ok(());
    };
    let number = partition.integer("partition");
    let needs = if partition.text("group").is_none() {
        "a string under 'group'"
    } else if partition.text("topic").is_none() {
        "a string under 'topic'"
    } else if !number.is_some_and(|number| (0..=i32::MAX.into()).contains(&number)) {
        "a whole number from 0 to 2147483647 under 'partition'"
    } else if offset.integer("offset") != Some(0) {
        "an offset with 0 under 'offset'"
    } else {
        return Ok(());
    };
    Err(validation::malformed(partition, needs))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::checkpoint::config::tests::settings;

    #[test]
    fn a_mistake_is_blamed_on_its_key() {
        let blamed = |own: &[(&str, &str)]| {
            let (mut connector, settings) = (MirrorCheckpointConnector::default(), settings(own));
            let errors = connector
                .validate(&settings)
                .now_or_never()
                .unwrap()
                .unwrap();
            Vec::from_iter(errors.iter().map(|error| error.key().to_owned()))
        };
        for mistake in [
            ("groups", "("),
            ("groups.blacklist", "*"),
            ("group.filter.class", "example.Filter"),
            ("checkpoints.topic.replication.factor", "0"),
            ("emit.checkpoints.enabled", "false"),
            ("source.cluster.bootstrap.servers", "no-port"),
        ] {
            assert_eq!(blamed(&[mistake]), [mistake.0]);
        }
        assert!(blamed(&[("emit.offset-syncs.enabled", "false")]).is_empty());
        assert!(blamed(&[("enabled", "false"), ("emit.checkpoints.enabled", "false")]).is_empty());
    }

    #[test]
    fn only_the_offset_0_of_a_whole_partition_can_be_stored() {
        let passes = |partition: &'static str, offset: Option<&'static str>| {
            let offset = offset.map(|json| SourceOffset::from_json(json.into()));
            check_offset(
                &SourcePartition::from_json(partition.into()),
                offset.as_ref(),
            )
            .is_ok()
        };
        let (whole, zero) = (
            r#"{"partition":0,"topic":"t","group":"g"}"#,
            Some(r#"{"offset":0}"#),
        );
        assert!(passes(whole, zero));
        assert!(!passes(whole, Some(r#"{"offset":1}"#)));
        for bad in [
            r#"{"partition":0,"topic":"t"}"#,
            r#"{"partition":0,"group":"g"}"#,
            r#"{"partition":-1,"topic":"t","group":"g"}"#,
        ] {
            assert!(!passes(bad, zero) && passes(bad, None), "{bad}");
        }
    }
}
