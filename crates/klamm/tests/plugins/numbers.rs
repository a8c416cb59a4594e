//! A source whose tasks count.
//!
//! | Setting | Meaning |
//! |---|---|
//! | `topic` | The topics to write each number to |
//! | `word`, `word.N` | The header `word` of all tasks, or of task N |
//! | `pin` | Nothing, but its type is that of a password |
//! | `below` | The number to stop before |
//! | `endings` | What follows each number in turn: `-`, `commit` or `abort`, or for its first record `commit-first` or `abort-first` |
//! | `routes` | How many partitions each task reports, 100 to a topic. Each lags by its number, and each 1000th is held for `word` |
//! | `feedback` | If present, tasks have a feedback |
//! | `unvouching` | If present, the connector does not vouch for a change of its offsets |
//! | `share` | What tasks get: `all` settings, only their `own`, `word` under a `renamed` key, or `nothing` |

use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use klamm_api::{
    Boundary, ConnectorContext, Data, Definition, Feedback, Field, Importance, Output, Record,
    Report, Result, Route, SerializedRecord, SettingError, SettingType, Settings, SourceContext,
    SourceOffset, SourcePartition, SourceTask, TopicPartition, Transactions, async_trait,
};

use crate::script::Script;

const PACE: Duration = Duration::from_millis(200);

pub struct Connector<const COPY: usize> {
    script: Script,
    settings: Settings,
}

impl<const COPY: usize> Default for Connector<COPY> {
    fn default() -> Self {
        Self {
            script: Script::new("connector", COPY),
            settings: Settings::new(),
        }
    }
}

impl<const COPY: usize> Connector<COPY> {
    fn share(&self, task: usize) -> Settings {
        let own_word = format!("word.{task}");
        let only = |keys: &[&str]| -> Settings {
            let all = self.settings.iter();
            all.filter(|(key, _)| keys.contains(key)).collect()
        };
        let mut share = match self.settings.text("share") {
            Some("nothing") => return Settings::new(),
            Some("own") => only(&["name", "topic", &own_word]),
            Some("renamed") => {
                let mut share = only(&["name", "topic"]);
                share.set(own_word, self.settings.text("word").unwrap_or_default());
                share
            }
            _ => self.settings.clone(),
        };
        share.set("task", task.to_string());
        share
    }
}

#[async_trait(?Send)]
impl<const COPY: usize> klamm_api::Connector for Connector<COPY> {
    fn definitions(&self) -> Vec<Definition> {
        self.script.enter_infallible("definitions");
        let optional = |name, kind| Definition::new(name, kind, Importance::Low, "").optional();
        vec![
            optional("topic", SettingType::List),
            optional("word", SettingType::String),
            optional("below", SettingType::Long),
            optional("pin", SettingType::Password),
        ]
    }

    async fn validate(&mut self, settings: &Settings) -> Result<Vec<SettingError>> {
        self.script.adopt(settings);
        self.script.enter("validate").map(|()| Vec::new())
    }

    async fn defines_transactions(&mut self, settings: &Settings) -> Result<bool> {
        Ok(settings.text("endings").is_some())
    }

    async fn alter_source_offsets(
        &mut self,
        settings: &Settings,
        _: &[(SourcePartition, Option<SourceOffset>)],
    ) -> Result<bool> {
        self.script.adopt(settings);
        self.script.enter("alter_offsets")?;
        Ok(settings.text("unvouching").is_none())
    }

    async fn alter_sink_offsets(
        &mut self,
        settings: &Settings,
        _: &[(TopicPartition, Option<i64>)],
    ) -> Result<bool> {
        self.script.adopt(settings);
        self.script.enter("alter_offsets").map(|()| true)
    }

    async fn start(&mut self, settings: &Settings, _: ConnectorContext) -> Result<()> {
        self.script.adopt(settings);
        self.script.note("start");
        self.settings = settings.clone();
        self.script.enter("start")
    }

    async fn task_settings(&mut self, _: &Settings, max_tasks: usize) -> Result<Vec<Settings>> {
        self.script.enter("task_settings")?;
        self.script.note("task_settings");
        Ok((0..max_tasks).map(|task| self.share(task)).collect())
    }

    async fn stop(&mut self) -> Result<()> {
        self.script.note("stop");
        self.script.enter("stop")
    }
}

/// Yields one number at a time, from the one after its stored offset. The key is the task's own number.
pub struct Task<const COPY: usize> {
    script: Rc<Script>,
    settings: Settings,
    transactions: Option<Transactions>,
    next: i64,
}

impl<const COPY: usize> Default for Task<COPY> {
    fn default() -> Self {
        Self {
            script: Rc::new(Script::new("task", COPY)),
            settings: Settings::new(),
            transactions: None,
            next: 0,
        }
    }
}

impl<const COPY: usize> Task<COPY> {
    fn partition(&self) -> SourcePartition {
        SourcePartition::new(&[("task", Field::Integer(self.script.task() as i64))])
    }

    fn end_transaction(&self, records: &mut Vec<Record>) {
        let Some((transactions, endings)) = self
            .transactions
            .as_ref()
            .zip(self.settings.list("endings"))
        else {
            return;
        };
        let boundary = match endings[self.next as usize % endings.len()] {
            "commit" => return transactions.commit(),
            "abort" => return transactions.abort(),
            "commit-first" => Boundary::Commit,
            "abort-first" => Boundary::Abort,
            _ => return,
        };
        let first = records.remove(0).with_boundary(boundary);
        records.insert(0, first);
    }

    fn record(&self, topic: &str) -> Record {
        let task = self.script.task();
        let word = self.settings.raw(&format!("word.{task}"));
        let word = word.or(self.settings.raw("word")).unwrap_or_default();
        let (key, value) = (task.to_string(), self.next.to_string());
        let offset = SourceOffset::new(&[("last", Field::Integer(self.next))]);
        Record::new(topic, Data::text(key), Data::text(value))
            .with_header("word", Data::text(word))
            .with_position(self.partition(), offset)
    }
}

#[async_trait(?Send)]
impl<const COPY: usize> SourceTask for Task<COPY> {
    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        let script = Rc::get_mut(&mut self.script).expect("there is no feedback yet");
        script.adopt(settings);
        script.note("start");
        script.enter("start")?;
        self.settings = settings.clone();
        self.transactions = context.transactions();
        for number in 0..settings.integer("routes", 0..=i32::MAX)?.unwrap_or(0) {
            let name = settings.required("name")?;
            let topic = format!("{name}-{}-{}", self.script.task(), number / 100);
            let partition = number % 100;
            let route = context.route(
                format!("{topic}-{partition}"),
                self.partition(),
                &topic,
                partition,
            );
            context.report(&route, Report::StartsAt(0));
            context.report(&route, Report::EndsAt(partition.into()));
            if number % 1000 == 1 {
                let word = settings.text("word").unwrap_or_default();
                context.report(&route, Report::Held(word.into()));
            }
        }
        let stored = context.offsets(&[self.partition()]).await?.remove(0);
        let last = stored.and_then(|offset| offset.integer("last"));
        self.next = last.map_or(0, |last| last + 1);
        Ok(())
    }

    fn feedback(&mut self) -> Option<Box<dyn Feedback>> {
        self.script.enter_infallible("feedback");
        self.settings.text("feedback")?;
        Some(Box::new(Commits(Rc::clone(&self.script))))
    }

    async fn poll(&mut self) -> Result<Output> {
        tokio::time::sleep(PACE).await;
        self.script.enter("poll")?;
        let below = self.settings.integer("below", 0..=i64::MAX)?;
        if below.is_some_and(|below| self.next >= below) {
            pending().await
        }
        let topics = self.settings.list("topic").unwrap_or(vec!["numbers"]);
        let mut records = topics.iter().map(|topic| self.record(topic)).collect();
        self.end_transaction(&mut records);
        self.next += 1;
        Ok(Output::Typed(records))
    }

    async fn stop(&mut self) -> Result<()> {
        self.script.note("stop");
        self.script.enter("stop")
    }
}

/// The feedback of a task that has the setting `feedback`.
struct Commits(Rc<Script>);

#[async_trait(?Send)]
impl Feedback for Commits {
    fn pause(&mut self, _: &Route, _: i64) {}

    fn resume(&mut self, _: &Route) {}

    async fn before_commit(&mut self) -> Result<Vec<SerializedRecord>> {
        self.0.enter("before_commit").map(|()| Vec::new())
    }

    async fn committed(&mut self) -> Result<()> {
        self.0.enter("committed")
    }
}
