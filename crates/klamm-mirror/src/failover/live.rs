//! Taking positions from the cluster that the groups leave.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::{Error, Failover, Group, Groups, Outcome, Progress};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

impl Failover {
    /// The selected groups that have an offset in a mirrored topic, and why others may be missing.
    pub(super) async fn survey(
        &mut self,
        progress: &Progress,
    ) -> Result<(Groups, Vec<String>), Error> {
        progress.send_replace(format!("listing the groups on {}", self.from));
        let mut listing = self.origin.list().await.map_err(Error::Listing)?;
        listing.groups = (self.filter.select(listing.groups).await).map_err(Error::Filter)?;
        let count = listing.groups.len();
        progress.send_replace(format!(
            "reading the offsets of {count} groups on {}",
            self.from
        ));
        let mut groups = Groups::new();
        for (name, commits) in self.origin.commits(&listing.groups, true).await {
            let group = groups.entry(name.clone()).or_insert(Group::new(name));
            match commits {
                Ok(commits) => group.commits = commits,
                Err(error) => group.refuse(Outcome::Failed, error),
            }
        }
        progress.send_replace("reading the offset map".into());
        self.translate(&mut groups, Group::is_ready).await;
        // A large map takes more than one try to read, and each goes on from the last.
        let deadline = Instant::now() + self.patience * 4;
        while groups.values().any(Group::awaits_cluster) && Instant::now() < deadline {
            sleep(LOOK_INTERVAL).await;
            self.translate(&mut groups, Group::awaits_cluster).await;
        }
        groups.retain(|_, group| !(group.is_ready() && group.partitions.is_empty()));

        let active = self.origin.active(groups.keys()).await;
        for (group, active) in groups.values_mut().zip(active.into_values()) {
            group.require_idle(active, &self.from);
        }
        let problems =
            (listing.failures.iter()).map(|error| format!("groups may be missing: {error}"));
        Ok((groups, problems.collect()))
    }

    async fn translate(&mut self, groups: &mut Groups, chosen: fn(&Group) -> bool) {
        let asked = groups.iter().filter(|(_, group)| chosen(group));
        let asked = asked.map(|(name, group)| (name, &group.commits));
        for (name, positions) in self.crossing.translate(asked).await {
            (groups.entry(name)).and_modify(|group| group.place(positions));
        }
    }

    pub(super) async fn await_mirror(&mut self, groups: &mut Groups, progress: &Progress) {
        let deadline = Instant::now() + self.options.wait;
        loop {
            let waiting = Vec::from_iter(groups.values().filter(|group| group.awaits_mirror()));
            let Some(first) = waiting.first().filter(|_| Instant::now() < deadline) else {
                return;
            };
            let lag: i64 = waiting.iter().map(|group| group.unmirrored()).sum();
            progress.send_replace(format!(
                "waiting for the mirror: {} groups, such as {:?}, are {lag} offsets ahead of it; {} s left",
                waiting.len(),
                first.name,
                (deadline - Instant::now()).as_secs()
            ));
            sleep_until(deadline.min(Instant::now() + LOOK_INTERVAL)).await;
            self.translate(groups, Group::awaits_mirror).await;
        }
    }

    /// Refuses the groups that have got members or other offsets since the survey.
    pub(super) async fn confirm(&mut self, groups: &mut Groups, progress: &Progress) {
        progress.send_replace(format!(
            "checking that the groups stand still on {}",
            self.from
        ));
        let ready = groups.iter_mut().filter(|(_, group)| group.is_ready());
        let ready = BTreeMap::<&Arc<str>, _>::from_iter(ready);
        // In this order, so that a member who commits and leaves in between shows in one of the two.
        let active = self.origin.active(ready.keys().copied()).await;
        let stored = self.origin.commits(ready.keys().copied(), true).await;
        let answers = active.into_values().zip(stored.into_values());
        for (group, (active, stored)) in ready.into_values().zip(answers) {
            group.require_idle(active, &self.from);
            match stored.map(|stored| stored != group.commits) {
                Ok(false) => {}
                Ok(true) => {
                    let reason = format!("its offsets on {} have changed meanwhile", self.from);
                    group.refuse(Outcome::Changed, reason)
                }
                Err(error) => group.refuse(Outcome::Failed, error),
            }
        }
    }
}
