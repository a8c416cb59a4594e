//! Where Klamm differs from Java on purpose. `docs/compatibility.md` has the same list.

use std::str::FromStr;

use klamm_api::{Record, Schema, Value};
use serde_json::Value as Json;

use super::name_and_side;
use crate::plugin::{Outcome, Plugin};

/// Java finds these mistakes only when a record needs the setting.
pub fn is_refused_early(message: &str, java: &[Outcome]) -> bool {
    message.starts_with("replacement: not a valid replacement")
        || message == "field: this setting cannot be empty"
        || message.starts_with("timestamp.format: ") && java.iter().all(Result::is_err)
}

/// The name of the difference that accounts for two outcomes.
pub fn explain(
    plugin: &Plugin,
    record: &Record,
    java: &Outcome,
    klamm: &Outcome,
) -> Option<&'static str> {
    let (name, side) = name_and_side(plugin);
    let input = if side == "key" {
        record.key()
    } else {
        record.value()
    };
    let says = |outcome: &Outcome, text| {
        outcome
            .as_ref()
            .is_err_and(|message| message.contains(text))
    };
    let alike = |change: &dyn Fn(&mut Json)| match (java.clone(), klamm.clone()) {
        (Ok(mut java), Ok(mut klamm)) => {
            [&mut java, &mut klamm].into_iter().for_each(change);
            java == klamm
        }
        _ => false,
    };
    let has_struct_default = input.schema().is_some_and(has_struct_default);
    let is_logical = input.value().logical().is_some();
    Some(match name {
        _ if klamm.is_ok() && has_struct_default && says(java, "Struct schemas do not match") => {
            "default of a struct"
        }
        "Cast"
            if klamm.is_ok()
                && has_struct_default
                && says(java, "does not support casting from STRUCT") =>
        {
            "default of a struct"
        }
        "Cast" | "Flatten"
            if klamm.is_ok() && says(java, "not supported by Connect's data API") =>
        {
            "schemaless logical value"
        }
        "Cast" if is_logical && alike(&|result| drop_metadata(&mut result[side][0])) => {
            "logical name"
        }
        "Cast" if is_logical && klamm.is_ok() && says(java, "Invalid default value") => {
            "logical name"
        }
        "Cast" if differ_only_in(java, klamm, digits_of_a_float) => "digits of a float",
        "ExtractField"
            if klamm.as_ref().is_ok_and(|result| result[side][1].is_null())
                && alike(&|result| result[side][0]["optional"] = true.into()) =>
        {
            "required field of a null struct"
        }
        "InsertField"
            if java.is_ok()
                && (record.partition().is_none() || record.timestamp().is_none())
                && says(klamm, "the field is required") =>
        {
            "required field without a value"
        }
        "MaskField" if differ_only_in(java, klamm, scale_of_zero) => "scale of a masked decimal",
        "ReplaceField"
            if klamm.is_ok()
                && keeps_a_name_that_is_given_to_another(plugin, input.value(), klamm, side) =>
        {
            "rename of an absent field"
        }
        "TimestampConverter" if java.is_ok() && says(klamm, "too far from 1970") => "overflow",
        "TimestampConverter"
            if java.is_ok() && says(klamm, "does not fit") && has_huge_number(input.value()) =>
        {
            "overflow"
        }
        _ => return None,
    })
}

fn has_struct_default(schema: &Schema) -> bool {
    matches!(schema.default_value(), Some(Value::Struct(_)))
        || schema
            .fields()
            .iter()
            .any(|field| has_struct_default(field.schema()))
}

fn has_huge_number(value: &Value) -> bool {
    let mut numbers = value
        .as_str()
        .unwrap_or_default()
        .split(|c: char| !c.is_ascii_digit());
    numbers.any(|digits| !digits.is_empty() && digits.parse::<i32>().is_err())
}

fn drop_metadata(schema: &mut Json) {
    if let Some(members) = schema.as_object_mut() {
        members.retain(|key, _| ["type", "optional", "default"].contains(&key.as_str()));
    }
}

/// Whether two results are equal but for scalars that `excuse` accepts.
fn differ_only_in(java: &Outcome, klamm: &Outcome, excuse: fn(&str, &str) -> bool) -> bool {
    fn walk(java: &Json, klamm: &Json, excuse: fn(&str, &str) -> bool) -> bool {
        let both = |(java, klamm)| walk(java, klamm, excuse);
        match (java, klamm) {
            (Json::String(java), Json::String(klamm)) => java == klamm || excuse(java, klamm),
            (Json::Array(java), Json::Array(klamm)) => {
                java.len() == klamm.len() && java.iter().zip(klamm).all(both)
            }
            (Json::Object(java), Json::Object(klamm)) => {
                java.keys().eq(klamm.keys()) && java.values().zip(klamm.values()).all(both)
            }
            _ => java == klamm,
        }
    }
    matches!((java, klamm), (Ok(java), Ok(klamm)) if walk(java, klamm, excuse))
}

/// Before version 19, Java writes some large floats with more digits than it takes to identify them.
fn digits_of_a_float(java: &str, klamm: &str) -> bool {
    fn same<T: FromStr + PartialEq>(java: &str, klamm: &str) -> bool {
        let number = |text: &str| text.strip_prefix("string:")?.parse::<T>().ok();
        number(java).is_some() && number(java) == number(klamm)
    }
    let short_enough_for_32_bits = java.len() <= "string:-1.23456789E-10".len();
    java.contains('E')
        && klamm.contains('E')
        && (same::<f64>(java, klamm) || short_enough_for_32_bits && same::<f32>(java, klamm))
}

fn scale_of_zero(java: &str, klamm: &str) -> bool {
    java == "decimal:00:0" && klamm.starts_with("decimal:00:")
}

/// Java fills a field from the last `old` of an `old:new` that has the field's name, whether that rename applied or not.
fn keeps_a_name_that_is_given_to_another(
    plugin: &Plugin,
    input: &Value,
    klamm: &Outcome,
    side: &str,
) -> bool {
    let Value::Struct(row) = input else {
        return false;
    };
    let renames = plugin.settings.list("renames").unwrap_or_default();
    let renames = Vec::from_iter(
        renames
            .iter()
            .filter_map(|entry| entry.trim_end_matches(':').split_once(':')),
    );
    let fields = klamm.as_ref().unwrap()[side][0]["fields"]
        .as_array()
        .unwrap();
    row.iter().any(|(field, _)| {
        let name = field.name().as_str();
        let new = renames
            .iter()
            .rfind(|(old, _)| *old == name)
            .map_or(name, |(_, new)| new);
        fields.iter().any(|kept| kept[0] == new)
            && renames.iter().any(|(old, own)| *own == new && *old != name)
    })
}
