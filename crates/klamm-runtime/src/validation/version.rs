//! Plugin versions, and Maven's notation for ranges of them.

use std::cmp::Ordering;

use crate::PLUGIN_VERSION;

/// Checks that the installed version of `class` lies in `range`. A bare version means exactly that one.
pub(crate) fn check_version(class: &str, range: &str) -> Result<(), String> {
    let range = match range.trim() {
        "" | "latest" => return Ok(()),
        range if range.starts_with(['[', '(']) => range.to_owned(),
        exact => format!("[{exact},{exact}]"),
    };
    let intervals = range
        .split_inclusive([']', ')'])
        .map(|interval| contains(interval.trim_start_matches([',', ' '])));
    match intervals.collect::<Option<Vec<_>>>() {
        None => Err(format!("Invalid version specification: {range}")),
        Some(found) if found.contains(&true) => Ok(()),
        Some(_) => Err(format!(
            "Plugin {class} not found that matches the version range {range}, available versions: [{PLUGIN_VERSION}]"
        )),
    }
}

fn contains(interval: &str) -> Option<bool> {
    let inside = interval
        .strip_prefix(['[', '('])?
        .strip_suffix([']', ')'])?;
    let (low, high) = inside.split_once(',').unwrap_or((inside, inside));
    let holds = |bound: &str, side: Ordering, closed: bool| {
        let order = parts(PLUGIN_VERSION).cmp(&parts(bound));
        bound.trim().is_empty() || order == side || (closed && order.is_eq())
    };
    Some(
        holds(low, Ordering::Greater, interval.starts_with('['))
            && holds(high, Ordering::Less, interval.ends_with(']')),
    )
}

fn parts(version: &str) -> Vec<u64> {
    let mut parts: Vec<_> = version
        .trim()
        .split(['.', '-'])
        .map(|part| part.parse().unwrap_or(0))
        .collect();
    while parts.pop_if(|part| *part == 0).is_some() {}
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_follow_maven() {
        for fits in [
            "4.3.1",
            "[4.3.1]",
            "[4,)",
            "(,4.3.1]",
            "(,1],[4.3,5)",
            "latest",
        ] {
            assert_eq!(check_version("c", fits), Ok(()), "{fits}");
        }
        for misses in ["4.3", "(4.3.1,5)", "[3,4)"] {
            assert!(
                check_version("c", misses)
                    .unwrap_err()
                    .contains("not found"),
                "{misses}"
            );
        }
        assert!(check_version("c", "[4").unwrap_err().starts_with("Invalid"));
    }
}
