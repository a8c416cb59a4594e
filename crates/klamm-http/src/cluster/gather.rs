//! Collecting what the nodes say of themselves: on a mirror from its topics, and on a worker by asking the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, StatusCode};
use futures_util::future::join_all;
use klamm_runtime::control::Listing;
use klamm_runtime::summary::{FORGOTTEN_MS, STALE_MS, Summary};
use klamm_runtime::{Control, Phase, now_ms};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::rows::{Mode, NodeState};
use crate::HttpClient;

const PATIENCE: Duration = Duration::from_secs(2);
/// Requests within this time share one round of questions.
const REUSE: Duration = Duration::from_secs(1);
const MOST_ASKED: usize = 256;

/// What is known of one node, as a member of one group.
#[derive(Clone)]
pub struct Member {
    pub state: NodeState,
    /// The last one, however old.
    pub summary: Option<Arc<Summary>>,
    /// Why there is no current one.
    pub cause: Option<String>,
}

pub type Members = BTreeMap<String, Member>;

/// One group of workers: a flow of a mirror, or a Connect cluster.
pub struct Crew {
    pub name: String,
    pub is_essential: bool,
    pub listings: Vec<Listing>,
    /// By id, this node included.
    pub members: Members,
    pub problems: Vec<String>,
}

pub struct Gathered {
    pub mode: Mode,
    pub node: String,
    pub now_ms: i64,
    pub crews: Vec<Crew>,
}

pub enum Sources {
    Mirror(Arc<[Control]>),
    /// With the last answers, and when they were complete.
    Worker(Control, HttpClient, Mutex<(Members, Option<Instant>)>),
}

impl Sources {
    pub fn worker(control: Control, client: HttpClient) -> Self {
        Self::Worker(control, client, Mutex::default())
    }

    /// The other workers of a Connect cluster. They are asked with the credentials of the request.
    pub async fn ask_others(&self, request: &HeaderMap) -> Members {
        let Self::Worker(control, client, answers) = self else {
            return Members::new();
        };
        let (earlier, at) = &mut *answers.lock().await;
        if at.is_none_or(|at| at.elapsed() > REUSE) {
            *earlier = ask_all(control, client, request, earlier).await;
            *at = Some(Instant::now());
        }
        earlier.clone()
    }

    /// `others` is what [`ask_others`](Self::ask_others) gave.
    pub fn gather(&self, others: Members) -> Gathered {
        let now_ms = now_ms();
        let (mode, crews) = match self {
            Self::Mirror(flows) => {
                let crews = flows.iter().map(|flow| crew(flow, heard(flow, now_ms)));
                (Mode::Mirror, Vec::from_iter(crews))
            }
            Self::Worker(control, ..) => (Mode::Worker, vec![crew(control, others)]),
        };
        let first = match self {
            Self::Mirror(flows) => &flows[0],
            Self::Worker(control, ..) => control,
        };
        Gathered {
            mode,
            node: first.id().into(),
            now_ms,
            crews,
        }
    }
}

/// The nodes that the status topic gives work to.
fn owners(listings: &[Listing]) -> impl Iterator<Item = &String> {
    let all = listings
        .iter()
        .flat_map(|own| own.tasks.iter().chain([&own.instance]));
    let held = all.flatten().filter(|own| own.state != Phase::Unassigned);
    held.map(|status| &status.worker_id)
}

/// The id of the worker at `url`. A mirror's URLs are its ids.
fn id_at(url: &str) -> String {
    let address = url.split_once("://").map_or(url, |(_, address)| address);
    address.trim_end_matches('/').into()
}

fn live(summary: Summary) -> Member {
    Member {
        state: NodeState::Live,
        summary: Some(Arc::new(summary)),
        cause: None,
    }
}

fn crew(control: &Control, mut members: Members) -> Crew {
    let (listings, own) = (control.listings(), control.summary());
    let mut expected = BTreeSet::from_iter(owners(&listings).cloned());
    expected.extend(own.peers.iter().map(|url| id_at(url)));
    members.retain(|id, member| {
        let age = (member.summary.as_ref()).map(|last| own.at_ms - last.at_ms);
        expected.contains(id) || age.is_none_or(|age| age < FORGOTTEN_MS as i64)
    });
    for id in expected {
        members.entry(id).or_insert_with(|| Member {
            // A pair that only writes heartbeats has no summary topic.
            state: match control.is_essential() {
                true => NodeState::Missing,
                false => NodeState::StatusOnly,
            },
            summary: None,
            cause: Some("no summary has come from it".into()),
        });
    }
    members.insert(own.node.clone(), live(own));
    Crew {
        name: control.name().into(),
        is_essential: control.is_essential(),
        listings,
        members,
        problems: Vec::from_iter(control.summary_trouble()),
    }
}

fn heard(flow: &Control, now_ms: i64) -> Members {
    let members = flow.other_summaries().into_iter().map(|summary| {
        let is_stale = now_ms.saturating_sub(summary.at_ms) > STALE_MS as i64;
        let (id, mut member) = (summary.node.clone(), live(summary));
        if is_stale {
            member.state = NodeState::Stale;
            member.cause = Some("its summaries have stopped".into());
        }
        (id, member)
    });
    members.collect()
}

async fn ask_all(
    control: &Control,
    client: &HttpClient,
    request: &HeaderMap,
    earlier: &Members,
) -> Members {
    let credentials = request.get(AUTHORIZATION).cloned();
    let headers = HeaderMap::from_iter(credentials.map(|value| (AUTHORIZATION, value)));
    // The status topic has no scheme, so this worker's own is the best guess.
    let scheme = control.url().split("://").next().unwrap_or_default();
    let listings = control.listings();
    let mut urls = Vec::from_iter(owners(&listings).map(|id| format!("{scheme}://{id}/")));
    urls.extend(control.peers());
    let mut members = Members::new();
    // The second turn reaches the workers without work, which only the leader knows.
    for _ in 0..2 {
        let mut wanted = BTreeMap::from_iter(urls.drain(..).map(|url| (id_at(&url), url)));
        wanted.retain(|id, _| id != control.id() && !members.contains_key(id));
        let asked = Vec::from_iter(wanted.into_iter().take(MOST_ASKED).map(|(id, url)| {
            let (last, headers) = (
                earlier.get(&id).and_then(|own| own.summary.clone()),
                headers.clone(),
            );
            async move { (id, ask(client, &url, headers, last).await) }
        }));
        for (id, member) in join_all(asked).await {
            let current = member
                .summary
                .iter()
                .filter(|_| member.state == NodeState::Live);
            urls.extend(current.flat_map(|summary| summary.peers.clone()));
            members.insert(id, member);
        }
    }
    members
}

async fn ask(
    client: &HttpClient,
    url: &str,
    headers: HeaderMap,
    last: Option<Arc<Summary>>,
) -> Member {
    let call = client.call(url, Method::GET, "/klamm/v1/summary", headers, Bytes::new());
    let cause = match timeout(PATIENCE, call).await {
        Ok(Ok(reply)) if reply.status() == StatusCode::NOT_FOUND => {
            return Member {
                state: NodeState::StatusOnly,
                summary: None,
                cause: Some("it is not Klamm, so only its states are known".into()),
            };
        }
        Ok(Ok(reply)) if reply.status().is_success() => {
            match serde_json::from_slice(reply.body()) {
                // By this worker's clock.
                Ok(summary) => {
                    return live(Summary {
                        at_ms: now_ms(),
                        ..summary
                    });
                }
                Err(error) => format!("its summary cannot be read: {error}"),
            }
        }
        Ok(Ok(reply)) => format!("it answered {}", reply.status()),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("it did not answer within {} s", PATIENCE.as_secs()),
    };
    Member {
        state: last
            .as_ref()
            .map_or(NodeState::Missing, |_| NodeState::Stale),
        summary: last,
        cause: Some(cause),
    }
}
