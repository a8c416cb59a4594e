//! The requests to a transaction coordinator, each repeated until it has a definite answer.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, EndTxnRequest, InitProducerIdRequest,
    TransactionalId,
};
use kafka_protocol::protocol::Request;
use tokio::time::{Instant, sleep};

use super::Incarnation;
use crate::client::To;
use crate::denial::on_transactions;
use crate::group::TRANSACTION_KEY;
use crate::metadata::{by_topic, topic_name};
use crate::{Backoff, Client, Code, Error, NodeId, Result, TopicPartition};

/// From this version on, which came with Kafka 2.5, a new epoch can be asked for without fencing a successor for good.
const NAMES_ITS_EPOCH: i16 = 3;
/// How often to ask while the previous transaction's markers are written, which stops all data.
const BUSY_PAUSES: RangeInclusive<Duration> = Duration::from_millis(2)..=Duration::from_millis(250);

pub(super) struct Coordinator {
    client: Client,
    id: TransactionalId,
    lifetime_ms: i32,
    node: Option<NodeId>,
    /// How many requests of this epoch may have taken effect unseen, or may yet.
    doubts: usize,
    /// Why the current request was last repeated.
    trouble: Option<Error>,
}

impl Coordinator {
    pub fn new(client: Client, id: &str, lifetime: Duration) -> Self {
        Self {
            client,
            id: TransactionalId(id.to_owned().into()),
            lifetime_ms: lifetime.as_millis().try_into().unwrap_or(i32::MAX),
            node: None,
            doubts: 0,
            trouble: None,
        }
    }

    pub fn doubts(&self) -> usize {
        self.doubts
    }

    pub fn has_strays(&self) -> bool {
        self.doubts > 0
    }

    /// Why a request was not done after `limit`.
    pub fn trouble(&self, limit: Duration) -> String {
        match &self.trouble {
            Some(error) => error.to_string(),
            None => format!(
                "cluster {} did not answer within {} ms",
                self.client.cluster(),
                limit.as_millis()
            ),
        }
    }

    /// A new epoch. With `own`, only if that is still the current one.
    pub async fn init(&mut self, own: Option<Incarnation>) -> Result<Incarnation> {
        let request = InitProducerIdRequest::default()
            .with_transactional_id(Some(self.id.clone()))
            .with_transaction_timeout_ms(self.lifetime_ms)
            .with_producer_id(own.map_or(-1, |own| own.producer_id).into())
            .with_producer_epoch(own.map_or(-1, |own| own.epoch));
        let versions = own.map_or(0, |_| NAMES_ITS_EPOCH)..=4;
        let reply = match self.ask(&request, versions, |reply| reply.error_code).await {
            Err(Error::TooOld { .. }) if own.is_some() => {
                return Err(self.client.invalid(
                    "a request of the last transaction went unanswered, and before Kafka 2.5 only a restart makes that safe",
                ));
            }
            reply => reply?,
        };
        self.doubts = 0;
        Ok(Incarnation {
            producer_id: reply.producer_id.0,
            epoch: reply.producer_epoch,
        })
    }

    /// Adds all of the partitions, or else returns those that are to blame.
    pub async fn add(
        &mut self,
        own: Incarnation,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, Error>> {
        let topics = by_topic(partitions, |partition| partition).into_iter();
        let topics = topics.map(|(topic, partitions)| {
            AddPartitionsToTxnTopic::default()
                .with_name(topic_name(topic))
                .with_partitions(partitions.iter().map(|own| own.partition).collect())
        });
        let request = AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(self.id.clone())
            .with_v3_and_below_producer_id(own.producer_id.into())
            .with_v3_and_below_producer_epoch(own.epoch)
            .with_v3_and_below_topics(topics.collect());
        let blames = |code: Code| {
            matches!(
                code,
                Code::TopicAuthorizationFailed | Code::UnknownTopicOrPartition
            )
        };
        let common = |reply: &AddPartitionsToTxnResponse| {
            let codes = Vec::from_iter(failures(reply).map(|(.., code)| code));
            let common = codes.first().filter(|_| !codes.iter().copied().any(blames));
            common.map_or(0, |code| code.code())
        };
        let reply = self.ask(&request, 0..=3, common).await?;
        let culprits = failures(&reply).filter(|(.., code)| blames(*code));
        let culprits = culprits.map(|(topic, partition, code)| {
            let denial = self.client.config().write_denial(code, topic);
            let topic = topic.into();
            let partition = TopicPartition { topic, partition };
            let error =
                denial.unwrap_or_else(|| self.client.answered(code, None).about(&partition));
            (partition, error)
        });
        let culprits = BTreeMap::from_iter(culprits);
        if !culprits.is_empty() && !partitions.iter().any(|own| culprits.contains_key(own)) {
            return Err(self
                .client
                .invalid("a reply blames a partition that was not asked for"));
        }
        Ok(culprits)
    }

    /// Version 5 would imply the second transaction protocol.
    pub async fn end(&mut self, own: Incarnation, commits: bool) -> Result<()> {
        let request = EndTxnRequest::default()
            .with_transactional_id(self.id.clone())
            .with_producer_id(own.producer_id.into())
            .with_producer_epoch(own.epoch)
            .with_committed(commits);
        let ended = self.ask(&request, 0..=3, |reply| reply.error_code).await;
        ended.map(drop)
    }

    async fn ask<R: Request>(
        &mut self,
        request: &R,
        versions: RangeInclusive<i16>,
        code: impl Fn(&R::Response) -> i16,
    ) -> Result<R::Response> {
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        self.trouble = None;
        loop {
            let error = match self.attempt(request, versions.clone(), &code).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let id = self.id.as_str();
            let is_busy = error.code() == Some(Code::ConcurrentTransactions);
            if error.is_fenced() {
                return Err(error.about(format_args!(
                    "the transactional id {id}, which a newer producer has claimed, unless a transaction outlasted \
                     transaction.timeout.ms"
                )));
            } else if !is_busy && !error.is_transient() {
                return Err(error.about(format_args!("the transactional id {id}")));
            }
            let pause = backoff.failed(format_args!("using the transactional id {id}"), &error);
            self.trouble = Some(error);
            let short = (began.elapsed() / 4).clamp(*BUSY_PAUSES.start(), *BUSY_PAUSES.end());
            sleep(if is_busy { short } else { pause }).await;
        }
    }

    async fn attempt<R: Request>(
        &mut self,
        request: &R,
        versions: RangeInclusive<i16>,
        code: &impl Fn(&R::Response) -> i16,
    ) -> Result<R::Response> {
        let node = match self.node.take() {
            Some(node) => node,
            None => (self.client.find_coordinator(TRANSACTION_KEY, &self.id)).await?,
        };
        self.doubts += 1;
        let (reply, _) = self.client.call(To::Node(node), request, versions).await?;
        let checked = self
            .client
            .check_for(code(&reply), None, &[on_transactions(&self.id)]);
        // Even NOT_COORDINATOR can follow an append to the coordinator's log.
        let is_open_ended = |error: &Error| {
            error.is_transient() && error.code() != Some(Code::ConcurrentTransactions)
        };
        if !checked.as_ref().is_err_and(is_open_ended) {
            self.doubts -= 1;
            self.node = Some(node);
        }
        checked.map(|()| reply)
    }
}

fn failures(reply: &AddPartitionsToTxnResponse) -> impl Iterator<Item = (&str, i32, Code)> {
    let topics = reply.results_by_topic_v3_and_below.iter();
    topics.flat_map(|topic| {
        topic.results_by_partition.iter().filter_map(|answer| {
            let code = Code::try_from_code(answer.partition_error_code)?;
            Some((topic.name.as_str(), answer.partition_index, code))
        })
    })
}
