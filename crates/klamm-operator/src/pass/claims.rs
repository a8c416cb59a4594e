//! Keeps two resources from sharing a group or an internal topic on one cluster. Nothing here does I/O.
//!
//! A resource that runs has its claim in its status. That one keeps it. Of two that run, the one that came first wins, and of two
//! that do not, the older.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::Deserialize;

use crate::api::Object;
use crate::model::{Remark, Workers};
use crate::resource::{Claim, Kind};

pub struct Claimant {
    /// Orders by age. Creation times have whole seconds.
    rank: (Option<Timestamp>, String, String, Kind),
    /// `None` if its spec is invalid or asks for no worker.
    wanted: Option<Claim>,
    held: Option<Claim>,
}

/// Why a resource may not have what it wants.
#[derive(Debug)]
pub struct Refusal {
    pub cause: Remark,
    /// Whether its workers are already there, and must go.
    pub evicts: bool,
}

impl Claimant {
    pub fn new(kind: Kind, object: &Object) -> Self {
        let held = Claim::deserialize(&object.data["status"]["storage"]).ok();
        let workers = Workers::parse(kind, &object.data["spec"]).ok();
        let mut wanted = workers
            .filter(|own| own.pods.replicas > 0)
            .map(|own| own.claim());
        if let Some((wanted, held)) = wanted.as_mut().zip(held.as_ref())
            && wanted.bootstrap_servers == held.bootstrap_servers
        {
            wanted.cluster_id = held.cluster_id.clone();
            wanted.since = held.since.clone().filter(|_| is_same_state(wanted, held));
        }
        let created = object.creation_timestamp().map(|time| time.0);
        Self {
            rank: (
                created,
                object.namespace().unwrap_or_default(),
                object.name_any(),
                kind,
            ),
            wanted,
            held,
        }
    }

    pub fn wanted(&self) -> Option<&Claim> {
        self.wanted.as_ref()
    }

    fn seniority(&self) -> impl Ord {
        (
            self.held.as_ref().and_then(|own| own.since.as_ref()),
            &self.rank,
        )
    }

    /// Looks for a rival that goes first. `all` may include this one.
    pub fn judge(&self, all: &[Self]) -> Result<(), Refusal> {
        for rival in all.iter().filter(|own| own.rank != self.rank) {
            let clash = |own: &Option<Claim>, theirs: &Option<Claim>| {
                shared(
                    (&self.rank.1, own.as_ref()?),
                    (&rival.rank.1, theirs.as_ref()?),
                )
            };
            let is_older = rival.rank < self.rank;
            let is_inside = clash(&self.held, &rival.held).is_some();
            let refused = match clash(&self.wanted, &rival.held) {
                Some(what) => {
                    Some(what).filter(|_| !is_inside || rival.seniority() < self.seniority())
                }
                None => {
                    let holds = clash(&self.held, &rival.wanted).is_some();
                    clash(&self.wanted, &rival.wanted).filter(|_| is_older && !holds)
                }
            };
            if let Some(what) = refused {
                let (_, namespace, name, kind) = &rival.rank;
                let message = format!(
                    "{} {namespace}/{name} has {what} on the same cluster; give this resource its own group and topics",
                    kind.name()
                );
                return Err(Refusal {
                    cause: Remark::new("Conflict", message),
                    evicts: is_inside,
                });
            }
        }
        Ok(())
    }
}

/// Whether workers under these two claims may run side by side.
pub fn is_same_state(one: &Claim, other: &Claim) -> bool {
    (&one.group_id, &one.topics) == (&other.group_id, &other.topics)
}

/// What two claims, each from its namespace, have in common.
fn shared((here, one): (&str, &Claim), (there, other): (&str, &Claim)) -> Option<String> {
    let is_same_cluster = match one.cluster_id.as_ref().zip(other.cluster_id.as_ref()) {
        Some((one, other)) => one == other,
        None => !brokers(here, one).is_disjoint(&brokers(there, other)),
    };
    let topic = one.topics.iter().find(|own| other.topics.contains(own));
    let group = (one.group_id == other.group_id).then(|| format!("the group {}", one.group_id));
    group
        .or(topic.map(|own| format!("the topic {own}")))
        .filter(|_| is_same_cluster)
}

/// A Service counts as one cluster under each of its names and on each port.
fn brokers(namespace: &str, claim: &Claim) -> BTreeSet<String> {
    let all = claim.bootstrap_servers.split(',').map(|address| {
        let address = address.trim().to_lowercase();
        let host = address.rsplit_once(':').map_or(&*address, |(host, _)| host);
        match Vec::from_iter(host.split('.'))[..] {
            [service] if service != "localhost" && !service.starts_with('[') => {
                format!("{service}.{namespace}")
            }
            [service, namespace] | [service, namespace, "svc", ..] => {
                format!("{service}.{namespace}")
            }
            _ => address.clone(),
        }
    });
    all.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(servers: &str, group: &str, topic: &str) -> Option<Claim> {
        Some(Claim {
            bootstrap_servers: servers.into(),
            cluster_id: None,
            since: None,
            group_id: group.into(),
            topics: vec![topic.into()],
        })
    }

    /// For the older and the newer of two: whether it is refused, and then whether it is evicted.
    fn outcome(pair: [(Option<Claim>, Option<Claim>); 2]) -> [Option<bool>; 2] {
        let mut names = ["old", "young"].into_iter();
        let all = pair.map(|(wanted, held)| Claimant {
            rank: (
                None,
                "ns".into(),
                names.next().unwrap().into(),
                Kind::Mirror,
            ),
            wanted,
            held,
        });
        all.each_ref()
            .map(|own| own.judge(&all).err().map(|refusal| refusal.evicts))
    }

    #[test]
    fn the_holder_wins_and_between_equals_the_older() {
        let (a, b) = (|| claim("k:1", "g", "t"), || claim("k:1", "h", "u"));
        assert_eq!(outcome([(a(), None), (a(), None)]), [None, Some(false)]);
        assert_eq!(outcome([(a(), a()), (a(), b())]), [None, Some(false)]);
        assert_eq!(outcome([(a(), b()), (a(), a())]), [Some(false), None]);
        assert_eq!(outcome([(a(), a()), (a(), a())]), [None, Some(true)]);
        assert_eq!(outcome([(a(), a()), (b(), a())]), [None, None]);
        assert_eq!(outcome([(None, None), (a(), None)]), [None, None]);
        let since = |time: &str| {
            a().map(|own| Claim {
                since: Some(time.into()),
                ..own
            })
        };
        assert_eq!(
            outcome([(a(), since("2")), (a(), since("1"))]),
            [Some(true), None]
        );
    }

    #[test]
    fn a_cluster_is_known_by_its_id_or_else_by_its_addresses() {
        let meet = |one, other| {
            shared(
                ("a", &claim(one, "g", "t")?),
                ("b", &claim(other, "h", "t")?),
            )
        };
        assert_eq!(
            meet("kafka:9092", "x:1, Kafka.a.svc.cluster.local:9093").unwrap(),
            "the topic t"
        );
        assert!(meet("kafka:9092", "kafka.a:9092").is_some());
        assert_eq!(meet("kafka:9092", "kafka:9092"), None);
        assert_eq!(meet("lb.example.com:1", "lb.example.com:2"), None);
        let known = |servers| Claim {
            cluster_id: Some("id".into()),
            ..claim(servers, "g", "t").unwrap()
        };
        assert_eq!(
            shared(("a", &known("x:1")), ("b", &known("y:1"))).unwrap(),
            "the group g"
        );
    }
}
