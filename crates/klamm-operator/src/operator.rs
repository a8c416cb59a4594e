//! The operator's process: it stands by until it holds the lease, and runs the controllers while it does.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Router;
use klamm_api::Settings;
use klamm_http::HttpClient;
use kube::Client;
use tracing::warn;

use crate::api::Namespace;
use crate::lease::Lease;
use crate::manifests::{Site, digest};
use crate::telemetry::Telemetry;
use crate::watch;

pub struct Options {
    /// The workers' image, and how to pull it.
    pub image: String,
    pub java_image: String,
    pub image_pull_policy: Option<String>,
    pub image_pull_secrets: Vec<String>,
    /// `None` is the operator's own.
    pub namespace: Option<String>,
    pub all_namespaces: bool,
    /// How often a resource is looked at while nothing changes.
    pub interval: Duration,
    pub lease: String,
    pub lease_duration: Duration,
    pub host_name: String,
}

pub struct Operator {
    options: Options,
    client: Client,
    workers: HttpClient,
    telemetry: Arc<Telemetry>,
}

impl Operator {
    /// Finds the cluster as `kubectl` does, or else by the Pod's service account. Calls nothing yet.
    pub async fn new(options: Options) -> Result<Self, String> {
        let client = Client::try_default().await;
        Ok(Self {
            options,
            client: client.map_err(|error| format!("cannot find a Kubernetes cluster: {error}"))?,
            workers: HttpClient::parse(&Settings::new()).map_err(|error| error.to_string())?,
            telemetry: Arc::default(),
        })
    }

    /// `/health` and `/metrics`.
    pub fn routes(&self) -> Router {
        self.telemetry.routes()
    }

    /// Runs until `stop` completes. A pass may be cut off anywhere, since the next one starts from what it finds.
    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let Self {
            options,
            client,
            telemetry,
            ..
        } = self;
        let home = Namespace::new(
            client.clone(),
            telemetry.clone(),
            client.default_namespace().into(),
        );
        let watched = options.namespace.as_ref().unwrap_or(&home.name);
        let setup = watch::Setup {
            client: client.clone(),
            home: home.clone(),
            watched: (!options.all_namespaces).then(|| watched.clone()),
            site: Site {
                image: options.image.clone(),
                java_image: options.java_image.clone(),
                image_pull_policy: options.image_pull_policy.clone(),
                image_pull_secrets: options.image_pull_secrets.clone(),
                namespace: home.name.clone(),
            },
            workers: self.workers.clone(),
            interval: options.interval,
            telemetry: telemetry.clone(),
        };
        let unique = digest(format!("{:?} {}", SystemTime::now(), std::process::id()));
        let holder = format!("{}-{unique}", options.host_name);
        let mut lease = Lease::new(
            &home,
            telemetry,
            &options.lease,
            holder,
            options.lease_duration,
        );
        let lead = async {
            loop {
                lease.acquire().await;
                tokio::select! {
                    biased;
                    () = lease.keep() => warn!("lost the lease {}", options.lease),
                    () = watch::run(setup.clone()) => {}
                }
                telemetry.forget_term();
            }
        };
        tokio::select! {
            () = stop => {}
            () = lead => {}
        }
        lease.release().await;
    }
}
