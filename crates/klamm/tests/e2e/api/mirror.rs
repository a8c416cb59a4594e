//! Where a mirror serves, and to whom.

use std::net::TcpListener;

use klamm_testkit::{Authority, Caller, Port, Request, ScratchDir, records};

use super::{USERS, admin, mutual_tls, viewer};
use crate::support::{Flow, klamm, stop};

#[test]
fn a_mirror_serves_on_its_files_listeners_with_its_files_protection() {
    let (authority, port, dir) = (Authority::root(), Port::claim(), ScratchDir::new("api"));
    let own = authority.issue("mirror");
    let flow = Flow::new()
        .with(&format!("listeners=https://{}", port.address()))
        .with(&mutual_tls("listeners.https.", &authority, &own))
        .with(&format!(
            "klamm.auth.password.file={}",
            dir.write("users", USERS).display()
        ))
        .with("klamm.auth.admins=ops");
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    let client = Caller::https(&authority, Some(&own));
    let command = || klamm().properties(flow.properties());

    let mirror = command().args(["--log-format", "json"]).start_bare();
    assert_eq!(mirror.address(), port.address());
    flow.assert_mirrored();
    let send = |request: Request, caller: &Caller| request.by(caller).send(port.address());
    send(Request::new("GET", "/health"), &client).expect(200);
    for path in ["/klamm/v1/status", "/metrics"] {
        send(Request::new("GET", path), &client).expect(401);
        let reply = send(Request::new("GET", path), &viewer(&client)).expect(200);
        assert!(reply.text.contains(&flow.remote), "{reply}");
    }
    let change = || Request::new("POST", "/klamm/v1/any");
    send(change(), &viewer(&client)).expect(403);
    send(
        change().header("Sec-Fetch-Site", "cross-site"),
        &admin(&client),
    )
    .expect(403);
    send(change(), &admin(&client)).expect(404);
    assert!(!mirror.log().contains("has no effect"), "{}", mirror.log());
    stop(&mirror);

    // `--listen` moves the API, with its protection.
    let moved = command().start();
    let root = |caller: &Caller| {
        Request::new("GET", "/metrics")
            .by(&admin(caller))
            .try_send(moved.address())
    };
    root(&client).unwrap().expect(200);
    assert!(root(&Caller::default()).is_err() && root(&Caller::https(&authority, None)).is_err());
    stop(&moved);
}

#[test]
fn a_taken_port_stops_a_mirror_only_if_its_file_asks_for_that_port() {
    const DEFAULT: &str = "127.0.0.1:8083";
    let flow = Flow::new();
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    // If this fails, something else has the port, though it may let go at any time.
    let taken = TcpListener::bind(DEFAULT);
    let mirror = klamm().properties(flow.properties()).start_bare();
    let line = mirror.wait_for_log(DEFAULT);
    assert!(taken.is_err() || line.contains("cannot listen"), "{line}");
    flow.assert_mirrored();
    stop(&mirror);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let flow = flow.with(&format!("listeners=http://{}", taken.local_addr().unwrap()));
    let mirror = klamm().properties(flow.properties()).start_bare();
    assert_eq!(mirror.wait().code(), Some(1));
    assert!(mirror.log().contains("cannot listen"));
}
