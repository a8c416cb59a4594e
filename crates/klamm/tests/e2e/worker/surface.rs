//! The limits and the description of the REST API.

use std::collections::BTreeSet;

use klamm_testkit::Request;
use serde_json::{Value, json};

use super::rig::{Inspect, Rig};
use crate::troubles::assert_mentions;

const MIB: usize = 1 << 20;

#[test]
fn bodies_and_names_are_accepted_up_to_their_limits_and_refused_past_them() {
    let rig = Rig::new().with("connect.protocol=compatible");
    let worker = rig.start();
    let config = json!({"connector.class": "test.connector0", "below": "0"});
    let send = |method, path, body: &Value, size| {
        let mut padded = body.to_string().into_bytes();
        padded.resize(size, b' ');
        worker.send_settled(&Request::new(method, path).body("application/json", padded))
    };
    let posted = json!({"name": "posted", "config": config});
    let validate = "/connector-plugins/test.connector0/config/validate";
    let routes = [
        ("POST", "/connectors", &posted, MIB, 201),
        ("PUT", "/connectors/put/config", &config, MIB, 201),
        ("PATCH", "/connectors/put/config", &config, MIB, 200),
        ("PUT", validate, &config, MIB, 200),
        ("POST", "/connectors/put/tasks", &json!([]), 16 * MIB, 204),
    ];
    for (method, path, body, limit, success) in routes {
        let refused = send(method, path, body, limit + 1).expect(413);
        assert_eq!(refused.json()["error_code"], 413);
        send(method, path, body, limit).expect(success);
    }

    // The limit counts bytes, and this letter takes two.
    let longest = "é".repeat(256);
    worker.create(&longest, &config);
    let body = json!({"name": longest + "x", "config": config});
    let path = format!("/connectors/{}/config", "x".repeat(513));
    for reply in [
        worker.ask("POST", "/connectors", &body),
        worker.ask("PUT", &path, &config),
    ] {
        assert_mentions(&reply.expect(400).message(), &["512"]);
    }
    assert_eq!(
        worker.get("/connectors").json().as_array().unwrap().len(),
        3
    );
}

const PUBLIC_ROUTES: &[&str] = &[
    "get /",
    "get /health",
    "get /connectors",
    "post /connectors",
    "get /connectors/*",
    "delete /connectors/*",
    "get /connectors/*/config",
    "put /connectors/*/config",
    "patch /connectors/*/config",
    "get /connectors/*/status",
    "get /connectors/*/tasks",
    "get /connectors/*/tasks/*/status",
    "post /connectors/*/restart",
    "post /connectors/*/tasks/*/restart",
    "put /connectors/*/pause",
    "put /connectors/*/resume",
    "put /connectors/*/stop",
    "get /connectors/*/topics",
    "put /connectors/*/topics/reset",
    "get /connectors/*/offsets",
    "patch /connectors/*/offsets",
    "delete /connectors/*/offsets",
    "get /connector-plugins",
    "get /connector-plugins/*/config",
    "put /connector-plugins/*/config/validate",
    "get /admin/loggers",
    "get /admin/loggers/*",
    "put /admin/loggers/*",
];

#[test]
fn the_openapi_description_is_whole_and_lists_only_routes_that_are_served() {
    let rig = Rig::new();
    let worker = rig.start();
    let description = worker.get("/klamm/v1/openapi.json").expect(200).json();
    assert!(description["openapi"].as_str().unwrap().starts_with("3."));

    let mut described = BTreeSet::new();
    for (path, operations) in description["paths"].as_object().unwrap() {
        let parts = path.split('/');
        let parts = parts.map(|part| if part.starts_with('{') { "*" } else { part });
        let pattern = Vec::from_iter(parts).join("/");
        for (method, operation) in operations.as_object().unwrap() {
            let route = format!("{method} {pattern}");
            let mut codes = operation["responses"].as_object().unwrap().keys();
            assert!(
                codes.any(|code| code.starts_with('2')),
                "{route} never succeeds"
            );
            let reply = worker.call(&method.to_uppercase(), &pattern.replace('*', "0"));
            let unserved = reply.status == 405 || reply.text.contains("HTTP 404 Not Found");
            assert!(!unserved, "{route}: {reply}");
            described.insert(route);
        }
    }
    for route in PUBLIC_ROUTES {
        assert!(described.contains(*route), "no {route} in {described:?}");
    }

    let text = description.to_string();
    let references = Vec::from_iter(text.split(r##""$ref":"#"##).skip(1));
    assert!(!references.is_empty());
    for rest in references {
        let (pointer, _) = rest.split_once('"').unwrap();
        assert!(description.pointer(pointer).is_some(), "no {pointer}");
    }
}
