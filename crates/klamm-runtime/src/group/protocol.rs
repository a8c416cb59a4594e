//! The bytes that members exchange through the coordinator. No I/O.
//!
//! Klamm appends a few bytes of its own, which Java does not read. They tell its members from Java's.

use std::collections::BTreeSet;

use bytes::{Buf, BufMut, Bytes};

use crate::Work;

const MARK: &[u8] = b"klamm\x01";

/// The protocols that members can offer. The coordinator picks one that all of them have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    /// Everything stops for each rebalance.
    Eager,
    Compatible,
    /// With signed requests between workers.
    Sessioned,
    /// No Java node offers this, so none can share the group.
    Mirror,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Eager => "default",
            Self::Compatible => "compatible",
            Self::Sessioned => "sessioned",
            Self::Mirror => "klamm-mirror",
        }
    }

    fn version(self) -> i16 {
        match self {
            Self::Eager => 0,
            Self::Compatible | Self::Mirror => 1,
            Self::Sessioned => 2,
        }
    }
}

/// What a member says when it joins.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Metadata {
    pub url: String,
    pub config_offset: i64,
    /// Its last assignment, with all that it holds as `assigned`.
    pub allocation: Option<Assignment>,
    pub is_klamm: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Assignment {
    /// The leader is behind a member in the config topic.
    pub mismatch: bool,
    pub leader_id: String,
    pub leader_url: String,
    pub config_offset: i64,
    pub assigned: BTreeSet<Work>,
    pub revoked: BTreeSet<Work>,
    pub delay_ms: i32,
    /// Only from a Klamm leader.
    pub extra: Option<Extra>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Extra {
    pub barrier: i64,
    pub has_java: bool,
}

impl Metadata {
    pub fn encode(&self, protocol: Protocol) -> Bytes {
        let mut out = Vec::new();
        out.put_i16(protocol.version());
        put_text(&mut out, &self.url);
        out.put_i64(self.config_offset);
        match self
            .allocation
            .as_ref()
            .filter(|_| protocol != Protocol::Eager)
        {
            Some(allocation) => {
                let bytes = allocation.encode(protocol);
                out.put_i32(bytes.len() as i32);
                out.put(bytes);
            }
            None if protocol == Protocol::Eager && !self.is_klamm => {}
            None => out.put_i32(-1),
        }
        out.put(if self.is_klamm { MARK } else { b"" });
        out.into()
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        bytes.try_get_i16().ok()?;
        let (url, config_offset) = (text(&mut bytes)?, bytes.try_get_i64().ok()?);
        let allocation = match bytes
            .try_get_i32()
            .ok()
            .and_then(|size| usize::try_from(size).ok())
        {
            Some(size) => Some(Assignment::decode(bytes.split_off(..size)?)?),
            None => None,
        };
        Some(Self {
            url,
            config_offset,
            allocation,
            is_klamm: bytes.starts_with(MARK),
        })
    }
}

impl Assignment {
    pub fn encode(&self, protocol: Protocol) -> Bytes {
        let mut out = Vec::new();
        out.put_i16(protocol.version());
        out.put_i16(self.mismatch.into());
        put_text(&mut out, &self.leader_id);
        put_text(&mut out, &self.leader_url);
        out.put_i64(self.config_offset);
        put_work(&mut out, &self.assigned);
        put_work(&mut out, &self.revoked);
        out.put_i32(self.delay_ms);
        if let Some(extra) = self.extra {
            out.put(MARK);
            out.put_i64(extra.barrier);
            out.put_u8(extra.has_java.into());
        }
        out.into()
    }

    /// The eager protocol's assignments may end after `assigned`.
    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        bytes.try_get_i16().ok()?;
        let mut assignment = Self {
            mismatch: bytes.try_get_i16().ok()? != 0,
            leader_id: text(&mut bytes)?,
            leader_url: text(&mut bytes)?,
            config_offset: bytes.try_get_i64().ok()?,
            assigned: work(&mut bytes)?,
            ..Self::default()
        };
        if bytes.has_remaining() {
            (assignment.revoked, assignment.delay_ms) =
                (work(&mut bytes)?, bytes.try_get_i32().ok()?);
        }
        if let Some(mut rest) = bytes.strip_prefix(MARK) {
            assignment.extra = Some(Extra {
                barrier: rest.try_get_i64().ok()?,
                has_java: rest.try_get_u8().ok()? != 0,
            });
        }
        Some(assignment)
    }
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    out.put_i16(text.len() as i16);
    out.put(text.as_bytes());
}

fn put_work(out: &mut Vec<u8>, work: &BTreeSet<Work>) {
    let work = Vec::from_iter(work);
    let groups = Vec::from_iter(work.chunk_by(|a, b| a.connector == b.connector));
    out.put_i32(groups.len() as i32);
    for group in groups {
        put_text(out, &group[0].connector);
        out.put_i32(group.len() as i32);
        group
            .iter()
            .for_each(|work| out.put_i32(work.task.map_or(-1, |id| id as i32)));
    }
}

fn text(bytes: &mut &[u8]) -> Option<String> {
    let size = bytes.try_get_i16().ok()?.max(0) as usize;
    String::from_utf8(bytes.split_off(..size)?.to_vec()).ok()
}

fn work(bytes: &mut &[u8]) -> Option<BTreeSet<Work>> {
    let mut all = BTreeSet::new();
    for _ in 0..bytes.try_get_i32().ok()? {
        let instance = Work::instance(text(bytes)?);
        for _ in 0..bytes.try_get_i32().ok()? {
            all.insert(Work {
                task: bytes.try_get_i32().ok()?.try_into().ok(),
                ..instance.clone()
            });
        }
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hex(bytes: &[u8]) -> String {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn assignment() -> Assignment {
        Assignment {
            leader_id: "m".into(),
            leader_url: "http://h:1/".into(),
            config_offset: 5,
            assigned: [Work::instance("c"), Work::task("c", 0)].into(),
            ..Assignment::default()
        }
    }

    #[test]
    fn the_bytes_are_javas() {
        let metadata = Metadata {
            url: "http://h:1/".into(),
            config_offset: 5,
            ..Metadata::default()
        };
        let expected = "0002 000b687474703a2f2f683a312f 0000000000000005 ffffffff";
        assert_eq!(
            hex(&metadata.encode(Protocol::Sessioned)),
            expected.replace(' ', "")
        );
        let expected = "0002 0000 00016d 000b687474703a2f2f683a312f 0000000000000005 \
                        00000001 000163 00000002 ffffffff 00000000 00000000 00000000";
        assert_eq!(
            hex(&assignment().encode(Protocol::Sessioned)),
            expected.replace(' ', "")
        );
    }

    #[test]
    fn klamms_additions_come_back_and_a_cut_message_does_not_panic() {
        let allocation = Assignment {
            extra: Some(Extra {
                barrier: 3,
                has_java: true,
            }),
            ..assignment()
        };
        let metadata = Metadata {
            allocation: Some(allocation),
            is_klamm: true,
            ..Metadata::default()
        };
        let bytes = metadata.encode(Protocol::Compatible);
        let stored = klamm_fuzz::unhex(include_str!("../../../../fixtures/group-member-1.hex"));
        assert_eq!(bytes, stored);
        assert_eq!(Metadata::decode(&stored), Some(metadata.clone()));
        assert!(
            (0..bytes.len()).all(|end| Metadata::decode(&bytes[..end]) != Some(metadata.clone()))
        );
    }

    #[test]
    fn fuzz_worker_group_metadata() {
        let extra = Some(Extra {
            barrier: 3,
            has_java: false,
        });
        let metadata = Metadata {
            allocation: Some(Assignment {
                extra,
                ..assignment()
            }),
            is_klamm: true,
            ..Metadata::default()
        };
        let samples = [Protocol::Eager, Protocol::Sessioned].map(|own| metadata.encode(own));
        klamm_fuzz::fuzz(&samples, |input| {
            let found = Metadata::decode(input)?;
            let again = Metadata::decode(&found.encode(Protocol::Sessioned));
            assert_eq!(again, Some(found));
            Some(())
        });
    }
}
