//! A pass over a `KafkaMirrorMaker2` or a `KafkaConnect`: its claim, its objects, its Pods and then its connectors.

use serde_json::Value;

use super::claims::Claimant;
use super::conditions::Findings;
use super::connectors::Cluster;
use super::rollout::Rollout;
use super::{Context, Subject, connect, mirror};
use crate::model::{Remark, Workers};
use crate::resource::{Claim, Kind, WorkersStatus};
use crate::rest::Rest;

struct Pass<'a> {
    context: &'a Context,
    subject: Subject<'a>,
    status: WorkersStatus,
    findings: Findings,
}

pub async fn reconcile(context: &Context, subject: Subject<'_>) -> Result<Findings, Remark> {
    // No figure outlives the pass that read it, or a stopped mirror would show its last lag for ever.
    let status = WorkersStatus {
        connectors: None,
        lag: None,
        label_selector: Some(subject.owner().selector()),
        ..subject.status()
    };
    let mut pass = Pass {
        context,
        subject,
        status,
        findings: Findings::default(),
    };
    let reached = match subject.is_paused() {
        true => {
            pass.findings = Findings::paused();
            Err("its KafkaConnect is paused".to_owned())
        }
        false => pass.run().await.map_err(|cause| {
            pass.findings.hold(cause.clone());
            cause.message
        }),
    };
    if let (Kind::Connect, Err(cause) | Ok(Some(cause))) = (subject.kind, reached) {
        connect::report_stranded(context, subject, &cause).await;
    }
    subject.report(&pass.findings, &pass.status).await?;
    Ok(pass.findings)
}

impl Pass<'_> {
    /// Returns why the connectors were left alone, if they were.
    async fn run(&mut self) -> Result<Option<String>, Remark> {
        let Self {
            context, subject, ..
        } = *self;
        let workers = Workers::parse(subject.kind, &subject.object.data["spec"])?;
        self.findings
            .warnings
            .extend(workers.warnings.iter().cloned());
        let wanted = self.claim().await?;

        let manages_connectors =
            subject.kind == Kind::Mirror || connect::takes_connectors(subject.object);
        let set = subject
            .deploy(context, &workers, manages_connectors)
            .await?;
        let mut rollout = Rollout::read(subject, set).await?;
        rollout.advance(subject).await?;
        (self.status.replicas, self.status.ready_replicas) =
            (rollout.count(), rollout.ready_count());
        self.status.url = wanted.as_ref().map(|_| subject.owner().url());
        // Workers that are on their way out still hold the old claim.
        if wanted.is_some() || rollout.count() == 0 {
            self.status.storage = wanted;
        }
        if let Some(cause) = rollout.trouble(context, subject).await? {
            self.findings.hold(cause);
        }
        let Some(ip) = rollout.worker().filter(|_| workers.pods.replicas > 0) else {
            return Ok(Some("no worker is ready".into()));
        };

        let rest = Rest::new(&context.setup.workers, ip);
        if rollout.is_current() && !self.knows_cluster(&rest).await? {
            self.findings.hold(Remark::new(
                "Applying",
                "comparing the cluster with those of other resources",
            ));
            return Ok(Some("the workers have just started".into()));
        }
        let cluster = Cluster {
            subject,
            seen: rest.connectors().await?,
            rest,
            is_current: rollout.is_current(),
        };
        let findings = match subject.kind {
            Kind::Mirror => mirror::run(&cluster, &workers, &mut self.status).await,
            _ => connect::run(&cluster, &mut self.status).await?,
        };
        self.findings.absorb(findings);
        Ok(None)
    }

    /// What the resource may take up. `None` if it wants no workers.
    async fn claim(&mut self) -> Result<Option<Claim>, Remark> {
        let own = Claimant::new(self.subject.kind, self.subject.object);
        let all = [Kind::Mirror, Kind::Connect].into_iter().flat_map(|kind| {
            let all = self.context.stores[kind as usize].state();
            all.into_iter()
                .map(move |other| Claimant::new(kind, &other))
        });
        match own.judge(&Vec::from_iter(all)) {
            Ok(()) => Ok(own.wanted().cloned()),
            Err(refusal) => {
                if refusal.evicts {
                    self.subject.evict().await?;
                    (self.status.ready_replicas, self.status.url) = (0, None);
                }
                Err(refusal.cause)
            }
        }
    }

    /// Two addresses may lead to one cluster, so no connector is touched until the claim has been judged by its id.
    async fn knows_cluster(&mut self, rest: &Rest<'_>) -> Result<bool, Remark> {
        let about: Value = rest.get("/").await?;
        let id = about["kafka_cluster_id"].as_str().map(str::to_owned);
        let claim = self.status.storage.get_or_insert_default();
        Ok(std::mem::replace(&mut claim.cluster_id, id.clone()) == id)
    }
}
