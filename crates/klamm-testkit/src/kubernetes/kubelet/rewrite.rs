//! Changes to a Pod's text: Kubernetes' own `$(VAR)`, and local paths and addresses.

use std::collections::BTreeMap;
use std::fmt::Display;

/// Replaces `$(NAME)` as Kubernetes does: an unknown name stays, and `$$` is one `$`.
pub(super) fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let (mut result, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        result += before;
        let reference = after.strip_prefix('(').and_then(|it| it.split_once(')'));
        if let Some((name, after)) = reference {
            result += variables.get(name).unwrap_or(&format!("$({name})"));
            rest = after;
        } else {
            result.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    result + rest
}

/// Replaces whole hosts and the starts of paths, in one pass and longest first.
#[derive(Default)]
pub(super) struct Rewriter(Vec<(String, String)>);

impl Rewriter {
    pub fn add(&mut self, from: &str, to: impl Display) {
        assert!(!from.is_empty(), "the kubelet cannot mount a volume at /");
        self.0.push((from.to_owned(), to.to_string()));
    }

    pub fn apply(&self, text: &str) -> String {
        let (mut result, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next() {
            let before = &text[..text.len() - rest.len()];
            let matches = self.0.iter().filter(|(from, _)| is_at(from, before, rest));
            if let Some((from, to)) = matches.max_by_key(|(from, _)| from.len()) {
                result += to;
                rest = &rest[from.len()..];
            } else {
                result.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
        result
    }
}

/// Whether `rest` starts with `word`, and that is no piece of a longer name or later in a path.
fn is_at(word: &str, before: &str, rest: &str) -> bool {
    let in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let is_url_host = word.starts_with('/') && before.ends_with(":/");
    let after = rest.strip_prefix(word);
    after.is_some_and(|after| !after.starts_with(in_name))
        && !before.ends_with(in_name)
        && !is_url_host
}

#[cfg(test)]
mod tests {
    use super::{Rewriter, expand};

    #[test]
    fn variables_expand_once_and_unknown_ones_stay() {
        let variables =
            [("A", "1"), ("B", "$(A)")].map(|(name, value)| (name.into(), value.into()));
        for (text, expected) in [
            ("$(A)-$(B)", "1-$(A)"),
            ("$(C) $$(A) $$$(A)", "$(C) $(A) $1"),
            ("${env:A} $(A $", "${env:A} $(A $"),
        ] {
            assert_eq!(expand(text, &variables.clone().into()), expected);
        }
    }

    #[test]
    fn a_path_is_rewritten_once_at_its_start_by_the_longest_mount() {
        let mut rewriter = Rewriter::default();
        rewriter.add("/tmp", "/tmp/pod/tmp");
        rewriter.add("/etc/k", "/tmp/outer");
        rewriter.add("/etc/k/tls", "/tmp/inner");
        for (text, expected) in [
            ("/etc/k/a,/etc/k/tls/é", "/tmp/outer/a,/tmp/inner/é"),
            (
                "x=${dir:/etc/k:key}\n/tmp",
                "x=${dir:/tmp/outer:key}\n/tmp/pod/tmp",
            ),
            ("/etc/k/tls2 /etc/k/tmp", "/tmp/outer/tls2 /tmp/outer/tmp"),
            ("/var/tmp /tmpfs http://tmp/", "/var/tmp /tmpfs http://tmp/"),
        ] {
            assert_eq!(rewriter.apply(text), expected);
        }
    }

    #[test]
    fn only_a_whole_host_is_rewritten() {
        let mut rewriter = Rewriter::default();
        rewriter.add("[::]", "127.1.2.3");
        rewriter.add("a-0.a.ns.svc", "127.1.2.3");
        for (text, expected) in [
            ("http://[::]:8083", "http://127.1.2.3:8083"),
            ("http://a-0.a.ns.svc:8083/", "http://127.1.2.3:8083/"),
            (
                "data-0.a.ns.svc a-0.a.ns.svc2",
                "data-0.a.ns.svc a-0.a.ns.svc2",
            ),
        ] {
            assert_eq!(rewriter.apply(text), expected);
        }
    }
}
