//! Sessions and quotas on a real broker, through what only a test of the fetcher itself can bring about.

use klamm_api::Settings;
use klamm_testkit::{Cluster, PATIENCE, Quota, Record, records};

use super::*;
use crate::{ClientConfig, LogPlace, LogTail};

const TOPIC: &str = "wide";
const LIMITS: FetchLimits = FetchLimits {
    isolation: Isolation::ReadUncommitted,
    max_bytes: 1 << 20,
    min_bytes: 1,
    max_wait: Duration::ZERO,
};

fn at(offsets: [i64; 2]) -> Vec<FetchPosition> {
    let position = |(partition, offset)| FetchPosition {
        partition: TopicPartition {
            topic: TOPIC.into(),
            partition,
        },
        topic_id: None,
        leader_epoch: None,
        offset,
        max_bytes: LIMITS.max_bytes,
    };
    (0..).zip(offsets).map(position).collect()
}

/// For each partition whether it has records, and its end; or nothing after an error.
async fn fetch(
    fetcher: &mut Fetcher,
    positions: &[FetchPosition],
) -> Vec<Option<(bool, Option<i64>)>> {
    let fetched = fetcher.fetch(positions, LIMITS, None).await.unwrap();
    let summary = |own: FetchedPartition| (!own.records.is_empty(), own.end);
    let partitions = fetched.partitions.into_iter();
    partitions.map(|own| own.ok().map(summary)).collect()
}

/// The id of a session that the broker is seen to keep.
async fn settle(fetcher: &mut Fetcher, ends: [i64; 2]) -> i32 {
    let (positions, quiet) = (at(ends), ends.map(|end| Some((false, Some(end)))));
    for _ in 0..2 {
        assert_eq!(fetch(fetcher, &positions).await, quiet);
    }
    let next = fetcher.session.update(&positions);
    assert!(next.id != 0 && next.epoch > 1, "{next:?}");
    next.id
}

#[tokio::test]
async fn a_session_recovers_from_its_loss_a_partition_s_error_and_a_quota() {
    let kafka = Cluster::builder().proxies(0).start();
    kafka.create_topic(TOPIC, 2, &[]);
    kafka.produce(TOPIC, &records(0..2, 2));
    let settings = Settings::from_iter([("bootstrap.servers", kafka.bootstrap())]);
    let client = Client::new(ClientConfig::parse("A", "reader", &settings).unwrap());
    let metadata = client.metadata(&[TOPIC.into()]).await.unwrap();
    let leader = metadata.leader(&at([0, 0])[0].partition).unwrap();
    let mut fetcher = Fetcher::connect(&client, leader.node).await.unwrap();
    fetcher.use_session(true);
    let write = |bytes| kafka.produce(TOPIC, &[Record::new(vec![7; bytes]).partition(1)]);
    let news_up_to = |end| [Some((false, Some(1))), Some((true, Some(end)))];

    // First the broker expects another epoch, and then it does not know the id.
    for (end, stray) in [(1, 0), (2, 1)] {
        let id = settle(&mut fetcher, [1, end]).await;
        fetcher.session.answered(id ^ stray);
        write(1);
        assert_eq!(
            fetch(&mut fetcher, &at([1, end])).await,
            news_up_to(end + 1)
        );
    }

    settle(&mut fetcher, [1, 3]).await;
    write(1);
    let [_, news] = news_up_to(4);
    assert_eq!(fetch(&mut fetcher, &at([9, 3])).await, [None, news]);

    // The broker drops a throttled reply, although its session has counted it as sent.
    settle(&mut fetcher, [1, 4]).await;
    write(500_000);
    kafka.set_quota(Quota::Fetch, Some("reader"), Some(40_000));
    let start = Instant::now();
    while fetch(&mut fetcher, &at([1, 4])).await != [Some((false, None)); 2] {
        assert!(start.elapsed() < PATIENCE, "no fetch was throttled");
    }
    kafka.set_quota(Quota::Fetch, Some("reader"), None);
    while fetch(&mut fetcher, &at([1, 4])).await != news_up_to(5) {
        assert!(start.elapsed() < PATIENCE, "the record never came");
    }
    settle(&mut fetcher, [1, 5]).await;
}

#[tokio::test]
async fn a_record_that_a_quota_withholds_is_waited_for_and_not_taken_for_lost() {
    let kafka = Cluster::builder().proxies(0).start();
    kafka.create_topic(TOPIC, 2, &[]);
    let large = Record::new(vec![7; 500_000]).key("k").partition(1);
    kafka.produce(TOPIC, &[large]);
    let settings = Settings::from_iter([("bootstrap.servers", kafka.bootstrap())]);
    let client = Client::new(ClientConfig::parse("A", "reader", &settings).unwrap());
    let metadata = client.metadata(&[TOPIC.into()]).await.unwrap();
    let leader = metadata.leader(&at([0, 0])[0].partition).unwrap();
    let mut fetcher = Fetcher::connect(&client, leader.node).await.unwrap();
    kafka.set_quota(Quota::Fetch, Some("reader"), Some(40_000));
    let start = Instant::now();
    while fetch(&mut fetcher, &at([0, 0])).await != [Some((false, None)); 2] {
        assert!(start.elapsed() < PATIENCE, "no fetch was throttled");
    }

    let places = [(1, 0), (1, 9)].map(|(partition, offset)| LogPlace { partition, offset });
    let (tail, mut found) = (LogTail::new(client, TOPIC.into()), Vec::new());
    let wanted = places.into();
    let mut read = Box::pin(tail.read_at(&wanted, |place, _| found.push(place)));
    let early = tokio::time::timeout(Duration::from_secs(1), &mut read).await;
    kafka.set_quota(Quota::Fetch, Some("reader"), None);
    assert!(early.is_err(), "it ended under the quota: {early:?}");
    tokio::time::timeout(PATIENCE, read).await.unwrap().unwrap();
    assert_eq!(found, places[..1]);
}
