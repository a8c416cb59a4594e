//! One pass over a resource. It keeps nothing between passes: all that it needs is in Kubernetes or on the workers.

mod claims;
mod conditions;
mod connect;
mod connectors;
mod deploy;
mod mirror;
mod pod;
mod report;
mod requests;
mod restarts;
mod rollout;
mod workers;

use std::time::Duration;

use kube::ResourceExt;
use kube::runtime::reflector::Store;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::Instant;
use tracing::warn;

pub use self::conditions::is_ready;
use self::conditions::{Findings, Verdict};
use crate::api::{Namespace, Object, type_of};
use crate::manifests::Owner;
use crate::model::Remark;
use crate::resource::{Condition, Kind, is_marked};
use crate::watch::Setup;
use crate::yaml::without_nulls;

/// How soon a resource is looked at again while it is on its way.
const SOON: Duration = Duration::from_secs(2);

pub struct Context {
    pub setup: Setup,
    /// Of each kind.
    pub stores: [Store<Object>; 3],
}

/// A resource as the API server has just given it.
#[derive(Clone, Copy)]
struct Subject<'a> {
    api: &'a Namespace,
    kind: Kind,
    object: &'a Object,
}

/// Returns the time until the next pass.
pub async fn run(context: &Context, kind: Kind, cached: &Object) -> Duration {
    // Rivals and hosts are looked up there.
    for store in &context.stores {
        _ = store.wait_until_ready().await;
    }
    let Setup {
        home,
        interval,
        telemetry,
        ..
    } = &context.setup;
    if kind == Kind::Connector && connect::has_host(context, cached) {
        return *interval;
    }
    let (api, start) = (
        home.other(cached.namespace().unwrap_or_default()),
        Instant::now(),
    );
    let outcome = async {
        // The cache may lack the last status, and show an annotation that has been acted on.
        let object = api.get(type_of(kind), &cached.name_any()).await?;
        let Some(object) = object.filter(|own| own.metadata.deletion_timestamp.is_none()) else {
            return Ok(None);
        };
        let subject = Subject {
            api: &api,
            kind,
            object: &object,
        };
        match kind {
            Kind::Connector => connect::report_homeless(context, subject).await.map(Some),
            _ => workers::reconcile(context, subject).await.map(Some),
        }
    };
    let outcome: Result<_, Remark> = outcome.await;
    telemetry.count_pass(
        kind,
        matches!(
            outcome,
            Ok(Some(Findings {
                verdict: Verdict::Ready,
                ..
            }))
        ),
        start.elapsed(),
    );
    match outcome {
        Ok(Some(findings)) if findings.is_moving => SOON.min(*interval),
        Ok(_) => *interval,
        Err(cause) => {
            warn!(
                "{} {}/{}: {cause}",
                kind.name(),
                api.name,
                cached.name_any()
            );
            *interval
        }
    }
}

impl<'a> Subject<'a> {
    fn owner(self) -> Owner<'a> {
        let metadata = &self.object.metadata;
        Owner {
            kind: self.kind,
            namespace: &self.api.name,
            name: metadata.name.as_deref().unwrap_or_default(),
            uid: metadata.uid.as_deref().unwrap_or_default(),
        }
    }

    fn is_paused(self) -> bool {
        is_marked(self.object.annotations(), "pause-reconciliation")
    }

    fn status<T: DeserializeOwned + Default>(self) -> T {
        T::deserialize(&self.object.data["status"]).unwrap_or_default()
    }

    /// Records something that the operator has done.
    async fn note(self, reason: &'static str, message: String) {
        self.api
            .tell(self.kind, self.object, false, &Remark::new(reason, message))
            .await;
    }

    /// Writes the status if it has changed, with an event for each new verdict or warning.
    async fn report(self, findings: &Findings, details: impl Serialize) -> Result<(), Remark> {
        let (old, generation) = (&self.object.data["status"], self.object.metadata.generation);
        let earlier: Vec<Condition> =
            serde_json::from_value(old["conditions"].clone()).unwrap_or_default();
        let mut status = json!(details);
        status["conditions"] = json!(findings.conditions(&earlier, generation));
        status["observedGeneration"] = match findings.verdict {
            Verdict::Paused => old["observedGeneration"].clone(),
            _ => generation.into(),
        };
        let status = without_nulls(status);
        if status == *old {
            return Ok(());
        }
        self.api.set_status(self.kind, self.object, status).await?;
        for (is_warning, remark) in findings.news(&earlier) {
            self.api
                .tell(self.kind, self.object, is_warning, &remark)
                .await;
        }
        Ok(())
    }
}
