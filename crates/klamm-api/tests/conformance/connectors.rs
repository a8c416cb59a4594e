//! Flawed connectors and tasks.

use klamm_api::{
    Batch, Connector, ConnectorContext, Data, Definition, Error, Feedback, Field, Importance,
    Offsets, Output, Record, Result, Route, Schema, SettingError, SettingType, Settings,
    SinkContext, SinkRecord, SinkTask, SourceContext, SourceOffset, SourcePartition, SourceTask,
    async_trait, conformance,
};

use crate::{assert_breach, flaw, settings};

#[derive(Default)]
struct Planted {
    flaw: String,
    started: bool,
    next: i64,
    route: Option<Route>,
}

impl Planted {
    fn begin(&mut self, settings: &Settings, role: &str) -> Result<()> {
        self.flaw = flaw(settings);
        if role == "task" && self.flaw != "needs nothing" || self.flaw == "connector cannot stop" {
            settings.required("needed")?;
        }
        self.started = true;
        Ok(())
    }

    fn end(&self, role: &str) -> Result<()> {
        match !self.started && self.flaw == format!("{role} cannot stop") {
            true => Err(Error::new("not started")),
            false => Ok(()),
        }
    }
}

#[async_trait(?Send)]
impl Connector for Planted {
    fn definitions(&self) -> Vec<Definition> {
        vec![Definition::new(
            "needed",
            SettingType::String,
            Importance::Low,
            "Something.",
        )]
    }

    async fn validate(&mut self, settings: &Settings) -> Result<Vec<SettingError>> {
        let objects = flaw(settings) == "objects";
        Ok(Vec::from_iter(
            objects.then(|| SettingError::new("needed", "no")),
        ))
    }

    async fn start(&mut self, settings: &Settings, _: ConnectorContext) -> Result<()> {
        self.begin(settings, "connector")
    }

    async fn task_settings(&mut self, settings: &Settings, most: usize) -> Result<Vec<Settings>> {
        Ok(vec![
            settings.clone();
            if self.flaw == "three tasks" { 3 } else { most }
        ])
    }

    async fn stop(&mut self) -> Result<()> {
        self.end("connector")
    }
}

fn partition() -> SourcePartition {
    SourcePartition::new(&[])
}

#[async_trait(?Send)]
impl SourceTask for Planted {
    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        self.begin(settings, "task")?;
        self.route = Some(context.route("numbers".into(), partition(), "numbers", 0));
        let Some(stored) = context.offset(&partition()).await? else {
            return Ok(());
        };
        self.next = match (&*self.flaw, stored.integer("offset")) {
            ("unwraps", None) => panic!("no offset"),
            (_, None) => return Err(Error::new("no offset")),
            ("repeats", Some(last)) => last,
            ("skips", Some(last)) => last + 2,
            (_, Some(last)) => last + 1,
        };
        Ok(())
    }

    fn feedback(&mut self) -> Option<Box<dyn Feedback>> {
        (self.flaw == "deaf batches").then(|| Box::<Self>::default() as _)
    }

    async fn poll(&mut self) -> Result<Output> {
        let number = self.next;
        self.next += 1;
        let schema = match (&*self.flaw, &self.route) {
            ("batches" | "deaf batches", Some(route)) => {
                return Ok(Output::Batches(vec![Batch::gap(route, number..self.next)]));
            }
            ("wrong schema", _) => Schema::TEXT,
            _ => Schema::INT64,
        };
        let offset = SourceOffset::new(&[("offset", Field::Integer(number))]);
        let record = Record::new("numbers", Data::default(), Data::new(schema, number));
        Ok(Output::Typed(vec![
            record.with_position(partition(), offset),
        ]))
    }

    async fn stop(&mut self) -> Result<()> {
        self.end("task")
    }
}

impl Feedback for Planted {
    fn pause(&mut self, _: &Route, _: i64) {}
    fn resume(&mut self, _: &Route) {}
}

#[async_trait(?Send)]
impl SinkTask for Planted {
    async fn start(&mut self, settings: &Settings, _: SinkContext) -> Result<()> {
        self.begin(settings, "task")
    }

    async fn put(&mut self, records: &[SinkRecord]) -> Result<()> {
        let is_text = |record: &SinkRecord| record.value().value().as_str().is_some();
        match (&*self.flaw, records.iter().all(is_text)) {
            ("needs records", _) if records.is_empty() => Err(Error::new("no records")),
            ("unwraps", false) => panic!("not text"),
            (_, false) => Err(Error::new("not text")),
            (_, true) => Ok(()),
        }
    }

    async fn pre_commit(&mut self, offsets: Offsets) -> Result<Offsets> {
        let ahead = i64::from(self.flaw == "commits ahead");
        Ok(offsets
            .iter()
            .map(|(partition, offset)| (partition.clone(), offset + ahead))
            .collect())
    }

    async fn stop(&mut self) -> Result<()> {
        self.end("task")
    }
}

fn source(flaw: &str) -> Vec<Record> {
    conformance::source::<Planted, Planted>(&settings(flaw), 5)
}

fn sink(flaw: &str) {
    let example = Record::new("lines", Data::default(), Data::text("one"));
    conformance::sink::<Planted, Planted>(&settings(flaw), &[example]);
}

#[test]
fn connectors() {
    for (flaw, words) in [
        ("objects", "validate refuses"),
        ("three tasks", "3 tasks where 2 are allowed"),
        ("needs nothing", "works without the required setting"),
        ("connector cannot stop", "stop failed"),
        ("task cannot stop", "stop failed"),
    ] {
        assert_breach(words, || source(flaw));
        assert_breach(words, || sink(flaw));
    }
}

#[test]
fn source_tasks() {
    assert_eq!(source("")[4].value(), &Data::new(Schema::INT64, 4_i64));
    for (flaw, words) in [
        ("repeats", "resumed after 1 records"),
        ("skips", "resumed after 1 records"),
        ("unwraps", "start panicked"),
        ("wrong schema", "does not fit its schema"),
        ("batches", "has no Feedback"),
        ("deaf batches", "rewound to 0"),
    ] {
        assert_breach(words, || source(flaw));
    }
}

#[test]
fn sink_tasks() {
    sink("");
    assert_breach("put failed (no records), given []", || {
        sink("needs records")
    });
    assert_breach("put panicked", || sink("unwraps"));
    assert_breach("beyond the given", || sink("commits ahead"));
}
