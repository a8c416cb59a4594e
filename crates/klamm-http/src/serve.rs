//! Connections: accepting them, TLS, and ending those that stall.

mod seats;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::{Router, middleware};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use klamm_runtime::Control;
use klamm_tls::ServerTls;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tower_service::Service;
use tracing::{debug, warn};

pub use self::seats::Seat;
use self::seats::Seats;
use crate::ApiConfig;
use crate::guard::{self, Guard};

const MAX_HEAD_BYTES: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(2);

/// Serves the listeners of one node, with every route behind the guard.
pub struct Server {
    guard: Arc<Guard>,
    max_connections: usize,
    patience: Duration,
}

/// The connection that a request came over.
#[derive(Clone)]
pub struct Link {
    pub is_secure: bool,
    pub is_loopback: bool,
    pub seat: Arc<Seat>,
}

impl Server {
    /// `workers` are those whose secrets the routes could show. With passwords, there is at least one.
    pub fn new(config: ApiConfig, workers: &[Control]) -> Self {
        Self {
            max_connections: config.max_connections,
            patience: config.patience,
            guard: Arc::new(Guard::new(config, workers)),
        }
    }

    /// Serves in the background, for as long as the runtime lives.
    pub fn spawn(&self, listener: TcpListener, tls: Option<ServerTls>, routes: Router) {
        let routes = Router::new()
            .fallback_service(routes)
            .layer(middleware::from_fn_with_state(
                self.guard.clone(),
                guard::pass,
            ));
        let seats = Seats::new(self.max_connections, self.patience);
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let seat = Arc::new(seats.take().await);
                        tokio::spawn(attend(stream, seat, tls.clone(), routes.clone()));
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_secs(1)).await;
                    }
                }
            }
        });
    }
}

async fn attend(mut stream: TcpStream, seat: Arc<Seat>, tls: Option<ServerTls>, routes: Router) {
    let served = async {
        if let Err(error) = open(&mut stream, seat.clone(), tls, routes).await {
            debug!(client = ?stream.peer_addr().ok(), "a connection failed: {error}");
        }
        // To close with input unread resets the connection, and the client would never learn why it was refused.
        _ = stream.shutdown().await;
        _ = timeout(LINGER, copy(&mut stream, &mut sink())).await;
    };
    tokio::select! {
        () = served => {}
        () = seat.lost() => {}
    }
}

async fn open(
    stream: &mut TcpStream,
    seat: Arc<Seat>,
    tls: Option<ServerTls>,
    routes: Router,
) -> io::Result<()> {
    // Replies are small, and a client that waits for one must not wait for a delayed acknowledgement too.
    stream.set_nodelay(true)?;
    let link = Link {
        is_secure: tls.is_some(),
        is_loopback: stream.local_addr()?.ip().to_canonical().is_loopback(),
        seat,
    };
    match tls {
        // A connection that says nothing costs no look at the key stores.
        Some(_) if stream.peek(&mut [0]).await? == 0 => Ok(()),
        Some(tls) => talk(tls.accept(stream).await?, link, routes).await,
        None => talk(stream, link, routes).await,
    }
}

async fn talk(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    link: Link,
    routes: Router,
) -> io::Result<()> {
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(link.clone());
        routes.clone().call(request)
    });
    let mut http = http1::Builder::new();
    // The seat has the deadlines. With vectored writes, a reply keeps its part of the budget until it has left.
    http.header_read_timeout(None)
        .max_buf_size(MAX_HEAD_BYTES)
        .writev(true);
    let served = http.serve_connection(TokioIo::new(stream), service).await;
    served.map_err(io::Error::other)
}
