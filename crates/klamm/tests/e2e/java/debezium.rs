//! Debezium's PostgreSQL connector, unchanged, against a real server and beside a Java worker.

use std::collections::BTreeMap;
use std::process::Command;

use klamm_testkit::{
    ConnectCluster, Isolation, PATIENCE, Postgres, Record, Worker, debezium_postgres, target,
    unique, wait_for, wait_until,
};
use serde_json::{Value, json};

use super::java_lines;

const TABLE: &str = "
CREATE TABLE orders (id int PRIMARY KEY, note text, price numeric(9, 2), paid boolean, due date, tags int[]);
INSERT INTO orders SELECT n, 'nöte ' || n, n * 1.25, n % 2 = 0, date '2030-01-01' + n, ARRAY[n, 7]
    FROM generate_series(1, 200) n;";
const CHANGES: &str = "
INSERT INTO orders (id, note) SELECT n, 'new' FROM generate_series(201, 230) n;
UPDATE orders SET note = NULL, price = -price WHERE id <= 20;
DELETE FROM orders WHERE id BETWEEN 11 AND 30;";
/// The snapshot, and then the changes. Each delete is a rewritten row and a tombstone.
const RECORDS: [usize; 2] = [200, 200 + 30 + 20 + 2 * 20];

fn cluster() -> ConnectCluster {
    ConnectCluster::on(target())
        .with(&java_lines(&[&debezium_postgres()]))
        .with("offset.flush.interval.ms=500\nscheduled.rebalance.max.delay.ms=0")
        .with("task.shutdown.graceful.timeout.ms=60000\noffset.flush.timeout.ms=60000")
}

fn klamm(cluster: &ConnectCluster) -> Worker {
    cluster.klamm(env!("CARGO_BIN_EXE_klamm")).spawn()
}

/// A connector with a replication slot and a topic of its own.
struct Capture<'a> {
    postgres: &'a Postgres,
    name: String,
}

impl<'a> Capture<'a> {
    fn create(postgres: &'a Postgres, worker: &Worker) -> Self {
        let name = unique("capture").replace('-', "_");
        target().create_topic(&name, 3, &[]);
        let json = "org.apache.kafka.connect.json.JsonConverter";
        let config = json!({
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": postgres.port().to_string(),
            "database.user": "postgres",
            "database.password": "unchecked",
            "database.dbname": "postgres",
            "plugin.name": "pgoutput",
            "slot.name": name,
            "slot.retry.delay.ms": "500",
            "slot.max.retries": "100",
            "publication.name": name,
            "status.update.interval.ms": "200",
            "poll.interval.ms": "50",
            "topic.prefix": "shop",
            "key.converter": json,
            "value.converter": json,
            "transforms": "unwrap,route",
            "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
            "transforms.unwrap.delete.tombstone.handling.mode": "rewrite-with-tombstone",
            "transforms.unwrap.add.fields": "op,table",
            "transforms.unwrap.add.headers": "op",
            "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
            "transforms.route.regex": ".*",
            "transforms.route.replacement": name,
        });
        worker.wait_healthy();
        worker.create(&name, &config);
        Self { postgres, name }
    }

    fn records(&self) -> Vec<Record> {
        let mut records = target().read(&self.name, Isolation::Committed);
        records.sort_by_key(|record| (record.partition, record.offset));
        records
    }

    /// The records less their times, and the headers that name a run.
    fn output(&self, count: usize) -> Vec<Record> {
        target().wait_for_records(&self.name, count);
        let mut records = self.records();
        for record in &mut records {
            record.timestamp = None;
            record.headers.retain(|(name, _)| !name.ends_with("runId"));
        }
        records
    }

    fn rows(&self) -> Vec<Value> {
        let values = self.records().into_iter().filter_map(|record| record.value);
        let row = |json: Vec<u8>| serde_json::from_slice::<Value>(&json).unwrap()["payload"].take();
        values.map(row).collect()
    }

    /// Waits until the changes in the topic add up to the table.
    #[track_caller]
    fn wait_for_table(&self) {
        let table = "SELECT id, coalesce(note, '') FROM orders ORDER BY id";
        let table = self.postgres.sql("postgres", table);
        wait_for("the topic to equal the table", PATIENCE, || {
            let mut notes = BTreeMap::new();
            for row in self.rows() {
                let (id, note) = (row["id"].as_i64().unwrap(), row["note"].as_str());
                match row["__op"] == "d" {
                    true => notes.remove(&id),
                    false => notes.insert(id, format!("{id}|{}", note.unwrap_or(""))),
                };
            }
            let seen = Vec::from_iter(notes.into_values());
            let is_equal = seen.join("\n") == table;
            (is_equal.then_some(())).ok_or(format!("it has {} rows", seen.len()))
        });
    }

    /// Inserts a row for each of `ids`, each in its own transaction.
    fn insert(&self, ids: std::ops::Range<usize>) {
        let insert = |id| format!("INSERT INTO orders (id, note) VALUES ({id}, 'late');");
        self.postgres
            .sql("postgres", &String::from_iter(ids.map(insert)));
    }

    /// Waits until the connector has confirmed a change made now, which it does only from a stored offset.
    #[track_caller]
    fn wait_for_confirmation(&self, id: usize) {
        let before = self
            .postgres
            .sql("postgres", "SELECT pg_current_wal_insert_lsn()");
        // A record's offset names the commit before its own.
        self.insert(id..id + 2);
        let confirmed = format!(
            "SELECT confirmed_flush_lsn > '{before}' FROM pg_replication_slots WHERE slot_name = '{}'",
            self.name
        );
        wait_until("the slot to advance", || {
            self.postgres.sql("postgres", &confirmed) == "t"
        });
    }

    fn count(&self, op: &str) -> usize {
        self.rows().iter().filter(|row| row["__op"] == op).count()
    }
}

/// Kills the JVM that the worker has last started for a connector.
fn kill_jvm(worker: &Worker, connector: &str) {
    let is_start = |event: &Value| event["message"] == "started a JVM" && event["jvm"] == connector;
    let started = worker.events().into_iter().rfind(is_start).unwrap();
    let mut kill = Command::new("sh");
    kill.args(["-c", &format!("kill -s KILL {}", started["pid"])]);
    assert!(kill.status().unwrap().success());
}

#[test]
fn debezium_writes_what_it_writes_on_java_and_loses_no_change_in_a_handover_or_a_crash() {
    let postgres = Postgres::start();
    postgres.sql("postgres", TABLE);
    let (shared, apart) = (cluster(), cluster());
    let (mut java, alone) = (shared.java().spawn(), klamm(&apart));
    let (handed, own) = (
        Capture::create(&postgres, &java),
        Capture::create(&postgres, &alone),
    );
    assert_eq!(own.output(RECORDS[0]), handed.output(RECORDS[0]));
    postgres.sql("postgres", CHANGES);
    assert_eq!(own.output(RECORDS[1]), handed.output(RECORDS[1]));
    assert_eq!(
        ["r", "c", "u", "d"].map(|op| own.count(op)),
        [200, 30, 20, 20]
    );
    alone.stop();

    java.stop();
    handed.insert(1000..1010);
    let mut worker = klamm(&shared);
    handed.wait_for_confirmation(1010);
    handed.wait_for_table();
    assert_eq!(["r", "c"].map(|op| handed.count(op)), [200, 42]);

    // Each kill comes while changes are on their way.
    handed.insert(2000..2500);
    kill_jvm(&worker, &handed.name);
    handed.insert(2500..2600);
    handed.wait_for_table();
    handed.insert(3000..3500);
    worker.kill();
    handed.insert(3500..3600);
    worker.start_again();
    handed.wait_for_table();

    handed.wait_for_confirmation(4000);
    handed.wait_for_table();
    worker.stop();
    let inserts = handed.count("c");
    handed.insert(5000..5010);
    java.start_again();
    handed.wait_for_table();
    assert_eq!(["r", "c"].map(|op| handed.count(op)), [200, inserts + 10]);
}
