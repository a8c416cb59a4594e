//! One connection to one broker: framing, version negotiation and deadlines.

use std::collections::HashMap;
use std::io::IoSlice;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::Instant;

use crate::decode::decode;
use crate::peer::Peer;
use crate::transport::{ReadHalf, WriteHalf};
use crate::{Error, Result};

/// A reply that declares more than this is refused before anything is allocated for it.
const MAX_REPLY_BYTES: usize = 256 << 20;

/// The first two bytes of a TLS server's complaint about plaintext.
const TLS_ALERT: usize = 0x1503;

/// What Kafka 2.1 added. They mark the oldest broker that Klamm works with.
const OLDEST_SUPPORTED: [(ApiKey, i16); 2] = [(ApiKey::Fetch, 10), (ApiKey::Produce, 7)];

/// Identifies the reply that a request is owed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ticket {
    correlation_id: i32,
    pub version: i16,
}

/// After an error or a cancelled call the stream's position is unknown, so the connection must be dropped.
pub(crate) struct Connection {
    pub reader: Reader,
    pub writer: Writer,
    /// The shortest exchange so far, which estimates the network's round trip.
    pub round_trip: Duration,
    /// When to [`renew`](Self::renew), if the broker ends SASL sessions.
    pub renew_at: Option<Instant>,
    /// Whether the broker has answered a request that it would not answer a stranger.
    admitted: bool,
}

impl Connection {
    pub async fn open(peer: Peer) -> Result<Self> {
        let limit = peer.config.connect_timeout;
        let (reader, writer) = peer.open().await?;
        let mut connection = Self {
            reader: Reader {
                peer: peer.clone(),
                stream: BufReader::new(reader),
            },
            writer: Writer {
                peer: peer.clone(),
                stream: writer,
                next_id: 0,
                versions: HashMap::new(),
            },
            round_trip: Duration::MAX,
            renew_at: None,
            admitted: false,
        };
        // Version 0 is the one that every broker since 0.10 understands.
        let offered = connection
            .exchange(&ApiVersionsRequest::default(), 0, limit)
            .await;
        let suspicion = match peer.config.tls {
            Some(_) => "it may be stopping, or refuse the client's certificate in ssl.keystore.*",
            None => {
                "it may be stopping, expect TLS, which security.protocol does not ask for, or be older than Kafka \
                 0.10; Klamm needs Kafka 2.1 or later"
            }
        };
        let offered = offered.map_err(|error| match error {
            Error::Invalid { cluster, cause } => Error::Invalid {
                cluster,
                cause: format!("{cause} (it may not be a Kafka broker)"),
            },
            other => peer.suspect(other, "when asked for its versions", suspicion),
        })?;
        let versions = offered
            .api_keys
            .iter()
            .map(|api| (api.api_key, api.min_version..=api.max_version));
        connection.writer.versions = versions.collect();
        for (api, version) in OLDEST_SUPPORTED {
            connection.writer.version(api as i16, version..=i16::MAX)?;
        }
        connection.authenticate().await?;
        Ok(connection)
    }

    async fn authenticate(&mut self) -> Result<()> {
        let config = self.writer.peer.config.clone();
        if let Some(sasl) = &config.sasl {
            self.renew_at = sasl.authenticate(self).await?;
            self.admitted = true;
        }
        Ok(())
    }

    /// Authenticates again if that is due. No reply may be owed.
    pub async fn renew(&mut self) -> Result<()> {
        if self.renew_at.is_none_or(|due| Instant::now() < due) {
            return Ok(());
        }
        let peer = self.writer.peer.clone();
        match self.authenticate().await {
            Ok(()) => tracing::debug!(
                "renewed the SASL session of {} at {}",
                peer.config.client_id,
                peer.address
            ),
            // A broker refuses a new principal, or a second renewal within a second, but not on a new connection.
            Err(_) => {
                *self = Self {
                    round_trip: self.round_trip,
                    ..Self::open(peer).await?
                }
            }
        }

        Ok(())
    }

    /// Refines [`round_trip`](Self::round_trip), which a busy broker's first answer overstates.
    pub async fn measure(&mut self) -> Result<()> {
        let limit = self.writer.peer.config.connect_timeout;
        for _ in 0..2 {
            let before = self.round_trip;
            if before > Duration::from_millis(1) {
                self.exchange(&ApiVersionsRequest::default(), 0, limit)
                    .await?;
            }
            // Two answers that agree are the network's.
            if self.round_trip > before / 4 * 3 {
                break;
            }
        }
        Ok(())
    }

    /// Sends `request` in the newest of `versions` that the broker has, and waits for the reply.
    pub async fn call<R: Request>(
        &mut self,
        request: &R,
        versions: RangeInclusive<i16>,
    ) -> Result<(R::Response, i16)> {
        let version = self.writer.version(R::KEY, versions)?;
        let reply = self
            .exchange(request, version, self.reader.patience())
            .await;
        if std::mem::replace(&mut self.admitted, true) {
            return Ok((reply?, version));
        }
        let suspicion = "it may expect SASL, which security.protocol does not ask for";
        let suspect = |error| {
            self.writer
                .peer
                .suspect(error, "at the first request", suspicion)
        };
        Ok((reply.map_err(suspect)?, version))
    }

    pub async fn exchange<R: Request>(
        &mut self,
        request: &R,
        version: i16,
        limit: Duration,
    ) -> Result<R::Response> {
        let started = Instant::now();
        let ticket = self.writer.send(request, version).await?;
        let size = self.reader.next_size(limit).await?;
        self.round_trip = self.round_trip.min(started.elapsed());
        self.reader.reply::<R>(size, ticket).await
    }
}

pub(crate) struct Writer {
    pub peer: Peer,
    stream: WriteHalf,
    next_id: i32,
    versions: HashMap<i16, RangeInclusive<i16>>,
}

impl Writer {
    /// The newest version that both sides speak.
    pub fn version(&self, api_key: i16, ours: RangeInclusive<i16>) -> Result<i16> {
        let name =
            || ApiKey::try_from(api_key).map_or(api_key.to_string(), |api| format!("{api:?}"));
        let Some(theirs) = self.versions.get(&api_key) else {
            return Err(self.peer.too_old(format!("has no {} request", name())));
        };
        if theirs.end() < ours.start() {
            return Err(self.peer.too_old(format!(
                "speaks {} only up to version {}",
                name(),
                theirs.end()
            )));
        }
        if theirs.start() > ours.end() {
            return Err(self.peer.invalid(format!(
                "it needs {} version {} or later",
                name(),
                theirs.start()
            )));
        }
        Ok(*ours.end().min(theirs.end()))
    }

    /// Starts a frame, whose first four bytes the caller must set to the size of the rest.
    pub fn begin<R: Request>(&mut self, version: i16) -> Result<(BytesMut, Ticket)> {
        self.next_id = self.next_id.wrapping_add(1) & i32::MAX;
        let mut frame = BytesMut::with_capacity(512);
        frame.put_i32(0);
        RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.next_id)
            .with_client_id(Some(StrBytes::from_string(
                self.peer.config.client_id.clone(),
            )))
            .encode(&mut frame, R::header_version(version))
            .map_err(|error| self.peer.invalid(error))?;
        Ok((
            frame,
            Ticket {
                correlation_id: self.next_id,
                version,
            },
        ))
    }

    pub async fn send<R: Request>(&mut self, request: &R, version: i16) -> Result<Ticket> {
        let (mut frame, ticket) = self.begin::<R>(version)?;
        request
            .encode(&mut frame, version)
            .map_err(|error| self.peer.invalid(error))?;
        let size = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        self.write(&mut [IoSlice::new(&frame)]).await?;
        Ok(ticket)
    }

    /// The deadline applies to each step of progress, so a slow link is not mistaken for a dead one.
    pub async fn write(&mut self, mut slices: &mut [IoSlice<'_>]) -> Result<()> {
        let limit = patience(&self.peer);
        while !slices.is_empty() {
            match self
                .peer
                .within(limit, self.stream.write_vectored(slices))
                .await?
            {
                0 => return Err(self.peer.unreachable("the connection accepts no more data")),
                written => IoSlice::advance_slices(&mut slices, written),
            }
        }
        self.peer.within(limit, self.stream.flush()).await
    }
}

/// Requests carry the request timeout to the broker, whose own account of a timeout is worth a short wait.
fn patience(peer: &Peer) -> Duration {
    peer.config.request_timeout + Duration::from_secs(1)
}

pub(crate) struct Reader {
    pub peer: Peer,
    stream: BufReader<ReadHalf>,
}

impl Reader {
    /// How long a reply may take.
    pub fn patience(&self) -> Duration {
        patience(&self.peer)
    }

    /// Waits for the next reply to begin, and returns its size.
    pub async fn next_size(&mut self, limit: Duration) -> Result<usize> {
        let size = self.peer.within(limit, self.stream.read_u32()).await? as usize;
        if size >> 16 == TLS_ALERT && self.peer.config.tls.is_none() {
            let cause = "this port expects TLS; set security.protocol to SSL or SASL_SSL";
            return Err(self.peer.refused(cause));
        }
        if size > MAX_REPLY_BYTES {
            return Err(self.peer.invalid(format!(
                "a reply of {size} bytes is above the limit of {MAX_REPLY_BYTES}"
            )));
        }
        Ok(size)
    }

    /// Reads the reply of `size` bytes into one allocation, of which its byte fields are slices.
    pub async fn reply<R: Request>(&mut self, size: usize, ticket: Ticket) -> Result<R::Response> {
        let mut body = Vec::with_capacity(size);
        let limit = self.patience();
        while body.len() < size {
            let mut room = {
                let missing = size - body.len();
                (&mut body).limit(missing)
            };
            if self
                .peer
                .within(limit, self.stream.read_buf(&mut room))
                .await?
                == 0
            {
                return Err(self
                    .peer
                    .unreachable("the broker closed the connection in mid-reply"));
            }
        }
        let mut body = Bytes::from(body);
        let header = ResponseHeader::decode(&mut body, R::Response::header_version(ticket.version))
            .map_err(|error| self.peer.invalid(error))?;
        if header.correlation_id != ticket.correlation_id {
            return Err(self.peer.invalid("a reply belongs to another request"));
        }
        decode(body, ticket.version).map_err(|error| self.peer.invalid(error))
    }

    /// Completes when a connection that is owed no reply ends. Cancel safe.
    pub async fn closed(&mut self) -> Error {
        match self.stream.fill_buf().await {
            Ok([]) => self.peer.unreachable("the broker closed the connection"),
            Ok(_) => self.peer.invalid("a reply came without a request"),
            Err(error) => self.peer.unreachable(error),
        }
    }
}
