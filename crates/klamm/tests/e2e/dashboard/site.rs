//! A web site with a blank page at its root, which is also a proxy for one node under `/tools/connect`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use klamm_testkit::PATIENCE;

pub const PREFIX: &str = "/tools/connect";
const BLANK: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n\r\n<body></body>";

pub struct Site {
    pub address: SocketAddr,
    exchanges: Arc<Mutex<Vec<Exchange>>>,
}

#[derive(Debug, Clone)]
pub struct Exchange {
    /// The first line, without the prefix.
    pub request: String,
    pub status: String,
    pub reply_bytes: usize,
}

impl Site {
    pub fn before(node: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            address: listener.local_addr().unwrap(),
            exchanges: Arc::default(),
        };
        let exchanges = site.exchanges.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let exchanges = exchanges.clone();
                thread::spawn(move || serve(client, node, &exchanges));
            }
        });
        site
    }

    /// What it has passed on since the last call.
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.exchanges.lock().unwrap())
    }
}

/// No request of these tests has a body.
fn serve(mut client: TcpStream, node: SocketAddr, log: &Mutex<Vec<Exchange>>) -> io::Result<()> {
    client.set_read_timeout(Some(PATIENCE))?;
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let mut head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let Some(first) = head.first_mut().filter(|line| line.contains(PREFIX)) else {
        return client.write_all(BLANK.as_bytes());
    };
    *first = first.replacen(PREFIX, "", 1);
    head.retain(|line| !line.starts_with("Connection:"));
    let (mut node, mut reply) = (TcpStream::connect(node)?, Vec::new());
    node.set_read_timeout(Some(PATIENCE))?;
    node.write_all((head.join("\r\n") + "\r\nConnection: close\r\n\r\n").as_bytes())?;
    node.read_to_end(&mut reply)?;
    log.lock().unwrap().push(Exchange {
        request: head.remove(0),
        status: String::from_utf8_lossy(reply.get(9..12).unwrap_or_default()).into(),
        reply_bytes: reply.len(),
    });
    client.write_all(&reply)
}
