//! The settings that every source or sink connector has. Names, defaults and labels are Connect's, since tools rely on them.

use klamm_api::Importance::{High, Low, Medium};
use klamm_api::SettingType::{Boolean, Class, Int, List, Long, Short, String as Text};
use klamm_api::{Definition, Width};

use crate::PluginKind;

#[rustfmt::skip]
pub fn common(kind: PluginKind) -> Vec<Definition> {
    const COMMON: &str = "Common";
    const ERRORS: &str = "Error Handling";
    const EXACTLY_ONCE: &str = "Exactly Once Support";
    const VERSION: &str = "A version, or a range of versions in Maven's notation, that the plugin must have.";
    let new = Definition::new;
    let mut all = vec![
        new("name", Text, High, "Names the connector within its cluster.").in_form(COMMON, 1, Width::Medium, "Connector name"),
        new("connector.class", Text, High, "The connector's class, in full or shortened.").in_form(COMMON, 2, Width::Long, "Connector class"),
        new("connector.plugin.version", Text, Medium, VERSION).optional().in_form(COMMON, 3, Width::Medium, "Connector version"),
        new("tasks.max", Int, High, "How many tasks the connector may have.").with_default("1").at_least(1).in_form(COMMON, 4, Width::Short, "Tasks max"),
        new("tasks.max.enforce", Boolean, Low, "Whether more tasks than that fail the connector.").with_default("true").in_form(COMMON, 5, Width::Short, "Enforce tasks max"),
    ];
    for (part, label, order) in [("key", "Key", 6), ("value", "Value", 8), ("header", "Header", 10)] {
        let about = format!("Turns each {part} into bytes or back, in place of the worker's converter.");
        all.extend([
            new(&format!("{part}.converter"), Class, Low, &about).optional().in_form(COMMON, order, Width::Short, &format!("{label} converter class")),
            new(&format!("{part}.converter.plugin.version"), Text, Low, VERSION).optional().in_form(COMMON, order + 1, Width::Short, &format!("{label} converter version")),
        ]);
    }
    all.extend([
        new("transforms", List, Low, "The aliases of the transforms, in the order they run.").with_default("").in_form("Transforms", 12, Width::Long, "Transforms"),
        new("predicates", List, Low, "The aliases of the predicates that transforms may name.").with_default("").in_form("Predicates", 13, Width::Long, "Predicates"),
        new("config.action.reload", Text, Low, "Whether a config provider's expired and changed value restarts the connector.")
            .with_default("restart").one_of(&["none", "restart"]).in_form(COMMON, 14, Width::Medium, "Reload Action"),
        new("errors.retry.timeout", Long, Medium, "For how many ms a retriable error of a converter or transform is retried. -1 is for ever.").with_default("0").in_form(ERRORS, 1, Width::Medium, "Retry Timeout for Errors"),
        new("errors.retry.delay.max.ms", Long, Medium, "The longest pause between those retries.").with_default("60000").in_form(ERRORS, 2, Width::Medium, "Maximum Delay Between Retries for Errors"),
        new("errors.tolerance", Text, Medium, "With all, a record that a converter, a transform or Kafka refuses is left out and reported.")
            .with_default("none").one_of(&["none", "all"]).in_form(ERRORS, 3, Width::Short, "Error Tolerance"),
        new("errors.log.enable", Boolean, Medium, "Tells a sink task that reports of single records are wanted. Records that fail are always logged.").with_default("false").in_form(ERRORS, 4, Width::Short, "Log Errors"),
        new("errors.log.include.messages", Boolean, Medium, "With errors.log.enable, logs the contents of records that fail.").with_default("false").in_form(ERRORS, 5, Width::Short, "Log Error Details"),
    ]);
    if kind == PluginKind::Sink {
        all.extend([
            new("topics", List, High, "The topics to read.").with_default("").in_form(COMMON, 4, Width::Long, "Topics"),
            new("topics.regex", Text, High, "A Java regular expression for the topics to read, in place of topics.")
                .with_default("").in_form(COMMON, 4, Width::Long, "Topics regex"),
            new("errors.deadletterqueue.topic.name", Text, Medium, "The topic that gets the records that fail.")
                .with_default("").in_form(ERRORS, 6, Width::Medium, "Dead Letter Queue Topic Name"),
            new("errors.deadletterqueue.topic.replication.factor", Short, Medium, "For creating that topic if it is missing.")
                .with_default("3").in_form(ERRORS, 7, Width::Medium, "Dead Letter Queue Topic Replication Factor"),
            new("errors.deadletterqueue.context.headers.enable", Boolean, Medium, "Whether dead letters get headers that say where and why they failed.")
                .with_default("false").in_form(ERRORS, 8, Width::Medium, "Enable Error Context Headers"),
        ]);
        return all;
    }
    all.extend([
        new("topic.creation.groups", List, Low, "The aliases of the rules for creating topics, tried in order.")
            .with_default("").in_form("Topic Creation", 1, Width::Long, "Topic Creation Groups"),
        new("exactly.once.support", Text, Medium, "With required, the connector is refused unless it and the worker deliver exactly once.")
            .with_default("requested").one_of(&["requested", "required"]).in_form(EXACTLY_ONCE, 2, Width::Short, "Exactly once support"),
        new("transaction.boundary", Text, Medium, "What ends a transaction: a poll, an interval or the connector itself.")
            .with_default("poll").one_of(&["poll", "interval", "connector"]).in_form(EXACTLY_ONCE, 3, Width::Short, "Transaction Boundary"),
        new("transaction.boundary.interval.ms", Long, Low, "That interval, by default the worker's offset.flush.interval.ms.").optional().at_least(0).in_form(EXACTLY_ONCE, 4, Width::Short, "Transaction boundary interval"),
        new("offsets.storage.topic", Text, Low, "A topic for this connector's offsets, in place of the worker's.")
            .optional().in_form("offsets.topic", 1, Width::Long, "Offsets topic"),
    ]);
    all
}

/// The settings that every transform has.
pub fn of_transforms() -> [Definition; 2] {
    [
        Definition::new("negate", Boolean, Medium, "Inverts the predicate.").with_default("false"),
        Definition::new(
            "predicate",
            Text,
            Medium,
            "The alias of a predicate. The transform is applied only to the records that it chooses.",
        )
        .optional(),
    ]
}
