//! Finding the key that a mistyped one was meant to be.

/// The closest of `known`, if it is within one slip for every five characters of `key`, and three in all.
pub fn nearest<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let most = (key.len() / 5).clamp(1, 3);
    let key = key.to_lowercase();
    let close = known
        .into_iter()
        .filter(|known| known.len().abs_diff(key.len()) <= most);
    let (distance, known) = close
        .map(|known| (strsim::osa_distance(&key, &known.to_lowercase()), known))
        .min()?;
    (distance <= most).then_some(known)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_key_must_be_closer_than_a_long_one() {
        let near = |key| {
            nearest(
                key,
                ["file", "name", "table.include.list", "table.exclude.list"],
            )
        };
        assert_eq!(near("table.include.lst"), Some("table.include.list"));
        assert_eq!(near("TABLE_EXCLUDE_LIST"), Some("table.exclude.list"));
        assert_eq!(near("flie"), Some("file"));
        assert_eq!(near("mode"), None);
    }
}
