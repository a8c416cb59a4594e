//! Reading records again, on a real broker.

use klamm_api::Settings;
use klamm_kafka::ClientConfig;
use klamm_testkit::{Api, Cluster, Fault, PATIENCE, Record};

use super::*;

const TOPIC: &str = "map";
const COUNT: usize = 1000;

/// The offsets that were applied.
impl Table for BTreeSet<i64> {
    fn apply(&mut self, _: LogRecord, place: LogPlace, _: Option<i64>) {
        self.insert(place.offset);
    }
}

/// It has read a topic of 2 MB, with one record in each batch.
async fn follower(kafka: &Cluster, bootstrap: String) -> Follower<BTreeSet<i64>> {
    kafka.create_topic(TOPIC, 1, &[]);
    let records = vec![Record::new(vec![7; 2000]).key("k"); COUNT];
    kafka.producer().batch(1).open().send(TOPIC, &records);
    let follower = caught_up(bootstrap).await;
    assert_eq!(follower.table.len(), COUNT);
    follower
}

async fn caught_up(bootstrap: String) -> Follower<BTreeSet<i64>> {
    let settings = Settings::from_iter([("bootstrap.servers", bootstrap)]);
    let client = Client::new(ClientConfig::parse("B", "reader", &settings).unwrap());
    let mut follower = Follower::<BTreeSet<i64>>::new(client, TOPIC);
    follower.catch_up_within(PATIENCE).await.unwrap();
    follower
}

/// Checks that each record comes once, and no other.
async fn read_again(
    follower: &mut Follower<BTreeSet<i64>>,
    offsets: impl IntoIterator<Item = i64>,
) -> Result<()> {
    let place = |offset| LogPlace {
        partition: 0,
        offset,
    };
    let places = BTreeSet::from_iter(offsets.into_iter().map(place));
    let restore = |table: &mut BTreeSet<i64>, _, place: LogPlace| {
        assert!(places.contains(&place) && table.remove(&place.offset));
        true
    };
    follower.read_again(&places, PATIENCE, restore).await
}

#[tokio::test]
async fn scattered_records_cost_few_bytes_and_dense_ones_few_fetches() {
    let kafka = Cluster::builder().proxies(1).start();
    let link = kafka.proxy();
    let mut follower = follower(&kafka, link.bootstrap()).await;

    let before = link.reply_bytes();
    read_again(&mut follower, [1, 3, 101, 901]).await.unwrap();
    let bytes = link.reply_bytes() - before;
    assert!(bytes < 32 << 10, "{bytes} bytes for four records");

    let (before, even) = (link.requests(Api::FETCH), (0..COUNT as i64).step_by(2));
    read_again(&mut follower, even).await.unwrap();
    let fetches = link.requests(Api::FETCH) - before;
    assert!(fetches <= 50, "{fetches} fetches for 500 records");
}

#[tokio::test]
async fn many_records_are_fetched_side_by_side() {
    let kafka = Cluster::builder().proxies(1).start();
    let link = kafka.proxy();
    let mut follower = follower(&kafka, link.bootstrap()).await;

    let held = link.inject(Fault::hold_reply(Api::FETCH).until_released().times(4));
    let release = tokio::task::spawn_blocking(move || {
        held.wait_for_hits(4);
        held.release();
    });
    read_again(&mut follower, 0..64).await.unwrap();
    release.await.unwrap();
    assert_eq!(follower.table, BTreeSet::from_iter(64..COUNT as i64));
}

#[tokio::test]
async fn among_transactions_a_lost_reply_costs_only_its_connections_share() {
    let kafka = Cluster::builder().proxies(1).start();
    kafka.create_topic(TOPIC, 1, &[]);
    let records = vec![Record::new("v").key("k"); 8];
    let producer = kafka.producer().transactional().open();
    for _ in 0..8 {
        producer.send_aborted(TOPIC, &records);
        producer.send_committed(TOPIC, &records);
    }
    let link = kafka.proxy();
    let mut follower = caught_up(link.bootstrap()).await;
    let all = follower.table.clone();
    assert_eq!(all.len(), 64);

    let lost = link.inject(Fault::drop_reply(Api::FETCH).times(1));
    read_again(&mut follower, all).await.unwrap_err();
    let rest = follower.table.clone();
    assert_eq!((lost.hits(), rest.len()), (1, 16));
    read_again(&mut follower, rest).await.unwrap();
    assert!(follower.table.is_empty());
}

#[tokio::test]
async fn after_a_denial_or_a_loss_the_topic_is_read_anew() {
    const DENIAL: &str = "DENY READ User:* * LITERAL TOPIC map";
    let kafka = Cluster::builder().authorizer().proxies(0).start();
    let mut follower = follower(&kafka, kafka.bootstrap()).await;

    kafka.add_acls(&["ALLOW ALL User:* * LITERAL TOPIC map", DENIAL]);
    let error = read_again(&mut follower, [5]).await.unwrap_err();
    assert!(error.is_denied(), "{error}");
    assert!(follower.table.is_empty());
    kafka.remove_acl(DENIAL);
    follower.catch_up_within(PATIENCE).await.unwrap();
    assert_eq!(follower.table.len(), COUNT);

    kafka.delete_records(TOPIC, 0, 10);
    let error = read_again(&mut follower, [5, 20]).await.unwrap_err();
    assert!(error.to_string().contains("has lost records"), "{error}");
    follower.catch_up_within(PATIENCE).await.unwrap();
    assert_eq!(follower.table, BTreeSet::from_iter(10..COUNT as i64));
}
