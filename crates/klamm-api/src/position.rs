//! Where a source stands: its partitions and offsets, in the bytes that Java stores.

use std::borrow::Cow;
use std::fmt::Write;

use bytes::Bytes;

/// One field of a source partition or offset.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Field<'a> {
    /// A string.
    Text(&'a str),
    /// A whole number.
    Integer(i64),
    /// A finite number with a fraction or an exponent.
    Float(f64),
    /// True or false.
    Boolean(bool),
    /// No value.
    Null,
}

/// Names one independent stream of a source, such as a file or a Kafka partition.
///
/// Stored offsets are looked up by these exact bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourcePartition(Bytes);

/// A place within a [`SourcePartition`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceOffset(Bytes);

impl SourcePartition {
    /// The partition that a Java connector would describe with a `HashMap` of these fields.
    pub fn new(fields: &[(&str, Field<'_>)]) -> Self {
        Self(java_json(fields))
    }

    /// A partition that is already serialised.
    pub fn from_json(json: Bytes) -> Self {
        Self(json)
    }

    /// The serialised form.
    pub fn json(&self) -> &Bytes {
        &self.0
    }

    /// The value of the field `name`, if that is a whole number.
    pub fn integer(&self, name: &str) -> Option<i64> {
        field(&self.0, name)?.as_i64()
    }

    /// The value of the field `name`, if that is a string.
    pub fn text(&self, name: &str) -> Option<String> {
        field(&self.0, name)?.as_str().map(str::to_owned)
    }

    /// The key under which `connector` stores this partition's offset.
    #[doc(hidden)]
    pub fn storage_key(&self, connector: &str) -> Bytes {
        let mut name = String::new();
        write_string(&mut name, connector);
        [b"[", name.as_bytes(), b",", &self.0, b"]"].concat().into()
    }
}

impl SourceOffset {
    /// The offset that a Java connector would describe with a `HashMap` of these fields.
    pub fn new(fields: &[(&str, Field<'_>)]) -> Self {
        Self(java_json(fields))
    }

    /// An offset that is already serialised.
    pub fn from_json(json: Bytes) -> Self {
        Self(json)
    }

    /// The serialised form.
    pub fn json(&self) -> &Bytes {
        &self.0
    }

    /// The value of the field `name`, if that is a whole number.
    pub fn integer(&self, name: &str) -> Option<i64> {
        field(&self.0, name)?.as_i64()
    }

    /// The value of the field `name`, if that is a string.
    pub fn text(&self, name: &str) -> Option<String> {
        field(&self.0, name)?.as_str().map(str::to_owned)
    }
}

fn field(json: &[u8], name: &str) -> Option<serde_json::Value> {
    serde_json::from_slice::<serde_json::Map<_, _>>(json)
        .ok()?
        .remove(name)
}

/// Writes the fields in a `HashMap`'s iteration order. Java would read any other order as another partition.
fn java_json(fields: &[(&str, Field<'_>)]) -> Bytes {
    // A table starts at 16 buckets and doubles when it is more than three quarters full.
    let buckets = (fields.len() * 4).div_ceil(3).next_power_of_two().max(16);
    let mut ordered = Cow::from(fields);
    if fields.len() > 1 {
        ordered.to_mut().sort_by_key(|(name, _)| {
            let hash = name.encode_utf16().fold(0u32, |hash, unit| {
                hash.wrapping_mul(31).wrapping_add(unit.into())
            });
            (hash ^ (hash >> 16)) as usize % buckets
        });
    }
    let mut json = String::with_capacity(32);
    json.push('{');
    for (index, (name, value)) in ordered.iter().copied().enumerate() {
        if index > 0 {
            json.push(',');
        }
        write_string(&mut json, name);
        json.push(':');
        match value {
            Field::Text(text) => write_string(&mut json, text),
            Field::Integer(number) => _ = write!(json, "{number}"),
            Field::Float(number) => json.push_str(&java_double(number)),
            Field::Boolean(flag) => json.push_str(&flag.to_string()),
            Field::Null => json.push_str("null"),
        }
    }
    json.push('}');
    json.into()
}

/// Java uses an exponent outside 0.001 to 10 million, and always writes a fraction.
fn java_double(number: f64) -> String {
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let text = format!("{number:E}");
    if text.contains('.') {
        text
    } else {
        text.replace('E', ".0E")
    }
}

/// Escapes as Java's JSON converter does: upper-case hex, and surrogate pairs above U+FFFF.
fn write_string(json: &mut String, text: &str) {
    json.push('"');
    for character in text.chars() {
        match character {
            '"' => json.push_str("\\\""),
            '\\' => json.push_str("\\\\"),
            '\u{8}' => json.push_str("\\b"),
            '\t' => json.push_str("\\t"),
            '\n' => json.push_str("\\n"),
            '\u{c}' => json.push_str("\\f"),
            '\r' => json.push_str("\\r"),
            ' '..='\u{ffff}' => json.push(character),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    let _ = write!(json, "\\u{unit:04X}");
                }
            }
        }
    }
    json.push('"');
}

#[cfg(test)]
mod tests {
    use super::Field::{Integer, Text};
    use super::*;

    #[test]
    fn fields_are_stored_in_the_order_of_a_java_hash_map() {
        let mirror = SourcePartition::new(&[
            ("topic", Text("t")),
            ("partition", Integer(0)),
            ("cluster", Text("A")),
        ]);
        assert_eq!(
            mirror.storage_key("m"),
            r#"["m",{"cluster":"A","partition":0,"topic":"t"}]"#
        );
        let checkpoint = SourcePartition::new(&[
            ("group", Text("g")),
            ("topic", Text("t")),
            ("partition", Integer(1)),
        ]);
        assert_eq!(
            checkpoint.json(),
            r#"{"partition":1,"topic":"t","group":"g"}"#
        );
    }

    #[test]
    fn text_is_escaped_as_java_escapes_it() {
        let partition = SourcePartition::new(&[("k", Text("é/\"\n\u{1f}😀"))]);
        assert_eq!(partition.json(), r#"{"k":"é/\"\n\u001F\uD83D\uDE00"}"#);
    }

    #[test]
    fn floats_are_spelled_as_java_spells_them() {
        assert_eq!(
            [1.0, 1e7, 1e-4, -1.5e10, 0.25].map(java_double),
            ["1.0", "1.0E7", "1.0E-4", "-1.5E10", "0.25"]
        );
    }

    #[test]
    fn only_whole_numbers_read_as_integers() {
        assert_eq!(
            SourceOffset::new(&[("offset", Integer(41))]).integer("offset"),
            Some(41)
        );
        assert_eq!(
            SourceOffset::new(&[("offset", Text("41"))]).integer("offset"),
            None
        );
    }
}
