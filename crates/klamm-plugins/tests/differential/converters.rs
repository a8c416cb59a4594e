//! Converters: generated data is written, and then Java's bytes, damaged copies of them and odd input are read.

mod deliberate;
mod inputs;

use klamm_api::{Bytes, Data, Part, Schema, Value};
use klamm_plugins::{CONVERTERS, HEADER_CONVERTERS};
use klamm_testkit::JavaPlugins;
use serde_json::Value as Json;

use crate::generator::Generator;
use crate::plugin::{Call, Outcome, Plugin, Role};
use crate::tally::{Tally, agree};

const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";
const STRING: &str = "org.apache.kafka.connect.storage.StringConverter";
const HEADER: &str = "org.apache.kafka.connect.storage.SimpleHeaderConverter";

const VALUE: Role = Role::Converter(Part::Value);
const PARTS: [Part; 3] = [Part::Key, Part::Value, Part::Header];

struct Comparison {
    java: JavaPlugins,
    generator: Generator,
    tally: Tally,
}

fn plugin(role: Role, class: &'static str, settings: &[(&str, &str)]) -> Plugin {
    let settings = settings.iter().copied().collect();
    Plugin {
        role,
        class,
        settings,
    }
}

impl Comparison {
    fn new(seed: u64) -> Self {
        Self {
            java: JavaPlugins::start(),
            generator: Generator::new(seed),
            tally: Tally::default(),
        }
    }

    /// Returns Java's outcomes.
    fn run(&mut self, plugin: &Plugin, calls: &[Call]) -> Vec<Outcome> {
        let (theirs, ours) = match (
            plugin.in_java(&mut self.java, calls),
            plugin.in_klamm(calls),
        ) {
            (Ok(theirs), Ok(ours)) => (theirs, ours),
            (theirs, ours) => {
                let [theirs, ours] = [theirs, ours].map(|own| own.map(|_| Json::Null));
                self.note(plugin, None, &theirs, &ours);
                return Vec::new();
            }
        };
        for ((call, theirs), ours) in calls.iter().zip(&theirs).zip(&ours) {
            self.note(plugin, Some(call), theirs, ours);
        }
        theirs
    }

    fn note(&mut self, plugin: &Plugin, call: Option<&Call>, java: &Outcome, klamm: &Outcome) {
        let seen = match (call, same(java, klamm), java.is_ok()) {
            (_, false, _) => deliberate::difference(plugin, call, java, klamm),
            (None, ..) => Some("settings refused"),
            (Some(Call::Serialize(_)), _, true) => Some("written"),
            (Some(Call::Serialize(_)), _, false) => Some("not written"),
            (_, _, true) => Some("read"),
            (_, _, false) => Some("not read"),
        };
        match seen {
            Some(what) => self.tally.count(plugin.class, what),
            None => self.tally.disagree(plugin, call, java, klamm),
        }
    }

    /// Returns the bytes that Java wrote.
    fn write(
        &mut self,
        plugin: &Plugin,
        count: usize,
        make: impl Fn(&mut Generator) -> Data,
    ) -> Vec<Bytes> {
        let calls = Vec::from_iter((0..count).map(|_| Call::Serialize(make(&mut self.generator))));
        let outcomes = self.run(plugin, &calls);
        outcomes
            .iter()
            .filter_map(written)
            .map(Bytes::from)
            .collect()
    }

    /// Reads a null, each input, and `copies` damaged copies of each.
    fn read(&mut self, plugin: &Plugin, inputs: &[Bytes], copies: usize) {
        let damaged = inputs.iter().cycle().take(copies * inputs.len());
        let damaged = damaged.map(|input| inputs::damage(&mut self.generator, input));
        let all = inputs
            .iter()
            .cloned()
            .chain(damaged)
            .map(Some)
            .chain([None]);
        let calls = Vec::from_iter(all.map(Call::Deserialize));
        self.run(plugin, &calls);
    }

    fn both_ways(&mut self, plugin: &Plugin, count: usize, make: impl Fn(&mut Generator) -> Data) {
        let written = self.write(plugin, count, make);
        self.read(plugin, &written, 1);
    }

    /// Fails on a disagreement, or if one of the outcomes hardly occurred.
    fn finish(mut self, class: &str, outcomes: &[&str]) {
        self.tally.assert_agreement();
        for what in outcomes {
            assert!(self.tally.seen(class, what) >= 5, "too few: {what}");
        }
    }
}

fn written(outcome: &Outcome) -> Option<Vec<u8>> {
    let hex = outcome.as_ref().ok()?.as_str()?;
    let byte = |place| u8::from_str_radix(&hex[place..place + 2], 16).unwrap();
    Some((0..hex.len()).step_by(2).map(byte).collect())
}

/// A map's order counts if it has a schema, unless its keys may hold what Java hashes by address.
fn same(java: &Outcome, klamm: &Outcome) -> bool {
    fn unordered(schema: &Json, in_key: bool) -> bool {
        let by_address =
            schema["type"] == "struct" || schema["type"] == "bytes" && !is_decimal(schema);
        let mut fields = schema["fields"].as_array().into_iter().flatten();
        schema.is_object()
            && (in_key && by_address
                || unordered(&schema["keys"], true)
                || unordered(&schema["items"], in_key)
                || fields.any(|field| unordered(&field[1], in_key)))
    }
    fn is_decimal(schema: &Json) -> bool {
        schema["name"] == "org.apache.kafka.connect.data.Decimal"
    }
    let ordered = |data: &Json| data[0].is_object() && !unordered(&data[0], false);
    java == klamm
        || !java.as_ref().is_ok_and(ordered) && agree(&mut java.clone(), &mut klamm.clone())
        || java.is_err() && klamm.is_err()
}

#[test]
fn every_converter_has_the_settings_of_its_java_class() {
    let mut java = JavaPlugins::start();
    for (class, _) in CONVERTERS.iter().chain(HEADER_CONVERTERS) {
        let (mut theirs, ours) = plugin(VALUE, class, &[]).definitions(&mut java);
        // The worker sets this one.
        let settings = theirs.as_array_mut().unwrap();
        settings.retain(|setting| setting["name"] != "converter.type");
        assert_eq!(ours, theirs, "{class}");
    }
}

#[test]
fn json_agrees_under_every_setting() {
    let mut comparison = Comparison::new(10);
    for choice in 0..8 {
        let flag = |bit: usize| {
            if choice >> bit & 1 == 0 {
                "true"
            } else {
                "false"
            }
        };
        let settings = [
            ("schemas.enable", flag(0)),
            ("replace.null.with.default", flag(1)),
            ("decimal.format", ["BASE64", "numeric"][choice / 4]),
            ("schemas.cache.size", ["1000", "3", "0"][choice % 3]),
        ];
        let plugin = plugin(Role::Converter(PARTS[choice % 3]), JSON, &settings);
        comparison.both_ways(&plugin, 400, inputs::any_data);
    }
    for setting in [
        ("schemas.enable", "yes"),
        ("schemas.cache.size", "many"),
        ("schemas.cache.size", "-1"),
        ("decimal.format", "hex"),
        ("replace.null.with.default", "1"),
        ("schema.content", "{"),
        ("schema.content", "{}"),
        ("schema.content", " "),
        ("schema.content", "null"),
    ] {
        comparison.both_ways(&plugin(VALUE, JSON, &[setting]), 5, Generator::data);
    }
    comparison.finish(
        JSON,
        &[
            "written",
            "not written",
            "read",
            "not read",
            "settings refused",
        ],
    );
}

#[test]
fn json_agrees_on_streams_of_one_schema_and_on_a_configured_schema() {
    let mut comparison = Comparison::new(11);
    for _ in 0..60 {
        let schema = comparison.generator.struct_schema(2);
        let make = |own: &mut Generator| Data::new(schema.clone(), own.value(&schema));
        let enveloped = plugin(VALUE, JSON, &[]);
        let written = comparison.write(&enveloped, 6, make);
        comparison.read(&enveloped, &written, 1);
        let Some(envelope) = written.first() else {
            continue;
        };
        let envelope: Json = serde_json::from_slice(envelope).unwrap();
        let mut payloads = comparison.write(
            &plugin(VALUE, JSON, &[("schemas.enable", "false")]),
            6,
            make,
        );
        // This changes the order of members, and the layout.
        payloads.push(format!("{:#}", envelope["payload"]).into());
        comparison.read(&enveloped, &[format!("{envelope:#}").into()], 2);
        let content = envelope["schema"].to_string();
        comparison.read(
            &plugin(VALUE, JSON, &[("schema.content", &content)]),
            &payloads,
            2,
        );
    }
    comparison.finish(JSON, &["written", "read", "not read"]);
}

#[test]
fn json_agrees_on_odd_input() {
    let mut comparison = Comparison::new(12);
    let (payloads, schemas) = (inputs::json_payloads(), inputs::json_schemas());
    comparison.read(
        &plugin(VALUE, JSON, &[("schemas.enable", "false")]),
        &payloads,
        8,
    );
    for schema in &schemas {
        comparison.read(
            &plugin(VALUE, JSON, &[("schema.content", schema)]),
            &payloads,
            0,
        );
    }
    for defaults in ["true", "false"] {
        let plugin = plugin(VALUE, JSON, &[("replace.null.with.default", defaults)]);
        comparison.read(&plugin, &inputs::json_envelopes(), 2);
    }
    comparison.finish(JSON, &["read", "not read", "settings refused"]);
}

#[test]
fn maps_with_a_schema_are_read_in_the_order_of_java() {
    let mut comparison = Comparison::new(13);
    let make = |own: &mut Generator| {
        let keys = own.scalar_schema();
        let keys = if own.one_in(5) {
            Schema::array(keys)
        } else {
            keys
        };
        let entries = own.some(60, |own| (own.value(&keys), Value::Null));
        let entries = entries.into_iter().filter(|(key, _)| *key == key.clone());
        Data::new(
            Schema::map(keys.clone(), Schema::INT8.optional()),
            Value::Map(entries.collect()),
        )
    };
    let plugin = plugin(VALUE, JSON, &[]);
    let written = comparison.write(&plugin, 150, make);
    comparison.read(&plugin, &written, 0);
    comparison.finish(JSON, &["written", "read"]);
}

#[test]
fn strings_agree_in_every_encoding() {
    let mut comparison = Comparison::new(14);
    comparison.both_ways(&plugin(VALUE, STRING, &[]), 1500, inputs::any_data);
    let encodings = [
        "utf8", "UTF-16", "UTF-16BE", "UTF-16LE", "US-ASCII", "latin1", "none",
    ];
    for (encoding, part) in encodings
        .into_iter()
        .flat_map(|own| PARTS.map(|part| (own, part)))
    {
        let plugin = plugin(
            Role::Converter(part),
            STRING,
            &[("converter.encoding", encoding)],
        );
        comparison.both_ways(&plugin, 30, |own| Data::text(own.text()));
        comparison.both_ways(&plugin, 10, Generator::data);
        let flawed =
            Vec::from_iter((0..100).map(|_| inputs::flawed_text(&mut comparison.generator)));
        comparison.read(&plugin, &flawed, 0);
    }
    for part in PARTS {
        let settings = [
            ("converter.encoding", "US-ASCII"),
            ("key.serializer.encoding", "UTF-16"),
            ("value.deserializer.encoding", "latin1"),
        ];
        let plugin = plugin(Role::Converter(part), STRING, &settings);
        comparison.both_ways(&plugin, 40, |own| Data::text(own.text()));
    }
    comparison.finish(STRING, &["written", "read"]);
}

#[test]
fn headers_agree() {
    let mut comparison = Comparison::new(15);
    let plugin = plugin(Role::Converter(Part::Header), HEADER, &[]);
    comparison.both_ways(&plugin, 2000, inputs::any_data);
    comparison.read(&plugin, &inputs::headers(), 20);
    comparison.finish(HEADER, &["written", "read"]);
}

#[test]
fn numbers_booleans_and_bytes_agree() {
    let mut comparison = Comparison::new(16);
    let classes = CONVERTERS.iter().map(|(class, _)| *class);
    let classes = Vec::from_iter(classes.filter(|class| class.contains(".converters.")));
    for (class, part) in classes
        .iter()
        .flat_map(|class| PARTS.map(|part| (class, part)))
    {
        let plugin = plugin(Role::Converter(part), class, &[]);
        comparison.both_ways(&plugin, 200, |own| {
            let (schema, other) = (own.scalar_schema().optional(), own.scalar_schema());
            let value = match own.value(&schema) {
                // The way to Java has only one NaN.
                Value::Float32(number) if number.is_nan() => f32::NAN.into(),
                value => value,
            };
            Data::new(
                own.pick(&[Some(schema.clone()), Some(schema), Some(other), None]),
                value,
            )
        });
    }
    assert_eq!(classes.len(), 7);
    for class in &classes {
        assert!(comparison.tally.seen(class, "read") >= 20, "{class}");
    }
    comparison.finish(classes[0], &["written", "not written", "not read"]);
}
