//! A blocking HTTP/1.1 client, with one connection for each request.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use rustls::{ClientConnection, StreamOwned};
use serde_json::Value;
use sha2::Sha256;

use crate::{Caller, PATIENCE};

const REPLY_LIMIT: u64 = 64 << 20;

/// An HTTP request. Its path is sent as it is, without escaping.
#[derive(Clone, Debug)]
pub struct Request {
    method: String,
    path: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    caller: Option<Caller>,
}

impl Request {
    /// A request without a body. `path` may end in a query.
    pub fn new(method: &str, path: &str) -> Self {
        Self {
            method: method.to_owned(),
            path: path.to_owned(),
            headers: Vec::new(),
            body: Vec::new(),
            caller: None,
        }
    }

    /// Sets who sends it, unless that is set already.
    pub fn by(mut self, caller: &Caller) -> Self {
        self.caller.get_or_insert_with(|| caller.clone());
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sets the body and its type.
    pub fn body(mut self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self.header("Content-Type", content_type)
    }

    /// Sets a JSON body.
    pub fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }

    /// Signs the body with a session key, as one Connect worker does for another.
    pub fn signed(self, key: &[u8]) -> Self {
        let mac = Hmac::<Sha256>::new_from_slice(key).expect("any length is valid");
        let signature = mac.chain_update(&self.body).finalize().into_bytes();
        self.header(
            "X-Connect-Authorization",
            &BASE64_STANDARD.encode(signature),
        )
        .header("X-Connect-Request-Signature-Algorithm", "HmacSHA256")
    }

    /// Sends the request, and returns the reply whatever its status.
    #[track_caller]
    pub fn send(&self, address: SocketAddr) -> Reply {
        match self.try_send(address) {
            Ok(reply) => reply,
            Err(error) => panic!("{self} at {address}: {error}"),
        }
    }

    /// Sends the request to a server that may not be listening.
    pub fn try_send(&self, address: SocketAddr) -> io::Result<Reply> {
        self.try_send_within(address, PATIENCE)
    }

    /// The same, where no step may take longer than `limit`.
    pub(crate) fn try_send_within(
        &self,
        address: SocketAddr,
        limit: Duration,
    ) -> io::Result<Reply> {
        let stream = TcpStream::connect_timeout(&address, limit)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(limit))?;
        stream.set_write_timeout(Some(limit))?;
        match self.caller.as_ref().and_then(|caller| caller.tls.clone()) {
            Some(tls) => {
                let session = ClientConnection::new(tls, address.ip().into());
                self.exchange(
                    StreamOwned::new(session.map_err(io::Error::other)?, stream),
                    address,
                )
            }
            None => self.exchange(stream, address),
        }
    }

    fn exchange(&self, mut stream: impl Read + Write, address: SocketAddr) -> io::Result<Reply> {
        // A server may refuse a large body and hang up before it has all of it.
        let sent = stream.write_all(&self.encode(address));
        let mut input = BufReader::new(stream.take(REPLY_LIMIT));
        read_reply(&mut input, self.method == "HEAD").map_err(|error| sent.err().unwrap_or(error))
    }

    fn encode(&self, address: SocketAddr) -> Vec<u8> {
        let mut head = format!("{self} HTTP/1.1\r\nConnection: close\r\n");
        if !self.headers.iter().any(|(name, _)| name == "Host") {
            head += &format!("Host: {address}\r\n");
        }
        if let Some(login) = self
            .caller
            .as_ref()
            .and_then(|own| own.authorization.as_ref())
        {
            head += &format!("Authorization: {login}\r\n");
        }
        if !self.body.is_empty() || matches!(self.method.as_str(), "POST" | "PUT" | "PATCH") {
            head += &format!("Content-Length: {}\r\n", self.body.len());
        }
        for (name, value) in &self.headers {
            head += &format!("{name}: {value}\r\n");
        }
        [head.as_bytes(), b"\r\n", &self.body].concat()
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

/// An HTTP reply.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// In order, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub text: String,
}

impl Reply {
    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        let (_, value) = headers.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// The body, which must be JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.text) {
            Ok(json) => json,
            Err(_) => panic!("not JSON: {self}"),
        }
    }

    /// The `message` of a JSON body, or nothing.
    #[track_caller]
    pub fn message(&self) -> String {
        self.json()["message"].as_str().unwrap_or("").to_owned()
    }

    /// Asserts the status code, and passes the reply on.
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert!(self.status == status, "expected {status}, but got {self}");
        self
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.status, self.text)
    }
}

fn read_reply(input: &mut impl BufRead, head_only: bool) -> io::Result<Reply> {
    let first = read_line(input)?;
    let status = first.split(' ').nth(1).and_then(|code| code.parse().ok());
    let mut reply = Reply {
        status: status.ok_or_else(|| io::Error::other(format!("not a status: {first}")))?,
        headers: Vec::new(),
        text: String::new(),
    };
    while let Some((name, value)) = read_line(input)?.split_once(':') {
        let header = (name.to_ascii_lowercase(), value.trim().to_owned());
        reply.headers.push(header);
    }
    if !head_only && reply.status != 204 {
        reply.text = String::from_utf8_lossy(&read_body(input, &reply)?).into_owned();
    }
    Ok(reply)
}

fn read_body(input: &mut impl BufRead, head: &Reply) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    if head.header("transfer-encoding") == Some("chunked") {
        loop {
            let size = u64::from_str_radix(&read_line(input)?, 16).map_err(io::Error::other)?;
            if size == 0 {
                return Ok(body);
            }
            input.take(size).read_to_end(&mut body)?;
            read_line(input)?;
        }
    }
    let length = head.header("content-length").and_then(|n| n.parse().ok());
    (input.take(length.unwrap_or(REPLY_LIMIT))).read_to_end(&mut body)?;
    Ok(body)
}

pub(crate) fn read_line(input: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    match input.read_line(&mut line)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line.trim_end().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::read_reply;

    #[test]
    fn a_body_ends_by_length_by_chunks_or_with_the_connection() {
        for rest in [
            "Content-Length: 5\r\n\r\nhello, and more",
            "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n",
            "\r\nhello",
        ] {
            let text = format!("HTTP/1.1 201 Created\r\nLocation: http://h:1/\r\n{rest}");
            let reply = read_reply(&mut text.as_bytes(), false).unwrap().expect(201);
            assert_eq!(reply.header("LOCATION"), Some("http://h:1/"));
            assert_eq!(reply.text, "hello");
        }
    }
}
