//! Single calls into plugins that are built for the purpose and never started.

use std::sync::Arc;

use klamm_api::host::Examined;
use klamm_api::{
    Connector, Definition, ExactlyOnce, Part, SettingError, Settings, SourceOffset,
    SourcePartition, TopicPartition,
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::calls::Owned;
use super::{Calls, Fault, Guard, PluginKind, Registry};

/// Bounds the threads that requests can leave behind. The health check fails long before.
const MOST_ABANDONED: usize = 2048;

impl Guard {
    /// Runs `body` on a new thread, with one deadline for all of it. Calls that hang hold up only their `subject`.
    pub(super) async fn once<T: Clone + Send + 'static>(
        &self,
        subject: &str,
        body: impl AsyncFnOnce(&Registry, &Calls) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        if self.threads.abandoned() >= MOST_ABANDONED {
            return Err(Fault::Runtime(format!(
                "{MOST_ABANDONED} calls into plugins have not returned; restart the worker"
            )));
        }
        let (calls, limit) = (Calls::default(), self.deadline);
        let turn = timeout(limit, self.threads.turns(subject).acquire_owned()).await;
        let turn = turn.map_err(|_| {
            Fault::Runtime(format!(
                "too many earlier calls into {subject} have not returned"
            ))
        })?;
        let (registry, own_calls, cancel) = (
            Arc::clone(&self.registry),
            calls.clone(),
            CancellationToken::new(),
        );
        let _cancel_on_return = cancel.clone().drop_guard();
        let mut thread = self.threads.spawn("plugin-call", async move || {
            let _turn = turn;
            cancel
                .run_until_cancelled(body(&registry, &own_calls))
                .await
                .unwrap_or_else(|| Err(Fault::vanished()))
        })?;
        let ended = timeout(limit, thread.ended()).await;
        ended.unwrap_or_else(|_| {
            Err(Fault::Overdue {
                call: calls.running().map_or("the plugin", |call| call.name),
                limit,
            })
        })
    }

    pub fn is_foreign(&self, kind: PluginKind, class: &str) -> bool {
        self.registry.is_foreign(kind, class)
    }

    /// What a foreign plugin of some range of versions says of itself, and of any `settings`. `None` for a native one.
    pub async fn examine(
        &self,
        (kind, class, version): (PluginKind, &str, Option<&str>),
        settings: Option<Settings>,
    ) -> Result<Option<Examined>, Fault> {
        if self.registry.examiner(kind, class).is_none() {
            return Ok(None);
        }
        let subject = (kind, class.to_owned(), version.map(str::to_owned));
        let name = settings.as_ref().map_or("definitions", |_| "validate");
        let ask = async move |registry: &Registry, calls: &Calls| {
            calls.call(name, || registry.examine(subject, settings.as_ref()))
        };
        self.once(class, ask).await.map(Some)
    }

    pub async fn definitions(
        &self,
        kind: PluginKind,
        class: &str,
    ) -> Result<Vec<Definition>, Fault> {
        if let Some(examined) = self.examine((kind, class, None), None).await? {
            return Ok(examined.definitions);
        }
        let own = class.to_owned();
        let ask = async move |registry: &Registry, calls: &Calls| match kind {
            PluginKind::Predicate => definitions(
                calls,
                || registry.predicate(&own),
                |plugin| plugin.definitions(),
            ),
            PluginKind::Source | PluginKind::Sink => definitions(
                calls,
                || registry.connector(&own),
                |plugin| plugin.definitions(),
            ),
            PluginKind::Transformation => definitions(
                calls,
                || registry.transform(&own),
                |plugin| plugin.definitions(),
            ),
            PluginKind::Converter | PluginKind::HeaderConverter => definitions(
                calls,
                || registry.converter(&own),
                |plugin| plugin.definitions(),
            ),
            PluginKind::ConfigProvider => Ok(Vec::new()),
        };
        self.once(class, ask).await
    }

    /// The connector's definitions and, if the settings satisfy those, its own objections.
    pub async fn validate(
        &self,
        class: &str,
        settings: Settings,
    ) -> Result<(Vec<Definition>, Vec<SettingError>), Fault> {
        let own = class.to_owned();
        let ask = async move |registry: &Registry, calls: &Calls| {
            let mut connector = Owned::new(calls, || registry.connector(&own))?;
            let definitions = calls.call("definitions", || Ok(connector.definitions()))?;
            let errors = match definitions
                .iter()
                .all(|definition| definition.read(&settings).is_ok())
            {
                true => {
                    calls
                        .call_async("validate", async || connector.validate(&settings).await)
                        .await?
                }
                false => Vec::new(),
            };
            Ok((definitions, errors))
        };
        self.once(class, ask).await
    }

    /// Has a transform, a predicate or the converter of a `part` take its settings.
    pub async fn try_configure(
        &self,
        (kind, part): (PluginKind, Option<Part>),
        class: &str,
        settings: Settings,
    ) -> Result<(), Fault> {
        let own = class.to_owned();
        let ask = async move |registry: &Registry, calls: &Calls| match part {
            Some(part) => {
                let mut converter = Owned::new(calls, || registry.converter(&own))?;
                calls.call("configure", || converter.configure(part, &settings))
            }
            None if kind == PluginKind::Predicate => {
                let mut predicate = Owned::new(calls, || registry.predicate(&own))?;
                calls.call("configure", || predicate.configure(&settings))
            }
            None => {
                let mut transform = Owned::new(calls, || registry.transform(&own))?;
                calls.call("configure", || transform.configure(&settings))
            }
        };
        self.once(class, ask).await
    }

    pub async fn exactly_once(
        &self,
        class: &str,
        settings: Settings,
    ) -> Result<ExactlyOnce, Fault> {
        self.ask(class, "exactly_once", async move |own| {
            own.exactly_once(&settings).await
        })
        .await
    }

    pub async fn defines_transactions(
        &self,
        class: &str,
        settings: Settings,
    ) -> Result<bool, Fault> {
        self.ask(class, "defines_transactions", async move |own| {
            own.defines_transactions(&settings).await
        })
        .await
    }

    pub async fn alter_sink_offsets(
        &self,
        class: &str,
        settings: Settings,
        offsets: Vec<(TopicPartition, Option<i64>)>,
    ) -> Result<bool, Fault> {
        self.ask(class, "alter_offsets", async move |own| {
            own.alter_sink_offsets(&settings, &offsets).await
        })
        .await
    }

    pub async fn alter_source_offsets(
        &self,
        class: &str,
        settings: Settings,
        offsets: Vec<(SourcePartition, Option<SourceOffset>)>,
    ) -> Result<bool, Fault> {
        self.ask(class, "alter_offsets", async move |own| {
            own.alter_source_offsets(&settings, &offsets).await
        })
        .await
    }

    async fn ask<T: Clone + Send + 'static>(
        &self,
        class: &str,
        name: &'static str,
        call: impl AsyncFnOnce(&mut dyn Connector) -> klamm_api::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        let own = class.to_owned();
        let ask = async move |registry: &Registry, calls: &Calls| {
            let mut connector = Owned::new(calls, || registry.connector(&own))?;
            calls
                .call_async(name, async || call(&mut *connector).await)
                .await
        };
        self.once(class, ask).await
    }
}

fn definitions<T: ?Sized>(
    calls: &Calls,
    build: impl FnOnce() -> klamm_api::Result<Box<T>>,
    ask: impl FnOnce(&T) -> Vec<Definition>,
) -> Result<Vec<Definition>, Fault> {
    let plugin = Owned::new(calls, build)?;
    calls.call("definitions", || Ok(ask(&plugin)))
}
