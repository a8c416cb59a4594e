//! Clients that stall, crowd a listener, or send too much.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;

use klamm_testkit::{Authority, Caller, PATIENCE, Port, Request, wait_for, wait_until};
use serde_json::json;

use super::{idle, mutual_tls};
use crate::troubles::assert_mentions;
use crate::worker::rig::{Fault, Rig, merged};

const MIB: usize = 1 << 20;
const HEAD: &str = "POST /connectors HTTP/1.1\r\nHost: localhost\r\n";
/// The start of a TLS record that announces more than follows.
const HELLO: &[u8] = &[0x16, 3, 1, 2, 0, 1];

fn stall(address: SocketAddr, sent: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    // The worker may have hung up already.
    _ = stream.write_all(sent.as_ref());
    stream
}

/// What the worker says before it ends the connection.
#[track_caller]
fn last_words(mut stream: TcpStream) -> String {
    let mut heard = Vec::new();
    if let Err(error) = stream.read_to_end(&mut heard) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&heard).into()
}

#[test]
fn a_client_that_stalls_loses_its_connection() {
    let (authority, secure) = (Authority::root(), Port::claim());
    let own = authority.issue("worker");
    let rig = Rig::new()
        .with(&format!(
            "klamm.http.timeout.ms=2000\nadmin.listeners=https://{}",
            secure.address()
        ))
        .with(&mutual_tls("admin.listeners.https.", &authority, &own));
    let worker = rig.start();
    let address = worker.address();
    worker.create(
        "large",
        &merged(&idle(), &json!({"padding": "x".repeat(MIB / 4)})),
    );

    let silent = [
        stall(address, ""),
        stall(address, HEAD),
        stall(secure.address(), ""),
        stall(secure.address(), HELLO),
    ];
    let in_body = stall(address, format!("{HEAD}Content-Length: 9\r\n\r\n{{"));
    let idle = stall(address, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
    // One asks for more than the sockets hold and never reads. The other never ends its header.
    let deaf = stall(
        address,
        "GET /connectors/large HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(400),
    );
    for mut dripping in [deaf, stall(address, format!("{HEAD}X: "))] {
        wait_until("the worker to hang up", || {
            dripping.write_all(b"x").is_err()
        });
    }
    for stream in silent {
        assert_eq!(last_words(stream), "");
    }
    assert_mentions(&last_words(in_body), &["HTTP/1.1 408"]);
    assert_mentions(&last_words(idle), &["HTTP/1.1 200"]);
    worker.get("/health").expect(200);
}

#[test]
fn a_crowd_of_connections_never_keeps_the_health_check_out() {
    let (authority, secure) = (Authority::root(), Port::claim());
    let own = authority.issue("worker");
    let rig = Rig::new()
        .with("klamm.http.max.connections=8\nklamm.http.timeout.ms=3600000\nklamm.plugin.call.timeout.ms=600000")
        .with(&format!("admin.listeners=https://{}", secure.address()))
        .with(&mutual_tls("admin.listeners.https.", &authority, &own));
    let worker = rig.start();

    let in_body = format!("{HEAD}Content-Length: 9\r\n\r\n{{");
    let openings = ["", HEAD, &in_body].into_iter().cycle().take(60);
    let mut crowd = Vec::from_iter(openings.map(|sent| stall(worker.address(), sent)));
    let mut shaking = Vec::from_iter((0..30).map(|_| stall(secure.address(), HELLO)));
    worker.get("/health").expect(200);
    worker.create("c", &idle());
    let operator = Caller::https(&authority, Some(&own));
    Request::new("GET", "/admin/loggers")
        .by(&operator)
        .send(secure.address())
        .expect(200);
    // Those that had waited longest have made room.
    for stream in crowd.drain(..20).chain(shaking.drain(..10)) {
        assert_eq!(last_words(stream), "");
    }

    // Requests that the worker itself is slow with take at most half of the connections.
    let config = merged(&idle(), &json!({"name": "slow"}));
    let validate =
        Request::new("PUT", "/connector-plugins/test.connector0/config/validate").json(&config);
    thread::scope(|scope| {
        let _fault = rig.strike("slow", "connector.validate", Fault::Block);
        for _ in 0..4 {
            scope.spawn(|| {
                wait_until("a validation", || {
                    validate
                        .try_send(worker.address())
                        .is_ok_and(|reply| reply.status == 200)
                })
            });
        }
        wait_until("a request to be turned away", || {
            let reply = Request::new("GET", "/").try_send(worker.address());
            reply.is_ok_and(|reply| reply.status == 503)
        });
        worker.get("/health").expect(200);
    });
    worker.get("/").expect(200);
}

#[test]
fn huge_and_deeply_nested_requests_are_refused() {
    let rig = Rig::new().with("klamm.http.timeout.ms=3600000");
    let worker = rig.start();
    let address = worker.address();
    worker.create("c", &idle());

    let deep = [("[", "]"), ("{\"a\":", "}")]
        .map(|(open, close)| open.repeat(100_000) + "1" + &close.repeat(100_000));
    for nest in deep {
        for (method, path, body) in [
            (
                "POST",
                "/connectors",
                format!(r#"{{"name": "d", "config": {{"a": {nest}}}}}"#),
            ),
            (
                "PATCH",
                "/connectors/c/config",
                format!(r#"{{"a": {nest}}}"#),
            ),
            (
                "PATCH",
                "/connectors/c/offsets",
                format!(r#"{{"offsets": [{{"partition": {{"a": {nest}}}}}]}}"#),
            ),
        ] {
            let reply = worker.send(&Request::new(method, path).body("application/json", body));
            assert_mentions(&reply.expect(400).message(), &["recursion limit"]);
        }
    }
    let pattern = "(".repeat(100_000) + &")".repeat(100_000);
    let sink = json!({"connector.class": "test.sink0", "topics.regex": pattern});
    worker
        .call_with("PUT", "/connectors/d/config", &sink)
        .expect(400);

    worker
        .send(&Request::new("GET", "/").header("X", &"x".repeat(MIB)))
        .expect(431);
    let announced = stall(
        address,
        format!("{HEAD}Content-Length: {}\r\n\r\n", 1_u64 << 50),
    );
    assert_mentions(&last_words(announced), &["HTTP/1.1 413"]);
    let chunks = format!("1000\r\n{}\r\n", " ".repeat(0x1000)).repeat(512);
    let endless = stall(
        address,
        format!("{HEAD}Transfer-Encoding: chunked\r\n\r\n{chunks}"),
    );
    assert_mentions(&last_words(endless), &["HTTP/1.1 413"]);

    // Bodies that are each within the limit are bounded together, and small ones still pass.
    let unfinished = format!("{HEAD}Content-Length: {MIB}\r\n\r\n{}", " ".repeat(MIB - 1));
    let large =
        Request::new("PATCH", "/connectors/c/config").body("application/json", " ".repeat(MIB));
    let mut crowd = Vec::new();
    wait_for("a large body to be turned away", PATIENCE, || {
        crowd.push(stall(address, &unfinished));
        let reply = worker.send(&large);
        (reply.status == 503).then_some(()).ok_or(reply)
    });
    worker.get("/health").expect(200);
    worker.create("small", &idle());
    drop(crowd);
    wait_until("room for a large body", || {
        worker.send(&large).status == 400
    });
}
