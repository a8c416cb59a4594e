//! Plugin versions, and Maven's notation for ranges of them.

use std::cmp::Ordering;

use klamm_config::compare_versions;

use crate::Registry;

/// The highest installed version of `class` that lies in `range`. A bare version means exactly that one.
pub(crate) fn choose_version<'a>(
    registry: &'a Registry,
    class: &str,
    range: Option<&str>,
) -> Result<&'a str, String> {
    choose(class, &registry.versions(class), range.unwrap_or_default())
}

/// `installed` has the highest first.
fn choose<'a>(class: &str, installed: &[&'a str], range: &str) -> Result<&'a str, String> {
    let range = match range.trim() {
        "" | "latest" => "(,)".into(),
        range if range.starts_with(['[', '(']) => range.to_owned(),
        exact => format!("[{exact},{exact}]"),
    };
    for version in installed {
        let intervals = range
            .split_inclusive([']', ')'])
            .map(|interval| contains(interval.trim_start_matches([',', ' ']), version));
        match intervals.collect::<Option<Vec<_>>>() {
            None => return Err(format!("Invalid version specification: {range}")),
            Some(found) if found.contains(&true) => return Ok(version),
            Some(_) => {}
        }
    }
    Err(format!(
        "Plugin {class} not found that matches the version range {range}, available versions: [{}]",
        installed.join(", ")
    ))
}

fn contains(interval: &str, version: &str) -> Option<bool> {
    let inside = interval
        .strip_prefix(['[', '('])?
        .strip_suffix([']', ')'])?;
    let (low, high) = inside.split_once(',').unwrap_or((inside, inside));
    let holds = |bound: &str, side: Ordering, closed: bool| {
        let order = compare_versions(version, bound);
        bound.trim().is_empty() || order == side || (closed && order.is_eq())
    };
    Some(
        holds(low, Ordering::Greater, interval.starts_with('['))
            && holds(high, Ordering::Less, interval.ends_with(']')),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_follow_maven() {
        let within = |range| choose("c", &["4.3.1", "2.0.0.Final"], range);
        for fits in [
            "4.3.1",
            "[4.3.1]",
            "[4,)",
            "(,4.3.1]",
            "(,1],[4.3,5)",
            "latest",
        ] {
            assert_eq!(within(fits), Ok("4.3.1"), "{fits}");
        }
        assert_eq!(within("[2,4)"), Ok("2.0.0.Final"));
        for misses in ["4.3", "(4.3.1,5)", "[3,4)"] {
            let cause = within(misses).unwrap_err();
            assert!(cause.contains("not found"), "{misses}");
        }
        assert!(within("[4").unwrap_err().starts_with("Invalid"));
    }
}
