//! The broker at the other end of a connection, and the errors that name it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use klamm_tls::ConnectError;
use tokio::time::timeout;

use crate::transport::{self, ReadHalf, WriteHalf};
use crate::{ClientConfig, Error, Result};

#[derive(Debug, Clone)]
pub(crate) struct Peer {
    pub config: Arc<ClientConfig>,
    pub address: String,
}

impl Peer {
    pub fn unreachable(&self, cause: impl ToString) -> Error {
        Error::Unreachable {
            cluster: self.config.cluster.clone(),
            address: self.address.clone(),
            cause: cause.to_string(),
        }
    }

    pub fn invalid(&self, cause: impl std::fmt::Display) -> Error {
        let cause = format!(
            "the exchange with {} is not valid Kafka protocol: {cause}",
            self.address
        );
        Error::Invalid {
            cluster: self.config.cluster.clone(),
            cause,
        }
    }

    pub fn refused(&self, cause: impl ToString) -> Error {
        Error::Refused {
            cluster: self.config.cluster.clone(),
            address: self.address.clone(),
            client: self.config.client_id.as_str().into(),
            cause: cause.to_string(),
        }
    }

    /// Adds to a lost connection what else than an outage it may mean.
    pub fn suspect(&self, error: Error, when: &str, suspicion: &str) -> Error {
        match error {
            Error::Unreachable { cause, .. } => {
                self.unreachable(format!("{cause} {when} ({suspicion})"))
            }
            other => other,
        }
    }

    pub async fn open(&self) -> Result<(ReadHalf, WriteHalf)> {
        let (config, limit) = (&self.config, self.config.connect_timeout);
        let stream = self
            .within(limit, transport::dial(config, &self.address))
            .await?;
        let handshake = async {
            match transport::open(stream, &self.address, config.tls.as_ref()).await {
                Ok(halves) => Ok(Ok(halves)),
                Err(ConnectError::Refused(cause)) => Ok(Err(self.refused(cause))),
                Err(ConnectError::Broken(error)) => Err(error),
            }
        };
        let suspicion = "security.protocol asks for TLS, and this may be a plaintext port";
        let opened = self.within(limit, handshake).await;
        opened.map_err(|error| self.suspect(error, "in the TLS handshake", suspicion))?
    }

    pub fn too_old(&self, lacks: String) -> Error {
        Error::TooOld {
            cluster: self.config.cluster.clone(),
            address: self.address.clone(),
            lacks,
        }
    }

    pub async fn within<T>(
        &self,
        limit: Duration,
        io: impl Future<Output = io::Result<T>>,
    ) -> Result<T> {
        match timeout(limit, io).await {
            Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(self.unreachable("the broker closed the connection"))
            }
            Ok(result) => result.map_err(|error| match klamm_tls::explain(&error) {
                Some(cause) => self.refused(cause),
                None => self.unreachable(error),
            }),
            Err(_) => Err(self.unreachable(format!("no answer within {} ms", limit.as_millis()))),
        }
    }
}
