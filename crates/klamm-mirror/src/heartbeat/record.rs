//! A heartbeat and its stored offset, in Java's bytes.

use klamm_api::{Bytes, Field, Result, SourceOffset, SourcePartition};

use crate::source::validation::malformed;
use crate::wire::put_text;

const VERSION: i16 = 0;
const ALIASES: [&str; 2] = ["sourceClusterAlias", "targetClusterAlias"];

pub(super) fn key(source: &str, target: &str) -> Bytes {
    let mut key = Vec::new();
    put_text(&mut key, source);
    put_text(&mut key, target);
    key.into()
}

pub(super) fn value(time_ms: i64) -> Bytes {
    let fields: [&[u8]; 2] = [&VERSION.to_be_bytes(), &time_ms.to_be_bytes()];
    fields.concat().into()
}

pub(super) fn partition(source: &str, target: &str) -> SourcePartition {
    SourcePartition::new(&[
        (ALIASES[0], Field::Text(source)),
        (ALIASES[1], Field::Text(target)),
    ])
}

/// Always the same, and never read.
pub(super) fn offset() -> SourceOffset {
    SourceOffset::new(&[("offset", Field::Integer(0))])
}

/// Checks an offset that a user wants stored.
pub(super) fn check(partition: &SourcePartition, offset: &SourceOffset) -> Result<()> {
    let needs = match ALIASES.iter().find(|name| partition.text(name).is_none()) {
        Some(name) => format!("a string under '{name}'"),
        None if offset.integer("offset") != Some(0) => "an offset with 0 under 'offset'".into(),
        None => return Ok(()),
    };
    Err(malformed(partition, &needs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heartbeat_has_javas_bytes() {
        assert_eq!(key("A", "B"), b"\0\x01A\0\x01B"[..]);
        assert_eq!(value(1000), b"\0\0\0\0\0\0\0\0\x03\xe8"[..]);
        assert_eq!(
            partition("A", "B").json(),
            r#"{"sourceClusterAlias":"A","targetClusterAlias":"B"}"#
        );
    }

    #[test]
    fn only_the_offset_that_a_task_stores_is_accepted() {
        let own = partition("A", "B");
        assert!(check(&own, &offset()).is_ok());
        for bad in ["{}", r#"{"offset":1}"#, r#"{"offset":"0"}"#] {
            assert!(check(&own, &SourceOffset::from_json(bad.into())).is_err());
        }
        for bad in ["null", r#"{"sourceClusterAlias":"A"}"#] {
            assert!(check(&SourcePartition::from_json(bad.into()), &offset()).is_err());
        }
    }
}
