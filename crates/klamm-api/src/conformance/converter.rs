//! The contract of a converter.

use super::trial::{self, Checked, Trial, ensure, shown, succeeded};
use super::{definitions, samples};
use crate::{Bytes, Converter, Data, Part, Result, Settings};

/// Checks a converter for `part`, and returns each example as it is written and read back.
///
/// - It reads what it writes, and the result fits its schema.
/// - Null is written, and reads as null, as does Kafka's null.
/// - If it [keeps bytes](Converter::keeps_bytes), any bytes come out as they went in.
///
/// Each value goes to a topic of its own, whose name starts with `conformance-`.
#[track_caller]
pub fn converter(
    build: fn() -> Box<dyn Converter>,
    part: Part,
    settings: &Settings,
    examples: &[Data],
) -> Vec<Data> {
    let (settings, examples) = (settings.clone(), examples.to_vec());
    trial::run(async move |trial| {
        let mut plugin = build();
        let defined = trial.may("definitions", &(), || plugin.definitions())?;
        let configure = |own: &Settings| build().configure(part, own);
        definitions::check_configure(trial, &defined, &settings, configure)?;
        trial.must("configure", &settings, || plugin.configure(part, &settings))?;
        let keeps_bytes = trial.may("keeps_bytes", &(), || plugin.keeps_bytes())?;
        let mut subject = Subject {
            trial,
            plugin,
            keeps_bytes,
        };

        subject.nulls()?;
        let mut read = Vec::new();
        for (place, example) in examples.iter().enumerate() {
            let outcome =
                subject.round_trip(&format!("conformance-example-{place}"), example, 64)?;
            read.push(succeeded("serialize", example, outcome)?);
        }
        let values = samples::values().into_iter().chain(samples::deep_values());
        for (place, data) in values.enumerate() {
            let topic = format!("conformance-{place}");
            match samples::is_sound(&data) {
                true => drop(subject.round_trip(&topic, &data, 1)?),
                false => drop(subject.write(&topic, &data)?),
            }
        }
        for bytes in samples::bytes() {
            subject.survives("conformance-bytes", Some(bytes))?;
        }
        Ok(read)
    })
}

struct Subject<'a> {
    trial: &'a Trial,
    plugin: Box<dyn Converter>,
    keeps_bytes: bool,
}

impl Subject<'_> {
    fn write(&mut self, topic: &str, data: &Data) -> Checked<Result<Option<Bytes>>> {
        self.trial
            .may("serialize", data, || self.plugin.serialize(topic, data))
    }

    fn read(&mut self, topic: &str, bytes: Option<&Bytes>) -> Checked<Result<Data>> {
        self.trial.may("deserialize", &bytes, || {
            self.plugin.deserialize(topic, bytes)
        })
    }

    fn nulls(&mut self) -> Checked {
        let (topic, null) = ("conformance-null", Data::default());
        let written = succeeded("serialize", &null, self.round_trip(topic, &null, 8)?)?;
        let stored = succeeded("deserialize", &"Kafka's null", self.read(topic, None)?)?;
        for read in [written, stored] {
            ensure!(read.value().is_null(), "null reads as {}", shown(&read));
        }
        self.survives(topic, None)
    }

    /// Also has the bytes read with damage in some `places`. The inner error is a refusal to write.
    fn round_trip(&mut self, topic: &str, data: &Data, places: usize) -> Checked<Result<Data>> {
        let bytes = match self.write(topic, data)? {
            Ok(bytes) => bytes,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let read = self.read(topic, bytes.as_ref())?;
        let read = read.and_then(|read| samples::fits(&read).map(|()| read));
        let read = read.map_err(|error| {
            format!(
                "it cannot read what it wrote ({error}), given {}",
                shown(data)
            )
        })?;
        for damaged in bytes.iter().flat_map(|own| samples::damaged(own, places)) {
            self.survives(topic, Some(damaged))?;
        }
        Ok(Ok(read))
    }

    fn survives(&mut self, topic: &str, bytes: Option<Bytes>) -> Checked {
        let again = match self.read(topic, bytes.as_ref())? {
            Ok(data) if self.keeps_bytes => self.write(topic, &data)?.ok(),
            _ => None,
        };
        ensure!(
            !self.keeps_bytes || again.as_ref() == Some(&bytes),
            "keeps_bytes is true, but it does not keep {}",
            shown(&bytes)
        );
        Ok(())
    }
}
