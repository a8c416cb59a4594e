//! The differences that docs/compatibility.md lists for converters.

use klamm_api::{Part, Value};
use klamm_plugins::HEADER_CONVERTERS;
use serde_json::Value as Json;

use super::{HEADER, JSON, STRING, written};
use crate::plugin::{Call, Outcome, Plugin, Role};
use crate::tally::agree;

/// The name of the difference that explains two outcomes, if one does.
pub fn difference(
    plugin: &Plugin,
    call: Option<&Call>,
    java: &Outcome,
    klamm: &Outcome,
) -> Option<&'static str> {
    let fails =
        |outcome: &Outcome, words: &str| outcome.as_ref().is_err_and(|it| it.contains(words));
    let input = match call {
        Some(Call::Deserialize(Some(bytes))) => &bytes[..],
        _ => &[],
    };
    Some(match plugin.class {
        _ if written(java)
            .zip(written(klamm))
            .is_some_and(|(a, b)| same_floats(&a, &b)) =>
        {
            "differs: the digits of a float"
        }
        _ if plugin.class.ends_with("ByteArrayConverter")
            && matches!(plugin.role, Role::Converter(Part::Header))
            && java.is_err()
            && klamm.is_ok() =>
        {
            "differs: a header that is not bytes"
        }
        STRING if fails(klamm, "bytes cannot be written") && has_address(java) => {
            "differs: bytes as text"
        }
        JSON if fails(java, "Mismatching schema") && is_own_default(call) => {
            "differs: a struct as a default"
        }
        JSON if fails(java, "Mismatching schema") && has_the_declared_fields(call) => {
            "differs: a struct's own schema"
        }
        JSON if fails(java, "Invalid default value") && has_struct_default(klamm) => {
            "differs: a struct as a default"
        }
        JSON if fails(klamm, "not UTF-8") && str::from_utf8(input).is_err() => {
            "differs: flawed UTF-8"
        }
        JSON if klamm.is_err() && agrees_without_repeats(plugin, input, java) => {
            "differs: a repeated member"
        }
        JSON if java.is_err() && has_flaw_after_utf32(input) => "differs: flawed UTF-32",
        JSON if has_colliding_floats(java, klamm) => "differs: keys that collide",
        HEADER if is_only_untyped(java, klamm) => "differs: a collection without a schema",
        HEADER if lost_all_but_blanks(java, klamm) => "differs: blanks before a bracket",
        HEADER if mixes_dates(input) => "differs: dates among numbers",
        _ => return None,
    })
}

/// Whether two texts differ only in floats of the same value, of which Klamm's has no more digits.
fn same_floats(java: &[u8], klamm: &[u8]) -> bool {
    let words = |bytes: &[u8]| {
        let text = String::from_utf8_lossy(bytes).replace('\0', "");
        let words = text.split_inclusive(|c: char| !c.is_ascii_digit() && !".E-".contains(c));
        Vec::from_iter(words.map(String::from))
    };
    let number = |word: &str| {
        word.trim_end_matches(|c: char| !c.is_ascii_digit())
            .to_owned()
    };
    let alike = |(java, klamm): (&String, &String)| {
        let (theirs, ours) = (number(java), number(klamm));
        let narrow =
            ours.len() <= 15 && theirs.parse::<f32>().is_ok_and(|it| ours.parse() == Ok(it));
        let wide = theirs.parse::<f64>().is_ok_and(|it| ours.parse() == Ok(it));
        let scientific = theirs.contains('E') && ours.contains('E');
        java == klamm || scientific && ours.len() <= theirs.len() && (narrow || wide)
    };
    let (theirs, ours) = (words(java), words(klamm));
    theirs != ours && theirs.len() == ours.len() && theirs.iter().zip(&ours).all(alike)
}

fn agrees_without_repeats(plugin: &Plugin, input: &[u8], java: &Outcome) -> bool {
    let Ok(distinct) = serde_json::from_slice(input).map(|json: Json| json.to_string()) else {
        return false;
    };
    let colons = |text: &[u8]| text.iter().filter(|byte| **byte == b':').count();
    let repeats = colons(input) > colons(distinct.as_bytes());
    let again = plugin.in_klamm(&[Call::Deserialize(Some(distinct.into()))]);
    repeats && again.is_ok_and(|mut ours| agree(&mut java.clone(), &mut ours[0]))
}

fn has_flaw_after_utf32(input: &[u8]) -> bool {
    let mut units = input.chunks(4);
    let closed = units.any(|unit| unit == b"}\0\0\0" || unit == b"\0\0\0}");
    closed && units.next().is_some()
}

/// Round floats share their low bits, and so a bucket.
fn has_colliding_floats(java: &Outcome, klamm: &Outcome) -> bool {
    let crowded = |data: &Json| {
        let floats = data[0]["keys"]["type"]
            .as_str()
            .is_some_and(|kind| kind.starts_with("float"));
        floats && data[1]["map"].as_array().is_some_and(|all| all.len() > 10)
    };
    java.as_ref().is_ok_and(crowded) && agree(&mut java.clone(), &mut klamm.clone())
}

fn has_address(java: &Outcome) -> bool {
    written(java).is_some_and(|bytes| {
        String::from_utf8_lossy(&bytes)
            .replace('\0', "")
            .contains("[B@")
    })
}

fn has_the_declared_fields(call: Option<&Call>) -> bool {
    let Some(Call::Serialize(data)) = call else {
        return false;
    };
    matches!((data.schema(), data.value()), (Some(declared), Value::Struct(own))
        if declared != own.schema() && declared.fields() == own.schema().fields())
}

fn is_own_default(call: Option<&Call>) -> bool {
    call.is_some_and(|call| has_struct_default(&Ok(call.tagged())))
}

fn has_struct_default(outcome: &Outcome) -> bool {
    fn search(json: &Json) -> bool {
        match json {
            Json::Array(items) => items.iter().any(search),
            Json::Object(members) => {
                json["type"] == "struct" && members.contains_key("default")
                    || members.values().any(search)
            }
            _ => false,
        }
    }
    outcome.as_ref().is_ok_and(search)
}

/// Whether the values agree, and Klamm has no schema where Java's does not describe the value.
fn is_only_untyped(java: &Outcome, klamm: &Outcome) -> bool {
    fn describes(schema: &Json, value: &Json) -> bool {
        let all = |name: &str| value[name].as_array().into_iter().flatten();
        let tag = value.as_str().and_then(|text| text.split(':').next());
        match (schema["type"].as_str(), tag) {
            (Some("array"), _) => {
                schema["items"].is_object()
                    && value["array"].is_array()
                    && all("array").all(|item| describes(&schema["items"], item))
            }
            (Some("map"), _) => {
                let fits = |pair: &Json| {
                    describes(&schema["keys"], &pair[0]) && describes(&schema["items"], &pair[1])
                };
                schema["items"].is_object() && value["map"].is_array() && all("map").all(fits)
            }
            (Some("boolean"), _) => value.is_boolean(),
            (_, Some("instant" | "decimal")) => schema["name"].is_string(),
            (kind, tag) => kind.is_some() && kind == tag && schema["name"].is_null(),
        }
    }
    let (Ok(java), Ok(klamm)) = (java, klamm) else {
        return false;
    };
    klamm[0].is_null() && java[1] == klamm[1] && !describes(&java[0], &java[1])
}

/// Whether Java kept only the blanks before a bracket, and Klamm the whole text.
fn lost_all_but_blanks(java: &Outcome, klamm: &Outcome) -> bool {
    let text = |outcome: &Outcome| {
        Some(
            outcome.as_ref().ok()?[1]
                .as_str()?
                .strip_prefix("string:")?
                .to_owned(),
        )
    };
    text(java).zip(text(klamm)).is_some_and(|(java, klamm)| {
        let rest = klamm.trim_start_matches(|c| c <= ' ');
        rest.starts_with(['[', '{']) && klamm == java + rest
    })
}

/// Whether a header has dates or times beside other numbers, among the items, keys or values of one collection.
fn mixes_dates(input: &[u8]) -> bool {
    fn mixed(values: Vec<&Value>) -> bool {
        let numeric = |it: &Value| {
            it.as_i64().is_some() || matches!(it, Value::Float32(_) | Value::Float64(_))
        };
        let temporal =
            |it: &Value| matches!(it, Value::Date(_) | Value::Time(_) | Value::Timestamp(_));
        let clash = |a: &Value, b: &Value| {
            temporal(a) && (numeric(b) || temporal(b) && a.logical() != b.logical())
        };
        let within = |value: &&Value| match value {
            Value::Array(items) => mixed(items.iter().collect()),
            Value::Map(map) => {
                mixed(map.iter().map(|it| it.0).collect())
                    || mixed(map.iter().map(|it| it.1).collect())
            }
            _ => false,
        };
        values.iter().any(within) || values.iter().any(|a| values.iter().any(|b| clash(a, b)))
    }
    let data = HEADER_CONVERTERS[0].1().deserialize("topic", Some(&input.to_vec().into()));
    data.is_ok_and(|data| data.schema().is_none() && mixed(vec![data.value()]))
}
