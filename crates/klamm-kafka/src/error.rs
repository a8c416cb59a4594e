//! What can go wrong between Klamm and a cluster.

use std::sync::Arc;

/// An error code in a broker's reply.
pub use kafka_protocol::ResponseError as Code;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// No connection, or no reply. A request that was sent may have taken effect.
    #[error("cannot reach cluster {cluster} at {address}: {cause}")]
    Unreachable {
        cluster: Arc<str>,
        address: String,
        cause: String,
    },
    /// TLS or SASL failed for a cause that names a setting. A renewed certificate or a change on the cluster heals it.
    #[error("no secure connection to cluster {cluster} at {address}: {cause} (client {client})")]
    Refused {
        cluster: Arc<str>,
        address: String,
        client: Box<str>,
        cause: String,
    },
    #[error(
        "cluster {cluster} at {address} is too old: Klamm needs Kafka 2.1 or later, and this broker {lacks}"
    )]
    TooOld {
        cluster: Arc<str>,
        address: String,
        lacks: String,
    },
    #[error("cluster {cluster} answered {}", describe(*code, message.as_deref()))]
    Broker {
        cluster: Arc<str>,
        code: Code,
        message: Option<String>,
    },
    /// A reply, or what it holds, cannot be used.
    #[error("cluster {cluster}: {cause}")]
    Invalid { cluster: Arc<str>, cause: String },
    /// The caller cannot tell yet what to ask of the cluster.
    #[error("{0}")]
    Held(String),
}

impl Error {
    /// Whether the same request may succeed later with the same settings.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } | Self::Refused { .. } | Self::Held(_) => true,
            Self::Broker { code, .. } => code.is_retriable(),
            Self::TooOld { .. } | Self::Invalid { .. } => false,
        }
    }

    /// The broker's code, if a broker answered.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Broker { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Says what a broker's bare code was about.
    #[must_use]
    pub fn about(mut self, subject: impl std::fmt::Display) -> Self {
        if let Self::Broker { message, .. } = &mut self {
            message.get_or_insert_with(|| format!("for {subject}"));
        }
        self
    }

    /// Whether the client's transactional id has a newer epoch.
    pub(crate) fn is_fenced(&self) -> bool {
        matches!(
            self.code(),
            Some(Code::ProducerFenced | Code::InvalidProducerEpoch)
        )
    }

    /// Whether the client lacks a permission.
    pub fn is_denied(&self) -> bool {
        matches!(
            self.code(),
            Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed)
        )
    }
}

/// Spells a code as Kafka's documentation does, such as `NOT_LEADER_OR_FOLLOWER`, with the broker's own words.
pub(crate) fn describe(code: Code, message: Option<&str>) -> String {
    let mut text = String::new();
    for character in code.to_string().chars() {
        if character.is_ascii_uppercase() && !text.is_empty() {
            text.push('_');
        }
        text.push(character.to_ascii_uppercase());
    }
    match message {
        Some(message) if !message.is_empty() => format!("{text} ({message})"),
        _ => text,
    }
}
