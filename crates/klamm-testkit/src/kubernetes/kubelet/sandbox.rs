//! The life of the Pods of one name, from binding to deletion.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use super::container::Container;
use super::launch::Launch;
use super::status::pod_status;
use crate::kubernetes::api::Api;
use crate::kubernetes::text;
use crate::process::tail;
use crate::{Process, Reply, Request};

/// No such object is needed. A Pod that is bound to any name is deleted gracefully.
const NODE: &str = "node";

pub(super) struct Sandbox {
    name: String,
    ip: Ipv4Addr,
    root: PathBuf,
    /// The output of the processes that have ended.
    past_log: String,
    pod: Option<Pod>,
}

struct Pod {
    uid: Value,
    container: Container,
    /// The end of the grace period, once SIGTERM is sent.
    kill_at: Option<Instant>,
    reported: Value,
}

impl Sandbox {
    pub fn new(name: String, ip: Ipv4Addr, root: PathBuf) -> Self {
        Self {
            name,
            ip,
            root,
            past_log: String::new(),
            pod: None,
        }
    }

    pub fn process(&self) -> Option<&Process> {
        self.pod.as_ref()?.container.process()
    }

    pub fn log(&self) -> String {
        self.past_log.clone() + &self.process().map(Process::log).unwrap_or_default()
    }

    /// Removes what is left of a Pod that no longer exists.
    pub fn clear(&mut self) {
        if let Some(pod) = self.pod.take() {
            if let Some(process) = pod.container.process() {
                process.kill();
                self.past_log += &process.log();
            }
            // A Pod that never started has no directory.
            let _ = fs::remove_dir_all(&self.root);
        }
    }

    /// Takes one step towards what `object` asks for.
    pub fn sync(&mut self, api: &Api, object: &Value, entrypoint: &Path, held: bool) {
        let metadata = &object["metadata"];
        let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
        if self
            .pod
            .as_ref()
            .is_some_and(|pod| pod.uid != metadata["uid"])
        {
            self.clear();
        }
        let deleted = metadata.get("deletionTimestamp").is_some();
        if object["spec"].get("nodeName").is_none() {
            if !deleted {
                let own = json!({"name": name, "uid": metadata["uid"]});
                let binding = json!({"metadata": own, "target": {"kind": "Node", "name": NODE}});
                accepted(&api.post(&format!("{path}/binding"), &binding));
            }
            return;
        }

        let pod = self.pod.get_or_insert_with(|| Pod {
            uid: metadata["uid"].clone(),
            container: Container::new(),
            kill_at: None,
            reported: Value::Null,
        });
        let spec = &object["spec"]["containers"][0];
        self.past_log.extend(pod.container.reap(spec));
        if deleted {
            if pod.terminate(metadata) {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}});
                accepted(&api.send(Request::new("DELETE", &path).json(&options)));
                return;
            }
        } else if pod.container.is_due() && !held {
            let launch = Launch {
                api,
                pod: object,
                ip: self.ip,
                root: &self.root,
            };
            pod.container.start(&self.name, launch.command(entrypoint));
        }
        pod.container.probe(spec, self.ip);

        let status = pod_status(object, self.ip, &pod.container);
        if status != pod.reported {
            let version = json!({"resourceVersion": metadata["resourceVersion"]});
            let patch = json!({"metadata": version, "status": status});
            if accepted(&api.patch(&format!("{path}/status"), &patch)) {
                pod.reported = status;
            }
        }
    }
}

impl Pod {
    /// Asks the container to end, and later makes it. Returns whether it has.
    fn terminate(&mut self, metadata: &Value) -> bool {
        let Some(process) = self.container.process() else {
            return true;
        };
        let grace = metadata["deletionGracePeriodSeconds"].as_u64().unwrap_or(0);
        let limit = Instant::now() + Duration::from_secs(grace);
        let kill_at = self.kill_at.get_or_insert_with(|| {
            process.send_terminate();
            limit
        });
        // A second deletion may shorten the period.
        *kill_at = limit.min(*kill_at);
        if Instant::now() >= *kill_at {
            process.kill();
        }
        false
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // The process that still runs prints its own.
        if thread::panicking() && !self.past_log.is_empty() {
            let (name, tail) = (&self.name, tail(&self.past_log));
            eprintln!("--- end of the log of past containers of {name} ---\n{tail}");
        }
    }
}

/// Whether a write took effect. One that lost a race did not, and the next poll shows why.
#[track_caller]
fn accepted(reply: &Reply) -> bool {
    match reply.status {
        200..300 => true,
        404 | 409 => false,
        403 if reply.text.contains("NamespaceTerminating") => false,
        _ => panic!("the API server refused the kubelet: {reply}"),
    }
}
