//! A task's transforms and converters, on the task's thread.

mod window;

use std::rc::Rc;

use klamm_api::{Bytes, Converter, Data, Predicate, Record, SerializedRecord, Transform, Verdict};

use self::window::MayBatch;
pub(super) use self::window::{Progress, WINDOW};
use super::calls::{Owned, Step, Steps};
use super::{Calls, Fault, Registry};
use crate::config::{CONVERTERS, ChainConfig, PluginConfig};

/// A plugin's fault over one record.
pub(super) struct Failure {
    /// By Connect's name, such as `VALUE_CONVERTER`.
    pub stage: &'static str,
    pub class: Rc<str>,
    pub fault: Fault,
}

struct Stage<T: ?Sized> {
    name: &'static str,
    class: Rc<str>,
    plugin: Owned<T>,
    batches: bool,
}

struct Link {
    transform: Stage<dyn Transform>,
    condition: Option<(Stage<dyn Predicate>, bool)>,
}

pub(super) struct Chain {
    links: Vec<Link>,
    key: Stage<dyn Converter>,
    value: Stage<dyn Converter>,
    header: Stage<dyn Converter>,
    /// Whether whole batches may bypass the chain.
    pub keeps_bytes: bool,
    /// Whether records should come in windows, since some stage is in Java.
    pub has_windows: bool,
}

impl<T: MayBatch + ?Sized> Stage<T> {
    fn new(
        name: &'static str,
        calls: &Calls,
        wanted: &PluginConfig,
        build: impl FnOnce(&str) -> klamm_api::Result<Box<T>>,
        configure: impl FnOnce(&mut T) -> klamm_api::Result<()>,
    ) -> Result<Self, Fault> {
        let mut plugin = Owned::new(calls, || build(&wanted.class))?;
        let configured = calls.call("configure", || configure(&mut plugin));
        configured.map_err(|fault| {
            fault.about(format_args!("in {}", wanted.prefix.trim_end_matches('.')))
        })?;
        Ok(Self {
            name,
            class: wanted.class.as_str().into(),
            batches: calls.call("configure", || Ok(plugin.batches().is_some()))?,
            plugin,
        })
    }

    #[inline]
    fn call<R>(
        &mut self,
        steps: &Steps<'_>,
        step: Step,
        body: impl FnOnce(&mut T) -> klamm_api::Result<R>,
    ) -> Result<R, Box<Failure>> {
        let plugin = &mut *self.plugin;
        steps.call(step, || body(plugin)).map_err(|fault| {
            Box::new(Failure {
                stage: self.name,
                class: self.class.clone(),
                fault: beyond_tolerance(*fault),
            })
        })
    }
}

/// What Java has thrown outside any stage is an `Error` or the end of its JVM, for which no record may be skipped.
#[cold]
fn beyond_tolerance(fault: Fault) -> Fault {
    let thrown = fault.error().and_then(klamm_api::host::thrown);
    match thrown.is_some_and(|own| own.stage.is_none()) {
        true => Fault::Runtime(fault.to_string()),
        false => fault,
    }
}

impl Chain {
    pub fn new(registry: &Registry, config: &ChainConfig, calls: &Calls) -> Result<Self, Fault> {
        const TRANSFORMATION: &str = "TRANSFORMATION";
        let mut links = Vec::new();
        for wanted in &config.transforms {
            let predicate = |(own, answer): &(PluginConfig, bool)| {
                let build = |class: &str| registry.predicate(class);
                Stage::new(TRANSFORMATION, calls, own, build, |plugin| {
                    plugin.configure(&own.settings)
                })
                .map(|stage| (stage, *answer))
            };
            let (own, build) = (&wanted.plugin, |class: &str| registry.transform(class));
            links.push(Link {
                transform: Stage::new(TRANSFORMATION, calls, own, build, |plugin| {
                    plugin.configure(&own.settings)
                })?,
                condition: wanted.condition.as_ref().map(predicate).transpose()?,
            });
        }
        let mut keeps_bytes = links.is_empty();
        let mut converter = |place: usize, name| {
            let (own, build) = (&config.converters[place], |class: &str| {
                registry.converter(class)
            });
            let stage = Stage::new(name, calls, own, build, |plugin| {
                plugin.configure(CONVERTERS[place].0, &own.settings)
            })?;
            keeps_bytes &= calls.call("keeps_bytes", || Ok(stage.plugin.keeps_bytes()))?;
            Ok::<_, Fault>(stage)
        };
        let key = converter(0, "KEY_CONVERTER")?;
        let value = converter(1, "VALUE_CONVERTER")?;
        let header = converter(2, "HEADER_CONVERTER")?;
        let batches = |link: &Link| {
            link.transform.batches || link.condition.as_ref().is_some_and(|(own, _)| own.batches)
        };
        Ok(Self {
            has_windows: key.batches
                || value.batches
                || header.batches
                || links.iter().any(batches),
            key,
            value,
            header,
            links,
            keeps_bytes,
        })
    }

    /// Drops every stage, and returns the first fault of a destructor.
    pub fn close(self) -> Result<(), Fault> {
        for Link {
            transform,
            condition,
        } in self.links
        {
            transform.plugin.close()?;
            condition.map_or(Ok(()), |(predicate, _)| predicate.plugin.close())?;
        }
        [self.key, self.value, self.header]
            .into_iter()
            .try_for_each(|stage| stage.plugin.close())
    }

    /// Says whether the record is kept. `applied` counts the transforms that it has passed, so a retry repeats none.
    pub fn transform(
        &mut self,
        steps: &Steps<'_>,
        record: &mut Record,
        applied: &mut usize,
    ) -> Result<bool, Box<Failure>> {
        for Link {
            transform,
            condition,
        } in &mut self.links[*applied..]
        {
            let applies = match condition {
                Some((predicate, answer)) => {
                    predicate.call(steps, Step::Test, |plugin| plugin.test(record))? == *answer
                }
                None => true,
            };
            if applies
                && transform.call(steps, Step::Apply, |plugin| plugin.apply(record))?
                    == Verdict::Drop
            {
                return Ok(false);
            }
            *applied += 1;
        }
        Ok(true)
    }

    /// Converts the headers, then the key, then the value, as Connect does.
    pub fn serialize(
        &mut self,
        steps: &Steps<'_>,
        record: &Record,
    ) -> Result<SerializedRecord, Box<Failure>> {
        let topic = record.topic();
        let mut headers = Vec::with_capacity(record.headers().len());
        for (name, value) in record.headers() {
            let bytes = self.header.call(steps, Step::Serialize, |plugin| {
                plugin.serialize_header(topic, name, value)
            })?;
            headers.push((name.clone(), bytes));
        }
        let mut write = |stage: &mut Stage<dyn Converter>, data: &Data| {
            stage.call(steps, Step::Serialize, |plugin| {
                plugin.serialize_with_headers(topic, data, &mut headers)
            })
        };
        let (key, value) = (
            write(&mut self.key, record.key())?,
            write(&mut self.value, record.value())?,
        );
        Ok(like(record, key, value, headers))
    }

    /// Converts the key, then the value, then the headers.
    pub fn deserialize(
        &mut self,
        steps: &Steps<'_>,
        record: &SerializedRecord,
    ) -> Result<Record, Box<Failure>> {
        let topic = record.topic();
        let read = |stage: &mut Stage<dyn Converter>, bytes: &Option<Bytes>| {
            stage.call(steps, Step::Deserialize, |plugin| {
                plugin.deserialize_with_headers(topic, bytes.as_ref(), record.headers())
            })
        };
        let (key, value) = (
            read(&mut self.key, record.key())?,
            read(&mut self.value, record.value())?,
        );
        let mut headers = Vec::with_capacity(record.headers().len());
        for (name, value) in record.headers() {
            let data = self.header.call(steps, Step::Deserialize, |plugin| {
                plugin.deserialize_header(topic, name, value.as_ref())
            })?;
            headers.push((name.clone(), data));
        }
        Ok(like(record, key, value, headers))
    }
}

#[inline]
fn like<A, B>(
    model: &Record<A>,
    key: B,
    value: B,
    headers: Vec<(klamm_api::Text, B)>,
) -> Record<B> {
    let mut record = Record::new(model.topic().clone(), key, value);
    record.set_partition(model.partition());
    record.set_timestamp(model.timestamp());
    *record.headers_mut() = headers;
    klamm_api::host::set_offset(&mut record, model.offset());
    record
}
