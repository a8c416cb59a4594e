//! The consumer protocol's subscriptions and assignments, which travel as bytes in a group's requests.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use crate::TopicPartition;

pub(super) type Partitions = BTreeSet<TopicPartition>;

/// The first version in which a subscription has both its partitions and their generation.
const VERSION: i16 = 2;
const NULL: i32 = -1;

/// What a member tells the leader.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Wish {
    pub topics: BTreeSet<Arc<str>>,
    pub owned: Partitions,
    /// The one in which it got them.
    pub generation: i32,
}

impl Wish {
    /// The eager sticky strategy carries the `previous` assignment as user data.
    pub fn encode(&self, previous: Option<&Partitions>) -> Bytes {
        let mut out = Vec::new();
        out.put_i16(VERSION);
        out.put_i32(self.topics.len() as i32);
        self.topics
            .iter()
            .for_each(|topic| put_text(&mut out, topic));
        match previous {
            Some(previous) => {
                let mut data = Vec::new();
                put_partitions(&mut data, previous);
                data.put_i32(self.generation);
                out.put_i32(data.len() as i32);
                out.extend(data);
            }
            None => out.put_i32(NULL),
        }
        put_partitions(&mut out, &self.owned);
        out.put_i32(self.generation);
        out.into()
    }

    /// Later versions only append fields. With `is_sticky`, the previous assignment counts as owned.
    pub fn decode(mut bytes: &[u8], is_sticky: bool) -> Option<Self> {
        let input = &mut bytes;
        let version = input.try_get_i16().ok()?;
        let topics = (0..input.try_get_i32().ok()?)
            .map(|_| text(input))
            .collect::<Option<_>>()?;
        let user_data = input.try_get_i32().ok()?.max(0) as usize;
        let (mut data, rest) = input.split_at_checked(user_data)?;
        if is_sticky {
            let owned = partitions(&mut data).unwrap_or_default();
            return Some(Self {
                topics,
                owned,
                generation: data.try_get_i32().unwrap_or(-1),
            });
        }
        *input = rest;
        Some(Self {
            topics,
            owned: if version >= 1 {
                partitions(input)?
            } else {
                Partitions::new()
            },
            generation: if version >= 2 {
                input.try_get_i32().ok()?
            } else {
                -1
            },
        })
    }
}

pub(super) fn encode_assignment(partitions: &Partitions) -> Bytes {
    let mut out = Vec::new();
    out.put_i16(VERSION);
    put_partitions(&mut out, partitions);
    out.put_i32(NULL);
    out.into()
}

/// A member that the leader left out gets no bytes.
pub(super) fn decode_assignment(bytes: &[u8]) -> Option<Partitions> {
    match bytes {
        [] => Some(Partitions::new()),
        _ => partitions(&mut bytes.get(2..)?),
    }
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    out.put_i16(text.len() as i16);
    out.put_slice(text.as_bytes());
}

fn put_partitions(out: &mut Vec<u8>, partitions: &Partitions) {
    let all = Vec::from_iter(partitions);
    let topics = || all.chunk_by(|a, b| a.topic == b.topic);
    out.put_i32(topics().count() as i32);
    for run in topics() {
        put_text(out, &run[0].topic);
        out.put_i32(run.len() as i32);
        run.iter().for_each(|own| out.put_i32(own.partition));
    }
}

fn text(input: &mut &[u8]) -> Option<Arc<str>> {
    let size = input.try_get_i16().ok()?.try_into().ok()?;
    let (text, rest) = input.split_at_checked(size)?;
    *input = rest;
    std::str::from_utf8(text).ok().map(Arc::from)
}

/// Allocates nothing for a count, which another member has written.
fn partitions(input: &mut &[u8]) -> Option<Partitions> {
    let mut all = Partitions::new();
    for _ in 0..input.try_get_i32().ok()? {
        let topic = text(input)?;
        for _ in 0..input.try_get_i32().ok()? {
            let (topic, partition) = (topic.clone(), input.try_get_i32().ok()?);
            all.insert(TopicPartition { topic, partition });
        }
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
    use kafka_protocol::protocol::Decodable;

    use super::*;

    #[test]
    fn the_bytes_are_kafkas_and_a_cut_message_is_refused() {
        let partition = |topic: &str, partition| TopicPartition {
            topic: topic.into(),
            partition,
        };
        let wish = Wish {
            topics: ["a".into(), "b".into()].into(),
            owned: [partition("a", 0), partition("a", 2), partition("b", 1)].into(),
            generation: 7,
        };
        let sticky = Wish {
            owned: Partitions::new(),
            ..wish.clone()
        }
        .encode(Some(&wish.owned));
        assert_eq!(Wish::decode(&sticky, true).as_ref(), Some(&wish));
        let bytes = wish.encode(None);
        let theirs = ConsumerProtocolSubscription::decode(&mut bytes.slice(2..), VERSION).unwrap();
        assert_eq!((theirs.topics.len(), theirs.generation_id), (2, 7));
        assert_eq!(theirs.owned_partitions[0].partitions, [0, 2]);
        assert_eq!(Wish::decode(&bytes, false).as_ref(), Some(&wish));
        assert!((0..bytes.len()).all(|size| Wish::decode(&bytes[..size], false).is_none()));

        let bytes = encode_assignment(&wish.owned);
        let theirs = ConsumerProtocolAssignment::decode(&mut bytes.slice(2..), VERSION).unwrap();
        assert_eq!(theirs.assigned_partitions[1].partitions, [1]);
        assert_eq!(decode_assignment(&bytes), Some(wish.owned));
    }

    #[test]
    fn fuzz_consumer_group_metadata() {
        let topic: Arc<str> = "orders".into();
        let wish = Wish {
            topics: [topic.clone()].into(),
            owned: [TopicPartition {
                topic,
                partition: 1,
            }]
            .into(),
            generation: 7,
        };
        let samples = [
            wish.encode(None),
            wish.encode(Some(&wish.owned)),
            encode_assignment(&wish.owned),
        ];
        klamm_fuzz::fuzz(&samples, |input| {
            let wishes = [false, true].map(|is_sticky| Wish::decode(input, is_sticky));
            (decode_assignment(input).is_some() || wishes != [None, None]).then_some(())
        });
    }
}
