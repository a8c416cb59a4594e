//! The `klamm mirror` processes, each with a link of its own to the target.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use klamm_testkit::{Cluster, Klamm, Proxy, lock};
use serde_json::Value;

use crate::flow::{Mode, properties};

pub struct Nodes {
    /// The last place is for a node that joins for a while.
    places: Vec<Mutex<Option<Klamm>>>,
    /// The source's address is part of the flow's configuration, so all nodes share this link.
    pub to_source: Proxy,
    pub to_target: Vec<Proxy>,
    binary: PathBuf,
    /// The lines of the file that a fault may change.
    edits: Mutex<String>,
    /// Gets the log of each process that has ended.
    log: Mutex<File>,
}

impl Nodes {
    pub fn start(
        count: usize,
        binary: &Path,
        (source, target): (&Cluster, &Cluster),
        log: File,
    ) -> Self {
        let nodes = Self {
            places: (0..=count).map(|_| Mutex::default()).collect(),
            to_source: source.proxy(),
            to_target: (0..count).map(|_| target.proxy()).collect(),
            binary: binary.into(),
            edits: Mutex::new("tasks.max=3\n".into()),
            log: Mutex::new(log),
        };
        (0..count).for_each(|node| nodes.launch(node));
        nodes
    }

    /// The number of those that stay.
    pub fn count(&self) -> usize {
        self.to_target.len()
    }

    pub fn edit(&self, lines: String) {
        *lock(&self.edits) = lines;
    }

    pub fn launch(&self, node: usize) {
        let target = self.to_target[node % self.count()].bootstrap();
        let file = properties(&self.to_source.bootstrap(), &target) + &lock(&self.edits);
        let klamm = Klamm::command(&self.binary).properties(file).start();
        // It listens for signals before it serves.
        klamm.address();
        *self.place(node) = Some(klamm);
    }

    pub fn with<T>(&self, node: usize, act: impl FnOnce(&Klamm) -> T) -> T {
        act(self.place(node).as_ref().expect("the node is not running"))
    }

    pub fn kill(&self, node: usize) {
        self.with(node, |klamm| klamm.kill());
        self.retire(node);
    }

    /// An exit code of 1 says that a cluster in trouble kept the last positions from being stored.
    pub fn stop(&self, node: usize) {
        let status = self.with(node, |klamm| klamm.terminate());
        self.retire(node);
        assert!(
            matches!(status.code(), Some(0 | 1)),
            "node {node} ended with {status}"
        );
    }

    /// The flows for which the node has partitions to copy.
    pub fn copying(&self, node: usize) -> Vec<Mode> {
        let status = self.with(node, Klamm::status);
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let connectors = list(&status["workers"]).into_iter();
        let connectors = connectors.flat_map(|own| list(&own["connectors"]));
        let tasks = connectors.flat_map(|own| list(&own["tasks"]));
        let routes = Value::from_iter(tasks.flat_map(|own| list(&own["routes"]))).to_string();
        let copies = |mode: &Mode| {
            crate::traffic::Topic::ALL
                .iter()
                .any(|own| routes.contains(&mode.copy_of(*own)))
        };
        Mode::ALL.into_iter().filter(copies).collect()
    }

    pub fn assert_running(&self) {
        (0..self.count()).for_each(|node| self.with(node, |klamm| klamm.assert_running()));
    }

    /// Adds a line between the nodes' logs.
    pub fn note(&self, line: &str) {
        writeln!(lock(&self.log), "{line}").expect("cannot write the log");
    }

    fn place(&self, node: usize) -> MutexGuard<'_, Option<Klamm>> {
        lock(&self.places[node])
    }

    fn retire(&self, node: usize) {
        let log = self.place(node).take().map(|own| own.log());
        self.review(&format!("node {node}"), &log.unwrap_or_default());
    }

    /// Keeps the log of a process that has ended, and fails if it panicked.
    pub fn review(&self, name: &str, log: &str) {
        self.note(&format!("The log of {name}:\n{log}"));
        let panic = log.lines().find(|line| line.contains("panicked"));
        assert!(
            panic.is_none() || std::thread::panicking(),
            "{name}: {panic:?}"
        );
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        for node in 0..self.places.len() {
            if self.place(node).is_some() {
                self.retire(node);
            }
        }
    }
}
