//! Direct calls to the API server.

use std::io;
use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Authority, Caller, Reply, Request};

/// One user's client.
pub(super) struct Api {
    address: SocketAddr,
    authority: String,
    caller: Caller,
}

impl Api {
    pub fn new(address: SocketAddr, authority: &Authority, token: &str) -> Self {
        Self {
            address,
            authority: authority.pem(),
            caller: Caller::https(authority, None).bearer(token),
        }
    }

    #[track_caller]
    pub fn send(&self, request: Request) -> Reply {
        request.by(&self.caller).send(self.address)
    }

    pub fn try_send(&self, request: Request) -> io::Result<Reply> {
        request.by(&self.caller).try_send(self.address)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        let reply = self.send(Request::new("GET", path));
        if reply.status == 404 {
            return None;
        }
        Some(reply.expect(200).json())
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send(Request::new("POST", path).json(body))
    }

    #[track_caller]
    pub fn patch(&self, path: &str, merge_patch: &Value) -> Reply {
        let kind = "application/merge-patch+json";
        self.send(Request::new("PATCH", path).body(kind, merge_patch.to_string()))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.send(Request::new("DELETE", path))
    }

    /// The text of a kubeconfig file for the holder of `token`.
    pub fn kubeconfig(&self, token: &str, namespace: &str) -> String {
        let cluster = json!({
            "server": format!("https://{}", self.address),
            "certificate-authority-data": BASE64_STANDARD.encode(&self.authority),
        });
        let context = json!({"cluster": "test", "user": "test", "namespace": namespace});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        });
        config.to_string()
    }
}
