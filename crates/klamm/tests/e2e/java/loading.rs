//! Which copy of a class a plugin gets, and what the REST API says of Java plugins.

use std::path::PathBuf;

use klamm_testkit::{Worker, java_plugin, unique};
use serde_json::{Value, json};

use super::faults::faulty;
use super::java_lines;
use crate::checking::lines;
use crate::troubles::assert_mentions;
use crate::worker::rig::{Inspect, Rig, list, merged, side_by_side, text};

type File = (&'static str, &'static str);

pub const EDITION: File = ("Edition.java", include_str!("plugins/loading/Edition.java"));
pub const STAGES: [File; 2] = [
    ("Stamp.java", include_str!("plugins/loading/Stamp.java")),
    ("Mark.java", include_str!("plugins/loading/Mark.java")),
];
#[rustfmt::skip]
const CONNECTOR: [File; 7] = [
    ("TablesConnector.java", include_str!("plugins/loading/TablesConnector.java")),
    ("OwnDriver.java", include_str!("plugins/loading/OwnDriver.java")),
    ("META-INF/services/java.sql.Driver", "loading.OwnDriver"),
    ("META-INF/services/loading.TablesConnector$Dialect", "loading.TablesConnector$Plain"),
    ("META-INF/services/org.apache.kafka.connect.source.SourceConnector", "# Ours\nloading.TablesConnector"),
    ("META-INF/services/org.apache.kafka.connect.storage.Converter", "loading.Stamp"),
    ("META-INF/services/org.apache.kafka.connect.transforms.Transformation", "loading.Mark"),
];

/// A connector with its own converter and transform, all with manifests.
pub fn bundle(edition: &str) -> PathBuf {
    let files = [&CONNECTOR[..], &STAGES, &[EDITION, ("edition", edition)]].concat();
    java_plugin(&format!("bundle-{edition}"), &files)
}

/// The converter and the transform alone, in the highest version and with no manifest.
pub fn stages() -> PathBuf {
    let files = [&STAGES[..], &[EDITION, ("edition", "1.11")]].concat();
    java_plugin("stages", &files)
}

#[test]
fn each_connector_gets_the_right_copies_and_judges_its_own_settings() {
    let entries = [&*bundle("1.9"), &bundle("1.10"), &stages(), &faulty()];
    let rig = Rig::new().with(&java_lines(&entries));
    let worker = rig.start();
    plugins_are_described(&worker);
    settings_are_judged(&worker);

    let own = |edition| {
        format!("connector={edition} service=Plain driver=OwnDriver offset=null task={edition}")
    };
    let cases = [
        (
            json!({"connector.plugin.version": "1.9", "transforms.m.for.1.9": "x"}),
            "1.9",
            own("1.9") + " mark=x stamp=1.9",
        ),
        (
            json!({"transforms.m.for.1.10": "y"}),
            "1.10",
            own("1.10") + " mark=y stamp=1.10",
        ),
        (
            json!({"connector.class": "FaultySource", "text": "bare", "transforms.m.for.1.11": "z",
                "value.converter.plugin.version": "[1,1.11)"}),
            "0.9",
            "bare mark=z stamp=1.10".into(),
        ),
    ];
    side_by_side(&cases, |(more, version, expected)| {
        let name = unique("copies");
        rig.kafka.create_topic(&name, 1, &[]);
        let base = json!({"connector.class": "Tables", "topic": name, "value.converter": "Stamp",
            "transforms": "m", "transforms.m.type": "Mark"});
        worker.create(&name, &merged(&base, more));
        assert_eq!(
            worker.wait_running(&name, 1)["connector"]["version"],
            *version
        );
        assert_eq!(
            text(&rig.kafka.wait_for_records(&name, 1)[0].value),
            *expected
        );
    });
    slips_are_warned_of_and_offsets_altered(&rig, &worker);
    a_sink_judges_its_offsets(&rig, &worker);
}

fn plugins_are_described(worker: &Worker) {
    let all = worker.get("/connector-plugins?connectorsOnly=false").json();
    let mut listed = lines(&all, "type class version");
    listed.retain(|line| line.contains("loading."));
    let expected = [
        "converter loading.Stamp 1.10",
        "converter loading.Stamp 1.11",
        "converter loading.Stamp 1.9",
        "source loading.TablesConnector 1.10",
        "source loading.TablesConnector 1.9",
        "transformation loading.Mark 1.10",
        "transformation loading.Mark 1.11",
        "transformation loading.Mark 1.9",
    ];
    assert_eq!(Vec::from_iter(listed), expected);

    let described = |path: &str| {
        let reply = worker.get(&format!("/connector-plugins/{path}"));
        lines(
            &reply.expect(200).json(),
            "name type default_value width dependents",
        )
    };
    let own = described("Tables/config");
    assert!(
        own.contains("dialect CLASS loading.TablesConnector$Plain NONE []"),
        "{own:?}"
    );
    assert!(
        own.contains(r#"database STRING  NONE ["table.include.list"]"#),
        "{own:?}"
    );
    assert!(
        own.contains("connector.plugin.version STRING 1.10 MEDIUM []"),
        "{own:?}"
    );
    assert!(!own.iter().any(|line| line.starts_with("trace.level")));
    assert!(described("Mark/config").contains("for.1.11 STRING null NONE []"));
    assert!(described("Mark/config?version=1.9").contains("for.1.9 STRING null NONE []"));
    let refused = worker
        .get("/connector-plugins/Mark/config?version=2")
        .expect(400);
    assert_mentions(&refused.message(), &["[1.11, 1.10, 1.9]"]);
}

fn settings_are_judged(worker: &Worker) {
    let validate = |more: Value| {
        let config = merged(
            &json!({"name": "n", "connector.class": "Tables", "topic": "t"}),
            &more,
        );
        let reply = worker.ask("PUT", "/connector-plugins/Tables/config/validate", &config);
        reply.expect(200).json()
    };
    let finding = |reply: &Value, key: &str| {
        let mut all = list(&reply["configs"]).map(|entry| &entry["value"]);
        all.find(|own| own["name"] == key).expect(key).clone()
    };
    let plain = validate(json!({"password": "hunter2"}));
    assert_eq!(plain["error_count"], 0, "{plain}");
    assert_eq!(finding(&plain, "password")["value"], "[hidden]");
    assert_eq!(finding(&plain, "table.include.list")["visible"], false);
    let chosen = finding(&validate(json!({"database": "shop"})), "table.include.list");
    assert_eq!(chosen["visible"], true);
    assert_eq!(chosen["recommended_values"], json!(["shop.orders"]));

    #[rustfmt::skip]
    let refusals = [
        (json!({"rows": "10"}), "rows", "no more than 9"),
        (json!({"database": "locked"}), "database", "The database is locked"),
        (json!({"dialect": "a.Absent"}), "dialect", "a.Absent could not be found"),
        (json!({"connector.plugin.version": "[2,)"}), "connector.plugin.version", "[1.10, 1.9]"),
        (json!({"transforms": "m", "transforms.m.type": "Mark", "transforms.m.for.1.11": "x"}), "transforms.m.for.1.10", "Missing required"),
        (json!({"exactly.once.support": "required"}), "exactly.once.support", "connector does not support exactly-once"),
        (json!({"transaction.boundary": "connector"}), "transaction.boundary", "does not support connector-defined"),
        (json!({"producer.override.partitioner.class": "a.Split"}), "producer.override.partitioner.class", "a.Split is not supported"),
        (json!({"producer.override.interceptor.classes": "a.Spy"}), "producer.override.interceptor.classes", "a.Spy is not supported"),
    ];
    for (more, key, words) in refusals {
        assert_mentions(
            &finding(&validate(more), key)["errors"].to_string(),
            &[words],
        );
    }
}

fn slips_are_warned_of_and_offsets_altered(rig: &Rig, worker: &Worker) {
    let name = unique("tables");
    rig.kafka.create_topic(&name, 1, &[]);
    let config = json!({"connector.class": "loading.TablesConnector", "topic": name, "table.include.lst": "a",
        "database.socketTimeout": "5", "trace.level": "1"});
    worker.create(&name, &config);
    worker.wait_for_log("table.include.lst is not a known key; the nearest is table.include.list");
    assert_eq!(list(&worker.local(&name)["warnings"]).count(), 1);
    rig.kafka.wait_for_records(&name, 1);

    worker.order("PUT", &name, "stop");
    worker.wait_for_states(&name, "STOPPED", &[]);
    let alter = |row: Value| {
        let offsets = json!({"offsets": [{"partition": {"table": "all"}, "offset": {"row": row}}]});
        worker.ask("PATCH", &format!("/connectors/{name}/offsets"), &offsets)
    };
    let refused = alter(json!("last"));
    assert!(refused.status >= 400, "{refused}");
    assert_mentions(&refused.message(), &["A row must be a number"]);
    let altered = alter(json!(7)).expect(200).message();
    assert_eq!(
        altered,
        "The offsets for this connector have been altered successfully"
    );
    worker.order("PUT", &name, "resume");
    assert_mentions(
        &text(&rig.kafka.wait_for_records(&name, 2)[1].value),
        &["offset={row=7}"],
    );
}

fn a_sink_judges_its_offsets(rig: &Rig, worker: &Worker) {
    let name = unique("even");
    rig.kafka.create_topic(&name, 1, &[]);
    let config = json!({"connector.class": "EvenSink", "topics": name});
    let body = json!({"name": name, "config": config, "initial_state": "STOPPED"});
    worker.ask("POST", "/connectors", &body).expect(201);
    worker.wait_for_states(&name, "STOPPED", &[]);
    let alter = |offset: i64| {
        let partition = json!({"kafka_topic": name, "kafka_partition": 0});
        let offsets =
            json!({"offsets": [{"partition": partition, "offset": {"kafka_offset": offset}}]});
        worker.ask("PATCH", &format!("/connectors/{name}/offsets"), &offsets)
    };
    assert_mentions(&alter(3).message(), &[&format!("odd in {{{name}-0=3}}")]);
    assert_mentions(&alter(4).expect(200).message(), &["altered successfully"]);
}
