//! ACLs, through Kafka's Java admin client. They need one broker with an
//! [`authorizer`](super::ClusterBuilder::authorizer).
//!
//! An ACL is written as seven words: `ALLOW READ User:ann * LITERAL TOPIC orders`. The fourth is the host.

use std::collections::BTreeSet;

use super::Cluster;
use crate::ScratchDir;

impl Cluster {
    /// Adds ACLs, and waits until the broker has them.
    ///
    /// A resource with any ACL is closed to all whom none allows. Test clients are `User:ANONYMOUS`.
    #[track_caller]
    pub fn add_acls(&self, acls: &[impl AsRef<str>]) {
        for acl in acls {
            self.operate(&format!("add-acl {}", acl.as_ref()));
        }
    }

    /// Removes an ACL, and waits until the broker has dropped it.
    #[track_caller]
    pub fn remove_acl(&self, acl: &str) {
        self.operate(&format!("remove-acl {acl}"));
    }

    /// All the cluster's ACLs.
    #[track_caller]
    pub fn acls(&self) -> BTreeSet<String> {
        let dir = ScratchDir::new("acls");
        let file = dir.path().join("list");
        self.operate(&format!("list-acls {}", file.display()));
        let list = std::fs::read_to_string(file).expect("cannot read the list of ACLs");
        list.lines().map(str::to_owned).collect()
    }
}
