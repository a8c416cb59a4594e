//! What starts a pass: a change to a resource or its StatefulSet, or the time.
//!
//! Secrets, Pods and the other objects are read in each pass and not watched, so the operator needs no right to list
//! Secrets.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, ready};
use futures_util::stream::{BoxStream, select_all};
use futures_util::{FutureExt, StreamExt, stream};
use klamm_http::HttpClient;
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, applier, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;

use crate::api::{Namespace, Object, STATEFUL_SET, Type, api_resource, type_of};
use crate::manifests::{Site, WORKERS_LABEL};
use crate::pass::{self, Context};
use crate::resource::Kind;
use crate::telemetry::Telemetry;

/// Passes of one kind that run at once.
const CONCURRENCY: u16 = 32;

#[derive(Clone)]
pub struct Setup {
    pub client: Client,
    pub home: Namespace,
    /// `None` is all.
    pub watched: Option<String>,
    pub site: Site,
    pub workers: HttpClient,
    pub interval: Duration,
    pub telemetry: Arc<Telemetry>,
}

type Triggers = BoxStream<'static, ObjectRef<Object>>;

/// Runs the three controllers until it is dropped.
pub async fn run(setup: Setup) {
    let writers = Kind::ALL.map(|kind| Writer::new(api_resource(type_of(kind))));
    let stores = writers.each_ref().map(Writer::as_reader);
    let mut writers = Kind::ALL
        .into_iter()
        .zip(writers)
        .map(|(kind, writer)| setup.edits(kind, writer));
    let [mirrors, connects, connectors] =
        [(); 3].map(|()| writers.next().expect("one for each kind"));

    // A connector may have left one cluster for another, so each of its namespace gets a pass.
    let (touch, mut touched) = watch::channel(HashSet::<Option<String>>::new());
    let touch = Arc::new(touch);
    let (clusters, taken) = (stores[Kind::Connect as usize].clone(), touch.clone());
    let connectors = connectors
        .inspect(move |own| touch.send_modify(|all| _ = all.insert(own.namespace.clone())));
    touched.mark_unchanged();
    let hosts = stream::unfold(touched, async |mut touched| {
        touched.changed().await.ok().map(|()| ((), touched))
    });
    let hosts = hosts.flat_map(move |()| {
        let mut namespaces = HashSet::new();
        taken.send_if_modified(|all| {
            namespaces = std::mem::take(all);
            false
        });
        let hosts = clusters.state_filter(|own| namespaces.contains(&own.metadata.namespace));
        stream::iter(hosts).map(|own| reference(Kind::Connect, &own))
    });

    let triggers = [
        select_all([mirrors, setup.sets(Kind::Mirror)]).boxed(),
        select_all([connects, setup.sets(Kind::Connect), hosts.boxed()]).boxed(),
        connectors.boxed(),
    ];
    let context = Arc::new(Context {
        setup,
        stores: stores.clone(),
    });
    let controllers = Kind::ALL.into_iter().zip(stores).zip(triggers);
    let controllers = controllers
        .map(|((kind, store), triggers)| control(kind, store, triggers, context.clone()));
    tokio::join!(join_all(controllers), count(&context));
}

async fn control(kind: Kind, store: Store<Object>, triggers: Triggers, context: Arc<Context>) {
    let reconcile = move |object: Arc<Object>, context: Arc<Context>| {
        let pass = async move {
            Ok::<_, Infallible>(Action::requeue(pass::run(&context, kind, &object).await))
        };
        pass.boxed()
    };
    let config = Config::default()
        .concurrency(CONCURRENCY)
        .debounce(Duration::from_millis(50));
    let triggers = triggers.map(Ok::<_, Infallible>);
    // The only error left is a trigger for a resource that is gone.
    let passes = applier(
        reconcile,
        |_, never, _| match *never {},
        context,
        store,
        triggers,
        config,
    );
    passes.for_each(|_| ready(())).await;
}

async fn count(context: &Context) {
    loop {
        for (kind, store) in Kind::ALL.into_iter().zip(&context.stores) {
            let all = store.state();
            let ready = all.iter().filter(|own| pass::is_ready(own)).count();
            context
                .setup
                .telemetry
                .set_resources(kind, ready, all.len());
        }
        tokio::time::sleep(context.setup.interval).await;
    }
}

fn reference(kind: Kind, object: &Object) -> ObjectRef<Object> {
    ObjectRef::from_obj_with(object, api_resource(type_of(kind)))
}

impl Setup {
    fn events(
        &self,
        of: Type<'static>,
        config: watcher::Config,
    ) -> BoxStream<'static, Event<Object>> {
        let (client, resource, telemetry) = (
            self.client.clone(),
            api_resource(of),
            self.telemetry.clone(),
        );
        let api = match &self.watched {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        let events = watcher(api, config)
            .default_backoff()
            .filter_map(move |event| {
                match &event {
                    Err(watcher::Error::InitialListFailed(kube::Error::Api(status)))
                        if status.is_not_found() =>
                    {
                        let cause = format!(
                            "the cluster has no {}: apply what `klamm crds` prints",
                            of.1
                        );
                        telemetry.set_trouble(of.1, Some(cause));
                    }
                    Err(watcher::Error::InitialListFailed(error)) => {
                        telemetry.set_trouble(
                            of.1,
                            Some(format!("cannot list {} objects: {error}", of.1)),
                        );
                    }
                    // A watch resumes with no event, so nothing would say that its trouble is over.
                    Err(error) => {
                        tracing::warn!("the watch of {} objects failed: {error}; retrying", of.1)
                    }
                    Ok(Event::Init) => {}
                    Ok(_) => telemetry.set_trouble(of.1, None),
                }
                ready(event.ok())
            });
        events.boxed()
    }

    /// Keeps a store current, and names the resources that users have changed. A new status starts no pass.
    fn edits(&self, kind: Kind, mut writer: Writer<Object>) -> Triggers {
        let store = writer.as_reader();
        let edits = self
            .events(type_of(kind), watcher::Config::default())
            .flat_map(move |event| {
                let wishes = |own: &Object| {
                    (
                        own.uid(),
                        own.metadata.generation,
                        own.labels().clone(),
                        own.annotations().clone(),
                    )
                };
                let mut edited = match &event {
                    Event::Apply(new)
                        if store
                            .get(&reference(kind, new))
                            .is_some_and(|old| wishes(&old) == wishes(new)) =>
                    {
                        Vec::new()
                    }
                    Event::Apply(own) | Event::Delete(own) => vec![reference(kind, own)],
                    _ => Vec::new(),
                };
                writer.apply_watcher_event(&event);
                if matches!(event, Event::InitDone) {
                    edited.extend(store.state().iter().map(|own| reference(kind, own)));
                }
                stream::iter(edited)
            });
        edits.boxed()
    }

    /// Names the owners of the StatefulSets that have changed.
    fn sets(&self, kind: Kind) -> Triggers {
        let config = watcher::Config::default()
            .labels(&format!("{WORKERS_LABEL},klamm.dev/kind={}", kind.name()));
        let owners = self.events(STATEFUL_SET, config).filter_map(move |event| {
            ready(match event {
                Event::Apply(set) | Event::Delete(set) => {
                    set.owner_references().iter().find_map(|owner| {
                        ObjectRef::from_owner_ref(
                            set.metadata.namespace.as_deref(),
                            owner,
                            api_resource(type_of(kind)),
                        )
                    })
                }
                _ => None,
            })
        });
        owners.boxed()
    }
}
