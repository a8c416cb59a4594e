//! The questions that any part asks of a cluster: whether it answers, what it allows, and what it has of the part's own.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use futures_util::future::join_all;
use klamm_kafka::{
    Client, ClientConfig, Code, Error, NewTopic, Operation, ResourceType, Right, rehearse_compacted,
};
use klamm_mirror::check::Need;
use klamm_runtime::WorkerConfig;
use klamm_runtime::footprint::Footprint;

use super::coordinators::{GROUPS, TRANSACTIONS};
use super::report::{self, Cluster, Part, Severity};

pub fn need(
    resource: ResourceType,
    name: &str,
    operation: Operation,
    purpose: &'static str,
) -> Need {
    let name = name.into();
    Need {
        right: Right {
            resource,
            name,
            operation,
        },
        purpose,
        is_essential: true,
    }
}

impl Part {
    /// A client for each cluster that answers. Those with the same addresses are tried once.
    pub async fn connect<const N: usize>(
        &mut self,
        configs: [&ClientConfig; N],
    ) -> [Option<Client>; N] {
        let clients = configs.map(|config| (config.servers(), Client::new(config.clone())));
        let distinct = BTreeMap::from_iter(clients.iter().rev().cloned());
        let attempts = distinct.values().map(async |client| {
            let metadata = client.metadata(&[]).await?;
            Ok::<_, Error>((metadata, client.unreachable_brokers().await))
        });
        let mut reached = Vec::new();
        for ((servers, client), attempt) in distinct.iter().zip(join_all(attempts).await) {
            let (metadata, errors) = attempt.map_or_else(
                |error| (None, vec![error]),
                |(metadata, errors)| (Some(metadata), errors),
            );
            for error in errors {
                self.find(Severity::Error, "cluster", client.cluster(), error);
            }
            reached.extend(metadata.is_some().then_some(servers));
            self.clusters.push(Cluster {
                name: client.cluster().into(),
                servers: servers.clone(),
                brokers: metadata.as_ref().map(|metadata| metadata.broker_count),
                id: metadata.and_then(|metadata| metadata.cluster_id),
            });
        }
        clients.map(|(servers, client)| reached.contains(&&servers).then_some(client))
    }

    /// A question that got no answer is an error, since what it would have shown stays unknown.
    pub fn answer<T>(&mut self, subject: &str, answer: Result<T, Error>) -> Option<T> {
        let note = |error: &Error| {
            self.find(
                Severity::Error,
                "cluster",
                subject,
                format!("cannot be checked: {error}"),
            )
        };
        answer.inspect_err(note).ok()
    }

    pub async fn require(&mut self, client: &Client, needs: Vec<Need>) {
        let rights = Vec::from_iter(needs.iter().map(|need| need.right.clone()));
        let answers = self.answer("rights", client.permits(&rights).await);
        for (need, granted) in needs.into_iter().zip(answers.unwrap_or_default()) {
            self.judge(client, need, granted);
        }
    }

    pub fn judge(&mut self, client: &Client, need: Need, granted: Option<bool>) {
        let Right {
            resource,
            name,
            operation,
        } = need.right;
        let (cluster, purpose) = (client.cluster(), need.purpose);
        let right =
            format!("{operation} on this {resource} of cluster {cluster}, needed to {purpose}");
        match (granted, need.is_essential) {
            (Some(false), true) => {
                self.find(Severity::Error, "right", &name, format!("lacks {right}"))
            }
            (Some(false), false) => {
                self.find(Severity::Warning, "right", &name, format!("lacks {right}"))
            }
            (None, true) => self.find(
                Severity::Warning,
                "right",
                &name,
                format!("cannot confirm {right}"),
            ),
            _ => {}
        }
        self.rights.push(report::Right {
            cluster: cluster.into(),
            resource: resource.to_string(),
            name: name.to_string(),
            operation: operation.to_string(),
            purpose,
            granted,
        });
    }

    /// What a client needs in order to produce at all.
    pub async fn require_producing(&mut self, client: &Client) {
        if self.answer("rights", client.guards_idempotence().await) == Some(true) {
            let needed = need(
                ResourceType::CLUSTER,
                Right::CLUSTER,
                Operation::IDEMPOTENT_WRITE,
                "produce",
            );
            self.require(client, vec![needed]).await;
        }
    }

    /// Looks at a topic that is created if it is missing. `Some` if it will do, with whether it exists.
    pub async fn provide(&mut self, client: &Client, topic: &NewTopic) -> Option<bool> {
        let name = &topic.name;
        let metadata = self.answer(name, client.metadata(slice::from_ref(name)).await)?;
        match metadata.topic(name) {
            Err(error) if error.code() == Some(Code::UnknownTopicOrPartition) => {}
            // The right that is missing gets a finding of its own.
            Err(error) if error.is_denied() => return None,
            _ => return Some(true),
        }
        let rehearsal = client.create_topics(slice::from_ref(topic), true).await;
        if let Err(error) = self.answer(name, rehearsal)?.remove(0) {
            let cause = format!("cannot be created: {error}");
            self.find(Severity::Error, "topic", name, cause);
            return None;
        }
        Some(false)
    }

    /// What a source needs for its transactions, and for an offsets topic of its own.
    pub async fn check_delivery(&mut self, producer: &Client, source: &Footprint) {
        let mut needs = Vec::from_iter(source.transactional_ids.iter().map(|id| {
            need(
                ResourceType::TRANSACTIONAL_ID,
                id,
                Operation::WRITE,
                "write in transactions, and fence earlier tasks",
            )
        }));
        if let Some(timeout) = source.transaction_timeout {
            self.check_transaction_timeout(producer, timeout).await;
        }
        if let Some(topic) = &source.offsets_topic {
            self.store(producer, topic.clone(), true).await;
            needs.extend([Operation::READ, Operation::WRITE].map(|operation| {
                need(
                    ResourceType::TOPIC,
                    &topic.name,
                    operation,
                    "keep the connector's offsets",
                )
            }));
        }
        self.require(producer, needs).await;
    }

    /// Like [`provide`](Self::provide), and lists the topic with its state.
    pub async fn note_provided(&mut self, client: &Client, topic: &NewTopic) {
        let state = match self.provide(client, topic).await {
            Some(true) => "exists",
            Some(false) => "will be created",
            None => "cannot be used",
        };
        self.note(
            "topic",
            &topic.name,
            format!("{state} on {}", client.cluster()),
        );
    }

    /// Looks at a compacted topic that is created if it is missing. `Some` if it will do, with its partitions if it exists.
    pub async fn store(
        &mut self,
        client: &Client,
        topic: NewTopic,
        is_essential: bool,
    ) -> Option<Option<usize>> {
        let name: Arc<str> = topic.name.clone();
        let outcome = rehearse_compacted(client, topic).await;
        let state = match &outcome {
            Ok(Some(partitions)) => format!("exists, partitions: {partitions}"),
            Ok(None) => "will be created".into(),
            Err(error) => {
                let is_barred = error.is_denied() || error.code() == Some(Code::PolicyViolation);
                let severity = if is_barred && !is_essential {
                    Severity::Warning
                } else {
                    Severity::Error
                };
                self.find(
                    severity,
                    "state",
                    &name,
                    format!("cannot be used or created: {error}"),
                );
                "cannot be used".into()
            }
        };
        self.note("topic", &name, state);
        outcome.ok()
    }

    /// A distributed worker's three topics and its group.
    pub async fn check_stores(&mut self, client: &Client, config: &WorkerConfig) {
        let (Some(topics), Some(group)) = (config.topics(), config.group()) else {
            return;
        };
        let mut needs = vec![need(
            ResourceType::GROUP,
            &group.id,
            Operation::READ,
            "join it",
        )];
        needs.extend(config.leader_id().map(|id| {
            need(
                ResourceType::TRANSACTIONAL_ID,
                &id,
                Operation::WRITE,
                "write the config topic as the leader",
            )
        }));
        for topic in topics {
            let found = self.store(client, topic.clone(), true).await;
            if let Some(Some(count @ 2..)) = found.filter(|_| topic.name == topics[0].name) {
                let cause =
                    format!("the config topic has {count} partitions, and must have exactly one");
                self.find(Severity::Error, "state", &topic.name, cause);
            }
            needs.extend([Operation::READ, Operation::WRITE].map(|operation| {
                need(
                    ResourceType::TOPIC,
                    &topic.name,
                    operation,
                    "keep the worker's state",
                )
            }));
        }
        self.require(client, needs).await;

        self.check_journal(client, GROUPS).await;
        if config.leader_id().is_some() {
            self.check_journal(client, TRANSACTIONS).await;
        }
        let state = match client.group_state(&group.id).await {
            Ok(None) => "does not exist yet".into(),
            Ok(Some(found)) => {
                if found.members > 0 && found.protocol_type != group.protocol_type {
                    let cause = format!(
                        "its members are of type {}, so no worker can join",
                        found.protocol_type
                    );
                    self.find(Severity::Error, "state", &group.id, cause);
                } else if found.members > 0
                    && !found.protocol.is_empty()
                    && !config.can_join(&found.protocol)
                {
                    let cause = format!(
                        "its members use the protocol {}, so Klamm can join only once they have left",
                        found.protocol
                    );
                    self.find(Severity::Warning, "state", &group.id, cause);
                }
                format!("{}, members: {}", found.state, found.members)
            }
            Err(error) => format!("unknown: {error}"),
        };
        self.note("group", &group.id, state);
    }
}
