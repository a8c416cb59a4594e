//! Checking the flows of an `mm2.properties`, and a mirror connector wherever it runs.

use futures_util::future::join_all;
use indicatif::ProgressBar;
use klamm_api::SettingError;
use klamm_config::File;
use klamm_kafka::{Client, Operation, ResourceType};
use klamm_mirror::check::{self, Outlook, Role, Survey};
use klamm_mirror::checkpoint;
use klamm_mirror::flows::Companion;
use klamm_mirror::heartbeat::{self, HeartbeatConfig};
use klamm_mirror::source::Clients;
use klamm_mirror::{Flow, MirrorConfig};
use klamm_runtime::footprint::Footprint;
use klamm_runtime::{Resources, WorkerConfig};

use super::probe::need;
use super::report::{Lacking, Part, Report, Severity, Topic};
use crate::failure::Failure;
use crate::setup::{load_api, plan_flows};

/// What a mirror connector would run with.
pub struct Mirror<'a> {
    pub config: MirrorConfig,
    pub clients: &'a Clients,
    pub footprint: Footprint,
    pub worker: &'a WorkerConfig,
}

pub async fn check_file(
    file: File,
    clusters: &[String],
    resources: &Resources,
    bar: &ProgressBar,
) -> Result<Report, Failure> {
    let (mut plan, setup) = plan_flows(resources, file, clusters).await?;
    load_api(&mut plan).await?;
    let mut checks = Vec::new();
    for (flow, configured) in plan.flows.iter().zip(&setup.flows) {
        let blame = |error| plan.blame_connector(flow, &error);
        let footprint = (configured.worker).footprint(resources.registry(), &flow.connector);
        let mirror = Mirror {
            config: (MirrorConfig::load(&flow.connector, &resources.registry().foreign().cloned())
                .await)
                .map_err(blame)?,
            clients: &configured.clients,
            footprint: footprint.map_err(blame)?,
            worker: &configured.worker,
        };
        let mut part = Part::new("flow", flow.name());
        for setting in plan.effective(flow, &mirror.config) {
            let origin = setting.origin.as_deref().map(|key| (plan.file(), key));
            part.set(setting.scope, &setting.key, &setting.value, origin);
        }
        part.set_defaults("worker", &mirror.worker.values());
        checks.push(async move {
            part.check_mirror(&mirror, bar).await;
            part.check_companions(flow, mirror.worker, resources).await;
            part
        });
    }
    let beating = plan.heartbeat_flows.iter().zip(&setup.heartbeat_flows);
    let beating = beating.map(async |(flow, worker)| {
        let mut part = Part::new("heartbeats", flow.name());
        part.check_companions(flow, worker, resources).await;
        part
    });
    let (mut parts, beating) = tokio::join!(join_all(checks), join_all(beating));
    parts.extend(beating);
    Ok(Report::new("mirror", &plan.warnings, parts))
}

impl Part {
    async fn check_companions(
        &mut self,
        flow: &Flow,
        worker: &WorkerConfig,
        resources: &Resources,
    ) {
        for Companion {
            name,
            class,
            off_switch,
            settings,
            ..
        } in &flow.companions
        {
            let mut own = Part::default();
            own.note("connector", name, format!("runs, unless {off_switch}"));
            if !worker.is_essential() {
                let [Some(client)] = own.connect([worker.client()]).await else {
                    return self.absorb_optional(own, off_switch);
                };
                own.check_stores(&client, worker).await;
            }
            let checked = async {
                let mut footprint = worker.footprint(resources.registry(), settings)?;
                let producer = footprint.producer.clone();
                let java = resources.registry().foreign().cloned();
                if *class == heartbeat::CLASS {
                    let config = HeartbeatConfig::load(settings, &java).await?;
                    own.check_heartbeats(&config, &producer).await;
                    // It has one task, whatever tasks.max says.
                    footprint.transactional_ids.truncate(1);
                } else if *class == checkpoint::CLASS {
                    own.check_checkpoints(settings, &producer, &java).await?;
                    footprint.transactional_ids.truncate(checkpoint::MOST_TASKS);
                }
                own.check_delivery(&Client::new(producer), &footprint).await;
                Ok::<_, SettingError>(())
            };
            // The plan has checked these settings, but has not built their Java classes.
            if let Err(error) = checked.await {
                own.find(Severity::Error, "connector", name, error.to_string());
            }
            self.absorb_optional(own, off_switch);
        }
    }

    pub async fn check_mirror(&mut self, mirror: &Mirror<'_>, bar: &ProgressBar) {
        let (name, config, clients) = (self.name.clone(), &mirror.config, mirror.clients);
        let step = |doing: &str| bar.set_message(format!("{name}: {doing}"));
        step("connecting");
        let [source, target, consumer, producer, worker] = self
            .connect([
                &clients.source_admin,
                &clients.target_admin,
                &clients.source_consumer,
                &mirror.footprint.producer,
                mirror.worker.client(),
            ])
            .await;
        step("looking at the internal topics");
        if let Some(client) = &worker {
            self.check_stores(client, mirror.worker).await;
            self.check_summary_topic(client, mirror.worker).await;
        }
        if let Some(target) = &target {
            self.check_own_topics(config, target).await;
        }
        self.check_offset_syncs(config, clients, (source.as_ref(), target.as_ref()))
            .await;
        if let Some(producer) = &producer {
            self.require_producing(producer).await;
            self.check_delivery(producer, &mirror.footprint).await;
        }

        step("listing the topics");
        let Some(source) = source else { return };
        let Some(mut survey) = self.answer("topics", Survey::of_source(config, &source).await)
        else {
            return;
        };
        if let Some(target) = &target {
            step(&format!(
                "asking the target about {} topics",
                survey.topics.len()
            ));
            self.answer("topics", survey.ask_target(config, &source, target).await);
        }
        for topic in &survey.topics {
            self.list(topic, target.as_ref());
        }
        if self.topics.iter().all(|topic| topic.copy.is_none()) {
            let cause =
                "no topic matches the filters; the source shows only those that Klamm may describe";
            self.find(Severity::Warning, "topic", "topics", cause);
        }

        if mirror.footprint.has_transforms {
            let cause = "they are not followed, so the topics that they may route records to are not checked";
            self.find(Severity::Warning, "topic", "transforms", cause);
        }

        step("asking about rights");
        let needs = check::needs(config, &survey.topics);
        for (role, client) in [
            (Role::Consumer, consumer.as_ref()),
            (Role::SourceAdmin, Some(&source)),
            (Role::TargetAdmin, target.as_ref()),
            (Role::Producer, producer.as_ref()),
        ] {
            let own = needs.iter().filter(|(whose, _)| *whose == role);
            if let Some(client) = client {
                self.require(client, own.map(|(_, need)| need.clone()).collect())
                    .await;
            }
        }
        if let Some(target) = &target {
            step("comparing ACLs");
            self.check_failover(config, &survey, &source, target).await;
        }
    }

    fn list(&mut self, topic: &check::Topic, target: Option<&Client>) {
        let check::Topic {
            name,
            remote,
            outlook,
            ..
        } = topic;
        let (mirrored, reason): (_, String) = match outlook {
            Outlook::NotSelected(verdict) => (false, verdict.to_string()),
            Outlook::Selected => (true, "it is selected; the target was not asked".into()),
            Outlook::Exists => (true, "its copy exists".into()),
            Outlook::Grows(present) => (
                true,
                format!(
                    "its copy will grow from {present} to {} partitions",
                    topic.partitions
                ),
            ),
            Outlook::Created(_) => (true, "its copy will be created".into()),
            Outlook::Refused(error) => (false, format!("its copy cannot be created: {error}")),
            Outlook::Unreadable(error) => (false, format!("it cannot be described: {error}")),
            Outlook::Unusable(error) => (false, format!("its copy cannot be used: {error}")),
            Outlook::Endless => (
                false,
                "source and target are one cluster, so its copy would be copied again without end"
                    .into(),
            ),
        };
        let is_denied = matches!(outlook, Outlook::Refused(error) if error.is_denied());
        if let (Outlook::Created(_) | Outlook::Refused(_), Some(target)) = (outlook, target) {
            let needed = need(ResourceType::TOPIC, remote, Operation::CREATE, "create it");
            self.judge(target, needed, Some(!is_denied));
        }
        match outlook {
            Outlook::NotSelected(klamm_mirror::Verdict::Undecided) => {
                self.find(Severity::Warning, "topic", name, &reason)
            }
            Outlook::Created(left_out) if !left_out.is_empty() => {
                let cause = format!(
                    "its copy will lack configs that the target refuses: {}",
                    left_out.join(", ")
                );
                self.find(Severity::Warning, "topic", name, cause)
            }
            Outlook::NotSelected(_) => {}
            _ if mirrored || is_denied => {}
            _ => self.find(Severity::Error, "topic", name, &reason),
        }
        for misfit in &topic.misfits {
            let severity = if misfit.is_default {
                Severity::Warning
            } else {
                Severity::Error
            };
            self.find(severity, "topic", name, &misfit.cause);
        }
        self.topics.push(Topic {
            name: name.to_string(),
            partitions: topic.partitions,
            copy: (!matches!(outlook, Outlook::NotSelected(_))).then(|| remote.to_string()),
            mirrored,
            reason,
        });
    }

    async fn check_failover(
        &mut self,
        config: &MirrorConfig,
        survey: &Survey,
        source: &Client,
        target: &Client,
    ) {
        let (before, after) = match tokio::join!(source.acls(None), target.acls(None)) {
            (Ok(None), _) | (_, Ok(None)) => return,
            (Ok(Some(before)), Ok(Some(after))) => (before, after),
            (Err(error), _) | (_, Err(error)) => {
                let cause = format!("cannot tell what clients will lack after a failover: {error}");
                return self.find(Severity::Warning, "failover", "ACLs", cause);
            }
        };
        let lacking = check::lacking_after_failover(config, &survey.topics, &before, &after);
        let lacking = self.answer("ACLs", lacking.await).unwrap_or_default();
        if !lacking.is_empty() {
            let cause = format!(
                "after a failover, clients will lack {} of the rights that they have on the source",
                lacking.len()
            );
            self.find(Severity::Warning, "failover", "ACLs", cause);
        }
        self.failover.extend(lacking.into_iter().map(|acl| Lacking {
            operation: acl.operation.to_string(),
            resource: acl.resource.to_string(),
            pattern: acl.pattern.to_string(),
            principal: acl.principal,
            host: acl.host,
            name: acl.name,
        }));
    }
}
