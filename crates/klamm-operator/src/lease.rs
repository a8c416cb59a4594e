//! Leader election on a Lease.
//!
//! No clock is compared with another. A lease has run out once this process has seen it unchanged for its duration, and
//! its holder gives up after two thirds of that without a renewal.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::info;

use crate::api::{LEASE, Namespace, Object};
use crate::model::Remark;
use crate::telemetry::Telemetry;

const PART: &str = "lease";

pub struct Lease<'a> {
    home: &'a Namespace,
    telemetry: &'a Telemetry,
    name: &'a str,
    holder: String,
    duration: Duration,
    /// The last version of another holder, and when it was first seen.
    seen: Option<(Option<String>, Instant)>,
    /// From just before the last write that succeeded.
    renewed: Instant,
}

impl<'a> Lease<'a> {
    /// `holder` must differ from that of every other process.
    pub fn new(
        home: &'a Namespace,
        telemetry: &'a Telemetry,
        name: &'a str,
        holder: String,
        duration: Duration,
    ) -> Self {
        Self {
            home,
            telemetry,
            name,
            holder,
            duration,
            seen: None,
            renewed: Instant::now(),
        }
    }

    /// Waits until this process leads.
    pub async fn acquire(&mut self) {
        let mut has_told = false;
        loop {
            match self.try_take().await {
                Ok(true) if self.renewed.elapsed() < self.duration / 3 => break,
                Ok(false) if !std::mem::replace(&mut has_told, true) => {
                    info!(
                        "standing by, since another operator holds the lease {}",
                        self.name
                    );
                }
                _ => {}
            }
            sleep(self.duration / 7).await;
        }
        info!("leading, with the lease {}", self.name);
        self.telemetry.begin_term();
    }

    /// Renews the lease, and completes once this process must act no more.
    pub async fn keep(&mut self) {
        loop {
            let deadline = self.renewed + self.duration * 2 / 3;
            let renewal = async {
                sleep(self.duration / 7).await;
                self.try_take().await
            };
            if matches!(timeout_at(deadline, renewal).await, Err(_) | Ok(Ok(false))) {
                return;
            }
        }
    }

    /// Lets another operator take over at once.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.home.get(LEASE, self.name).await.ok()??;
            let holder = lease.data.pointer_mut("/spec/holderIdentity");
            *holder.filter(|own| **own == self.holder)? = "".into();
            self.home.replace(LEASE, &lease).await.ok()
        };
        _ = timeout(self.duration / 3, release).await;
    }

    async fn try_take(&mut self) -> Result<bool, Remark> {
        let outcome = self.write().await;
        self.telemetry
            .set_trouble(PART, outcome.as_ref().err().map(Remark::to_string));
        outcome
    }

    async fn write(&mut self) -> Result<bool, Remark> {
        let lease = self.home.get(LEASE, self.name).await?;
        if lease.as_ref().is_some_and(|own| self.is_anothers(own)) {
            return Ok(false);
        }
        let start = Instant::now();
        let spec = json!({
            "holderIdentity": self.holder,
            "leaseDurationSeconds": self.duration.as_secs(),
            "renewTime": format!("{:.6}", Timestamp::now()),
        });
        match lease {
            Some(lease) => {
                self.home
                    .replace(
                        LEASE,
                        &Object {
                            data: json!({"spec": spec}),
                            ..lease
                        },
                    )
                    .await?
            }
            None => {
                let lease = json!({"apiVersion": LEASE.0, "kind": LEASE.1, "metadata": {"name": self.name}, "spec": spec});
                self.home.create(LEASE, lease).await?
            }
        };
        self.renewed = start;
        Ok(true)
    }

    fn is_anothers(&mut self, lease: &Object) -> bool {
        let spec = &lease.data["spec"];
        let holder = spec["holderIdentity"].as_str().unwrap_or_default();
        let version = lease.resource_version();
        self.seen.take_if(|(seen, _)| *seen != version);
        let (_, since) = self.seen.get_or_insert((version, Instant::now()));
        let duration = spec["leaseDurationSeconds"]
            .as_u64()
            .map_or(self.duration, Duration::from_secs);
        !holder.is_empty() && holder != self.holder && since.elapsed() < duration
    }
}
