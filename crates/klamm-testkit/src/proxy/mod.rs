//! A Kafka-aware proxy that delays, holds, drops and cuts.

mod connection;
mod fault;
mod link;
#[cfg(test)]
mod tests;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use self::connection::Connection;
pub use self::fault::{Api, Fault, Injected};
use self::fault::{Direction, Rule};
use self::link::{Link, Tally};
use crate::port::address_list;
use crate::wait::{PATIENCE, lock, wait_for};

/// A link to all brokers of a cluster, from [`Cluster::proxy`](crate::Cluster::proxy). It starts
/// without faults, and every change applies at once to open connections too.
pub struct Proxy {
    link: Arc<Link>,
    /// For each broker, where the proxy listens and where the broker does.
    routes: Vec<(SocketAddr, SocketAddr)>,
    acceptors: Mutex<Vec<Acceptor>>,
    on_close: Box<dyn Fn() + Send + Sync>,
}

impl Proxy {
    pub(crate) fn start(
        routes: Vec<(SocketAddr, SocketAddr)>,
        on_close: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let proxy = Self {
            link: Arc::default(),
            routes,
            acceptors: Mutex::default(),
            on_close: Box::new(on_close),
        };
        proxy.listen();
        proxy
    }

    /// A value for `bootstrap.servers` that keeps all of a client's traffic on this link.
    pub fn bootstrap(&self) -> String {
        address_list(self.routes.iter().map(|&(front, _)| front))
    }

    /// Delays each direction by half of `time`, without serialising requests.
    pub fn set_round_trip(&self, time: Duration) {
        self.set_delays(time / 2, time / 2);
    }

    /// Delays the bytes of requests and of replies, without serialising requests.
    pub fn set_delays(&self, requests: Duration, replies: Duration) {
        self.link.lane(Direction::Request).delay = requests;
        self.link.lane(Direction::Reply).delay = replies;
    }

    /// Limits each direction, over all connections together. `None` lifts the limit.
    pub fn set_bandwidth(&self, bytes_per_second: Option<u64>) {
        assert_ne!(bytes_per_second, Some(0), "use `silence` to stop all bytes");
        for direction in [Direction::Request, Direction::Reply] {
            self.link.lane(direction).bytes_per_second = bytes_per_second;
        }
    }

    /// Applies `fault` to the requests that arrive from now until the result is dropped.
    pub fn inject(&self, fault: Fault) -> Injected {
        let rule = Arc::new(Rule::new(fault));
        self.link.add_rule(Arc::clone(&rule));
        Injected(rule)
    }

    /// Cuts every open connection. New ones are accepted.
    pub fn cut_connections(&self) {
        for connection in self.link.connections() {
            connection.cut();
        }
    }

    /// Cuts every connection and refuses new ones, as a cluster that is down does.
    pub fn refuse(&self) {
        lock(&self.acceptors).clear();
        self.cut_connections();
    }

    /// Accepts connections and discards all bytes, as a cluster that hangs does.
    pub fn silence(&self) {
        self.link.silent.store(true, SeqCst);
        self.listen();
    }

    /// Ends [`refuse`](Self::refuse) or [`silence`](Self::silence). Connections that lived through
    /// a silence have lost bytes, so they are cut.
    pub fn restore(&self) {
        if self.link.is_silent() {
            self.refuse();
            self.link.silent.store(false, SeqCst);
        }
        self.listen();
    }

    /// How many requests of an API clients have sent.
    pub fn requests(&self, api: Api) -> usize {
        self.tally(api).requests
    }

    /// The most requests of an API that were unanswered on one connection at one time.
    pub fn max_in_flight(&self, api: Api) -> usize {
        self.tally(api).most_in_flight
    }

    /// The bytes that clients have sent.
    pub fn request_bytes(&self) -> u64 {
        self.link.lane(Direction::Request).bytes
    }

    /// The bytes that brokers have sent.
    pub fn reply_bytes(&self) -> u64 {
        self.link.lane(Direction::Reply).bytes
    }

    /// The bytes that one broker has sent in reply to fetches.
    pub fn fetched_bytes(&self, broker: i32) -> usize {
        lock(&self.link.fetched).get(&broker).copied().unwrap_or(0)
    }

    /// The number of open connections.
    pub fn connections(&self) -> usize {
        self.link.connections().len()
    }

    fn tally(&self, api: Api) -> Tally {
        let tallies = lock(&self.link.tallies);
        tallies.get(&api).copied().unwrap_or_default()
    }

    fn listen(&self) {
        let mut acceptors = lock(&self.acceptors);
        if acceptors.is_empty() {
            let start =
                |(&(front, back), id): (&_, i32)| Acceptor::start(&self.link, front, (id, back));
            acceptors.extend(self.routes.iter().zip(1..).map(start));
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.refuse();
        (self.on_close)();
    }
}

/// Listens for one broker until dropped.
struct Acceptor {
    address: SocketAddr,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Acceptor {
    fn start(link: &Arc<Link>, address: SocketAddr, broker: (i32, SocketAddr)) -> Self {
        // A child that is being forked can hold the previous listener for a moment.
        let listener = wait_for("the proxy's port", PATIENCE, || TcpListener::bind(address));
        let stop = Arc::new(AtomicBool::new(false));
        let (link, stopped) = (Arc::clone(link), Arc::clone(&stop));
        let thread = thread::spawn(move || {
            let clients = listener.incoming().take_while(|_| !stopped.load(SeqCst));
            for client in clients.flatten() {
                // When the broker is down, the client sees its connection close.
                let _ = Connection::open(&link, client, broker);
            }
        });
        Self {
            address,
            stop,
            thread: Some(thread),
        }
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        // A connection wakes the thread. If none can be made, it has already stopped listening.
        let _ = TcpStream::connect_timeout(&self.address, PATIENCE);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
