//! Calls to a worker's REST API.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, Method};
use klamm_http::{HttpClient, segment};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::manifests::REST_PORT;
use crate::model::Remark;
use crate::yaml::items;

const PAGE: usize = 1000;
/// The rows of a list that are read, at most.
const MOST_ROWS: usize = 50 * PAGE;

/// One worker, by its Pod's address. It forwards what another must answer.
pub struct Rest<'a> {
    client: &'a HttpClient,
    url: String,
}

/// A connector as the workers have it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Seen {
    #[serde(skip)]
    pub config: BTreeMap<String, String>,
    pub kind: Option<String>,
    /// Running, paused or stopped.
    pub wanted: String,
    #[serde(flatten)]
    pub instance: Unit,
    #[serde(skip)]
    pub tasks: Vec<Unit>,
}

/// A connector's instance or one of its tasks. The instance's health and lag are those of the whole.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Unit {
    pub id: Option<i64>,
    pub health: String,
    pub state: String,
    pub node: Option<String>,
    pub trace: Option<String>,
    pub problems: Vec<String>,
    pub held_partitions: u64,
    pub lag_records: Option<i64>,
    pub lag_seconds: Option<f64>,
    pub lag_complete: bool,
}

impl<'a> Rest<'a> {
    pub fn new(client: &'a HttpClient, ip: IpAddr) -> Self {
        let url = format!("http://{}", SocketAddr::new(ip, REST_PORT));
        Self { client, url }
    }

    /// A request about one connector. `rest` follows its name.
    pub async fn about(
        &self,
        name: &str,
        method: Method,
        rest: &str,
        body: Option<&Value>,
    ) -> Result<Value, Remark> {
        let path = format!("/connectors/{}{rest}", segment(name));
        self.call(method, &path, body).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Remark> {
        shaped(&self.call(Method::GET, path, None).await?)
    }

    /// Any status but a success is an error, with the worker's own message.
    pub async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, Remark> {
        let body = body.map(Value::to_string).unwrap_or_default();
        let reply = self
            .client
            .call(&self.url, method, path, HeaderMap::new(), body.into())
            .await;
        let reply = reply.map_err(|error| Remark::new("WorkerError", error.to_string()))?;
        let json: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let reason = match reply.status().as_u16() {
            200..300 => return Ok(json),
            400 => "InvalidConnector",
            _ => "WorkerError",
        };
        let status = reply.status().to_string();
        let message = json["message"].as_str().unwrap_or(&status);
        let message = message
            .split("\nYou can also find")
            .next()
            .unwrap_or_default();
        Err(Remark::new(reason, message.replace('\n', " ")))
    }

    /// Every connector, by name.
    pub async fn connectors(&self) -> Result<BTreeMap<String, Seen>, Remark> {
        let infos: BTreeMap<String, Value> = self.get("/connectors?expand=info").await?;
        let mut all = BTreeMap::<String, Seen>::new();
        for row in self.rows("connectors?sort=name").await? {
            let name = row["name"].as_str().unwrap_or_default();
            if let Some(info) = infos.get(name) {
                let config = shaped(&info["info"]["config"])?;
                all.insert(
                    name.into(),
                    Seen {
                        config,
                        ..shaped(&row)?
                    },
                );
            }
        }
        for row in self.rows("tasks?sort=name").await? {
            if let Some(seen) = row["connector"].as_str().and_then(|name| all.get_mut(name)) {
                seen.tasks.push(shaped(&row)?);
            }
        }
        Ok(all)
    }

    /// Why the first held partition of a connector is held.
    pub async fn first_hold(&self, name: &str) -> Option<String> {
        let path = format!(
            "/klamm/v1/topics?connector={}&troubled=true&sort=name",
            segment(name)
        );
        let page: Value = self.get(&path).await.ok()?;
        items(&page["items"]).find_map(|own| {
            Some(format!(
                "{}: {}",
                own["name"].as_str()?,
                own["held"].as_str()?
            ))
        })
    }

    async fn rows(&self, list: &str) -> Result<Vec<Value>, Remark> {
        let mut rows = Vec::new();
        for offset in (0..MOST_ROWS).step_by(PAGE) {
            let page: Value = self
                .get(&format!("/klamm/v1/{list}&limit={PAGE}&offset={offset}"))
                .await?;
            rows.extend(items(&page["items"]).cloned());
            if rows.len() < offset + PAGE {
                break;
            }
        }
        Ok(rows)
    }
}

fn shaped<T: DeserializeOwned>(json: &Value) -> Result<T, Remark> {
    T::deserialize(json)
        .map_err(|_| Remark::new("WorkerError", "a worker's reply has an unknown shape"))
}
