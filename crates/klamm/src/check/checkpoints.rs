//! Checking a checkpoint connector, wherever it runs.

use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_kafka::{ClientConfig, GroupAdmin};
use klamm_mirror::Java;
use klamm_mirror::check::{self, Role, Survey};
use klamm_mirror::checkpoint::CheckpointConfig;
use klamm_mirror::source::Clients;

use super::report::{Part, Severity};

/// Each group takes a request of its own.
const MOST_GROUPS: usize = 200;

impl Part {
    /// `producer` is the one that the worker gives the connector.
    pub async fn check_checkpoints(
        &mut self,
        settings: &Settings,
        producer: &ClientConfig,
        java: &Java,
    ) -> Result<(), SettingError> {
        let config = CheckpointConfig::load(settings, java).await?;
        let clients = Clients::parse(&config.mirror, "klamm")?;
        let [source, target, producer] =
            (self.connect([&clients.source_admin, &clients.target_admin, producer])).await;
        if let Some(target) = &target {
            self.note_provided(target, &config.topic).await;
        }
        let (mut groups, mut topics) = (Vec::new(), Vec::new());
        if let Some(source) = &source {
            let listing = GroupAdmin::new(source.clone(), Duration::ZERO).list().await;
            let listing = self.answer("groups", listing).unwrap_or_default();
            let selected = config.groups.select(listing.groups).await;
            groups.extend(self.answer("groups", selected).into_iter().flatten());
            let state = format!(
                "{} selected, of those that Klamm may describe",
                groups.len()
            );
            self.note("groups", source.cluster(), state);
            let survey = Survey::of_source(&config.mirror, source).await;
            topics.extend(
                self.answer("topics", survey)
                    .into_iter()
                    .flat_map(|own| own.topics),
            );
        }
        if config.sync_interval.is_some() && groups.len() > MOST_GROUPS {
            let cause = format!("only the rights on the first {MOST_GROUPS} groups are checked");
            self.find(Severity::Warning, "right", "groups", cause);
        }
        groups.truncate(MOST_GROUPS);
        let needs = check::checkpoint_needs(&config, &groups, &topics);
        for (role, client) in [
            (Role::SourceAdmin, source),
            (Role::TargetAdmin, target),
            (Role::Producer, producer),
        ] {
            let own = needs.iter().filter(|(whose, _)| *whose == role);
            if let Some(client) = client {
                self.require(&client, own.map(|(_, need)| need.clone()).collect())
                    .await;
            }
        }
        Ok(())
    }
}
