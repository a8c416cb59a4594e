//! The usual requests to a worker.

use serde_json::{Value, json};

use super::Worker;
use crate::klamm::sum_series;
use crate::{PATIENCE, Reply, Request, wait_for};

impl Worker {
    /// Sends a request, and returns the reply whatever its status.
    #[track_caller]
    pub fn send(&self, request: &Request) -> Reply {
        request.clone().by(self.caller()).send(self.address())
    }

    /// Sends a request without a body.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str) -> Reply {
        self.send(&Request::new(method, path))
    }

    /// Sends a request with a JSON body.
    #[track_caller]
    pub fn call_with(&self, method: &str, path: &str, body: &Value) -> Reply {
        self.send(&Request::new(method, path).json(body))
    }

    /// Sends a GET request.
    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path)
    }

    /// Sends a request again for as long as a rebalance turns it away.
    #[track_caller]
    pub fn send_settled(&self, request: &Request) -> Reply {
        wait_for(&format!("a rebalance before {request}"), PATIENCE, || {
            let reply = self.send(request);
            let passing = ["rebalance", "Cannot complete request momentarily"];
            let turned_away = matches!(reply.status, 409 | 500)
                && passing.iter().any(|text| reply.text.contains(text));
            if turned_away { Err(reply) } else { Ok(reply) }
        })
    }

    /// Waits until `GET /health` gives 200.
    #[track_caller]
    pub fn wait_healthy(&self) {
        wait_for(&format!("{} to be healthy", self.id()), PATIENCE, || {
            self.assert_running();
            match Request::new("GET", "/health")
                .by(self.caller())
                .try_send(self.address())
            {
                Ok(reply) if reply.status == 200 => Ok(()),
                Ok(reply) => Err(reply.to_string()),
                Err(error) => Err(error.to_string()),
            }
        });
    }

    /// Creates a connector, and returns the reply's body.
    #[track_caller]
    pub fn create(&self, name: &str, config: &Value) -> Value {
        let body = json!({"name": name, "config": config});
        let reply = self.send_settled(&Request::new("POST", "/connectors").json(&body));
        reply.expect(201).json()
    }

    /// Waits until `path` gives 200 with a body that satisfies `accept`, and returns the body.
    #[track_caller]
    pub fn wait_for_json(
        &self,
        path: &str,
        what: &str,
        mut accept: impl FnMut(&Value) -> bool,
    ) -> Value {
        wait_for(what, PATIENCE, || match self.get(path) {
            reply if reply.status == 200 && accept(&reply.json()) => Ok(reply.json()),
            reply => Err(reply),
        })
    }

    /// Waits for a connector's status that satisfies `accept`, and returns it.
    #[track_caller]
    pub fn wait_for_status(
        &self,
        name: &str,
        what: &str,
        accept: impl FnMut(&Value) -> bool,
    ) -> Value {
        self.wait_for_json(&format!("/connectors/{name}/status"), what, accept)
    }

    /// Waits until a connector is in `state` and has exactly these task states, in order.
    #[track_caller]
    pub fn wait_for_states(&self, name: &str, state: &str, tasks: &[&str]) -> Value {
        let what = format!("{name} to be {state} with the tasks {tasks:?}");
        self.wait_for_status(name, &what, |status| {
            let seen = status["tasks"].as_array().into_iter().flatten();
            let seen = seen.map(|task| task["state"].as_str().unwrap_or(""));
            status["connector"]["state"] == state && seen.eq(tasks.iter().copied())
        })
    }

    /// Waits until a connector and exactly `tasks` tasks are running, and returns the status.
    #[track_caller]
    pub fn wait_running(&self, name: &str, tasks: usize) -> Value {
        self.wait_for_states(name, "RUNNING", &vec!["RUNNING"; tasks])
    }

    /// The sum of Klamm's series of this name that have all of `labels`, or 0 if there is none.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        sum_series(&self.get("/metrics").expect(200).text, name, labels)
    }
}
