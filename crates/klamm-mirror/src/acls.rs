//! What ACL sync makes of the source's ACLs.

use klamm_kafka::{Acl, Operation, PatternType, Permission, ResourceType};

use crate::{Known, MirrorConfig};

impl MirrorConfig {
    /// The ACLs that the target gets for those of the source.
    pub(crate) async fn remote_acls(&self, acls: &[Acl]) -> klamm_kafka::Result<Vec<Acl>> {
        let remotes = self
            .classes()
            .each(acls, |acl| self.remote_acl(acl))
            .await?;
        Ok(remotes.into_iter().flatten().collect())
    }

    /// The ACL that the target gets for one of the source, if any.
    ///
    /// Only literal ACLs of mirrored topics are copied, and none that would let a client write to a copy.
    /// The topic need not exist, and the wildcard `*` is treated as any other name.
    fn remote_acl(&self, acl: &Acl) -> Known<Option<Acl>> {
        let names_a_topic =
            acl.resource == ResourceType::TOPIC && acl.pattern == PatternType::LITERAL;
        if !names_a_topic || !self.mirrors(&acl.name)? {
            return Ok(None);
        }
        let operation = match (acl.permission, acl.operation) {
            (Permission::ALLOW, Operation::WRITE) => return Ok(None),
            (Permission::ALLOW, Operation::ALL) => Operation::READ,
            (_, operation) => operation,
        };
        Ok(Some(Acl {
            name: self.policy.remote_topic(&acl.name)?,
            operation,
            ..acl.clone()
        }))
    }
}

#[cfg(test)]
mod tests {
    use klamm_api::Settings;

    use super::*;

    fn config() -> MirrorConfig {
        let settings = Settings::from_iter([
            ("source.cluster.alias", "A"),
            ("target.cluster.alias", "B"),
            ("source.cluster.bootstrap.servers", "a:1"),
            ("target.cluster.bootstrap.servers", "b:1"),
            ("topics.exclude", "private"),
        ]);
        MirrorConfig::parse(&settings).unwrap()
    }

    fn acl(name: &str, permission: Permission, operation: Operation) -> Acl {
        Acl {
            resource: ResourceType::TOPIC,
            pattern: PatternType::LITERAL,
            name: name.into(),
            principal: "User:ann".into(),
            host: "*".into(),
            operation,
            permission,
        }
    }

    #[test]
    fn nobody_may_write_to_a_copy_and_denials_stay_whole() {
        for (permission, operation, remote) in [
            (Permission::ALLOW, Operation::WRITE, None),
            (Permission::ALLOW, Operation::ALL, Some(Operation::READ)),
            (Permission::ALLOW, Operation::ALTER, Some(Operation::ALTER)),
            (Permission::DENY, Operation::WRITE, Some(Operation::WRITE)),
            (Permission::DENY, Operation::ALL, Some(Operation::ALL)),
        ] {
            assert_eq!(
                config()
                    .remote_acl(&acl("t", permission, operation))
                    .unwrap(),
                remote.map(|operation| acl("A.t", permission, operation))
            );
        }
    }

    #[test]
    fn only_literal_acls_of_mirrored_topics_are_copied() {
        let read = |name| acl(name, Permission::ALLOW, Operation::READ);
        let prefixed = Acl {
            pattern: PatternType::PREFIXED,
            ..read("t")
        };
        let group = Acl {
            resource: ResourceType::GROUP,
            ..read("t")
        };
        for left in [prefixed, group, read("private"), read("B.t"), read("__t")] {
            assert_eq!(config().remote_acl(&left), Ok(None), "{left}");
        }
    }
}
