//! A handle to one cluster: its address book, and connections for single requests.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use kafka_protocol::messages::ApiKey;
use kafka_protocol::protocol::{Request, StrBytes};

use crate::connection::Connection;
use crate::peer::Peer;
use crate::{ClientConfig, Code, Error, NodeId, Result};

/// How long one address may stay silent before the next is tried beside it.
const STAGGER: Duration = Duration::from_millis(250);
/// How many addresses one attempt tries.
const MAX_CANDIDATES: usize = 8;

/// Each call has a connection to itself, so a slow call delays no other and any call can be cancelled.
///
/// Connections belong to the Tokio runtime that opened them: keep a client and its clones on one runtime.
#[derive(Clone)]
pub struct Client {
    config: Arc<ClientConfig>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    brokers: HashMap<NodeId, String>,
    /// As of the latest metadata, until a request that needs it takes it.
    controller: Option<NodeId>,
    /// At most one for each address.
    idle: HashMap<String, Connection>,
    /// The address that answered last, which is tried first.
    preferred: Option<String>,
    attempts: usize,
}

/// Which broker a request is for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum To {
    Any,
    Node(NodeId),
}

impl Client {
    /// Connects on first use.
    pub fn new(config: ClientConfig) -> Self {
        Self {
            config: Arc::new(config),
            state: Arc::default(),
        }
    }

    /// What messages call the cluster.
    pub fn cluster(&self) -> &str {
        &self.config.cluster
    }

    pub(crate) fn config(&self) -> &ClientConfig {
        &self.config
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set_brokers(&self, brokers: HashMap<NodeId, String>, controller: NodeId) {
        let mut state = self.state();
        state.controller = Some(controller);
        state.idle.retain(|address, _| {
            self.config.bootstrap.contains(address)
                || brokers.values().any(|known| known == address)
        });
        state.brokers = brokers;
    }

    /// Asks the cluster, unless metadata has come since the last call. So a retry never uses a stale answer twice.
    pub(crate) async fn controller(&self) -> Result<NodeId> {
        let known = self.state().controller.take();
        match known {
            Some(controller) => Ok(controller),
            None => Ok(self.metadata(&[]).await?.controller),
        }
    }

    pub(crate) fn nodes(&self) -> Vec<NodeId> {
        self.state().brokers.keys().copied().collect()
    }

    pub(crate) fn add_broker(&self, node: NodeId, address: String) {
        self.state().brokers.insert(node, address);
    }

    /// Turns a code in a reply into an error, unless it is 0.
    pub(crate) fn check(&self, code: i16, message: Option<&StrBytes>) -> Result<()> {
        match Code::try_from_code(code) {
            None => Ok(()),
            Some(code) => Err(self.answered(code, message.map(|text| text.to_string()))),
        }
    }

    pub(crate) fn answered(&self, code: Code, message: Option<String>) -> Error {
        Error::Broker {
            cluster: self.config.cluster.clone(),
            code,
            message,
        }
    }

    pub(crate) fn invalid(&self, cause: impl ToString) -> Error {
        Error::Invalid {
            cluster: self.config.cluster.clone(),
            cause: cause.to_string(),
        }
    }

    /// Makes one request, which must be safe to repeat. Returns the reply and its version.
    pub(crate) async fn call<R: Request>(
        &self,
        to: To,
        request: &R,
        versions: RangeInclusive<i16>,
    ) -> Result<(R::Response, i16)> {
        let mut connection = self.checkout(to).await?;
        let reply = connection.call(request, versions).await;
        match reply {
            Ok(_) => self.checkin(connection),
            Err(_) => self.state().preferred = None,
        }
        reply
    }

    /// The version that [`call`](Self::call) would use.
    pub(crate) async fn version(
        &self,
        to: To,
        api: ApiKey,
        versions: RangeInclusive<i16>,
    ) -> Result<i16> {
        let connection = self.checkout(to).await?;
        let version = connection.writer.version(api as i16, versions);
        self.checkin(connection);
        version
    }

    /// An idle connection if there is a live one, or else a new one.
    pub(crate) async fn checkout(&self, to: To) -> Result<Connection> {
        let idle = {
            let mut state = self.state();
            let address = match to {
                To::Any => state.preferred.clone(),
                To::Node(node) => state.brokers.get(&node).cloned(),
            };
            address.and_then(|address| state.idle.remove(&address))
        };
        if let Some(mut connection) = idle
            && futures_util::FutureExt::now_or_never(connection.reader.closed()).is_none()
        {
            connection.renew().await?;
            return Ok(connection);
        }
        match to {
            To::Any => self.connect_any().await,
            To::Node(node) => self.connect(node).await,
        }
    }

    pub(crate) fn checkin(&self, connection: Connection) {
        let address = connection.writer.peer.address.clone();
        let mut state = self.state();
        state.preferred = Some(address.clone());
        state.idle.insert(address, connection);
    }

    /// Opens a new connection to a broker that the latest metadata lists.
    pub(crate) async fn connect(&self, node: NodeId) -> Result<Connection> {
        let address = self.state().brokers.get(&node).cloned();
        let missing = || {
            self.answered(
                Code::LeaderNotAvailable,
                Some(format!("broker {node} is not in the cluster")),
            )
        };
        Connection::open(Peer {
            config: self.config.clone(),
            address: address.ok_or_else(missing)?,
        })
        .await
    }

    /// If all fail, a broker's refusal says more than another's outage.
    async fn connect_any(&self) -> Result<Connection> {
        let attempt = |(address, turn): (String, u32)| async move {
            tokio::time::sleep(STAGGER * turn).await;
            let config = self.config.clone();
            Connection::open(Peer { config, address }).await
        };
        let mut attempts =
            FuturesUnordered::from_iter(self.candidates().into_iter().zip(0..).map(attempt));
        let mut failure = None;
        while let Some(outcome) = attempts.next().await {
            match outcome {
                Ok(connection) => return Ok(connection),
                Err(Error::Unreachable { .. })
                    if matches!(failure, Some(Error::Refused { .. })) => {}
                Err(error) => failure = Some(error),
            }
        }
        Err(failure.expect("there is a bootstrap address"))
    }

    /// The bootstrap addresses stay candidates for good, since a whole cluster can move behind them.
    fn candidates(&self) -> Vec<String> {
        let mut state = self.state();
        let mut addresses = self.config.bootstrap.clone();
        addresses.extend(
            state
                .brokers
                .values()
                .filter(|known| !self.config.bootstrap.contains(known))
                .cloned(),
        );
        let start = state.attempts % addresses.len();
        state.attempts += 1;
        addresses.rotate_left(start);
        addresses.truncate(MAX_CANDIDATES);
        addresses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_broker_that_is_down_does_not_hide_a_refusal() {
        let up = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let down = tokio::net::TcpSocket::new_v4().unwrap();
        down.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let servers = format!(
            "{},{}",
            up.local_addr().unwrap(),
            down.local_addr().unwrap()
        );
        let settings = klamm_api::Settings::from_iter([
            ("bootstrap.servers", &*servers),
            ("security.protocol", "SSL"),
            ("ssl.truststore.certificates", "nonsense"),
        ]);
        let client = Client::new(ClientConfig::parse("A", "test", &settings).unwrap());
        // Each attempt starts with another address.
        for _ in 0..2 {
            let error = client.connect_any().await.err().unwrap();
            assert!(matches!(error, Error::Refused { .. }), "{error}");
        }
    }
}
