//! The words for a missing ACL. A broker's code names only the type of resource, so each request says which rights it
//! takes, and each client knows which settings lead to which resources.

use std::sync::Arc;

use kafka_protocol::protocol::StrBytes;

use crate::{Client, ClientConfig, Code, Error, Operation, ResourceType, Result, Right};

/// A right that a request takes.
pub(crate) type Takes<'a> = (Operation, ResourceType, &'a str);

pub(crate) fn on_topic(operation: Operation, name: &str) -> Takes<'_> {
    (operation, ResourceType::TOPIC, name)
}

pub(crate) fn on_group(operation: Operation, name: &str) -> Takes<'_> {
    (operation, ResourceType::GROUP, name)
}

pub(crate) fn on_cluster(operation: Operation) -> Takes<'static> {
    (operation, ResourceType::CLUSTER, Right::CLUSTER)
}

pub(crate) fn on_transactions(id: &str) -> Takes<'_> {
    (Operation::WRITE, ResourceType::TRANSACTIONAL_ID, id)
}

/// The settings that make a client need rights. The most specific entry counts, and of equals the last.
#[derive(Debug, Clone, Default)]
pub struct Reasons(Vec<Reason>);

#[derive(Debug, Clone)]
struct Reason {
    resource: ResourceType,
    name: Option<Arc<str>>,
    operation: Option<Operation>,
    setting: Arc<str>,
}

impl Reasons {
    /// For every resource of a type.
    #[must_use]
    pub fn any(self, resource: ResourceType, setting: &str) -> Self {
        self.with(resource, None, None, setting)
    }

    /// For one operation on every resource of a type.
    #[must_use]
    pub fn to(self, operation: Operation, resource: ResourceType, setting: &str) -> Self {
        self.with(resource, None, Some(operation), setting)
    }

    #[must_use]
    pub fn topic(self, name: &str, setting: &str) -> Self {
        self.with(ResourceType::TOPIC, Some(name), None, setting)
    }

    #[must_use]
    pub fn group(self, name: &str, setting: &str) -> Self {
        self.with(ResourceType::GROUP, Some(name), None, setting)
    }

    fn with(
        mut self,
        resource: ResourceType,
        name: Option<&str>,
        operation: Option<Operation>,
        setting: &str,
    ) -> Self {
        self.0.push(Reason {
            resource,
            name: name.map(Arc::from),
            operation,
            setting: setting.into(),
        });
        self
    }

    fn setting(&self, (operation, resource, name): Takes<'_>) -> Option<&str> {
        let fitting = self.0.iter().filter(|own| {
            own.resource == resource
                && own.name.as_deref().is_none_or(|own| own == name)
                && own.operation.is_none_or(|own| own == operation)
        });
        let best = fitting.max_by_key(|own| (own.name.is_some(), own.operation.is_some()));
        best.map(|own| &*own.setting)
    }
}

impl ClientConfig {
    /// Adds to the settings that a denial names.
    #[must_use]
    pub fn because(mut self, reasons: Reasons) -> Self {
        self.reasons.0.extend(reasons.0);
        self
    }

    /// The error for `code`, if it denies one of the rights.
    pub(crate) fn denial(&self, code: Code, takes: &[Takes<'_>]) -> Option<Error> {
        let denied = match code {
            Code::TopicAuthorizationFailed => ResourceType::TOPIC,
            Code::GroupAuthorizationFailed => ResourceType::GROUP,
            Code::ClusterAuthorizationFailed => ResourceType::CLUSTER,
            Code::TransactionalIdAuthorizationFailed => ResourceType::TRANSACTIONAL_ID,
            _ => return None,
        };
        let right = *takes.iter().find(|(_, resource, _)| *resource == denied)?;
        let (operation, resource, name) = right;
        let why = match self.reasons.setting(right) {
            _ if operation == Operation::IDEMPOTENT_WRITE => {
                ", which every producer needs, as enable.idempotence is always true; from Kafka 2.8, WRITE on any topic \
                 will do"
                    .into()
            }
            Some(setting) => format!(", which the setting {setting} calls for"),
            None => String::new(),
        };
        Some(Error::Broker {
            cluster: self.cluster.clone(),
            code,
            message: Some(format!("Klamm lacks {operation} on {resource} {name}{why}")),
        })
    }

    /// The same for a batch that is produced to `topic`.
    pub(crate) fn write_denial(&self, code: Code, topic: &str) -> Option<Error> {
        let takes = [
            on_topic(Operation::WRITE, topic),
            on_transactions(self.transactional_id.as_deref().unwrap_or_default()),
            on_cluster(Operation::IDEMPOTENT_WRITE),
        ];
        self.denial(code, &takes)
    }
}

impl Client {
    /// Like [`check`](Self::check), for a request that takes these rights.
    pub(crate) fn check_for(
        &self,
        code: i16,
        message: Option<&StrBytes>,
        takes: &[Takes<'_>],
    ) -> Result<()> {
        match Code::try_from_code(code).and_then(|code| self.config().denial(code, takes)) {
            Some(denial) => Err(denial),
            None => self.check(code, message),
        }
    }
}
