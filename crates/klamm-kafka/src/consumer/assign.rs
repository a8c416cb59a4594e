//! How a group's leader deals out partitions.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::wire::{Partitions, Wish};
use crate::TopicPartition;

/// How many partitions each topic has.
pub(super) type Sizes = BTreeMap<Arc<str>, usize>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Strategy {
    /// Each topic in runs, so that topics of one size are divided alike.
    Range,
    RoundRobin,
    Sticky,
    CooperativeSticky,
}

impl Strategy {
    /// What the group protocol calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
            Self::Sticky => "sticky",
            Self::CooperativeSticky => "cooperative-sticky",
        }
    }

    /// The partitions of each member. Members must come in the order of their ids.
    pub fn assign(self, members: &[Wish], sizes: &Sizes) -> Vec<Partitions> {
        let mut shares = vec![Partitions::new(); members.len()];
        let topics = sizes.iter().filter_map(|(topic, size)| {
            let readers = Vec::from_iter(
                (0..members.len()).filter(|own| members[*own].topics.contains(topic)),
            );
            let partitions = (0..*size as i32).map(|partition| TopicPartition {
                topic: topic.clone(),
                partition,
            });
            (!readers.is_empty()).then(|| (readers, Vec::from_iter(partitions)))
        });
        match self {
            Self::Range => {
                for (readers, partitions) in topics {
                    let (each, extra) = (
                        partitions.len() / readers.len(),
                        partitions.len() % readers.len(),
                    );
                    let mut partitions = partitions.into_iter();
                    for (rank, reader) in readers.into_iter().enumerate() {
                        shares[reader]
                            .extend(partitions.by_ref().take(each + usize::from(rank < extra)));
                    }
                }
            }
            Self::RoundRobin => {
                let mut next = 0;
                for (readers, partitions) in topics {
                    for partition in partitions {
                        let reader =
                            readers[readers.partition_point(|own| *own < next) % readers.len()];
                        shares[reader].insert(partition);
                        next = reader + 1;
                    }
                }
            }
            Self::Sticky | Self::CooperativeSticky => {
                let owners = owners(members);
                stick(&Vec::from_iter(topics), &owners, &mut shares);
                // A partition moves in two rounds: its owner gives it up, and then joins again.
                let is_cooperative = self == Self::CooperativeSticky;
                for (member, share) in shares.iter_mut().enumerate().filter(|_| is_cooperative) {
                    share.retain(|partition| {
                        owners.get(partition).is_none_or(|owner| *owner == member)
                    });
                }
            }
        }
        shares
    }
}

/// Of two members that claim a partition, the one of the later generation has it.
fn owners(members: &[Wish]) -> HashMap<&TopicPartition, usize> {
    let mut oldest_first = Vec::from_iter(0..members.len());
    oldest_first.sort_by_key(|member| members[*member].generation);
    let claims = |member: usize| members[member].owned.iter().map(move |own| (own, member));
    oldest_first.into_iter().flat_map(claims).collect()
}

/// Leaves partitions where they are, gives the others to the least loaded, and then moves the fewest that even it out.
fn stick(
    topics: &[(Vec<usize>, Vec<TopicPartition>)],
    owners: &HashMap<&TopicPartition, usize>,
    shares: &mut [Partitions],
) {
    type Held<'a> = Vec<(&'a [usize], &'a TopicPartition)>;
    let lightest = |held: &[Held<'_>], readers: &[usize]| {
        readers
            .iter()
            .copied()
            .min_by_key(|reader| held[*reader].len())
    };
    let (mut held, mut free) = (vec![Held::new(); shares.len()], Held::new());
    for (readers, partitions) in topics {
        for partition in partitions {
            let owner = owners
                .get(partition)
                .filter(|owner| readers.contains(owner));
            owner
                .map_or(&mut free, |owner| &mut held[*owner])
                .push((readers, partition));
        }
    }
    for (readers, partition) in free {
        lightest(&held, readers)
            .into_iter()
            .for_each(|to| held[to].push((readers, partition)));
    }
    // Each move lowers the sum of the squared loads. The heaviest gives first, so that none both gives and takes.
    loop {
        let mut givers = Vec::from_iter(0..held.len());
        givers.sort_by_key(|giver| std::cmp::Reverse(held[*giver].len()));
        let next = givers.into_iter().find_map(|from| {
            held[from]
                .iter()
                .enumerate()
                .rev()
                .find_map(|(place, (readers, _))| {
                    let to = lightest(&held, readers)
                        .filter(|to| held[*to].len() + 2 <= held[from].len())?;
                    Some((from, place, to))
                })
        });
        let Some((from, place, to)) = next else { break };
        let moved = held[from].swap_remove(place);
        held[to].push(moved);
    }
    for (share, held) in shares.iter_mut().zip(held) {
        share.extend(held.into_iter().map(|(_, partition)| partition.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(topics: &[&str]) -> Vec<Wish> {
        let wish = |topics: &&str| Wish {
            topics: topics.split(' ').map(Arc::from).collect(),
            ..Wish::default()
        };
        topics.iter().map(wish).collect()
    }

    fn sizes() -> Sizes {
        [("a".into(), 5), ("b".into(), 2)].into()
    }

    fn show(shares: &[Partitions]) -> Vec<String> {
        let show =
            |share: &Partitions| Vec::from_iter(share.iter().map(ToString::to_string)).join(" ");
        shares.iter().map(show).collect()
    }

    #[test]
    fn members_get_only_their_own_topics() {
        let members = members(&["a b", "a b", "b gone"]);
        let assign = |strategy: Strategy| show(&strategy.assign(&members, &sizes()));
        assert_eq!(
            assign(Strategy::Range),
            ["a-0 a-1 a-2 b-0", "a-3 a-4 b-1", ""]
        );
        assert_eq!(
            assign(Strategy::RoundRobin),
            ["a-0 a-2 a-4", "a-1 a-3 b-0", "b-1"]
        );
        assert_eq!(
            assign(Strategy::Sticky),
            ["a-0 a-2 a-4", "a-1 a-3", "b-0 b-1"]
        );
    }

    #[test]
    fn a_cooperative_move_takes_two_rounds_and_nothing_else_moves() {
        let mut group = Vec::new();
        for count in 1..=8 {
            group.extend(members(&["a b"]));
            let before = group.clone();
            for _round in 0..2 {
                let shares = Strategy::CooperativeSticky.assign(&group, &sizes());
                for (member, share) in shares.iter().enumerate() {
                    let others = group
                        .iter()
                        .enumerate()
                        .filter(|(other, _)| *other != member);
                    assert!(
                        others
                            .into_iter()
                            .all(|(_, other)| other.owned.is_disjoint(share))
                    );
                }
                group
                    .iter_mut()
                    .zip(shares)
                    .for_each(|(member, share)| member.owned = share);
            }
            let loads = Vec::from_iter(group.iter().map(|member| member.owned.len()));
            assert_eq!(loads.iter().sum::<usize>(), 7);
            assert!(
                loads
                    .iter()
                    .all(|load| (7 / count..=7_usize.div_ceil(count)).contains(load)),
                "{loads:?}"
            );
            assert!(
                group
                    .iter()
                    .zip(&before)
                    .take(count - 1)
                    .all(|(now, old)| now.owned.is_subset(&old.owned))
            );
        }
    }
}
