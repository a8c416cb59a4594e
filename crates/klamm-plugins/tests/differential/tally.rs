//! Counts of what a comparison saw, and the cases in which Klamm and Java disagreed.

use std::collections::BTreeMap;

use crate::plugin::{Call, Outcome, Plugin};
use crate::tagged;

/// How many disagreements to show for each class, the shortest first.
const SHOWN: usize = 3;

#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<&'static str, BTreeMap<&'static str, usize>>,
    disagreements: BTreeMap<&'static str, Vec<String>>,
}

/// Whether both failed, or both gave the same result but for the order of maps.
pub fn agree(java: &mut Outcome, klamm: &mut Outcome) -> bool {
    match (java, klamm) {
        (Ok(java), Ok(klamm)) if java == klamm => true,
        (Ok(java), Ok(klamm)) => {
            tagged::sort_maps(java);
            tagged::sort_maps(klamm);
            java == klamm
        }
        (java, klamm) => java.is_err() && klamm.is_err(),
    }
}

impl Tally {
    pub fn count(&mut self, class: &'static str, what: &'static str) {
        *self
            .counts
            .entry(class)
            .or_default()
            .entry(what)
            .or_default() += 1;
    }

    pub fn seen(&self, class: &str, what: &str) -> usize {
        let counts = self.counts.get(class);
        counts.and_then(|own| own.get(what)).copied().unwrap_or(0)
    }

    /// Notes a disagreement on a call or, without one, on the settings.
    pub fn disagree(
        &mut self,
        plugin: &Plugin,
        call: Option<&Call>,
        java: &Outcome,
        klamm: &Outcome,
    ) {
        let show = |outcome: &Outcome| match outcome {
            Ok(result) => result.to_string(),
            Err(message) => format!("fails: {message}"),
        };
        self.disagreements
            .entry(plugin.class)
            .or_default()
            .push(format!(
                "{} {:?}\n  call:  {}\n  Java:  {}\n  Klamm: {}",
                plugin.class,
                Vec::from_iter(plugin.settings.iter()),
                call.map(Call::tagged).unwrap_or_default(),
                show(java),
                show(klamm),
            ));
    }

    /// Prints the counts, and fails if there was a disagreement.
    #[track_caller]
    pub fn assert_agreement(&mut self) {
        for (class, counts) in &self.counts {
            println!("{class}: {counts:?}");
        }
        for (class, cases) in &mut self.disagreements {
            cases.sort_by_key(String::len);
            println!("\n{} disagreements for {class}", cases.len());
            cases.iter().take(SHOWN).for_each(|case| println!("{case}"));
        }
        assert!(self.disagreements.is_empty(), "Klamm and Java disagree");
    }
}
