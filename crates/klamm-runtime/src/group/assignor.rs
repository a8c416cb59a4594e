//! The leader's memory and its decisions: what is kept for an absent worker, what moves, and when. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::balance::{Unit, place};
use crate::Work;

#[derive(Debug, Clone)]
pub(super) struct Member {
    pub id: String,
    pub url: Arc<str>,
    pub holds: BTreeSet<Work>,
}

/// A worker's id, as statuses name it, from its URL.
fn worker_id(url: &str) -> &str {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    address.trim_end_matches('/')
}

/// Work, and the members that can run it, by their place in the list of all.
pub(super) struct Pool {
    pub work: BTreeSet<Work>,
    pub members: Vec<usize>,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Share {
    pub assigned: BTreeSet<Work>,
    pub revoked: BTreeSet<Work>,
}

/// The work of a member that vanished, which waits for it.
struct Absence {
    url: Arc<str>,
    work: BTreeSet<Work>,
    until: Instant,
}

#[derive(Default)]
pub(super) struct Assignor {
    /// The members of the last round, each holding what it was meant to get in the end.
    last: Vec<Member>,
    absences: Vec<Absence>,
    /// The id of the worker that ran work before it left.
    homes: BTreeMap<Work, Arc<str>>,
    /// Whether members have come or gone since the last balancing. Nothing else is a reason to move work.
    unbalanced: bool,
}

impl Assignor {
    /// Whether a member of the last round is gone.
    pub fn misses_member(&self, members: &[Member]) -> bool {
        self.last
            .iter()
            .any(|old| !members.iter().any(|member| member.id == old.id))
    }

    /// Gives a new leader what it cannot remember: which worker last ran each piece of work that nobody holds.
    pub fn inherit(
        &mut self,
        members: &[Member],
        pools: &[Pool],
        last_worker: impl Fn(&Work) -> Option<Arc<str>>,
    ) {
        if self.last.is_empty() {
            let all = pools.iter().flat_map(|pool| &pool.work);
            let unheld =
                all.filter(|work| !members.iter().any(|member| member.holds.contains(work)));
            self.homes
                .extend(unheld.filter_map(|work| Some((work.clone(), last_worker(work)?))));
        }
    }

    /// The changes for each member, and how long until absent members' work is dealt out.
    ///
    /// `released` says whether work was stopped in good order, which shows that its worker left on purpose.
    pub fn assign(
        &mut self,
        members: &[Member],
        pools: &[Pool],
        (now, patience): (Instant, Duration),
        released: impl Fn(&Work) -> bool,
    ) -> (Vec<Share>, Duration) {
        let exists = |work: &Work| pools.iter().any(|pool| pool.work.contains(work));
        let mut holders: BTreeMap<&Work, Vec<usize>> = BTreeMap::new();
        for (index, member) in members.iter().enumerate() {
            member
                .holds
                .iter()
                .for_each(|work| holders.entry(work).or_default().push(index));
        }
        let promised = self.take_attendance(members, now + patience, released);
        for absence in &mut self.absences {
            absence
                .work
                .retain(|work| exists(work) && !holders.contains_key(work));
        }
        self.absences
            .retain(|absence| absence.until > now && !absence.work.is_empty());
        self.homes.retain(|work, _| exists(work));
        let may_move = self.absences.is_empty() && std::mem::take(&mut self.unbalanced);

        let mut shares: Vec<Share> = members.iter().map(|_| Share::default()).collect();
        self.last = members
            .iter()
            .map(|member| Member {
                holds: BTreeSet::new(),
                ..member.clone()
            })
            .collect();
        for pool in pools {
            let waits = |work: &&Work| {
                self.absences
                    .iter()
                    .any(|absence| absence.work.contains(work))
            };
            let (instances, tasks): (Vec<_>, Vec<_>) = pool
                .work
                .iter()
                .filter(|work| !waits(work))
                .partition(|work| work.task.is_none());
            let seat = |member: usize| pool.members.iter().position(|other| *other == member);
            let unit = |work: &&Work| Unit {
                holder: promised
                    .get(*work)
                    .or_else(|| holders.get(work)?.first())
                    .and_then(|member| seat(*member)),
                home: self.homes.get(work).and_then(|id| {
                    seat(
                        members
                            .iter()
                            .position(|member| worker_id(&member.url) == &**id)?,
                    )
                }),
            };
            // Instances and tasks are counted apart.
            for groups in [
                vec![&instances[..]],
                tasks.chunk_by(|a, b| a.connector == b.connector).collect(),
            ] {
                let units: Vec<Vec<_>> = groups
                    .iter()
                    .map(|group| group.iter().map(unit).collect())
                    .collect();
                for (work, seat) in groups
                    .concat()
                    .into_iter()
                    .zip(place(&units, pool.members.len(), may_move).concat())
                {
                    self.last[pool.members[seat]].holds.insert(work.clone());
                    // Work that is held elsewhere is revoked now, and assigned in the next round.
                    if !holders.contains_key(work) {
                        shares[pool.members[seat]].assigned.insert(work.clone());
                    }
                }
            }
        }
        for ((share, member), meant) in shares.iter_mut().zip(members).zip(&self.last) {
            share.revoked = &member.holds - &meant.holds;
        }
        let next = self
            .absences
            .iter()
            .map(|absence| absence.until - now)
            .min();
        (shares, next.unwrap_or_default())
    }

    /// Notes who has come and gone. Returns the member that each unit was promised to.
    fn take_attendance(
        &mut self,
        members: &[Member],
        until: Instant,
        released: impl Fn(&Work) -> bool,
    ) -> BTreeMap<Work, usize> {
        let is_new = |member: &Member| !self.last.iter().any(|old| old.id == member.id);
        let mut newcomers: Vec<_> = (0..members.len())
            .filter(|index| is_new(&members[*index]))
            .collect();
        self.unbalanced |= !newcomers.is_empty();
        let mut promised = BTreeMap::new();
        for old in std::mem::take(&mut self.last) {
            if let Some(index) = members.iter().position(|member| member.id == old.id) {
                promised.extend(old.holds.into_iter().map(|work| (work, index)));
                continue;
            }
            self.unbalanced = true;
            self.homes.extend(
                old.holds
                    .iter()
                    .map(|work| (work.clone(), worker_id(&old.url).into())),
            );
            if !old.holds.iter().any(&released) {
                self.absences.push(Absence {
                    url: old.url,
                    work: old.holds,
                    until,
                });
            }
        }
        // A worker that returns gets its own work. One with a new address is taken for a replacement.
        for same_address in [true, false] {
            self.absences.retain(|absence| {
                let fits = |index: &usize| !same_address || members[*index].url == absence.url;
                let heir = newcomers
                    .iter()
                    .position(fits)
                    .map(|place| newcomers.remove(place));
                let unheld = absence
                    .work
                    .iter()
                    .filter(|work| !members.iter().any(|member| member.holds.contains(work)));
                promised.extend(unheld.filter_map(|work| Some((work.clone(), heir?))));
                heir.is_none()
            });
        }
        promised
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(300);

    struct Group {
        assignor: Assignor,
        members: Vec<Member>,
        work: BTreeSet<Work>,
        now: Instant,
        drained: bool,
    }

    impl Group {
        /// Three members with two of six tasks each.
        fn new() -> Self {
            let work = (0..6).map(|id| Work::task("c", id)).collect();
            let mut group = Self {
                assignor: Assignor::default(),
                members: Vec::new(),
                work,
                now: Instant::now(),
                drained: false,
            };
            for name in ["a", "b", "c"] {
                group.join(name, name);
            }
            assert_eq!(group.counts(), [2, 2, 2]);
            group
        }

        fn join(&mut self, id: &str, url: &str) -> Duration {
            self.members.push(Member {
                id: id.into(),
                url: url.into(),
                holds: BTreeSet::new(),
            });
            self.settle()
        }

        /// Runs rounds until nothing is revoked, and checks that no unit ever has two holders.
        fn settle(&mut self) -> Duration {
            for _ in 0..2 {
                let pools = [Pool {
                    work: self.work.clone(),
                    members: (0..self.members.len()).collect(),
                }];
                let (shares, delay) =
                    self.assignor
                        .assign(&self.members, &pools, (self.now, PATIENCE), |_| {
                            self.drained
                        });
                for share in &shares {
                    assert!(
                        self.members
                            .iter()
                            .all(|member| member.holds.is_disjoint(&share.assigned))
                    );
                }
                for (member, share) in self.members.iter_mut().zip(&shares) {
                    member.holds = &(&member.holds - &share.revoked) | &share.assigned;
                }
                if shares.iter().all(|share| share.revoked.is_empty()) {
                    return delay;
                }
            }
            panic!("two rounds were not enough");
        }

        fn counts(&self) -> Vec<usize> {
            self.members
                .iter()
                .map(|member| member.holds.len())
                .collect()
        }
    }

    #[test]
    fn a_crashed_members_work_waits_for_it_and_no_longer_than_the_delay() {
        let mut group = Group::new();
        let crashed = group.members.remove(2);
        assert_eq!((group.settle(), group.counts()), (PATIENCE, vec![2, 2]));
        assert_eq!(group.join("c2", "c"), Duration::ZERO);
        assert_eq!(group.members[2].holds, crashed.holds);

        group.members.remove(2);
        group.settle();
        group.now += PATIENCE;
        assert_eq!(
            (group.settle(), group.counts()),
            (Duration::ZERO, vec![3, 3])
        );
    }

    #[test]
    fn a_drained_members_work_moves_at_once_and_comes_back() {
        let mut group = Group::new();
        group.drained = true;
        let drained = group.members.remove(0);
        assert_eq!(
            (group.settle(), group.counts()),
            (Duration::ZERO, vec![3, 3])
        );
        group.join("a2", "a");
        assert_eq!(group.members[2].holds, drained.holds);
    }

    #[test]
    fn deleted_and_doubly_held_work_is_revoked_and_nothing_else_moves() {
        let mut group = Group::new();
        let kept = group.members[1].holds.clone();
        group.work = &group.work - &group.members[0].holds;
        group.members[2].holds.extend(kept.clone());
        group.settle();
        assert_eq!(
            (group.counts(), &group.members[1].holds),
            (vec![0, 2, 2], &kept)
        );
    }

    #[test]
    fn a_new_leader_leaves_a_balanced_group_alone() {
        let mut group = Group::new();
        let before: Vec<_> = group
            .members
            .iter()
            .map(|member| member.holds.clone())
            .collect();
        group.assignor = Assignor::default();
        group.settle();
        assert!(group.members.iter().map(|member| &member.holds).eq(&before));
    }
}
