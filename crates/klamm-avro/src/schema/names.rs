//! Avro's rules for names.

/// The namespace, which may be empty, and the short name.
pub fn split(full: &str) -> (&str, &str) {
    full.rsplit_once('.').unwrap_or(("", full))
}

/// The full name that `name` has within `namespace`.
pub fn qualify(name: &str, namespace: &str) -> String {
    match name.contains('.') || namespace.is_empty() {
        true => name.trim_start_matches('.').into(),
        false => format!("{namespace}.{name}"),
    }
}

/// Whether it may name a field, a symbol or one part of a type's name.
pub fn is_valid(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The name that `scrub.invalid.names` gives: URL-encoded, with `_` for all that is still not allowed.
pub fn scrub(name: &str) -> String {
    let numeric = name.starts_with(|first: char| first.is_ascii_digit());
    let mut clean = String::from(if numeric { "x" } else { "" });
    for byte in name.bytes() {
        match byte {
            _ if byte.is_ascii_alphanumeric() => clean.push(byte.into()),
            b'_' | b'-' | b'.' | b'*' | b' ' => clean.push('_'),
            _ => clean += &format!("_{byte:02X}"),
        }
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scrubbed_names_are_valid() {
        for (name, clean) in [
            ("abc_1", "abc_1"),
            ("abc-def.x y", "abc_def_x_y"),
            ("abc+", "abc_2B"),
            ("0abc", "x0abc"),
            ("é", "_C3_A9"),
        ] {
            assert_eq!(scrub(name), clean);
            assert_eq!((is_valid(name), is_valid(clean)), (name == clean, true));
        }
        assert!(!is_valid(""));
    }
}
