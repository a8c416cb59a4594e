//! The rights that the source's producers and consumers will lack on the target.

use std::collections::{BTreeSet, HashMap};

use klamm_kafka::{Acl, Operation, PatternType, Permission, ResourceType};

use super::{Outlook, Topic};
use crate::{Known, MirrorConfig};

const EVERY: &str = "*";
const EVERYONE: &str = "User:*";

/// The ACLs to add to the target, so that clients may do there what they may do on the source.
///
/// `target` has the ACLs that are there now. Those that ACL sync will add count too.
pub async fn lacking_after_failover(
    config: &MirrorConfig,
    topics: &[Topic],
    source: &[Acl],
    target: &[Acl],
) -> klamm_kafka::Result<Vec<Acl>> {
    let synced = match config.acl_sync_interval {
        Some(_) => config.remote_acls(source).await?,
        None => Vec::new(),
    };
    let (before, after) = (Rules::new(source), Rules::new(target.iter().chain(&synced)));
    let mirrored = Vec::from_iter(
        (topics.iter()).filter(|topic| !matches!(topic.outlook, Outlook::NotSelected(_))),
    );
    let wanted = |acl: &Acl| -> Known<Vec<Acl>> {
        let literal = |name: &str| Acl {
            pattern: PatternType::LITERAL,
            name: name.into(),
            ..acl.clone()
        };
        Ok(match prefix(acl) {
            _ if acl.resource != ResourceType::TOPIC => vec![acl.clone()],
            None if config.mirrors(&acl.name)? => {
                vec![literal(&config.policy.remote_topic(&acl.name)?)]
            }
            None => Vec::new(),
            Some(start) => {
                let lacks = |topic: &&&Topic| {
                    topic.name.starts_with(start)
                        && before.allow(&literal(&topic.name))
                        && !after.allow(&literal(&topic.remote))
                };
                let lacking = mirrored.iter().filter(lacks);
                let copies = Vec::from_iter(lacking.map(|topic| literal(&topic.remote)));
                // A Java policy need not keep a common prefix.
                if copies.is_empty() || config.policy.is_java() {
                    return Ok(copies);
                }
                vec![match config.policy.remote_topic(start)? {
                    name if name.is_empty() => literal(EVERY),
                    name => Acl {
                        pattern: PatternType::PREFIXED,
                        name,
                        ..acl.clone()
                    },
                }]
            }
        })
    };
    let used = source.iter().flat_map(used_by_clients);
    let used = Vec::from_iter(used.filter(|acl| before.allow(acl)));
    let wanted = config.classes().each(&used, wanted).await?;
    let lacking = wanted.into_iter().flatten().filter(|acl| !after.allow(acl));
    Ok(Vec::from_iter(BTreeSet::from_iter(lacking)))
}

/// One ACL for each operation that the rule allows, and that producing or consuming takes.
fn used_by_clients(acl: &Acl) -> impl Iterator<Item = Acl> {
    let used: &[Operation] = match (acl.permission, acl.resource) {
        (Permission::ALLOW, ResourceType::TOPIC) => &[Operation::READ, Operation::WRITE],
        (Permission::ALLOW, ResourceType::GROUP) => &[Operation::READ],
        (Permission::ALLOW, ResourceType::TRANSACTIONAL_ID) => &[Operation::WRITE],
        _ => &[],
    };
    let allowed = used
        .iter()
        .filter(|operation| [**operation, Operation::ALL].contains(&acl.operation));
    allowed.map(|operation| Acl {
        operation: *operation,
        ..acl.clone()
    })
}

/// How the names that an ACL matches start, unless it matches only one.
fn prefix(acl: &Acl) -> Option<&str> {
    match acl.pattern {
        PatternType::PREFIXED => Some(&acl.name),
        _ => (acl.name == EVERY).then_some(""),
    }
}

/// A cluster's ACLs by name, so that a look-up does not depend on their number.
struct Rules<'a>(HashMap<&'a str, Vec<&'a Acl>>);

impl<'a> Rules<'a> {
    fn new(acls: impl IntoIterator<Item = &'a Acl>) -> Self {
        let mut rules = HashMap::<_, Vec<_>>::new();
        for acl in acls {
            let name = prefix(acl).unwrap_or(&acl.name);
            rules.entry(name).or_default().push(acl);
        }
        Self(rules)
    }

    /// Whether one rule allows all that `wanted` does, and none denies all of it.
    fn allow(&self, wanted: &Acl) -> bool {
        let name = prefix(wanted).unwrap_or(&wanted.name);
        let starts = (0..=name.len()).filter_map(|end| self.0.get(name.get(..end)?));
        let covering = starts.flatten().filter(|rule| {
            rule.resource == wanted.resource
                && (prefix(rule).is_some() || prefix(wanted).is_none() && rule.name == name)
                && [&*wanted.principal, EVERYONE].contains(&&*rule.principal)
                && [&*wanted.host, EVERY].contains(&&*rule.host)
                && [wanted.operation, Operation::ALL].contains(&rule.operation)
        });
        let permissions = BTreeSet::from_iter(covering.map(|rule| rule.permission));
        permissions == BTreeSet::from([Permission::ALLOW])
    }
}
