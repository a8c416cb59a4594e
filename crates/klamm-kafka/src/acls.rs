//! Listing and creating ACLs.

use std::fmt;

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::{CreateAclsRequest, DescribeAclsRequest};

use crate::client::To;
use crate::denial::on_cluster;
use crate::{Client, Code, Result};

/// In a filter, matches every value.
const ANY: i8 = 1;
/// A controller refuses a request that makes 10,000 metadata records, one for each ACL.
const ACLS_PER_REQUEST: usize = 2_000;

/// A set of Kafka's codes. It is open, so that a newer broker's codes can be listed and copied.
macro_rules! codes {
    ($(#[$doc:meta])* $set:ident { $($name:ident = $code:literal),* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $set(pub(crate) i8);

        impl $set {
            $(pub const $name: Self = Self($code);)*
        }

        impl fmt::Display for $set {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.0 {
                    $($code => f.write_str(stringify!($name)),)*
                    code => write!(f, "UNKNOWN({code})"),
                }
            }
        }
    };
}

codes! {
    /// What an ACL protects.
    ResourceType { TOPIC = 2, GROUP = 3, CLUSTER = 4, TRANSACTIONAL_ID = 5, DELEGATION_TOKEN = 6, USER = 7 }
}
codes! {
    /// How an ACL's name is compared. The literal name `*` matches all.
    PatternType { LITERAL = 3, PREFIXED = 4 }
}
codes! {
    Operation {
        ALL = 2, READ = 3, WRITE = 4, CREATE = 5, DELETE = 6, ALTER = 7, DESCRIBE = 8, CLUSTER_ACTION = 9,
        DESCRIBE_CONFIGS = 10, ALTER_CONFIGS = 11, IDEMPOTENT_WRITE = 12, CREATE_TOKENS = 13,
        DESCRIBE_TOKENS = 14, TWO_PHASE_COMMIT = 15
    }
}
codes! {
    Permission { DENY = 2, ALLOW = 3 }
}

/// One binding of an access rule to a pattern of resources.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Acl {
    pub resource: ResourceType,
    pub pattern: PatternType,
    pub name: String,
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}

/// As in `ALLOW READ for User:ann from * on LITERAL TOPIC orders`.
impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} for {} from {} on {} {} {}",
            self.permission,
            self.operation,
            self.principal,
            self.host,
            self.pattern,
            self.resource,
            self.name
        )
    }
}

impl Client {
    /// The ACLs of one type of resource, or of all. `None` if the cluster has no authorizer.
    pub async fn acls(&self, resource: Option<ResourceType>) -> Result<Option<Vec<Acl>>> {
        let request = DescribeAclsRequest::default()
            .with_resource_type_filter(resource.map_or(ANY, |resource| resource.0))
            .with_resource_name_filter(None)
            .with_pattern_type_filter(ANY)
            .with_principal_filter(None)
            .with_host_filter(None)
            .with_operation(ANY)
            .with_permission_type(ANY);
        let (reply, _) = self.call(To::Any, &request, 1..=3).await?;
        let takes = [on_cluster(Operation::DESCRIBE)];
        match self.check_for(reply.error_code, reply.error_message.as_ref(), &takes) {
            Err(error) if error.code() == Some(Code::SecurityDisabled) => return Ok(None),
            checked => checked?,
        }
        let acls = reply.resources.iter().flat_map(|resource| {
            resource.acls.iter().map(|rule| Acl {
                resource: ResourceType(resource.resource_type),
                pattern: PatternType(resource.pattern_type),
                name: resource.resource_name.to_string(),
                principal: rule.principal.to_string(),
                host: rule.host.to_string(),
                operation: Operation(rule.operation),
                permission: Permission(rule.permission_type),
            })
        });
        Ok(Some(acls.collect()))
    }

    /// One result for each ACL, in order. Creating one that exists succeeds.
    pub async fn create_acls(&self, acls: &[Acl]) -> Result<Vec<Result<()>>> {
        let mut results = Vec::with_capacity(acls.len());
        for chunk in acls.chunks(ACLS_PER_REQUEST) {
            let creations = chunk.iter().map(|acl| {
                AclCreation::default()
                    .with_resource_type(acl.resource.0)
                    .with_resource_pattern_type(acl.pattern.0)
                    .with_resource_name(acl.name.clone().into())
                    .with_principal(acl.principal.clone().into())
                    .with_host(acl.host.clone().into())
                    .with_operation(acl.operation.0)
                    .with_permission_type(acl.permission.0)
            });
            let request = CreateAclsRequest::default().with_creations(creations.collect());
            let (reply, _) = self.call(To::Any, &request, 1..=3).await?;
            let takes = [on_cluster(Operation::ALTER)];
            let answers = (reply.results.iter()).map(|result| {
                self.check_for(result.error_code, result.error_message.as_ref(), &takes)
            });
            results.extend(self.per_item(0..chunk.len(), answers.enumerate()));
        }
        Ok(results)
    }
}
