//! Connect's group protocol: who is a member, who leads, and who runs what.

mod assignor;
mod balance;
mod leader;
mod membership;
mod protocol;
mod session;
mod solo;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::time::Instant;

pub(crate) use self::membership::Membership;
pub(crate) use self::protocol::Protocol;
pub use self::session::Signature;
pub(crate) use self::session::{Algorithm, SessionConfig, rotate_keys};
pub(crate) use self::solo::hold_all_work;
use crate::Work;

/// What the latest generation means for this worker.
#[derive(Debug, Clone, Default)]
pub(crate) struct Standing {
    /// `None` until the first assignment, and while the worker cannot be sure that it is a member.
    pub term: Option<Term>,
    /// What this worker may run.
    pub work: BTreeSet<Work>,
    /// When whatever it may no longer run must be gone, since the group may then give it to another.
    pub evict_at: Option<Instant>,
    /// What keeps the worker from its group.
    pub trouble: Option<String>,
    pub has_joined: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Term {
    pub generation: i32,
    pub leader: Leader,
    /// Every member has stopped the tasks that the config topic made stale before this offset.
    pub barrier: i64,
    /// How far the leader had read. A member that is behind would start outdated work.
    pub config_offset: i64,
    /// Whether requests between workers are signed.
    pub signed: bool,
    pub has_java: bool,
    /// The URLs of the other members for a leader, and of the leader for the others.
    pub peers: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Leader {
    /// This worker, with the URL of each unit's owner.
    Here(Arc<BTreeMap<Work, Arc<str>>>),
    At(String),
}

impl Standing {
    /// The term, unless something keeps the worker from its group.
    pub fn sure_term(&self) -> Option<&Term> {
        self.term.as_ref().filter(|_| self.trouble.is_none())
    }

    /// The generation that this worker is sure to lead.
    pub fn leading_in(&self) -> Option<i32> {
        Some(self.sure_term().filter(|_| self.leads())?.generation)
    }

    /// The same, or why there is none.
    pub fn confirm_lead(&self) -> Result<i32, String> {
        self.leading_in().ok_or_else(|| match &self.trouble {
            Some(trouble) => format!("this worker is not sure that it leads, and is {trouble}"),
            None => "this worker no longer leads".into(),
        })
    }

    pub fn leads(&self) -> bool {
        matches!(
            self.term,
            Some(Term {
                leader: Leader::Here(_),
                ..
            })
        )
    }
}

/// What the supervisor has made of the snapshot and the standing.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Occupancy {
    /// The snapshot that it has acted on.
    pub offset: i64,
    /// The offset up to which no stale task is still stopping.
    pub settled: i64,
    /// What runs here, or is still stopping.
    pub busy: BTreeSet<Work>,
}
