//! Takes several records through a chain stage by stage, so that a Java stage costs one trip for all of them.
//!
//! This is only each record's first attempt, and it ends where a stage fails or has had enough. The records after that
//! keep their progress, and go on one by one.

use klamm_api::host::Batching;
use klamm_api::{Converter, Data, Predicate, Record, SerializedRecord, Transform, Verdict};
use klamm_kafka::is_topic_name;

use super::{Chain, Failure, Link, Stage, like};
use crate::guard::calls::{Step, Steps};

/// The most records that go through together.
pub(in crate::guard) const WINDOW: usize = 500;

/// How far a record has come.
#[derive(Default)]
pub(in crate::guard) struct Progress {
    /// The number of transforms that it has passed.
    pub applied: usize,
    /// `Ok` if a transform has dropped it.
    pub end: Option<Result<(), Box<Failure>>>,
}

pub(super) trait MayBatch {
    fn batches(&mut self) -> Option<&mut dyn Batching>;
}

macro_rules! may_batch {
    ($($kind:ident),*) => {$(
        impl MayBatch for dyn $kind {
            fn batches(&mut self) -> Option<&mut dyn Batching> {
                self.batching()
            }
        }
    )*};
}
may_batch!(Converter, Predicate, Transform);

/// A record's place in the window, and which of its headers is meant, if any.
type Call = (usize, usize);

struct Window<'a> {
    steps: &'a Steps<'a>,
    progress: Vec<Progress>,
    /// The records from here on take no further part.
    limit: usize,
}

impl<'a> Window<'a> {
    fn new(steps: &'a Steps<'a>, limit: usize) -> Self {
        let progress = Vec::from_iter((0..limit).map(|_| Progress::default()));
        Self {
            steps,
            progress,
            limit,
        }
    }

    fn is_live(&self, at: usize) -> bool {
        at < self.limit && self.progress[at].end.is_none()
    }

    /// So many calls for each record that still takes part.
    fn calls(&self, count: impl Fn(usize) -> usize) -> Vec<Call> {
        let live = (0..self.limit).filter(|at| self.is_live(*at));
        live.flat_map(|at| (0..count(at)).map(move |part| (at, part)))
            .collect()
    }

    /// `body` must have no effect unless the plugin's method succeeds.
    fn run<T: MayBatch + ?Sized>(
        &mut self,
        stage: &mut Stage<T>,
        step: Step,
        calls: Vec<Call>,
        mut body: impl FnMut(&mut T, Call) -> klamm_api::Result<()>,
    ) {
        let answered = stage.call(self.steps, step, |plugin| {
            let Some(batching) = plugin.batches() else {
                return Ok(calls.len());
            };
            batching.gather();
            calls.iter().for_each(|call| _ = body(plugin, *call));
            Ok(plugin.batches().map_or(0, |own| own.send()))
        });
        let (answered, mut failure) =
            answered.map_or_else(|own| (0, Some(own)), |count| (count, None));
        for (done, call) in calls.into_iter().enumerate() {
            if done < answered {
                failure = stage
                    .call(self.steps, step, |plugin| body(plugin, call))
                    .err();
            }
            if done >= answered || failure.is_some() {
                (self.limit, self.progress[call.0].end) = (call.0, failure.map(Err));
                return;
            }
        }
    }

    fn transform(&mut self, links: &mut [Link], records: &mut [Record]) {
        for Link {
            transform,
            condition,
        } in links
        {
            let (mut chosen, mut dropped) = (self.calls(|_| 1), Vec::new());
            if let Some((predicate, answer)) = condition {
                self.run(
                    predicate,
                    Step::Test,
                    std::mem::take(&mut chosen),
                    |plugin, call| {
                        chosen.extend((plugin.test(&records[call.0])? == *answer).then_some(call));
                        Ok(())
                    },
                );
            }
            self.run(transform, Step::Apply, chosen, |plugin, (at, _)| {
                dropped.extend((plugin.apply(&mut records[at])? == Verdict::Drop).then_some(at));
                Ok(())
            });
            for at in dropped {
                self.progress[at].end = Some(Ok(()));
            }
            for (at, _) in self.calls(|_| 1) {
                self.progress[at].applied += 1;
            }
        }
    }
}

impl Chain {
    /// Transforms and serialises. Each record that has come through has its result.
    pub(in crate::guard) fn send_window(
        &mut self,
        steps: &Steps<'_>,
        records: &mut [Record],
    ) -> Vec<(Progress, Option<SerializedRecord>)> {
        let mut window = Window::new(steps, records.len());
        window.transform(&mut self.links, records);
        // No converter gets an illegal topic, for which it might register a schema.
        let is_illegal = |at: &usize| window.is_live(*at) && !is_topic_name(records[*at].topic());
        window.limit = (0..window.limit).find(is_illegal).unwrap_or(window.limit);
        let mut sent = Vec::from_iter(records.iter().map(|own| like(own, None, None, Vec::new())));
        let calls = window.calls(|at| records[at].headers().len());
        window.run(
            &mut self.header,
            Step::Serialize,
            calls,
            |plugin, (at, part)| {
                let (name, value) = &records[at].headers()[part];
                let bytes = plugin.serialize_header(records[at].topic(), name, value)?;
                sent[at].headers_mut().push((name.clone(), bytes));
                Ok(())
            },
        );
        for (stage, is_key) in [(&mut self.key, true), (&mut self.value, false)] {
            window.run(
                stage,
                Step::Serialize,
                window.calls(|_| 1),
                |plugin, (at, _)| {
                    let (record, sent) = (&records[at], &mut sent[at]);
                    let data = if is_key { record.key() } else { record.value() };
                    let bytes =
                        plugin.serialize_with_headers(record.topic(), data, sent.headers_mut())?;
                    *(if is_key {
                        sent.key_mut()
                    } else {
                        sent.value_mut()
                    }) = bytes;
                    Ok(())
                },
            );
        }
        let sent = sent.into_iter().enumerate();
        let sent = Vec::from_iter(sent.map(|(at, own)| window.is_live(at).then_some(own)));
        window.progress.into_iter().zip(sent).collect()
    }

    /// Deserialises and transforms. Each record that was converted has its result so far.
    pub(in crate::guard) fn receive_window(
        &mut self,
        steps: &Steps<'_>,
        stored: &[SerializedRecord],
    ) -> Vec<(Progress, Option<Record>)> {
        let mut window = Window::new(steps, stored.len());
        let empty = |own| like(own, Data::bytes(None), Data::bytes(None), Vec::new());
        let mut records = Vec::from_iter(stored.iter().map(empty));
        for (stage, is_key) in [(&mut self.key, true), (&mut self.value, false)] {
            window.run(
                stage,
                Step::Deserialize,
                window.calls(|_| 1),
                |plugin, (at, _)| {
                    let (stored, record) = (&stored[at], &mut records[at]);
                    let bytes = if is_key { stored.key() } else { stored.value() };
                    let data = plugin.deserialize_with_headers(
                        stored.topic(),
                        bytes.as_ref(),
                        stored.headers(),
                    )?;
                    *(if is_key {
                        record.key_mut()
                    } else {
                        record.value_mut()
                    }) = data;
                    Ok(())
                },
            );
        }
        let calls = window.calls(|at| stored[at].headers().len());
        window.run(
            &mut self.header,
            Step::Deserialize,
            calls,
            |plugin, (at, part)| {
                let (name, value) = &stored[at].headers()[part];
                let data = plugin.deserialize_header(stored[at].topic(), name, value.as_ref())?;
                records[at].headers_mut().push((name.clone(), data));
                Ok(())
            },
        );
        records.truncate(window.limit);
        window.transform(&mut self.links, &mut records);
        let mut records = records.into_iter();
        window
            .progress
            .into_iter()
            .map(|own| (own, records.next()))
            .collect()
    }
}
