//! Spreading units over members, evenly within each group of units and in total, with few moves. No I/O.
//!
//! A group of `n` units gives every one of `m` members `n / m`, and one more to `n % m` of them. So the totals are
//! even exactly when those extras are.

/// One unit to place. Members are numbered from 0.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Unit {
    pub holder: Option<usize>,
    /// The member that ran it before a restart, and gets it back if anything must move there.
    pub home: Option<usize>,
}

/// The member for each unit. Without `may_move`, held units stay and only the others are placed.
pub(super) fn place(groups: &[Vec<Unit>], members: usize, may_move: bool) -> Vec<Vec<usize>> {
    let count = |units: &Vec<Unit>, member_of: fn(&Unit) -> Option<usize>| {
        let mut counts = vec![0; members];
        units
            .iter()
            .filter_map(member_of)
            .for_each(|member| counts[member] += 1);
        counts
    };
    let held: Vec<_> = groups
        .iter()
        .map(|units| count(units, |unit| unit.holder))
        .collect();
    let homes: Vec<_> = groups
        .iter()
        .map(|units| count(units, |unit| unit.home))
        .collect();
    let mut quotas = held.clone();
    let mut totals: Vec<usize> = (0..members)
        .map(|member| held.iter().map(|counts| counts[member]).sum())
        .collect();

    for (units, quota) in groups.iter().zip(&mut quotas).filter(|_| may_move) {
        let (base, extras) = (units.len() / members, units.len() % members);
        let mut over: Vec<_> = (0..members)
            .filter(|member| quota[*member] > base)
            .collect();
        over.sort_by_key(|member| totals[*member] - quota[*member]);
        for (rank, member) in over.into_iter().enumerate() {
            let kept = base + usize::from(rank < extras);
            totals[member] -= std::mem::replace(&mut quota[member], kept) - kept;
        }
    }
    for ((units, quota), homes) in groups.iter().zip(&mut quotas).zip(&homes) {
        for _ in quota.iter().sum()..units.len() {
            let neediest = |member: &usize| {
                (
                    quota[*member],
                    totals[*member],
                    homes[*member] <= quota[*member],
                )
            };
            let member = (0..members)
                .min_by_key(neediest)
                .expect("a group has a member");
            quota[member] += 1;
            totals[member] += 1;
        }
    }
    // Each step makes the totals more even, so this ends.
    loop {
        let pairs = (0..members).flat_map(|from| (0..members).map(move |to| (from, to)));
        let mut pairs: Vec<_> = pairs
            .filter(|(from, to)| totals[*from] > totals[*to] + 1)
            .collect();
        pairs.sort_by_key(|(from, to)| std::cmp::Reverse(totals[*from] - totals[*to]));
        let shifts = pairs
            .into_iter()
            .flat_map(|(from, to)| (0..groups.len()).map(move |group| (group, from, to)));
        let moves =
            |&(group, from, _): &(usize, usize, usize)| quotas[group][from] <= held[group][from];
        let shifts = shifts.filter(|shift @ &(group, from, to)| {
            quotas[group][from] > quotas[group][to] && (may_move || !moves(shift))
        });
        let Some((group, from, to)) = shifts.min_by_key(|shift @ &(group, _, to)| {
            (moves(shift), homes[group][to] <= quotas[group][to])
        }) else {
            break;
        };
        (quotas[group][from], totals[from]) = (quotas[group][from] - 1, totals[from] - 1);
        (quotas[group][to], totals[to]) = (quotas[group][to] + 1, totals[to] + 1);
    }
    groups
        .iter()
        .zip(quotas)
        .map(|(units, quota)| fill(units, quota))
        .collect()
}

/// Gives each member its `room` of units: first those that it holds, then those that are at home there.
fn fill(units: &[Unit], mut room: Vec<usize>) -> Vec<usize> {
    let mut placed = vec![None; units.len()];
    let choices: [fn(&Unit) -> Option<usize>; 3] = [
        |unit| {
            unit.holder
                .filter(|holder| unit.home.is_none_or(|home| home == *holder))
        },
        |unit| unit.holder,
        |unit| unit.home,
    ];
    for choice in choices {
        for (unit, place) in units
            .iter()
            .zip(&mut placed)
            .filter(|(_, place)| place.is_none())
        {
            *place = choice(unit).filter(|member| room[*member] > 0);
            place.inspect(|member| room[*member] -= 1);
        }
    }
    let mut rest = room
        .into_iter()
        .enumerate()
        .flat_map(|(member, room)| std::iter::repeat_n(member, room));
    placed
        .into_iter()
        .map(|place| {
            place
                .or_else(|| rest.next())
                .expect("the room adds up to the units")
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn held(placed: &[Vec<usize>]) -> Vec<Vec<Unit>> {
        let unit = |member: &usize| Unit {
            holder: Some(*member),
            home: None,
        };
        placed
            .iter()
            .map(|group| group.iter().map(unit).collect())
            .collect()
    }

    fn is_even(placed: &[usize], members: usize) -> bool {
        let counts =
            || (0..members).map(|member| placed.iter().filter(|other| **other == member).count());
        counts().max().unwrap() - counts().min().unwrap() <= 1
    }

    fn moves(before: &[Vec<usize>], after: &[Vec<usize>]) -> usize {
        before
            .concat()
            .iter()
            .zip(after.concat())
            .filter(|(old, new)| *old != new)
            .count()
    }

    #[test]
    fn members_that_come_one_by_one_take_only_their_share() {
        let mut placed = vec![vec![0; 12]; 2];
        for members in 2..=8 {
            let next = place(&held(&placed), members, true);
            assert_eq!(
                moves(&placed, &next),
                24 / members,
                "with {members} members"
            );
            placed = next;
        }
    }

    #[test]
    fn a_member_that_returns_gets_its_own_units() {
        let unit = |home| Unit {
            holder: Some(0),
            home,
        };
        let groups = [
            vec![unit(Some(1)), unit(None)],
            vec![unit(None)],
            vec![unit(Some(1))],
        ];
        assert_eq!(place(&groups, 2, true), [vec![1, 0], vec![0], vec![1]]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_start_ends_even_and_then_stays(
            members in 1..6usize,
            holders in prop::collection::vec(prop::collection::vec(0..8usize, 0..14), 0..7),
        ) {
            let unit = |holder: &usize| Unit { holder: Some(*holder).filter(|holder| *holder < members), home: None };
            let groups: Vec<Vec<_>> = holders.iter().map(|group| group.iter().map(unit).collect()).collect();
            let placed = place(&groups, members, true);
            prop_assert!(placed.iter().all(|group| is_even(group, members)) && is_even(&placed.concat(), members));
            prop_assert_eq!(&place(&held(&placed), members, true), &placed);

            let kept = place(&groups, members, false).concat();
            prop_assert!(groups.concat().iter().zip(kept).all(|(unit, member)| unit.holder.is_none_or(|holder| holder == member)));

            let mut grown = held(&placed);
            grown.push(vec![Unit::default(); 3]);
            prop_assert!(is_even(&place(&grown, members, false).concat(), members));
        }
    }
}
