//! The contracts of transforms and predicates.

use super::trial::{self, Checked, Trial, ensure, shown, succeeded};
use super::{definitions, samples};
use crate::{Data, Predicate, Record, Result, Settings, Transform, Verdict};

/// Checks a transform, and returns the examples that it keeps, as it leaves them.
///
/// - A record that fits its schemas still does afterwards.
/// - A retriable error leaves the record unchanged.
#[track_caller]
pub fn transform(
    build: fn() -> Box<dyn Transform>,
    settings: &Settings,
    examples: &[Record],
) -> Vec<Record> {
    let (settings, examples) = (settings.clone(), examples.to_vec());
    trial::run(async move |trial| {
        let mut plugin = build();
        let defined = trial.may("definitions", &(), || plugin.definitions())?;
        definitions::check_configure(trial, &defined, &settings, |own| build().configure(own))?;
        trial.must("configure", &settings, || plugin.configure(&settings))?;
        let mut kept = Vec::new();
        for example in &examples {
            kept.extend(succeeded(
                "apply",
                example,
                apply(trial, &mut *plugin, example)?,
            )?);
        }
        for record in samples::records(&examples) {
            let _ = apply(trial, &mut *plugin, &record)?;
        }
        Ok(kept)
    })
}

/// Checks a predicate, and returns its answer for each example.
#[track_caller]
pub fn predicate(
    build: fn() -> Box<dyn Predicate>,
    settings: &Settings,
    examples: &[Record],
) -> Vec<bool> {
    let (settings, examples) = (settings.clone(), examples.to_vec());
    trial::run(async move |trial| {
        let mut plugin = build();
        let defined = trial.may("definitions", &(), || plugin.definitions())?;
        definitions::check_configure(trial, &defined, &settings, |own| build().configure(own))?;
        trial.must("configure", &settings, || plugin.configure(&settings))?;
        let test = |example: &Record| trial.must("test", example, || plugin.test(example));
        let answers = examples.iter().map(test).collect::<Checked<_>>()?;
        for record in samples::records(&examples) {
            let _ = trial.may("test", &record, || plugin.test(&record))?;
        }
        Ok(answers)
    })
}

fn apply(
    trial: &Trial,
    plugin: &mut dyn Transform,
    given: &Record,
) -> Checked<Result<Option<Record>>> {
    let mut record = given.clone();
    let outcome = trial.may("apply", given, || plugin.apply(&mut record))?;
    match &outcome {
        Ok(Verdict::Keep) if parts(given).all(samples::is_sound) => {
            fits(&record).map_err(|error| {
                format!(
                    "the output does not fit its schema ({error}), given {}",
                    shown(given)
                )
            })?
        }
        Err(error) if error.is_retriable() => {
            let unchanged = format!("{given:?}") == format!("{record:?}");
            ensure!(
                unchanged,
                "a retriable error left the record changed, given {}",
                shown(given)
            );
        }
        _ => {}
    }
    Ok(outcome.map(|verdict| (verdict == Verdict::Keep).then_some(record)))
}

pub(super) fn fits(record: &Record) -> Result<()> {
    parts(record).try_for_each(samples::fits)
}

fn parts(record: &Record) -> impl Iterator<Item = &Data> {
    let headers = record.headers().iter().map(|(_, data)| data);
    [record.key(), record.value()].into_iter().chain(headers)
}
