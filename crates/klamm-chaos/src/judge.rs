//! Holds one partition's copy to the promises. No I/O.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

/// A record on the source. Its number says where it was among the records that were sent to the partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Original {
    pub number: u64,
    pub offset: i64,
}

/// A committed record on the target. It has no number unless it equals the record that was sent under that number.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    pub number: Option<u64>,
    pub offset: i64,
}

/// A group that reads `upstream` next on the source is to go on at `downstream` on the target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Translation {
    pub upstream: i64,
    pub downstream: i64,
}

#[derive(Debug, Clone, Default)]
pub struct History {
    /// By offset: the records that must arrive.
    pub required: Vec<Original>,
    /// By number, the offsets of those that compaction has removed, and that may therefore be missing.
    pub compacted: HashMap<u64, i64>,
    /// By offset.
    pub arrivals: Vec<Arrival>,
    pub translations: Vec<Translation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Defect {
    Lost,
    Changed,
    /// It was never committed on the source.
    Aborted,
    /// It first came after a later record.
    Reordered,
    Repeated,
    /// A translated offset lies past the last copy of a record that the group has not read.
    Skipped,
}

/// How often each defect occurs, and the first place.
#[derive(Debug, Clone, Default)]
pub struct Findings(BTreeMap<Defect, (u64, String)>);

impl Findings {
    fn add(&mut self, defect: Defect, place: impl FnOnce() -> String) {
        self.0.entry(defect).or_insert_with(|| (0, place())).0 += 1;
    }

    pub fn count(&self, defect: Defect) -> u64 {
        self.0.get(&defect).map_or(0, |(count, _)| *count)
    }

    pub fn defects(&self) -> impl Iterator<Item = Defect> {
        self.0.keys().copied()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0.iter()).try_for_each(|(defect, (count, first))| {
            write!(f, "\n  {defect:?}: {count}, first {first}")
        })
    }
}

impl History {
    /// Holds the compacted records that did arrive to their order and their translations too. That fits a flow which
    /// never repeats: a repeat may lack what was compacted meanwhile, or bring it late.
    pub fn require_arrivals(&mut self) {
        for number in self.arrivals.iter().filter_map(|own| own.number) {
            // A broker may acknowledge a retry without its offset.
            if let Some(&offset @ 0..) = self.compacted.get(&number) {
                self.compacted.remove(&number);
                self.required.push(Original { number, offset });
            }
        }
        self.required.sort_by_key(|own| own.offset);
    }

    pub fn judge(&self, name: &str, findings: &mut Findings) {
        let required: HashSet<_> = self.required.iter().map(|own| own.number).collect();
        let (mut last_copies, mut highest) = (HashMap::new(), None);
        for &Arrival { number, offset } in &self.arrivals {
            let place = || format!("in the copy of {name} at offset {offset}");
            let Some(number) = number else {
                findings.add(Defect::Changed, place);
                continue;
            };
            if last_copies.insert(number, offset).is_some() {
                findings.add(Defect::Repeated, place);
            } else if required.contains(&number) && highest > Some(number) {
                findings.add(Defect::Reordered, place);
            } else if !required.contains(&number) && !self.compacted.contains_key(&number) {
                findings.add(Defect::Aborted, place);
            }
            highest = highest.max(Some(number));
        }

        // For each record, the furthest target offset from which it and all later ones are still read.
        let mut limits = vec![self.arrivals.last().map_or(0, |own| own.offset + 1)];
        for Original { number, offset } in self.required.iter().rev() {
            let later = limits[limits.len() - 1];
            limits.push(last_copies.get(number).map_or(later, |own| later.min(*own)));
            if !last_copies.contains_key(number) {
                findings.add(Defect::Lost, || format!("in {name} at offset {offset}"));
            }
        }
        limits.reverse();
        for translation in &self.translations {
            let unread = (self.required).partition_point(|own| own.offset < translation.upstream);
            if translation.downstream > limits[unread] {
                let limit = limits[unread];
                findings.add(Defect::Skipped, || {
                    format!("in {name}: {translation:?}, where {limit} is the most")
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The source has the numbers 0 to 4 at the offsets 10 to 14, and had 5 until it was compacted.
    fn defects(copy: &[u64], translations: &[(i64, i64)]) -> Vec<Defect> {
        let original = |number| Original {
            number,
            offset: number as i64 + 10,
        };
        let arrival = |(offset, &number)| Arrival {
            number: Some(number).filter(|own| *own < 99),
            offset,
        };
        let translation = |&(upstream, downstream)| Translation {
            upstream,
            downstream,
        };
        let mut history = History {
            required: (0..5).map(original).collect(),
            compacted: [(5, 15)].into(),
            arrivals: (0..).zip(copy).map(arrival).collect(),
            translations: translations.iter().map(translation).collect(),
        };
        let mut findings = Findings::default();
        history.require_arrivals();
        history.judge("t-0", &mut findings);
        findings.defects().collect()
    }

    #[test]
    fn a_true_copy_passes_with_or_without_what_was_compacted() {
        let translations = [(0, 0), (12, 2), (14, 1), (15, 5)];
        assert_eq!(defects(&[0, 1, 2, 3, 4], &translations), []);
        assert_eq!(defects(&[0, 1, 2, 3, 4, 5], &translations), []);
    }

    #[test]
    fn each_defect_of_a_copy_is_told_from_the_others() {
        assert_eq!(defects(&[0, 1, 3, 4], &[]), [Defect::Lost]);
        assert_eq!(defects(&[0, 1, 2, 3], &[]), [Defect::Lost]);
        assert_eq!(defects(&[0, 1, 2, 3, 4, 99], &[]), [Defect::Changed]);
        assert_eq!(defects(&[0, 1, 2, 3, 4, 6], &[]), [Defect::Aborted]);
        assert_eq!(defects(&[0, 2, 1, 3, 4], &[]), [Defect::Reordered]);
        assert_eq!(defects(&[0, 1, 2, 1, 2, 3, 4], &[]), [Defect::Repeated]);
        assert_eq!(defects(&[0, 1, 2, 3, 4, 5], &[(15, 6)]), [Defect::Skipped]);
    }

    #[test]
    fn a_translation_skips_if_any_unread_record_has_no_copy_from_there_on() {
        assert_eq!(defects(&[0, 1, 2, 3, 4], &[(12, 3)]), [Defect::Skipped]);
        assert_eq!(defects(&[0, 1, 2, 3, 4], &[(15, 6)]), [Defect::Skipped]);
        let both = [Defect::Repeated, Defect::Skipped];
        assert_eq!(defects(&[0, 1, 2, 3, 1, 2, 4], &[(11, 4)]), both);
        assert_eq!(defects(&[0, 1, 2, 1, 2, 3, 4], &[(11, 3)]), both[..1]);
    }
}
