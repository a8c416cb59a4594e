//! What a pass could not do, with one line for each cause however many topics it strikes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use klamm_kafka::{Error, Result};

#[derive(Default)]
pub(in crate::source) struct Findings {
    /// By what failed and the broker's code.
    groups: BTreeMap<(String, Option<i16>), Group>,
    transient: Option<Error>,
}

struct Group {
    first: String,
    error: Error,
    others: usize,
}

impl Findings {
    /// Notes that `action`, which completes "cannot", failed for `subject`.
    pub fn add(&mut self, action: &str, subject: impl Display, error: Error) {
        if error.is_transient() {
            self.transient.get_or_insert(error.about(subject));
            return;
        }
        self.groups
            .entry((action.into(), error.code().map(|code| code.code())))
            .and_modify(|group| group.others += 1)
            .or_insert_with(|| Group {
                first: subject.to_string(),
                error,
                others: 0,
            });
    }

    /// The lasting problems, and an error if something is worth another try soon.
    pub fn finish(self) -> (BTreeSet<String>, Result<()>) {
        let lines = self.groups.into_iter().map(|((action, _), group)| {
            let (first, error) = (group.first, group.error);
            match group.others {
                0 => format!("cannot {action} {first}: {error}"),
                others => format!("cannot {action} {first}, and {others} more: {error}"),
            }
        });
        (lines.collect(), self.transient.map_or(Ok(()), Err))
    }
}
