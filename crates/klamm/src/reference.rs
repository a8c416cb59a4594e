//! `docs/settings.md`, made from the plugins' definitions and the lists by which files' keys are judged.
//! A test compares the two, and `cargo xtask docs` has it write the page.

mod notes;
mod page;

use std::fs;
use std::path::Path;

use klamm_api::{Definition, Settings};
use klamm_kafka::ConsumerOptions;
use klamm_mirror::flows::{Effect, Home, known_keys};
use klamm_plugins::provider_definitions;
use klamm_runtime::validation::{common, of_transforms};
use klamm_runtime::{Level, Loggers, PluginKind, Resources, Secrets, WorkerConfig};

use self::page::{Page, code_list};
use crate::{plugins, worker_file};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const WRITE: &str = "KLAMM_WRITE_DOCS";
/// Klamm passes these from one of its parts to another. The last is no key, but the API group.
const INTERNAL: [&str; 3] = ["klamm.loop.", "klamm.task.count", "klamm.dev"];

const CLIENTS: &str = "Clients";
const WORKER: &str = "Worker";
const CONNECTORS: &str = "All connectors";

/// The keys that have an effect in these places of a mirror's file.
fn working(homes: &[Home]) -> Vec<&'static str> {
    let own = known_keys()
        .filter(|(home, effect, _)| homes.contains(home) && matches!(effect, Effect::Works));
    own.map(|(.., key)| key).collect()
}

fn clients(page: &mut Page) {
    page.heading(2, CLIENTS);
    page.paragraph("Every Kafka client takes these: a worker's own, and those after `producer.`, `consumer.` and `admin.`. A mirror's file has [prefixes for each](configuration.md#precedence).");
    page.keys(
        &working(&[Home::Connection, Home::Client]),
        notes::CLIENT,
        &[],
    );
    page.heading(3, "Producers");
    page.keys(&working(&[Home::Producer]), notes::PRODUCER, &[]);
    page.heading(3, "A mirror's consumer");
    page.keys(
        &working(&[Home::Consumer]),
        &[notes::CONSUMER, notes::MIRROR_CONSUMER].concat(),
        &[],
    );
    page.heading(3, "A sink's consumer");
    let keys = Vec::from_iter(ConsumerOptions::KEYS.split_whitespace());
    page.keys(
        &keys,
        &[notes::CONSUMER, notes::SINK_CONSUMER].concat(),
        &[CLIENTS],
    );
}

fn connectors(page: &mut Page) {
    let [source, sink] = [PluginKind::Source, PluginKind::Sink].map(common);
    let is_in =
        |all: &[Definition], one: &Definition| all.iter().any(|own| own.name() == one.name());
    page.heading(2, CONNECTORS);
    page.definitions(source.iter().filter(|own| is_in(&sink, own)));
    page.keys(&["*"], notes::CONNECTOR, &[]);
    page.heading(3, "Sources");
    page.definitions(source.iter().filter(|own| !is_in(&sink, own)));
    page.heading(3, "Sinks");
    page.definitions(sink.iter().filter(|own| !is_in(&source, own)));
}

/// One table for each class. Those that differ only in `$Key` and `$Value` share theirs.
async fn plugins(page: &mut Page, resources: &Resources, kinds: &[PluginKind]) {
    let (mut seen, mut plain) = (Vec::new(), Vec::new());
    for (kind, class) in resources
        .registry()
        .plugins()
        .filter(|(kind, _)| kinds.contains(kind))
    {
        let name = class.rsplit('.').next().unwrap().split('$').next().unwrap();
        let definitions = match kind {
            PluginKind::ConfigProvider => provider_definitions(class),
            _ => resources.definitions(kind, class).await.unwrap(),
        };
        let identity = (name, format!("{definitions:?}"));
        if seen.contains(&identity) {
            continue;
        }
        seen.push(identity);
        if definitions.is_empty() {
            plain.push(name);
            continue;
        }
        page.heading(3, name);
        page.paragraph(&match class.split_once('$') {
            Some((stem, _)) => format!("`{stem}$Key` or `$Value`"),
            None => format!("`{class}`"),
        });
        page.definitions(&definitions);
    }
    if !plain.is_empty() {
        page.paragraph(&format!("Without settings: {}.", code_list(plain)));
    }
}

fn mirror_file(page: &mut Page) {
    page.heading(2, "Mirror file");
    page.paragraph("`A` is a source's alias and `B` a target's. [Configuration](configuration.md) has the grammar and the precedence.");
    let above = [
        "MirrorSourceConnector",
        "MirrorCheckpointConnector",
        "MirrorHeartbeatConnector",
        CONNECTORS,
        "Sources",
        WORKER,
        CLIENTS,
    ];
    for (title, home, above) in [
        ("At top level", Home::File, &above[5..]),
        ("At top level or after `A->B.`", Home::Connector, &above[..]),
        ("After `A->B.`", Home::Flow, &above[..]),
        (
            "After `B.`, for the flow's worker",
            Home::Worker,
            &above[5..],
        ),
    ] {
        page.heading(3, title);
        page.keys(&working(&[home]), notes::MIRROR, above);
    }
    page.heading(3, "Old names, and keys without effect");
    page.paragraph(
        "This holds for each key, and each client, that no table above has. \
         An interceptor or partitioner that is not Kafka's own is refused, since the copy would differ without it.",
    );
    let mut rows = Vec::<[String; 2]>::new();
    for (home, effect, key) in known_keys() {
        let why = match effect {
            Effect::Works => continue,
            Effect::Renamed(new) => format!("The old name of `{new}`"),
            Effect::Ignored(why) | Effect::Always(_, why) => format!("No effect: {why}"),
        };
        let key = match home {
            Home::Consumer => format!("`consumer.{key}`"),
            Home::Producer => format!("`producer.{key}`"),
            _ => format!("`{key}`"),
        };
        match rows.iter_mut().find(|[_, known]| *known == why) {
            Some([keys, _]) if keys.contains(&key) => {}
            Some([keys, _]) => *keys += &format!(", {key}"),
            None => rows.push([key, why]),
        }
    }
    page.table(["Keys", "Meaning"], rows);
}

async fn page() -> Page {
    let resources = Resources::new(
        plugins::built_in(),
        Secrets::default(),
        Loggers::new(Level::Info, |_| {}),
    );
    let mut page = Page::default();
    page.heading(1, "Settings");
    page.paragraph(
        "<!-- Made by `cargo xtask docs` from crates/klamm/src/reference.rs. Do not edit. -->",
    );
    page.paragraph(
        "[Clients](#clients) · [Worker](#worker) · [All connectors](#all-connectors) · [Built-in connectors](#built-in-connectors) · \
         [Mirror file](#mirror-file) · [Converters](#converters) · [Transforms](#transforms) · [Predicates](#predicates) · \
         [Config providers](#config-providers)",
    );
    clients(&mut page);
    page.heading(2, WORKER);
    page.paragraph("The file of `klamm worker`. Any other key gets a warning.");
    page.keys(
        &Vec::from_iter(worker_file::KEYS.split_whitespace()),
        notes::WORKER,
        &[CLIENTS],
    );
    connectors(&mut page);
    page.heading(2, "Built-in connectors");
    plugins(
        &mut page,
        &resources,
        &[PluginKind::Source, PluginKind::Sink],
    )
    .await;
    mirror_file(&mut page);
    page.heading(2, "Converters");
    page.paragraph("After `key.converter.`, `value.converter.` or `header.converter.`.");
    plugins(
        &mut page,
        &resources,
        &[PluginKind::Converter, PluginKind::HeaderConverter],
    )
    .await;
    page.heading(2, "Transforms");
    page.paragraph("After `transforms.ALIAS.`. Each takes these two:");
    page.definitions(&of_transforms());
    plugins(&mut page, &resources, &[PluginKind::Transformation]).await;
    page.heading(2, "Predicates");
    page.paragraph("After `predicates.ALIAS.`.");
    plugins(&mut page, &resources, &[PluginKind::Predicate]).await;
    page.heading(2, "Config providers");
    page.paragraph("After `config.providers.NAME.param.`.");
    plugins(&mut page, &resources, &[PluginKind::ConfigProvider]).await;
    for notes in [
        notes::CLIENT,
        notes::PRODUCER,
        notes::CONSUMER,
        notes::MIRROR_CONSUMER,
        notes::SINK_CONSUMER,
        notes::WORKER,
        notes::MIRROR,
    ] {
        page.expect_used(notes);
    }
    page
}

/// Every string that starts with `klamm.` in the sources under `dir`, outside their tests.
fn own_keys(dir: &Path, found: &mut Vec<String>) {
    for path in fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let name = path.file_name().unwrap().to_str().unwrap();
        if ["tests", "tests.rs", "klamm-testkit", "klamm-lab"].contains(&name)
            || name.starts_with("reference")
        {
            continue;
        } else if path.is_dir() {
            own_keys(&path, found);
        } else if name.ends_with(".rs") {
            let source = fs::read_to_string(&path).unwrap();
            let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let strings = code
                .split("\"klamm.")
                .skip(1)
                .filter_map(|rest| Some(rest.split_once('"')?.0));
            let keys = strings.filter(|rest| {
                rest.bytes()
                    .all(|byte| byte.is_ascii_lowercase() || byte == b'.')
            });
            found.extend(keys.map(|rest| format!("klamm.{rest}")));
        }
    }
}

#[tokio::test]
async fn the_generated_settings_reference_is_current() {
    let Page {
        text, mut problems, ..
    } = page().await;
    // A connector's keys are on no closed list, since its plugin may read any.
    let mut keys = Vec::new();
    own_keys(&Path::new(ROOT).join("crates"), &mut keys);
    keys.retain(|key| !INTERNAL.contains(&key.as_str()) && !text.contains(&format!("`{key}")));
    problems.extend(
        keys.iter()
            .map(|key| format!("{key} is in the code and in no table")),
    );
    assert!(
        problems.is_empty(),
        "mend these in crates/klamm/src/reference/notes.rs or the plugin's definitions, then run `cargo xtask docs`: {problems:#?}"
    );
    let (path, text) = (
        Path::new(ROOT).join("docs/settings.md"),
        format!("{}\n", text.trim_end()),
    );
    if std::env::var_os(WRITE).is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(
        fs::read_to_string(path).is_ok_and(|stored| stored == text),
        "docs/settings.md is out of date: run `cargo xtask docs` and commit the result"
    );
}

#[test]
fn the_generated_settings_reference_has_the_defaults_that_a_worker_takes() {
    let required = notes::WORKER
        .iter()
        .filter(|(_, _, default, _)| default.starts_with("Required"));
    let value = |key: &'static str| {
        if key.ends_with(".converter") {
            "StringConverter"
        } else {
            key
        }
    };
    let mut settings = Settings::from_iter(required.map(|(key, ..)| (*key, value(key))));
    settings.set("bootstrap.servers", "a:1");
    let worker = WorkerConfig::connect(&plugins::built_in(), &settings).unwrap();
    for (key, value) in worker.values().iter() {
        let mut notes = notes::WORKER.iter().chain(notes::CLIENT);
        let (_, _, default, _) = notes.find(|(name, ..)| *name == key).expect(key);
        assert!(
            default.starts_with(&format!("`{value}`")),
            "{key} is {value}, not {default}"
        );
    }
}
