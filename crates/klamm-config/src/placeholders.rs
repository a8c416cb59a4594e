//! The syntax of `${provider:path:key}` placeholders.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placeholder<'a> {
    /// All of it, braces included.
    pub text: &'a str,
    pub provider: &'a str,
    /// Empty in `${provider:key}`.
    pub path: &'a str,
    pub key: &'a str,
}

/// Cuts a value into plain texts, each with the placeholder that follows it.
pub fn placeholders(value: &str) -> impl Iterator<Item = (&str, Option<Placeholder<'_>>)> {
    // A placeholder cannot hold a closing brace, so each piece ends in at most one.
    value.split_inclusive('}').map(|piece| {
        let found = piece.strip_suffix('}').and_then(|open| {
            let (before, inside) = open.split_once("${")?;
            let (provider, rest) = inside.split_once(':')?;
            let (path, key) = rest.split_once(':').unwrap_or(("", rest));
            Some((
                before,
                Some(Placeholder {
                    text: &piece[before.len()..],
                    provider,
                    path,
                    key,
                }),
            ))
        });
        found.unwrap_or((piece, None))
    })
}
