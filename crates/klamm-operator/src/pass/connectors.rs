//! Brings the connectors on a resource's workers in line with what is asked for.

use std::collections::BTreeMap;

use axum::http::Method;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::conditions::Findings;
use super::requests::Request;
use super::restarts::{self, Step};
use super::{Subject, report};
use crate::model::{Connector, Remark};
use crate::resource::{Restarts, State};
use crate::rest::{Rest, Seen};

/// The setting by which the operator knows its own connectors. It has the connector's name, so a copy is not one.
const MARK: &str = "klamm.managed.by";
/// Connectors of one resource that are worked on at once.
pub const CONCURRENCY: usize = 8;
const MOST_NAMED: usize = 5;

/// The workers of a `KafkaMirrorMaker2` or `KafkaConnect`, and what they run.
pub struct Cluster<'a> {
    pub subject: Subject<'a>,
    pub rest: Rest<'a>,
    pub seen: BTreeMap<String, Seen>,
    /// If not, a worker may lack a Secret that new settings need.
    pub is_current: bool,
}

/// What became of one connector.
pub struct Outcome {
    pub findings: Findings,
    pub restarts: Option<Restarts>,
}

impl Cluster<'_> {
    fn mark(&self, connector: &str) -> String {
        let owner = self.subject.owner();
        format!(
            "{}/{}/{}/{connector}",
            owner.kind.name(),
            owner.namespace,
            owner.name
        )
    }

    /// Deletes the operator's connectors that are no longer wanted, and warns of those that are someone else's.
    pub async fn prune(&self, is_wanted: impl Fn(&str) -> bool) -> Findings {
        let (mut findings, mut foreign) = (Findings::default(), Vec::new());
        for (name, seen) in self.seen.iter().filter(|(name, _)| !is_wanted(name)) {
            if seen.config.get(MARK) != Some(&self.mark(name)) {
                foreign.push(name.as_str());
                continue;
            }
            match self.rest.about(name, Method::DELETE, "", None).await {
                Ok(_) => {
                    self.subject
                        .note(
                            "ConnectorDeleted",
                            format!("deleted {name}, and kept its offsets"),
                        )
                        .await
                }
                Err(cause) => findings.hold(about(name, cause)),
            }
        }
        if !foreign.is_empty() {
            let more = foreign
                .len()
                .checked_sub(MOST_NAMED)
                .filter(|more| *more > 0);
            foreign.truncate(MOST_NAMED);
            let more = more
                .map(|more| format!(" and {more} more"))
                .unwrap_or_default();
            let message = format!(
                "left alone, since the operator did not create them: {}{more}",
                foreign.join(", ")
            );
            findings
                .warnings
                .push(Remark::new("UnmanagedConnector", message));
        }
        findings
    }

    /// `author` is the resource that asks for the connector.
    pub async fn sync(
        &self,
        author: Subject<'_>,
        connector: &Connector,
        requests: &[Request],
        restarts: Option<Restarts>,
    ) -> Outcome {
        let mut outcome = Outcome {
            findings: Findings::default(),
            restarts,
        };
        if let Err(cause) = self
            .try_sync(author, connector, requests, &mut outcome)
            .await
        {
            outcome.findings.hold(about(&connector.name, cause));
        }
        outcome
    }

    async fn try_sync(
        &self,
        author: Subject<'_>,
        connector: &Connector,
        requests: &[Request],
        outcome: &mut Outcome,
    ) -> Result<(), Remark> {
        let name = &connector.name;
        let seen = self.seen.get(name);
        let mut config = BTreeMap::from_iter(
            connector
                .settings
                .iter()
                .map(|(key, value)| (key.into(), value.into())),
        );
        config.insert(MARK.to_owned(), self.mark(name));
        let applying = Remark::new("Applying", "the workers are taking up a change");

        // A stop never waits for settings, which may be invalid. A start does, or it would run on the old ones.
        let turns = seen.is_some_and(|own| own.wanted != connector.state.name());
        if turns && connector.state != State::Running {
            self.turn(author, connector).await?;
        }
        let differs = seen.is_none_or(|own| own.config != config);
        if differs && !self.is_current {
            return Err(Remark::new("Rolling", "its settings wait for the new Pods"));
        } else if differs {
            if seen.is_some() {
                self.rest
                    .about(name, Method::PUT, "/config", Some(&json!(config)))
                    .await?;
            } else {
                let body = json!({"name": name, "config": config, "initial_state": connector.state.name()});
                self.rest
                    .call(Method::POST, "/connectors", Some(&body))
                    .await?;
            }
            outcome.restarts = None;
            author
                .note("ConnectorApplied", format!("stored the settings of {name}"))
                .await;
        }
        if turns && connector.state == State::Running {
            self.turn(author, connector).await?;
        }
        let seen = seen
            .filter(|_| !differs && !turns)
            .ok_or(applying.clone())?;

        let mut has_acted = false;
        for request in requests.iter().filter(|own| own.connector == *name) {
            match request.serve(author, &self.rest, connector).await {
                Ok(()) => has_acted = true,
                Err(cause) => outcome.findings.warnings.push(cause),
            }
        }
        outcome.findings.is_moving |= has_acted;
        if !has_acted {
            self.restart_failed(author, connector, seen, outcome).await;
        }
        match report::trouble(connector, seen) {
            Some(cause) if cause.reason == report::HELD => {
                let detail = self
                    .rest
                    .first_hold(name)
                    .await
                    .map(|own| format!(", such as {own}"));
                Err(Remark::new(
                    cause.reason,
                    cause.message + &detail.unwrap_or_default(),
                ))
            }
            Some(cause) => Err(cause),
            None => Ok(()),
        }
    }

    async fn turn(&self, author: Subject<'_>, connector: &Connector) -> Result<(), Remark> {
        let route = match connector.state {
            State::Running => "/resume",
            State::Paused => "/pause",
            State::Stopped => "/stop",
        };
        self.rest
            .about(&connector.name, Method::PUT, route, None)
            .await?;
        author
            .note(
                "ConnectorState",
                format!("{} is to be {}", connector.name, connector.state.name()),
            )
            .await;
        Ok(())
    }

    async fn restart_failed(
        &self,
        author: Subject<'_>,
        connector: &Connector,
        seen: &Seen,
        outcome: &mut Outcome,
    ) {
        let (name, now) = (&connector.name, Timestamp::now());
        let has_failed = seen.instance.health == "failed";
        match restarts::step(
            connector.most_restarts,
            outcome.restarts.as_ref(),
            has_failed,
            now,
        ) {
            Step::Wait => {}
            Step::Forget => outcome.restarts = None,
            Step::Restart(count) => {
                let last_restart_timestamp = format!("{now:.0}");
                outcome.restarts = Some(Restarts {
                    connector_name: name.clone(),
                    count,
                    last_restart_timestamp,
                });
                outcome.findings.is_moving = true;
                let route = "/restart?includeTasks=true&onlyFailed=true";
                match self.rest.about(name, Method::POST, route, None).await {
                    Ok(_) => {
                        author
                            .note(
                                "AutoRestart",
                                format!("restarted what had failed of {name}, {count} times now"),
                            )
                            .await
                    }
                    Err(cause) => outcome
                        .findings
                        .warnings
                        .push(about(name, Remark::new("AutoRestart", cause.message))),
                }
            }
        }
    }
}

fn about(connector: &str, remark: Remark) -> Remark {
    Remark::new(remark.reason, format!("{connector}: {remark}"))
}
