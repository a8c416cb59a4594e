//! Produce requests and their replies.
//!
//! Requests are framed here and not by the message crate, which would copy every batch into its buffer.

use std::io::IoSlice;
use std::time::{Duration, SystemTime};

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{ApiKey, InitProducerIdRequest, ProduceRequest};
use klamm_records::{HEADER_LEN, Stamp, stamped_header};

use crate::client::To;
use crate::connection::{Reader, Ticket, Writer};
use crate::denial::on_cluster;
use crate::error::describe;
use crate::metadata::{by_topic, in_request_order};
use crate::{Client, ClientConfig, Code, Operation, Result, TopicPartition};

/// Version 12 would imply the second transaction protocol.
const VERSIONS: std::ops::RangeInclusive<i16> = 7..=11;
const FIRST_WITH_RECORD_ERRORS: i16 = 8;
const FIRST_FLEXIBLE: i16 = 9;
const ALL_REPLICAS: i16 = -1;

/// One batch for one partition. A request may hold only one for each.
#[derive(Debug, Clone)]
pub struct Outgoing {
    pub partition: TopicPartition,
    /// One whole batch, whose header is replaced on the way out.
    pub batch: Bytes,
    pub stamp: Stamp,
}

/// What a broker did with one batch.
#[derive(Debug, Clone)]
pub enum Verdict {
    /// It is in the log from this offset on, by this attempt or an earlier one.
    Stored(i64),
    /// It may or may not be in the log, so exactly this batch must be sent again.
    Unknown(String),
    /// It was not stored, because the broker expects another sequence or epoch.
    OutOfSequence,
    /// It was not stored, and would not be as it is.
    Refused(Refusal),
}

#[derive(Debug, Clone)]
pub struct Refusal {
    pub code: Code,
    /// The code, and the broker's own words.
    pub cause: String,
    /// Whether the fault lies in the records rather than in the topic, the client's rights or the bytes.
    pub blames_records: bool,
    /// The places in the batch of the records at fault. Brokers name them from Kafka 2.4.
    pub records: Vec<usize>,
}

impl Refusal {
    /// Has the cause name the right that is missing, if that is why a batch for `topic` was refused.
    pub fn explain(&mut self, client: &Client, topic: &str) {
        if let Some(denial) = client.config().write_denial(self.code, topic) {
            self.cause = denial.to_string();
        }
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self.code, Code::MessageTooLarge | Code::RecordListTooLarge)
    }

    /// Whether it is about the transaction that the batch belongs to, which cannot go on.
    pub fn ends_transaction(&self) -> bool {
        matches!(
            self.code,
            Code::ProducerFenced
                | Code::InvalidTxnState
                | Code::InvalidProducerIdMapping
                | Code::TransactionalIdAuthorizationFailed
        )
    }
}

/// The time that a record without one is given.
pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |elapsed| elapsed.as_millis() as i64)
}

impl Client {
    /// A new id for an idempotent producer, whose first epoch is 0.
    pub async fn new_producer_id(&self) -> Result<i64> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(None)
            .with_transaction_timeout_ms(i32::MAX);
        let (reply, _) = self.call(To::Any, &request, 0..=4).await?;
        self.check_for(
            reply.error_code,
            None,
            &[on_cluster(Operation::IDEMPOTENT_WRITE)],
        )?;
        Ok(reply.producer_id.0)
    }
}

impl Writer {
    pub async fn produce(&mut self, batches: &[Outgoing]) -> Result<Ticket> {
        let version = self.version(ApiKey::Produce as i16, VERSIONS)?;
        let (bytes, ticket) = self.begin::<ProduceRequest>(version)?;
        let mut frame = Frame {
            bytes,
            flexible: version >= FIRST_FLEXIBLE,
            bodies: Vec::with_capacity(batches.len()),
        };
        frame.put_request(batches, &self.peer.config);
        self.write(&mut frame.slices()).await?;
        Ok(ticket)
    }
}

impl Reader {
    /// The verdict on each of `partitions`, and how long the broker asks the client to hold off.
    pub async fn verdicts(
        &mut self,
        ticket: Ticket,
        partitions: &[TopicPartition],
        limit: Duration,
    ) -> Result<(Vec<Verdict>, Duration)> {
        let size = self.next_size(limit).await?;
        let reply = self.reply::<ProduceRequest>(size, ticket).await?;
        let answers = reply.responses.iter().flat_map(|topic| {
            topic
                .partition_responses
                .iter()
                .map(|answer| ((topic.name.as_str(), answer.index), answer))
        });
        let verdicts =
            in_request_order(partitions.iter().map(TopicPartition::key), answers).map(|answer| {
                match answer {
                    Some(answer) => verdict(answer, ticket.version),
                    None => Verdict::Unknown("the broker's reply leaves out the partition".into()),
                }
            });
        Ok((
            verdicts.collect(),
            Duration::from_millis(reply.throttle_time_ms.max(0) as u64),
        ))
    }
}

fn verdict(answer: &PartitionProduceResponse, version: i16) -> Verdict {
    let Some(code) = Code::try_from_code(answer.error_code) else {
        return Verdict::Stored(answer.base_offset);
    };
    let first_record = answer
        .record_errors
        .first()
        .and_then(|error| error.batch_index_error_message.as_deref());
    let cause = describe(code, first_record.or(answer.error_message.as_deref()));
    let blames_records = match code {
        Code::OutOfOrderSequenceNumber
        | Code::DuplicateSequenceNumber
        | Code::UnknownProducerId
        | Code::InvalidProducerEpoch => return Verdict::OutOfSequence,
        Code::InvalidRecord
        | Code::InvalidTimestamp
        | Code::MessageTooLarge
        | Code::RecordListTooLarge => true,
        // Older brokers have no INVALID_RECORD, and say this of a null key on a compacted topic.
        Code::CorruptMessage => version < FIRST_WITH_RECORD_ERRORS,
        // Even NOT_LEADER_OR_FOLLOWER can follow an append, when the leader resigns while it waits for replicas.
        _ if code.is_retriable()
            || matches!(
                code,
                Code::UnknownServerError | Code::ConcurrentTransactions
            ) =>
        {
            return Verdict::Unknown(cause);
        }
        _ => false,
    };
    let records = answer
        .record_errors
        .iter()
        .filter_map(|error| error.batch_index.try_into().ok())
        .collect();
    Verdict::Refused(Refusal {
        code,
        cause,
        blames_records,
        records,
    })
}

/// A request's own bytes, and the places between them where the batches' bodies belong.
struct Frame<'a> {
    bytes: BytesMut,
    flexible: bool,
    bodies: Vec<(usize, &'a [u8])>,
}

impl<'a> Frame<'a> {
    fn put_request(&mut self, batches: &'a [Outgoing], config: &ClientConfig) {
        self.bytes.reserve(batches.len() * (HEADER_LEN + 16));
        match &config.transactional_id {
            Some(id) => self.put_text(id),
            None if self.flexible => self.bytes.put_u8(0),
            None => self.bytes.put_i16(-1),
        }
        self.bytes.put_i16(ALL_REPLICAS);
        self.bytes.put_i32(config.request_timeout_ms());
        let topics = by_topic(batches, |outgoing| &outgoing.partition);
        self.put_length(topics.len());
        for (topic, batches) in topics {
            self.put_text(topic);
            self.put_length(batches.len());
            for outgoing in batches {
                self.bytes.put_i32(outgoing.partition.partition);
                self.put_length(outgoing.batch.len());
                self.bytes
                    .put_slice(&stamped_header(&outgoing.batch, outgoing.stamp));
                self.bodies
                    .push((self.bytes.len(), &outgoing.batch[HEADER_LEN..]));
                self.put_no_tags();
            }
            self.put_no_tags();
        }
        self.put_no_tags();
        let size = self.bytes.len() - 4
            + self
                .bodies
                .iter()
                .map(|(_, body)| body.len())
                .sum::<usize>();
        self.bytes[..4].copy_from_slice(&(size as u32).to_be_bytes());
    }

    fn put_text(&mut self, text: &str) {
        if self.flexible {
            self.put_length(text.len())
        } else {
            self.bytes.put_i16(text.len() as i16)
        }
        self.bytes.put_slice(text.as_bytes());
    }

    fn put_length(&mut self, length: usize) {
        if !self.flexible {
            return self.bytes.put_i32(length as i32);
        }
        let mut rest = length + 1;
        while rest >= 0x80 {
            self.bytes.put_u8(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.bytes.put_u8(rest as u8);
    }

    fn put_no_tags(&mut self) {
        if self.flexible {
            self.bytes.put_u8(0);
        }
    }

    fn slices(&self) -> Vec<IoSlice<'_>> {
        let mut slices = Vec::with_capacity(self.bodies.len() * 2 + 1);
        let mut written = 0;
        for (place, body) in &self.bodies {
            slices.extend([
                IoSlice::new(&self.bytes[written..*place]),
                IoSlice::new(body),
            ]);
            written = *place;
        }
        slices.push(IoSlice::new(&self.bytes[written..]));
        slices
    }
}
