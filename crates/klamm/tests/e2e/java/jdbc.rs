//! From one PostgreSQL database to another, through Debezium's source and its JDBC sink.

use klamm_testkit::{
    ConnectCluster, PATIENCE, Postgres, Worker, apicurio_converter, debezium_jdbc,
    debezium_postgres, schema_registry, target, unique, wait_for,
};
use serde_json::{Value, json};

use super::java_lines;
use crate::worker::rig::merged;

const SNAPSHOT: &str = "
CREATE TABLE orders (id int PRIMARY KEY, item text, price numeric(10, 2), due date, paid boolean);
INSERT INTO orders
SELECT n, 'Käse ' || n, n * 1.25, date '2024-01-01' + n, nullif(n % 3, 0) = 1 FROM generate_series(1, 1200) n;";
const CHANGES: &str = "
INSERT INTO orders SELECT n, NULL, -0.01, NULL, true FROM generate_series(2001, 2100) n;
UPDATE orders SET item = 'changed', price = price + 1 WHERE id % 7 = 0;
DELETE FROM orders WHERE id % 10 = 0;
UPDATE orders SET id = 5000 WHERE id = 1;
INSERT INTO orders VALUES (10, 'back again', 0, '1969-12-31', false);";

/// A source and a sink that copy `orders` to a table in the database `copy`.
struct Pipeline {
    table: &'static str,
    prefix: String,
}

impl Pipeline {
    /// `converter` has the settings for keys and values alike, by what follows `converter`.
    fn start(
        worker: &Worker,
        postgres: &Postgres,
        table: &'static str,
        converter: &[(&str, &str)],
    ) -> Self {
        let prefix = unique(table);
        let mut converters = json!({});
        for part in ["key", "value"] {
            for (suffix, value) in converter {
                converters[format!("{part}.converter{suffix}")] = Value::from(*value);
            }
        }
        let source = json!({
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": postgres.port().to_string(),
            "database.user": "postgres",
            "database.password": "unchecked",
            "database.dbname": "postgres",
            "plugin.name": "pgoutput",
            "slot.name": table,
            "publication.name": table,
            "topic.prefix": prefix,
        });
        let pipeline = Self { table, prefix };
        let sink = json!({
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
            "connection.url": format!("jdbc:postgresql://127.0.0.1:{}/copy", postgres.port()),
            "connection.username": "postgres",
            "connection.password": "unchecked",
            "topics": pipeline.topic(),
            "collection.name.format": table,
            "insert.mode": "upsert",
            "primary.key.mode": "record_key",
            "delete.enabled": "true",
            "schema.evolution": "basic",
        });
        target().create_topic(&pipeline.topic(), 2, &[]);
        for (name, config) in pipeline.names().iter().zip([source, sink]) {
            worker.create(name, &merged(&config, &converters));
        }
        pipeline
    }

    fn names(&self) -> [String; 2] {
        ["source", "sink"].map(|end| format!("{}-{end}", self.prefix))
    }

    fn topic(&self) -> String {
        format!("{}.public.orders", self.prefix)
    }

    #[track_caller]
    fn wait_for_match(&self, worker: &Worker, postgres: &Postgres, rows: usize) {
        let query = |table| format!("SELECT id, item, price, due, paid FROM {table} ORDER BY id");
        let expected = postgres.sql("postgres", &query("orders"));
        assert_eq!(expected.lines().count(), rows);
        wait_for(&format!("{} to match", self.table), 2 * PATIENCE, || {
            for name in self.names() {
                let status = worker
                    .get(&format!("/connectors/{name}/status"))
                    .to_string();
                assert!(!status.contains("FAILED"), "{status}");
            }
            let copy = postgres.try_sql("copy", &query(self.table))?;
            let differs = copy.lines().zip(expected.lines()).find(|(a, b)| a != b);
            match copy == expected {
                true => Ok(()),
                false => Err(format!("{} rows; {differs:?}", copy.lines().count())),
            }
        });
    }

    /// The first byte of a change event.
    fn first_byte(&self) -> u8 {
        let records = target().wait_for_records(&self.topic(), 1);
        records[0].value.as_ref().unwrap()[0]
    }
}

#[test]
fn the_jdbc_sink_keeps_a_copy_of_a_table_through_json_and_through_avro() {
    let plugins = [debezium_postgres(), debezium_jdbc(), apicurio_converter()];
    let worker = ConnectCluster::on(target())
        .with(&java_lines(&plugins.each_ref().map(|path| path.as_path())))
        .with("offset.flush.interval.ms=500")
        .klamm(env!("CARGO_BIN_EXE_klamm"))
        .start();
    let postgres = Postgres::start();
    postgres.sql("postgres", "CREATE DATABASE copy");
    postgres.sql("postgres", SNAPSHOT);

    let json = [("", "org.apache.kafka.connect.json.JsonConverter")];
    let json = Pipeline::start(&worker, &postgres, "by_json", &json);
    let registry = format!("http://{}/apis/registry/v2", schema_registry().address());
    let avro = [
        ("", "io.apicurio.registry.utils.converter.AvroConverter"),
        (".apicurio.registry.url", &registry),
        (".apicurio.registry.auto-register", "true"),
    ];
    let avro = Pipeline::start(&worker, &postgres, "by_avro", &avro);
    for pipeline in [&json, &avro] {
        pipeline.wait_for_match(&worker, &postgres, 1200);
    }
    assert_eq!(json.first_byte(), b'{');
    assert_ne!(avro.first_byte(), b'{');

    postgres.sql("postgres", CHANGES);
    for pipeline in [&json, &avro] {
        pipeline.wait_for_match(&worker, &postgres, 1171);
        let ([_, sink], topic) = (pipeline.names(), pipeline.topic());
        wait_for("the sink to commit all", PATIENCE, || {
            let committed = target().committed(&format!("connect-{sink}"), &topic);
            let ends = target().end_offsets(&topic).into_iter().map(Some);
            let is_done = ends.eq(committed.iter().copied());
            is_done.then_some(()).ok_or(format!("{committed:?}"))
        });
    }
}
