//! Checks what a user submits, without asking a cluster.

use klamm_api::{Definition, Error, Result, SettingError, Settings, SourceOffset, SourcePartition};

use super::{Clients, definitions};
use crate::{Java, MirrorConfig};

/// The first mistake that would fail a start, unless a definition already reports its key.
pub(super) async fn mistake(settings: &Settings, java: &Java) -> Option<SettingError> {
    let owner = settings.text("name").unwrap_or_default();
    let error = match MirrorConfig::load(settings, java).await {
        Ok(config) => as_written(settings, Clients::parse(&config, owner).err()?),
        Err(error) => error,
    };
    unreported(&definitions::all(), settings, error)
}

/// Drops an error whose key one of the definitions already finds fault with.
pub(crate) fn unreported(
    definitions: &[Definition],
    settings: &Settings,
    error: SettingError,
) -> Option<SettingError> {
    let reports = |own: &Definition| own.name() == error.key() && own.read(settings).is_err();
    (!definitions.iter().any(reports)).then_some(error)
}

/// Moves the blame from a client's most specific key to the one that gave it the value.
pub(crate) fn as_written(settings: &Settings, error: SettingError) -> SettingError {
    let [side, role, name] = error.key().splitn(3, '.').collect::<Vec<_>>()[..] else {
        return error;
    };
    let keys = [
        error.key().into(),
        format!("{role}.{name}"),
        format!("{side}.cluster.{name}"),
    ];
    match keys.into_iter().find(|key| settings.raw(key).is_some()) {
        Some(key) => SettingError::new(key, error.cause()),
        None => error,
    }
}

/// Anything may be removed, so that a malformed entry can be cleaned up.
pub(super) fn check_offset(
    partition: &SourcePartition,
    offset: Option<&SourceOffset>,
) -> Result<()> {
    let Some(offset) = offset else {
        return Ok(());
    };
    let is_within =
        |number: Option<i64>, most: i64| number.is_some_and(|number| (0..=most).contains(&number));
    let needs = if partition.text("cluster").is_none() {
        "a string under 'cluster'"
    } else if partition.text("topic").is_none() {
        "a string under 'topic'"
    } else if !is_within(partition.integer("partition"), i32::MAX.into()) {
        "a whole number from 0 to 2147483647 under 'partition'"
    } else if !is_within(offset.integer("offset"), i64::MAX) {
        "an offset with a whole number, 0 or more, under 'offset'"
    } else {
        return Ok(());
    };
    Err(malformed(partition, needs))
}

/// The refusal of an offset that a user wants stored.
pub(crate) fn malformed(partition: &SourcePartition, needs: &str) -> Error {
    let partition = String::from_utf8_lossy(partition.json());
    Error::new(format!("the partition {partition} needs {needs}"))
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// Without Java classes there is nothing to wait for.
    fn mistake(settings: &Settings) -> Option<SettingError> {
        let found = super::mistake(settings, &Java::default()).now_or_never();
        found.unwrap()
    }

    #[test]
    fn a_mistake_is_blamed_once_on_the_key_that_was_written() {
        let blamed = |key, value| {
            let settings = Settings::from_iter([
                ("source.cluster.alias", "A"),
                ("source.cluster.bootstrap.servers", "a:1"),
                ("target.cluster.bootstrap.servers", "b:1"),
                (key, value),
            ]);
            mistake(&settings).map(|error| error.key().to_owned())
        };
        assert_eq!(blamed("topics", "a.*"), None);
        for (key, value) in [
            ("topics", "("),
            ("replication.factor", "0"),
            ("source.cluster.bootstrap.servers", "no-port"),
            ("admin.request.timeout.ms", "soon"),
            ("target.admin.request.timeout.ms", "soon"),
        ] {
            assert_eq!(blamed(key, value).as_deref(), Some(key));
        }
        // The definitions report these.
        assert_eq!(blamed("replication.factor", "many"), None);
        assert_eq!(mistake(&Settings::new()), None);
    }

    #[test]
    fn offsets_are_checked_unless_they_are_removed() {
        let passes = |partition: &'static str, offset: Option<&'static str>| {
            let offset = offset.map(|json| SourceOffset::from_json(json.into()));
            check_offset(
                &SourcePartition::from_json(partition.into()),
                offset.as_ref(),
            )
            .is_ok()
        };
        let (partition, offset) = (
            r#"{"cluster":"A","partition":0,"topic":"t"}"#,
            Some(r#"{"offset":0}"#),
        );
        assert!(passes(partition, offset));
        for bad in [
            "null",
            r#"{"partition":0,"topic":"t"}"#,
            r#"{"cluster":"A","partition":0,"topic":1}"#,
            r#"{"cluster":"A","partition":"0","topic":"t"}"#,
            r#"{"cluster":"A","partition":-1,"topic":"t"}"#,
            r#"{"cluster":"A","partition":2147483648,"topic":"t"}"#,
        ] {
            assert!(!passes(bad, offset) && passes(bad, None), "{bad}");
        }
        for bad in [
            "{}",
            r#"{"offset":-1}"#,
            r#"{"offset":"1"}"#,
            r#"{"offset":1.0}"#,
        ] {
            assert!(!passes(partition, Some(bad)), "{bad}");
        }
    }
}
