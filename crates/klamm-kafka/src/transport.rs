//! Opens byte streams. Nothing above this file knows what carries the bytes.

use std::io;
use std::net::SocketAddr;

use klamm_tls::{ClientTls, ConnectError};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpSocket, TcpStream, lookup_host};

use crate::ClientConfig;

pub(crate) type ReadHalf = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub(crate) type WriteHalf = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// TLS alone would make a system call for each of its records, which hold 16 KiB.
const TLS_READ_BYTES: usize = 64 << 10;
const TLS_WRITE_BYTES: usize = 256 << 10;

/// Connects to the first of the host's addresses that accepts.
pub(crate) async fn dial(config: &ClientConfig, address: &str) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the host name has no address");
    for resolved in lookup_host(address).await? {
        match connect(config, resolved).await {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Starts TLS, if there is to be any, with the host of `address`.
pub(crate) async fn open(
    stream: TcpStream,
    address: &str,
    tls: Option<&ClientTls>,
) -> Result<(ReadHalf, WriteHalf), ConnectError> {
    let Some(tls) = tls else {
        let (reader, writer) = stream.into_split();
        return Ok((Box::new(reader), Box::new(writer)));
    };
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    let stream = BufReader::with_capacity(TLS_READ_BYTES, stream);
    let mut stream = tls.connect(host, stream).await?;
    stream.get_mut().1.set_buffer_limit(Some(TLS_WRITE_BYTES));
    let (reader, writer) = tokio::io::split(stream);
    Ok((Box::new(reader), Box::new(writer)))
}

async fn connect(config: &ClientConfig, address: SocketAddr) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_nodelay(true)?;
    socket.set_keepalive(true)?;
    if let Some(size) = config.send_buffer {
        socket.set_send_buffer_size(size)?;
    }
    if let Some(size) = config.receive_buffer {
        socket.set_recv_buffer_size(size)?;
    }
    socket.connect(address).await
}
