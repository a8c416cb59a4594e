//! From what a pass has found to a status's conditions and to events. Nothing here does I/O.

use k8s_openapi::jiff::Timestamp;

use crate::api::Object;
use crate::model::Remark;
use crate::resource::Condition;
use crate::yaml::items;

const LONGEST_CAUSE: usize = 600;
const MOST_WARNINGS: usize = 30;
/// The reasons for not being ready that pass by themselves.
const ON_THE_WAY: [&str; 3] = ["Starting", "Rolling", "Applying"];

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Verdict {
    #[default]
    Ready,
    NotReady(Remark),
    Paused,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub verdict: Verdict,
    pub warnings: Vec<Remark>,
    /// Whether something is expected to change soon.
    pub is_moving: bool,
}

pub fn is_ready(object: &Object) -> bool {
    items(&object.data["status"]["conditions"])
        .any(|own| own["type"] == "Ready" && own["status"] == "True")
}

/// The start of a text.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.len() > limit {
        true => format!("{}…", &text[..text.floor_char_boundary(limit)]),
        false => text.into(),
    }
}

pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

impl Findings {
    pub fn paused() -> Self {
        Self {
            verdict: Verdict::Paused,
            ..Self::default()
        }
    }

    /// Of several causes the first counts, but a fault goes before mere waiting.
    pub fn hold(&mut self, cause: Remark) {
        let is_waiting = |own: &Remark| ON_THE_WAY.contains(&own.reason);
        self.is_moving |= is_waiting(&cause);
        if !matches!(&self.verdict, Verdict::NotReady(old) if !is_waiting(old) || is_waiting(&cause))
        {
            self.verdict = Verdict::NotReady(cause);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        if let Verdict::NotReady(cause) = other.verdict {
            self.hold(cause);
        }
        self.warnings.extend(other.warnings);
        self.is_moving |= other.is_moving;
    }

    fn ready(&self) -> (&'static str, Remark) {
        match &self.verdict {
            Verdict::Ready => ("True", Remark::new("Ready", "everything runs as asked")),
            Verdict::NotReady(cause) => ("False", cause.clone()),
            Verdict::Paused => (
                "Unknown",
                Remark::new("ReconciliationPaused", "an annotation pauses the operator"),
            ),
        }
    }

    /// `NotReady` and `ReconciliationPaused` repeat `Ready` in the form that scripts for Strimzi wait for.
    pub fn conditions(&self, earlier: &[Condition], generation: Option<i64>) -> Vec<Condition> {
        let (status, remark) = self.ready();
        let mut all = vec![("Ready", status, &remark)];
        match self.verdict {
            Verdict::Ready => {}
            Verdict::NotReady(_) => all.push(("NotReady", "True", &remark)),
            Verdict::Paused => all.push(("ReconciliationPaused", "True", &remark)),
        }
        all.extend(
            self.warnings
                .iter()
                .take(MOST_WARNINGS)
                .map(|own| ("Warning", "True", own)),
        );
        let conditions = all.into_iter().map(|(kind, status, remark)| {
            let message = shortened(&remark.message, LONGEST_CAUSE);
            let is_same = |old: &&Condition| {
                old.kind == kind
                    && old.status == status
                    && (kind != "Warning" || old.message == message)
            };
            Condition {
                last_transition_time: earlier
                    .iter()
                    .find(is_same)
                    .map_or_else(now, |old| old.last_transition_time.clone()),
                kind: kind.into(),
                status: status.into(),
                reason: remark.reason.into(),
                message,
                observed_generation: generation,
            }
        });
        conditions.collect()
    }

    /// What deserves an event, and whether that is a warning.
    pub fn news(&self, earlier: &[Condition]) -> Vec<(bool, Remark)> {
        let (status, remark) = self.ready();
        let mut news = Vec::new();
        if !earlier
            .iter()
            .any(|old| old.kind == "Ready" && old.reason == remark.reason)
        {
            news.push((
                status == "False" && !ON_THE_WAY.contains(&remark.reason),
                remark,
            ));
        }
        let is_new = |own: &&Remark| {
            !earlier
                .iter()
                .any(|old| old.message == shortened(&own.message, LONGEST_CAUSE))
        };
        news.extend(
            self.warnings
                .iter()
                .take(MOST_WARNINGS)
                .filter(is_new)
                .map(|own| (true, own.clone())),
        );
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_fault_goes_before_any_waiting() {
        let mut findings = Findings::default();
        for reason in ["Rolling", "Applying", "TaskFailed", "Degraded", "Starting"] {
            findings.hold(Remark::new(reason, ""));
        }
        assert_eq!(
            findings.verdict,
            Verdict::NotReady(Remark::new("TaskFailed", ""))
        );
        assert!(findings.is_moving);
    }

    #[test]
    fn the_same_findings_change_nothing_and_make_no_event() {
        let mut findings = Findings::default();
        findings.hold(Remark::new("TaskFailed", "é".repeat(1000)));
        findings
            .warnings
            .push(Remark::new("IgnoredFields", "é".repeat(1000)));
        let mut first = findings.conditions(&[], Some(1));
        first
            .iter_mut()
            .for_each(|own| own.last_transition_time = "then".into());
        assert_eq!(findings.news(&[]).len(), 2);
        assert_eq!(findings.conditions(&first, Some(1)), first);
        assert_eq!(findings.news(&first), []);
    }
}
