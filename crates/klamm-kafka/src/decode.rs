//! Decodes a reply without trusting the counts in it.
//!
//! The message crate reserves memory for as many entries as an array declares, and a failed allocation ends the process.
//! Only that crate knows which numbers are counts. So it is given a small stand-in for each number that would be a
//! dangerous count, and what it asks for next shows what the number was.

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};
use kafka_protocol::protocol::{Decodable, HeaderVersion};

/// The longest array that is accepted.
const MOST_ENTRIES: usize = 1 << 20;
/// Room for so many entries costs little, however short the reply.
const HARMLESS: usize = 1 << 14;
/// As a varint, it declares one entry or one byte.
const ONE: u8 = 2;

pub(crate) fn decode<R: Decodable + HeaderVersion>(body: Bytes, version: i16) -> Result<R, String> {
    // ApiVersions alone keeps the old header in its flexible versions, and is asked only in version 0.
    let counts = match R::header_version(version) {
        0 => Counts::Integers,
        _ => Counts::Varints,
    };
    let mut input = Wary::new(body.clone(), counts);
    let decoded = R::decode(&mut input, version).map_err(|error| match input.doubted {
        Some(number) => format!(
            "a reply is damaged, or declares {number} entries where at most {MOST_ENTRIES} are accepted"
        ),
        None => error.to_string(),
    })?;
    if input.doubted.is_none() {
        return Ok(decoded);
    }
    // The stand-ins were for plain integers, which the result must have.
    drop(decoded);
    R::decode(&mut Wary::new(body, Counts::Checked), version).map_err(|error| error.to_string())
}

/// How counts and lengths are written.
#[derive(Clone, Copy, PartialEq)]
enum Counts {
    /// From the flexible versions on. No other field is a varint, but for small tags.
    Varints,
    /// Like any other 32-bit field.
    Integers,
    Checked,
}

struct Wary {
    bytes: Bytes,
    counts: Counts,
    /// By how much the number that was just read exceeds its stand-in.
    excess: usize,
    /// The last number that got a stand-in and has not turned out to be a length.
    doubted: Option<usize>,
    /// What `doubted` was before that number.
    earlier: Option<usize>,
    /// No array that has a stand-in for its count can be read to its end with so few reads.
    reads_left: usize,
}

impl Wary {
    fn new(bytes: Bytes, counts: Counts) -> Self {
        Self {
            bytes,
            counts,
            excess: 0,
            doubted: None,
            earlier: None,
            reads_left: usize::MAX,
        }
    }

    fn is_dangerous(&self, count: usize) -> bool {
        count > HARMLESS && count > self.bytes.len().min(MOST_ENTRIES)
    }

    fn doubt(&mut self, number: usize, stand_in: usize) {
        (self.excess, self.earlier) = (number - stand_in, self.doubted.replace(number));
    }
}

impl Buf for Wary {
    fn remaining(&self) -> usize {
        // Only bytes may follow a varint's stand-in.
        let is_count = self.counts == Counts::Varints && self.excess > 0;
        match is_count || self.reads_left == 0 {
            true => 0,
            false => self.bytes.len(),
        }
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes[..self.remaining()]
    }

    fn advance(&mut self, count: usize) {
        (self.excess, self.reads_left) = (0, self.reads_left.saturating_sub(1));
        self.bytes.advance(count);
    }

    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let first = { self.chunk() }.try_get_u8()?;
        if first >= 0x80 && self.counts == Counts::Varints {
            let size = 1 + self
                .bytes
                .iter()
                .take(4)
                .take_while(|own| **own >= 0x80)
                .count();
            let digits = self.bytes.get(..size).unwrap_or_default().iter().rev();
            let number = digits.fold(0_u32, |sum, own| sum << 7 | u32::from(own & 0x7f)) as usize;
            if self.is_dangerous(number) {
                self.advance(size);
                self.doubt(number, ONE.into());
                return Ok(ONE);
            }
        }
        self.advance(1);
        Ok(first)
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let number = { self.chunk() }.try_get_i32()?;
        self.advance(4);
        let count = number.max(0) as usize;
        if self.counts != Counts::Integers || !self.is_dangerous(count) {
            return Ok(number);
        }
        let stand_in = self.bytes.len().min(MOST_ENTRIES) + 1;
        self.doubt(count, stand_in);
        self.reads_left = self.reads_left.min(MOST_ENTRIES);
        Ok(stand_in as i32)
    }
}

impl ByteBuf for Wary {
    fn peek_bytes(&mut self, range: std::ops::Range<usize>) -> Bytes {
        self.bytes.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.split_to(size)
    }

    fn try_get_bytes(&mut self, size: usize) -> Result<Bytes, NotEnoughBytesError> {
        let bytes = self.bytes.try_get_bytes(size + self.excess)?;
        if std::mem::take(&mut self.excess) > 0 {
            self.doubted = self.earlier;
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::fetch_response::{
        AbortedTransaction, FetchableTopicResponse, PartitionData,
    };
    use kafka_protocol::messages::metadata_response::{
        MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
    };
    use kafka_protocol::messages::{FetchResponse, MetadataResponse};
    use kafka_protocol::protocol::Encodable;

    use super::*;

    fn encode(reply: &impl Encodable, version: i16) -> Bytes {
        let mut bytes = Vec::new();
        reply.encode(&mut bytes, version).unwrap();
        bytes.into()
    }

    fn fetched(size: usize, number: i32) -> FetchResponse {
        let partition = PartitionData::default()
            .with_partition_index(number)
            .with_aborted_transactions(Some(vec![AbortedTransaction::default()]))
            .with_records(Some(vec![0xff; size].into()));
        let topic = FetchableTopicResponse::default().with_partitions(vec![partition; 2]);
        (FetchResponse::default().with_throttle_time_ms(number)).with_responses(vec![topic])
    }

    #[test]
    fn large_lengths_and_integers_arrive_as_they_are() {
        for version in [10, 12, 16] {
            for size in [
                0,
                HARMLESS + 1,
                MOST_ENTRIES - 1,
                MOST_ENTRIES,
                MOST_ENTRIES + 1,
                3 << 20,
            ] {
                for number in [0, 20_000, i32::MAX] {
                    let reply = fetched(size, number);
                    assert!(
                        decode(encode(&reply, version), version) == Ok(reply),
                        "{version} {size} {number}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_huge_count_is_an_error_however_long_the_reply() {
        for padding in [0, 100, 64 << 20] {
            for (version, count) in [
                (10, &b"\x7f\xff\xff\xff"[..]),
                (16, b"\xff\xff\xff\xff\x0f"),
                (16, b"\xff\xff\xff\x0f"),
            ] {
                let reply = [&[0; 10], count, &vec![0; padding]].concat();
                let error = decode::<FetchResponse>(reply.into(), version).unwrap_err();
                assert!(error.contains("at most 1048576"), "{error}");
            }
        }
    }

    #[test]
    fn fuzz_replies() {
        const VERSIONS: [(i16, i16); 2] = [(10, 7), (16, 12)];
        let partition = MetadataResponsePartition::default().with_isr_nodes(vec![1.into()]);
        let metadata = MetadataResponse::default()
            .with_brokers(vec![MetadataResponseBroker::default()])
            .with_topics(vec![
                MetadataResponseTopic::default().with_partitions(vec![partition]),
            ]);
        let samples = (0..).zip(VERSIONS).flat_map(|(index, (fetch, meta))| {
            let replies = [encode(&fetched(9, 1), fetch), encode(&metadata, meta)];
            (2 * index..)
                .zip(replies)
                .map(|(kind, own)| [&[kind], &own[..]].concat())
        });
        klamm_fuzz::fuzz_within(16 << 20, &Vec::from_iter(samples), |input| {
            let (kind, body) = input.split_first().ok_or("empty")?;
            let (fetch, meta) = VERSIONS[usize::from(kind / 2 % 2)];
            match kind % 2 {
                0 => decode::<FetchResponse>(body.to_vec().into(), fetch).map(drop),
                _ => decode::<MetadataResponse>(body.to_vec().into(), meta).map(drop),
            }
        });
    }
}
