//! A stand-in for the scheduler and the kubelet, which runs Pods as local processes.

mod container;
mod launch;
mod rewrite;
mod sandbox;
mod status;
mod volumes;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{self, Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use self::sandbox::Sandbox;
use super::api::Api;
use super::{items, text};
use crate::wait::lock;
use crate::{Port, ScratchDir};

const POLL: Duration = Duration::from_millis(200);

/// Runs the one container of each Pod, if it has [the test image](crate::Kubernetes::IMAGE).
///
/// There are no namespaces and no DNS. Instead each Pod has a directory and a loopback address of
/// its own, and these are written into its arguments, its variables and the text of its ConfigMaps:
///
/// | What the Pod says | What the process sees |
/// |---|---|
/// | A `mountPath`, or a parent | The volume's local directory |
/// | `[::]` | The Pod's address |
/// | `<pod>.<subdomain>.<namespace>.svc`, of this Pod | The Pod's address |
///
/// Volumes are read when the container starts, and a mounted service account becomes
/// `KUBECONFIG`. Only the readiness probe is run, and more often than it asks for. Limits and
/// security contexts have no effect. A Pod that needs anything else fails the test.
pub struct Kubelet {
    node: Arc<Mutex<Node>>,
    /// The thread ends when the sender is dropped.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

/// Keeps containers from starting until it is dropped.
#[must_use = "the hold ends when it is dropped"]
pub struct Hold(Arc<Mutex<Node>>);

struct Node {
    /// By namespace and name. One outlives its Pod, to serve the next of that name.
    sandboxes: BTreeMap<(String, String), Sandbox>,
    holds: usize,
    /// Its number is part of every Pod's address, which no other node can therefore have.
    claim: Port,
    dir: ScratchDir,
}

impl Kubelet {
    pub(super) fn start(api: Api, entrypoint: &Path) -> Self {
        let entrypoint = path::absolute(entrypoint).expect("cannot locate the binary");
        let node = Arc::new(Mutex::new(Node {
            sandboxes: BTreeMap::new(),
            holds: 0,
            claim: Port::claim(),
            dir: ScratchDir::new("pods"),
        }));
        let (stop, stopped) = mpsc::channel();
        let shared = Arc::clone(&node);
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                lock(&shared).sync(&api, &entrypoint);
            }
        });
        Self {
            node,
            thread: Some((stop, thread)),
        }
    }

    /// What the containers of all Pods of this name have written so far, oldest first.
    #[track_caller]
    pub fn log(&self, namespace: &str, pod: &str) -> String {
        self.assert_running();
        let node = lock(&self.node);
        node.find(namespace, pod)
            .map(Sandbox::log)
            .unwrap_or_default()
    }

    /// Sends SIGKILL to the Pod's container, which must be running, and waits for its end.
    #[track_caller]
    pub fn kill(&self, namespace: &str, pod: &str) {
        self.assert_running();
        match lock(&self.node)
            .find(namespace, pod)
            .and_then(Sandbox::process)
        {
            Some(process) => process.kill(),
            None => panic!("no container runs in {namespace}/{pod}"),
        }
    }

    /// Starts and restarts no container until the result is dropped. Those that run go on.
    pub fn hold(&self) -> Hold {
        lock(&self.node).holds += 1;
        Hold(Arc::clone(&self.node))
    }

    #[track_caller]
    pub(super) fn assert_running(&self) {
        let ended = self.thread.as_ref().is_some_and(|(_, it)| it.is_finished());
        assert!(!ended, "the kubelet failed: see its panic above");
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        let failed = self.thread.take().is_some_and(|(stop, thread)| {
            drop(stop);
            thread.join().is_err()
        });
        // Taken out, since a hold may keep the node alive. In a panic, they print their logs.
        let _sandboxes = std::mem::take(&mut lock(&self.node).sandboxes);
        if failed && !thread::panicking() {
            panic!("the kubelet failed: see its panic above");
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        lock(&self.0).holds -= 1;
    }
}

impl Node {
    fn sync(&mut self, api: &Api, entrypoint: &Path) {
        let list = api.get("/api/v1/pods").expect("a list of Pods");
        let mut pods = BTreeMap::new();
        for pod in items(&list["items"]) {
            let [namespace, name] = ["namespace", "name"].map(|key| text(&pod["metadata"][key]));
            let key = (namespace.to_owned(), name.to_owned());
            if !self.sandboxes.contains_key(&key) {
                let root = self.root_of(namespace, name);
                let sandbox = Sandbox::new(format!("{namespace}/{name}"), self.next_ip(), root);
                self.sandboxes.insert(key.clone(), sandbox);
            }
            pods.insert(key, pod);
        }
        for (key, sandbox) in &mut self.sandboxes {
            match pods.get(key) {
                Some(pod) => sandbox.sync(api, pod, entrypoint, self.holds > 0),
                None => sandbox.clear(),
            }
        }
    }

    fn find(&self, namespace: &str, pod: &str) -> Option<&Sandbox> {
        self.sandboxes.get(&(namespace.to_owned(), pod.to_owned()))
    }

    fn root_of(&self, namespace: &str, pod: &str) -> PathBuf {
        self.dir.path().join(namespace).join(pod)
    }

    fn next_ip(&self) -> Ipv4Addr {
        let [high, low] = self.claim.address().port().to_be_bytes();
        let host = u8::try_from(self.sandboxes.len() + 1).expect("at most 255 names of Pods");
        Ipv4Addr::new(127, high, low, host)
    }
}
