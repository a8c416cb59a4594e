//! An HTTP or HTTPS server that checks, answers or passes on each request, and can go away.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::http::read_line;
use crate::wait::lock;
use crate::{PATIENCE, Port, Request, wait_for};

const ACCEPT_PAUSE: Duration = Duration::from_millis(1);

/// A request that reached a [`Gate`].
#[derive(Clone, Debug)]
pub struct Visit {
    /// Such as `GET`.
    pub method: String,
    /// With its query, and still escaped.
    pub path: String,
    /// In order, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: String,
}

impl Visit {
    /// The first header of this name in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(key, _)| key == name)?;
        Some(value)
    }
}

/// What a [`Gate`] does with a request.
#[derive(Clone, Debug)]
pub enum Answer {
    /// Passes it to this server.
    Pass(SocketAddr),
    /// Replies with this status and body.
    Reply(u16, String),
    /// Says nothing until the client hangs up.
    Silence,
}

type Rule = Arc<dyn Fn(&Visit) -> Answer + Send + Sync>;

struct Shared {
    rule: Mutex<Rule>,
    visits: Mutex<Vec<Visit>>,
    open: AtomicBool,
    tls: Option<Arc<ServerConfig>>,
}

/// A server on loopback whose rule a test chooses.
pub struct Gate {
    port: Port,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

impl Gate {
    /// Starts one that speaks HTTP.
    pub fn new(rule: impl Fn(&Visit) -> Answer + Send + Sync + 'static) -> Self {
        Self::start(Arc::new(rule), None)
    }

    /// Starts one that speaks HTTPS as `name`. Also returns its new certificate, in PEM.
    pub fn secure(
        name: &str,
        rule: impl Fn(&Visit) -> Answer + Send + Sync + 'static,
    ) -> (Self, String) {
        let own = rcgen::generate_simple_self_signed([name.into()]).expect("a certificate");
        let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
        #[allow(deprecated, reason = "ring builds quickly")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("a version of TLS")
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], key.into())
            .expect("a usable certificate");
        (Self::start(Arc::new(rule), Some(tls)), own.cert.pem())
    }

    fn start(rule: Rule, tls: Option<ServerConfig>) -> Self {
        let mut gate = Self {
            port: Port::claim(),
            shared: Arc::new(Shared {
                rule: Mutex::new(rule),
                visits: Mutex::default(),
                open: AtomicBool::new(false),
                tls: tls.map(Arc::new),
            }),
            acceptor: None,
        };
        gate.open();
        gate
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Replaces the rule.
    pub fn set(&self, rule: impl Fn(&Visit) -> Answer + Send + Sync + 'static) {
        *lock(&self.shared.rule) = Arc::new(rule);
    }

    /// All requests so far.
    pub fn visits(&self) -> Vec<Visit> {
        lock(&self.shared.visits).clone()
    }

    /// Stops listening, so that connections are refused.
    pub fn close(&mut self) {
        self.shared.open.store(false, SeqCst);
        if let Some(acceptor) = self.acceptor.take() {
            let _ = acceptor.join();
        }
    }

    /// Listens again.
    pub fn open(&mut self) {
        self.close();
        let bind = || TcpListener::bind(self.address());
        let listener = wait_for("the gate's port", PATIENCE, bind);
        listener.set_nonblocking(true).expect("cannot poll a port");
        self.shared.open.store(true, SeqCst);
        let shared = self.shared.clone();
        self.acceptor = Some(thread::spawn(move || {
            while shared.open.load(SeqCst) {
                let shared = shared.clone();
                match listener.accept() {
                    Ok((stream, _)) => drop(thread::spawn(move || shared.welcome(stream))),
                    Err(_) => thread::sleep(ACCEPT_PAUSE),
                }
            }
        }));
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn welcome(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let Some(tls) = &self.tls else {
            return self.serve(stream);
        };
        let session = ServerConnection::new(tls.clone()).map_err(io::Error::other)?;
        self.serve(StreamOwned::new(session, stream))
    }

    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let visit = read_visit(&mut stream)?;
        lock(&self.visits).push(visit.clone());
        let rule = lock(&self.rule).clone();
        let (status, body) = match rule(&visit) {
            Answer::Reply(status, body) => (status, body),
            Answer::Silence => return io::copy(&mut stream, &mut io::sink()).map(drop),
            Answer::Pass(address) => {
                let mut request = Request::new(&visit.method, &visit.path);
                if let Some(kind) = visit.header("content-type") {
                    request = request.body(kind, visit.body.clone());
                }
                let reply = request.try_send(address)?;
                (reply.status, reply.text)
            }
        };
        let length = body.len();
        let reply = format!(
            "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
        );
        stream.get_mut().write_all(reply.as_bytes())?;
        stream.get_mut().flush()
    }
}

fn read_visit(input: &mut impl BufRead) -> io::Result<Visit> {
    let first = read_line(input)?;
    let mut words = first.split(' ').map(String::from);
    let mut visit = Visit {
        method: words.next().unwrap_or_default(),
        path: words.next().unwrap_or_default(),
        headers: Vec::new(),
        body: String::new(),
    };
    while let Some((name, value)) = read_line(input)?.split_once(':') {
        let header = (name.to_ascii_lowercase(), value.trim().to_owned());
        visit.headers.push(header);
    }
    let length = visit.header("content-length").and_then(|n| n.parse().ok());
    (input.take(length.unwrap_or(0))).read_to_string(&mut visit.body)?;
    Ok(visit)
}
