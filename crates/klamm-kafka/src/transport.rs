//! Opens byte streams to brokers. Nothing above this file knows what carries the bytes.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream, lookup_host};

use crate::ClientConfig;

pub(crate) type ReadHalf = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub(crate) type WriteHalf = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// Connects to the first of the host's addresses that accepts.
pub(crate) async fn open(
    config: &ClientConfig,
    address: &str,
) -> io::Result<(ReadHalf, WriteHalf)> {
    let mut failure = io::Error::other("the host name has no address");
    for resolved in lookup_host(address).await? {
        match connect(config, resolved).await {
            Ok(stream) => {
                let (reader, writer) = stream.into_split();
                return Ok((Box::new(reader), Box::new(writer)));
            }
            Err(error) => failure = error,
        }
    }
    Err(failure)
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
