//! A pass over a `KafkaMirrorMaker2` or a `KafkaConnect`: its claim, its objects, its Pods and then its connectors.

use serde_json::Value;

use super::claims::{Claimant, is_same_state};
use super::conditions::{Findings, now};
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
    let rollout = match subject.stateful_set().await? {
        Some(set) => Some(Rollout::read(subject, set).await?),
        None => None,
    };
    pass.count(rollout.as_ref());
    let stranded = match subject.is_paused() {
        true => {
            pass.findings = Findings::paused();
            Some("it is paused".into())
        }
        false => pass.run(rollout).await.unwrap_or_else(|cause| {
            pass.findings.hold(cause.clone());
            Some(cause.message)
        }),
    };
    if let (Kind::Connect, Some(cause)) = (subject.kind, stranded) {
        connect::report_stranded(context, subject, &cause).await;
    }
    subject.report(&pass.findings, &pass.status).await?;
    Ok(pass.findings)
}

impl Pass<'_> {
    /// Returns why the connectors were left alone, if they were.
    async fn run(&mut self, before: Option<Rollout>) -> Result<Option<String>, Remark> {
        let Self {
            context, subject, ..
        } = *self;
        let workers = Workers::parse(subject.kind, &subject.object.data["spec"])?;
        self.findings
            .warnings
            .extend(workers.warnings.iter().cloned());
        let wanted = self.claim(before.as_ref()).await?;

        // Workers of two groups would each run every connector, and those of one group must share their topics.
        let held = self.status.storage.as_ref();
        let must_drain = wanted
            .as_ref()
            .zip(held)
            .is_some_and(|(new, old)| !is_same_state(new, old))
            && before.as_ref().is_some_and(|own| !own.is_empty());
        let replicas = if must_drain { 0 } else { workers.pods.replicas };
        let set = match (
            subject
                .deploy(context, &workers, replicas, before.as_ref())
                .await,
            before,
        ) {
            (Ok(set), _) => set,
            (Err(cause), Some(old)) if !must_drain => {
                // A missing Secret must not keep anyone from stopping what runs.
                subject.shrink(&old, replicas).await?;
                self.findings.hold(cause);
                return self.drive(&workers, &old, false).await;
            }
            (Err(cause), _) => return Err(cause),
        };
        let mut rollout = Rollout::read(subject, set).await?;
        self.count(Some(&rollout));
        if must_drain {
            return Err(Remark::new(
                "Rolling",
                "stopping all workers, since their group or a topic changes",
            ));
        }
        // Workers that are on their way out still hold the old claim.
        if wanted.is_some() || rollout.is_empty() {
            self.status.storage = wanted.map(|own| Claim {
                since: own.since.or_else(|| Some(now())),
                ..own
            });
        }
        rollout.advance(subject).await?;
        self.findings
            .warnings
            .extend(rollout.missing_rack(&workers));
        if let Some(cause) = rollout.trouble(context, subject).await? {
            self.findings.hold(cause);
        }
        self.drive(&workers, &rollout, rollout.is_current()).await
    }

    /// Works on the connectors. Their settings change only if the workers are current.
    async fn drive(
        &mut self,
        workers: &Workers,
        rollout: &Rollout,
        is_current: bool,
    ) -> Result<Option<String>, Remark> {
        let Some(ip) = rollout.worker().filter(|_| workers.pods.replicas > 0) else {
            return Ok(Some("no worker is ready".into()));
        };
        let (subject, rest) = (self.subject, Rest::new(&self.context.setup.workers, ip));
        if is_current && !self.knows_cluster(&rest).await? {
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
            is_current,
        };
        let findings = match subject.kind {
            Kind::Mirror => mirror::run(&cluster, workers, &mut self.status).await,
            _ => connect::run(&cluster, &mut self.status).await?,
        };
        self.findings.absorb(findings);
        Ok(None)
    }

    fn count(&mut self, rollout: Option<&Rollout>) {
        (self.status.replicas, self.status.ready_replicas) =
            rollout.map_or((0, 0), |own| (own.count(), own.ready_count()));
        self.status.url = rollout
            .filter(|own| own.wanted() > 0)
            .map(|_| self.subject.owner().url());
    }

    /// What the resource may take up. `None` if it wants no workers.
    async fn claim(&self, rollout: Option<&Rollout>) -> Result<Option<Claim>, Remark> {
        let own = Claimant::new(self.subject.kind, self.subject.object);
        let all = [Kind::Mirror, Kind::Connect].into_iter().flat_map(|kind| {
            let all = self.context.stores[kind as usize].state();
            all.into_iter()
                .map(move |other| Claimant::new(kind, &other))
        });
        match own.judge(&Vec::from_iter(all)) {
            Ok(()) => Ok(own.wanted().cloned()),
            Err(refusal) => {
                if let Some(own) = rollout.filter(|_| refusal.evicts) {
                    self.subject.shrink(own, 0).await?;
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
