//! Settings for each plugin, right and wrong, and records that they apply to.

use klamm_api::{Data, Map, Record, Schema, Settings, Value};

use crate::generator::{Generator, NAMES};

const TYPES: &[&str] = &[
    "int8", "int16", "int32", "int64", "float32", "float64", "boolean", "string", " INT32 ",
];

const REGEXES: &[&str] = &[
    ".*",
    r"(\w+)\.(?<rest>.*)",
    "(or|orders)(.*?)",
    "(a)",
    "(?i)(a).*",
    "",
    "(",
    "[z-a]",
    "a{2",
];

#[rustfmt::skip]
const PATHS: &[&str] = &[
    "a.b", "b.a", "c.d", "a.a.a", "`a.b`", "`a.b`.a", "c.`a.b`", "`é `x``", "`a`", "`a", r"`a\`", r"`a\`.b`", "a.", ".a",
    "`a`.", "`a`b", "`", "``", "",
];

/// How many sets of settings a plugin gets.
pub fn rounds(name: &str) -> usize {
    match name {
        "Filter" | "predicates.RecordIsTombstone" => 12,
        "Cast" | "ExtractField" | "HeaderFrom" | "MaskField" | "ReplaceField"
        | "TimestampConverter" => 110,
        _ => 60,
    }
}

pub fn settings(g: &mut Generator, name: &str) -> Settings {
    let one = |g: &mut Generator| g.pick(NAMES).to_owned();
    let names = |g: &mut Generator| list(g, one);
    let mut entries: Vec<(&str, String)> = match name {
        "Cast" if g.one_in(3) => vec![(
            "spec",
            mostly(g, TYPES, &["bytes", "int8,int16", "int8:", "a:int8,string"]),
        )],
        "Cast" => vec![(
            "spec",
            list(g, |g| {
                format!(
                    "{}:{}",
                    one(g),
                    mostly(g, TYPES, &["array", "", "int8:x", "int8:"])
                )
            }),
        )],
        "DropHeaders" => vec![("headers", names(g))],
        "ExtractField" if g.one_in(2) => vec![
            ("field", g.pick(PATHS).into()),
            (
                "field.syntax.version",
                mostly(g, &["V2", "v2"], &["V1", "V3"]),
            ),
        ],
        "ExtractField" | "HoistField" => vec![("field", one(g))],
        "Flatten" => vec![("delimiter", g.pick(&[".", "_", "", " - "]).into())],
        "HeaderFrom" => {
            let (fields, operation) = (names(g), mostly(g, &["move", "copy"], &["MOVE"]));
            let count = fields.split(',').count() + usize::from(g.one_in(10));
            let headers = Vec::from_iter((0..count).map(|_| mostly(g, NAMES, &[""])));
            vec![
                ("fields", fields),
                ("headers", headers.join(",")),
                ("operation", operation),
            ]
        }
        "InsertField" => {
            let keys = [
                "topic.field",
                "partition.field",
                "offset.field",
                "timestamp.field",
                "static.field",
            ];
            let field = |g: &mut Generator| {
                [
                    g.pick(&["a", "t", "u", "v", "w", "x"]),
                    g.pick(&["", "!", "?", "?!"]),
                ]
                .concat()
            };
            let mut all = g.some(4, |g| (g.pick(&keys), field(g)));
            all.push(("static.value", g.text()));
            all
        }
        "InsertHeader" => vec![("header", one(g)), ("value.literal", g.text())],
        "MaskField" if g.one_in(2) => vec![
            ("fields", names(g)),
            (
                "replacement",
                mostly(g, &["***", "7", "-300.75", "1e3", "1e30"], &["", "NaN"]),
            ),
        ],
        "MaskField" | "ValueToKey" => vec![("fields", names(g))],
        "RegexRouter" => vec![
            ("regex", g.pick(REGEXES).into()),
            (
                "replacement",
                g.pick(&["x", "$0-$0", "$1", "${rest}", r"\$1", "", "$"])
                    .into(),
            ),
        ],
        "ReplaceField" => {
            let rename = |g: &mut Generator| {
                [
                    g.pick(NAMES),
                    &mostly(g, &[":"], &["", "::", " : "]),
                    &mostly(g, &["x", "y", "z", "a", "b"], &["", "x:"]),
                ]
                .concat()
            };
            let mut all = vec![
                ("exclude", names(g)),
                ("include", names(g)),
                ("renames", list(g, rename)),
            ];
            all.retain(|_| g.one_in(2));
            all
        }
        "SetSchemaMetadata" => {
            let mut all = vec![
                ("schema.name", g.text()),
                (
                    "schema.version",
                    mostly(g, &["1", "-7", "+3"], &["", "1.0", "3000000000"]),
                ),
            ];
            all.retain(|_| !g.one_in(3));
            all
        }
        "TimestampConverter" => vec![
            ("field", g.pick(&["", "a", "a", "a.b"]).into()),
            (
                "target.type",
                mostly(
                    g,
                    &["string", "unix", "Date", "Time", "Timestamp"],
                    &["date"],
                ),
            ),
            (
                "format",
                mostly(
                    g,
                    &["yyyy-MM-dd", "yyyy-MM-dd'T'HH:mm:ss.SSSX", "HH:mm"],
                    &["", "T", "'"],
                ),
            ),
            (
                "unix.precision",
                mostly(
                    g,
                    &["seconds", "milliseconds", "microseconds", "nanoseconds"],
                    &["Seconds"],
                ),
            ),
        ],
        "TimestampRouter" => vec![
            (
                "topic.format",
                g.pick(&[
                    "${timestamp}",
                    "${topic}.${timestamp}.${topic}",
                    "$1\\${topic",
                    "",
                ])
                .into(),
            ),
            (
                "timestamp.format",
                g.pick(&[
                    "yyyy.MM", "YYYY-ww", "yyMMddHH", "mm", "ss", "SSS", "a", "", "i", "'",
                ])
                .into(),
            ),
        ],
        "predicates.HasHeaderKey" => vec![("name", mostly(g, NAMES, &["", " "]))],
        "predicates.TopicNameMatches" => vec![("pattern", g.pick(REGEXES).into())],
        _ => Vec::new(),
    };
    if g.one_in(2) {
        entries.push((
            "replace.null.with.default",
            mostly(g, &["false", "False", "true"], &["no"]),
        ));
    }
    entries.retain(|_| !g.one_in(10));
    entries.into_iter().collect()
}

/// Runs of records whose schemas repeat, alternate, or differ in a detail.
pub fn records(g: &mut Generator, name: &str, side: &str, settings: &Settings) -> Vec<Record> {
    let mut all = Vec::from_iter((0..7).map(|_| data(g, name, settings)));
    for _ in 0..5 {
        let Some(schema) = all[g.below(all.len())].schema().cloned() else {
            continue;
        };
        let schema = if schema.default_value().is_none() && g.one_in(4) {
            g.decorate(schema)
        } else {
            schema
        };
        let value = g.value(&schema);
        all.push(Data::new(schema, value));
    }
    let record = |own| match (side, Data::text("other")) {
        ("key", other) => g.record(own, other),
        (_, other) => g.record(other, own),
    };
    all.into_iter().map(record).collect()
}

/// Any data, but half the time of the shape that the settings expect.
fn data(g: &mut Generator, name: &str, settings: &Settings) -> Data {
    let whole = match name {
        _ if g.one_in(2) => return g.data(),
        "Cast" => !settings.text("spec").unwrap_or_default().contains(':'),
        "TimestampConverter" => settings.text("field").unwrap_or_default().is_empty(),
        "ExtractField" | "Flatten" => return nested(g),
        _ => false,
    };
    let scalar = |g: &mut Generator| {
        let bare = match name {
            "TimestampConverter" => g.pick(&[
                Schema::INT64,
                Schema::TEXT,
                Schema::date(),
                Schema::time(),
                Schema::timestamp(),
            ]),
            _ => g.scalar_schema(),
        };
        g.decorate(bare)
    };
    let schema = if whole {
        scalar(g)
    } else {
        let bare = Schema::structure(NAMES.iter().map(|name| (*name, scalar(g)))).unwrap();
        g.decorate(bare)
    };
    let value = g.value(&schema);
    if g.one_in(3) {
        Data::schemaless(without_schema(value))
    } else {
        Data::new(schema, value)
    }
}

fn nested(g: &mut Generator) -> Data {
    fn schema(g: &mut Generator, depth: usize) -> Schema {
        if depth == 0 || g.one_in(3) {
            return g.schema(0);
        }
        let fields = g.some(5, |g| (g.pick(NAMES), schema(g, depth - 1)));
        let bare = Schema::structure(std::collections::BTreeMap::from_iter(fields)).unwrap();
        g.decorate(bare)
    }
    let schema = schema(g, 3);
    let value = g.value(&schema);
    if g.one_in(3) {
        Data::schemaless(without_schema(value))
    } else {
        Data::new(schema, value)
    }
}

fn without_schema(value: Value) -> Value {
    match value {
        Value::Struct(row) => Map::from_iter(
            row.iter()
                .map(|(field, own)| (field.name().clone(), without_schema(own.clone()))),
        )
        .into(),
        other => other,
    }
}

fn mostly(g: &mut Generator, usual: &[&str], odd: &[&str]) -> String {
    let choices = if g.one_in(12) { odd } else { usual };
    g.pick(choices).into()
}

/// One to three entries, which may repeat. Now and then there are none, or one is empty.
fn list(g: &mut Generator, mut entry: impl FnMut(&mut Generator) -> String) -> String {
    let mut entries = g.some(2, &mut entry);
    entries.push(if g.one_in(10) {
        String::new()
    } else {
        entry(g)
    });
    entries.join(g.pick(&[",", " , "]))
}
