//! Whole `mm2.properties` files.

use klamm_api::SettingError;
use klamm_config::File;
use klamm_mirror::heartbeat::{self, HeartbeatConfig};
use klamm_mirror::{Flow, MirrorConfig, Notice, Plan, Verdict};

/// Five lines, so that what a test adds starts on line 6.
const BASE: &str = "clusters = A, B, C\r\nA.bootstrap.servers = a:1\r\nB.bootstrap.servers = b:1\r\n\
    C.bootstrap.servers = c:1\r\nA->B.enabled = true \r\n";
const PLACEHOLDER: &str = "${f:secrets:k}";
const IDENTITY: &str =
    "replication.policy.class = org.apache.kafka.connect.mirror.IdentityReplicationPolicy";

/// The base file and `extra`, in which `;` ends a line.
fn file(extra: &str) -> Result<File, Box<Notice>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}{BASE}{}", extra.replace(';', "\n"))).unwrap();
    let mut file = File::read(file.path())?;
    let raw = file.settings.clone();
    let resolved = raw
        .iter()
        .map(|(key, value)| (key, value.replace(PLACEHOLDER, "hunter2")));
    file.settings.extend(resolved);
    Ok(file)
}

fn load_for(extra: &str, clusters: &[String]) -> Result<Plan, Box<Notice>> {
    Ok(Plan::new(file(extra)?, clusters)?)
}

fn load(extra: &str) -> Result<Plan, Box<Notice>> {
    load_for(extra, &[])
}

#[test]
fn precedence_and_blame() {
    let plan = load(
        "topics = top;A->B.topics = own;A.consumer.fetch.min.bytes = 2;A->B.consumer.fetch.min.bytes = 3;\
         offset.storage.partitions = 4;B.offset.storage.partitions = 5;A->B.consumer.client.id = me;\
         klamm.on.source.loss = halt;listeners = http://:8083;klamm.memory.bytes = 32 MiB",
    )
    .unwrap();
    let [flow] = &plan.flows[..] else {
        panic!("{plan:?}")
    };
    let config = MirrorConfig::parse(&flow.connector).unwrap();
    assert_eq!(
        (
            flow.connector.raw("topics"),
            config.fetch_min_bytes,
            config.halt_on_loss
        ),
        (Some("own"), 2, true)
    );
    assert_eq!(config.source_consumer.raw("bootstrap.servers"), Some("a:1"));
    let worker = [
        "offset.storage.partitions",
        "producer.bootstrap.servers",
        "group.id",
    ]
    .map(|key| flow.worker.raw(key));
    assert_eq!(worker, [Some("4"), Some("b:1"), Some("A-mm2")]);
    assert_eq!(plan.memory_bytes, 32 << 20);
    assert_eq!(
        Vec::from_iter(plan.warnings.iter().map(|notice| notice.line)),
        [Some(9), Some(11)]
    );

    let error = |key| SettingError::new(key, "bad");
    assert_eq!(
        plan.blame_worker(flow, &error("producer.bootstrap.servers"))
            .line,
        Some(3)
    );
    assert_eq!(
        plan.blame_connector(flow, &error("source.admin.bootstrap.servers"))
            .line,
        Some(2)
    );
    let notice = plan.blame_connector(flow, &error("source.consumer.client.id"));
    assert!(
        notice
            .to_string()
            .ends_with(":12: A->B.consumer.client.id: bad")
    );
    assert_eq!(
        notice.excerpt.as_deref(),
        Some("A->B.consumer.client.id = me")
    );
}

#[test]
fn keys_without_effect_get_the_spelling_that_works() {
    for (line, advice) in [
        (
            "A->B.producer.compression.type = lz4",
            "write A->B.producer.override.compression.type",
        ),
        ("task.max = 4", "write tasks.max"),
        ("topics.whitelist = a", "write topics"),
        ("A->B.topics.blacklist = a", "write A->B.topics.exclude"),
        ("A.topics = a", "write A->B.topics"),
        ("producer.batch.size = 1", "write B.producer.batch.size"),
        ("A.producer.batch.size = 1", "write B.producer.batch.size"),
        (
            "consumer.isolation.level = read_committed",
            "write A.consumer.isolation.level",
        ),
        (
            "offset.flush.interval.ms = 1",
            "write B.offset.flush.interval.ms",
        ),
        ("use.defaults.from = source", "write A->B.use.defaults.from"),
        ("A -> C.enabled = true", "write A->C.enabled"),
        ("a->b.topics = a", "write A->B.topics"),
        ("D.security.protocol = SSL", "does not list"),
        ("B->A.topics = *", "add B->A.enabled"),
        ("B->A.enabled = true # back", "line of its own"),
        ("B.producer.acks = 1", "always idempotent"),
        ("A.ssl.truststore.location = x", "asks for no SSL"),
        (
            "A.sasl.mechanism = PLAIN;security.protocol = SSL",
            "asks for no SASL",
        ),
        (
            "A.ssl.truststore.locaton = x",
            "write A.ssl.truststore.location",
        ),
        (
            "A->B.security.protocol = SSL;security.protocol = SSL",
            "has no effect",
        ),
        (
            "sync.group.offsets.enabled = true;emit.checkpoints.enabled = false",
            "only while checkpoints are emitted",
        ),
        ("groups.blacklist = g", "write groups.exclude"),
        ("groups = (", "MirrorCheckpointConnector is left out"),
        ("topics = a,\\ ", "blanks follow the backslash"),
        (
            "offset-syncs.topic.location = source;klamm.source.read.only = true",
            "sends offset syncs to the target",
        ),
        ("topics = a;topics = b", "line 7 sets it again"),
    ] {
        let warnings = load(line).unwrap().warnings;
        let [warning] = &warnings[..] else {
            panic!("{line}: {warnings:?}")
        };
        assert!(
            warning.line == Some(6) && format!("{warning:?}").contains(advice),
            "{warning:?}"
        );
    }
}

#[test]
fn harmless_keys_get_no_warning() {
    let plan = load(
        "B.producer.acks = all;emit.checkpoints.enabled = false;groups = g;sync.topic.acls.enabled = false;\
         emit.heartbeats.enabled = false;C.security.protocol = SSL;B->A.enabled = false;B->A.replication.factor = x;transforms =;\
         security.protocol = SSL;A.security.protocol = plaintext;B.security.protocol = PLAINTEXT",
    );
    assert_eq!(plan.unwrap().warnings, []);
}

/// Each pair that runs, with a star if it copies topics, and where its heartbeats go if it writes any.
fn pairs(plan: &Plan) -> String {
    let describe = |flow: &Flow, mark| {
        let own = flow
            .companions
            .iter()
            .find(|own| own.class == heartbeat::CLASS);
        let config = own.map(|own| HeartbeatConfig::parse(&own.settings).unwrap());
        let place = config.map(|config| config.admin.servers()[..1].to_owned());
        format!(
            "{}{}{mark}{}",
            flow.source,
            flow.target,
            place.unwrap_or_default()
        )
    };
    let flows = plan.flows.iter().map(|flow| describe(flow, "*"));
    let others = plan.heartbeat_flows.iter().map(|flow| describe(flow, ":"));
    Vec::from_iter(flows.chain(others)).join(" ")
}

#[test]
fn every_pair_writes_heartbeats_unless_the_file_spares_its_target() {
    for (text, expected) in [
        ("", "AB*b AC:c BA:a BC:c CA:a CB:b"),
        ("clusters = A, B;B->A.enabled = false", "AB*b BA:a"),
        ("clusters = A, B;B->A.enabled = true", "AB*b BA*a"),
        (
            "clusters = A, B;B->A.emit.heartbeats.enabled = false",
            "AB*b",
        ),
        ("emit.heartbeats.enabled = false", "AB*"),
        ("emit.heartbeats.interval.seconds = -1", "AB*"),
        (
            "emit.heartbeats.enabled = false;C->A.emit.heartbeats.enabled = true",
            "AB* CA:a",
        ),
        ("A->B.klamm.source.read.only = true", "AB*b AC:c BC:c CB:b"),
        (
            "klamm.source.read.only = true;B->C.enabled = true",
            "AB*b BC*c AC:c",
        ),
        ("klamm.heartbeats.topic.location = source", "AB*a"),
        (
            "A->B.klamm.heartbeats.topic.location = source",
            "AB*a AC:c BC:c CB:b",
        ),
        (
            "A.offset.storage.replication.factor = 1;B->A.producer.override.client.id = me;clusters = A, B",
            "AB*b BA:a",
        ),
    ] {
        let plan = load(text).expect(text);
        assert_eq!(pairs(&plan), expected, "{text}");
        assert!(
            plan.warnings.iter().all(|notice| notice.line < Some(6)),
            "{plan:?}"
        );
    }
    assert_eq!(pairs(&load_for("", &["B".into()]).unwrap()), "AB*b CB:b");
}

#[test]
fn a_node_may_have_only_heartbeats_to_write() {
    let into_source = ["A".to_owned()];
    let plan = Plan::for_node(file("").unwrap(), &into_source).unwrap();
    assert_eq!(pairs(&plan), "BA:a CA:a");
    assert!(plan.warnings[0].message.contains("only writes heartbeats"));
    assert!(load_for("", &into_source).is_err());
    for text in ["klamm.source.read.only = true", "A->B.enabled = false"] {
        assert!(Plan::for_node(file(text).unwrap(), &into_source).is_err());
    }
}

#[test]
fn heartbeats_that_cannot_run_are_left_out_with_one_warning() {
    for (line, expected, switch) in [
        (
            "C.producer.interceptor.classes = a.B",
            "AB*b BA:a CA:a CB:b",
            "A->C",
        ),
        ("B.group.id = one", "AB*b AC:c BA:a BC:c CA:a", "C->B"),
        ("heartbeats.topic.replication.factor = many", "AB*", "A->B"),
    ] {
        let plan = load(line).unwrap();
        assert_eq!(pairs(&plan), expected, "{line}");
        let [warning] = &plan.warnings[..] else {
            panic!("{line}: {:?}", plan.warnings)
        };
        let switch = format!("{switch}.emit.heartbeats.enabled=false");
        assert_eq!(warning.line, Some(6));
        assert!(
            warning.help.as_ref().unwrap().contains(&switch),
            "{warning:?}"
        );
    }
}

#[test]
fn what_would_write_to_a_read_only_source_is_refused() {
    for line in [
        "B->A.emit.heartbeats.enabled = true",
        "A->B.klamm.heartbeats.topic.location = source",
    ] {
        let error = load(&format!("{line};A->B.klamm.source.read.only = true")).expect_err(line);
        assert!(
            error.line == Some(6) && error.message.contains("klamm.source.read.only"),
            "{error}"
        );
    }
    assert_eq!(
        load("klamm.source.read.only = yes").unwrap_err().line,
        Some(6)
    );
}

#[test]
fn heartbeats_pass_no_transform_and_keep_their_placeholders() {
    let plan = load(&format!(
        "transforms = r;transforms.r.type = RegexRouter;A->B.value.converter = JsonConverter;name = own;\
         B.admin.client.id = {PLACEHOLDER}"
    ));
    let stored = &plan.unwrap().flows[0].companions[0].stored;
    let values = ["name", "transforms", "target.admin.client.id"].map(|key| stored.raw(key));
    assert_eq!(
        values,
        [Some("MirrorHeartbeatConnector"), None, Some(PLACEHOLDER)]
    );
    assert!(
        stored
            .raw("value.converter")
            .unwrap()
            .ends_with("ByteArrayConverter")
    );
}

#[test]
fn a_security_protocol_that_would_be_ignored_is_refused() {
    for line in [
        "A->B.security.protocol = SSL",
        "A -> B.security.protocol = SSL",
        "producer.security.protocol = SSL",
        "b.security.protcol = SSL;A.security.protocol = SSL",
    ] {
        let error = load(line).expect_err(line);
        assert!(
            error.line == Some(6) && error.message.contains("would be PLAINTEXT"),
            "{error}"
        );
    }
}

#[test]
fn refusals_name_line_and_cause() {
    for line in [
        "A->B.forwarding.admin.class = com.example.Admin",
        "B.producer.interceptor.classes = com.example.Spy",
        "A->B.producer.override.partitioner.class = com.example.Split",
    ] {
        let error = load(line).expect_err(line);
        assert!(
            error.line == Some(6) && error.message.contains("not supported by this version"),
            "{error}"
        );
    }
    for line in [
        "A->B.exactly.once.support = required",
        "A->B.transaction.boundary = connector",
        "topics = *",
        "topics = x{1,3}",
        "replication.factor = 0",
        "klamm.memory.bytes = 1 MiB",
        "a = \\u12",
    ] {
        assert_eq!(load(line).expect_err(line).line, Some(6));
    }
    assert!(
        load("A->B.enabled = false")
            .unwrap_err()
            .help
            .unwrap()
            .contains("A->B.enabled = true")
    );
    let missing = load("clusters = A, B, D;D->B.enabled = true").unwrap_err();
    assert_eq!(missing.key.as_deref(), Some("D.bootstrap.servers"));
    assert_eq!(
        load_for("A->C.enabled = true;A->B.topics = *", &["C".into()])
            .unwrap()
            .flows
            .len(),
        1
    );
}

#[test]
fn secrets_stay_out_of_notices() {
    let provider = "config.providers = f;config.providers.f.class = FileConfigProvider";
    let plan = load(&format!("{provider};topics = {PLACEHOLDER}")).unwrap();
    assert_eq!(plan.flows[0].connector.raw("topics"), Some("hunter2"));
    for text in [
        format!("{provider};replication.factor = {PLACEHOLDER}"),
        format!("{provider};security.protocol = {PLACEHOLDER}"),
        format!("{provider};topics = {PLACEHOLDER};{IDENTITY};B->A.enabled = true"),
        "A.sasl.jaas.config = Module required;password=\"hunter2\";hunter2;A.pasword = hunter2"
            .into(),
        "tasks.max = 1;replication.factor = 1\\;ssl.key.password = hunter2".into(),
    ] {
        let said = format!("{:?}", load(&text));
        assert!(
            said.contains("line: Some") && !said.contains("hunter2"),
            "{said}"
        );
    }
}

#[test]
fn loops_are_refused_with_an_example() {
    let back = format!("{IDENTITY};B->A.enabled = true");
    for (text, expected) in [
        (back.clone(), "A->B, B->A"),
        (format!("{back};A->B.topics = eu-.*;B->A.topics = .*-logs"), "\"eu-logs\""),
        (format!("{IDENTITY};B->C.enabled = true;C->A.enabled = true"), "A->B, B->C, C->A"),
        (format!("{IDENTITY};B.bootstrap.servers = x:1, A:1"), "same bootstrap servers"),
        ("B.bootstrap.servers = a:1".into(), "same bootstrap servers"),
        (format!("B->A.enabled = true;B->A.{IDENTITY}"), "\"orders\""),
        ("B->A.enabled = true;replication.policy.separator =;source.cluster.alias =;target.cluster.alias =".into(), "orders"),
    ] {
        let error = load(&text).expect_err(&text);
        assert!(error.message.contains("replication loop") && error.message.contains(expected), "{error}");
    }
    assert!(load_for(&back, &["B".into()]).is_err());
}

#[test]
fn cycles_that_cannot_loop_run() {
    let back = format!("{IDENTITY};B->A.enabled = true");
    for text in [
        "enabled = true".into(),
        "clusters = A, B, D;D.bootstrap.servers = a:1;A->D.enabled = true;topics = orders".into(),
        format!("{back};A->B.topics = a, b;B->A.topics = c, d"),
        format!("{back};A->B.topics = eu-.*, heartbeats;B->A.topics = us-.*, heartbeats"),
        format!("{back};A->B.topics = eu-.*;B->A.topics.exclude = eu-.*"),
        format!("{back};A->B.topics = eu-.*;B->A.topics = ^(?!eu-).*$"),
        format!("{IDENTITY};B->C.enabled = true;A->C.enabled = true"),
    ] {
        let warnings = load(&text).expect(&text).warnings;
        assert!(
            warnings
                .iter()
                .all(|notice| !notice.message.contains("loop")),
            "{warnings:?}"
        );
    }
}

#[test]
fn a_full_mesh_with_a_prefix_for_each_source_runs() {
    let mut text = format!("{IDENTITY};enabled = true;clusters = A, B, C, D, E");
    for source in ["A", "B", "C", "D", "E"] {
        text += &format!(";{source}.bootstrap.servers = {source}:1");
        for target in ["A", "B", "C", "D", "E"] {
            text += &format!(";{source}->{target}.topics = {source}-.*");
        }
    }
    assert_eq!(load(&text).unwrap().flows.len(), 20);
}

#[test]
fn a_loop_that_cannot_be_ruled_out_is_checked_on_real_names() {
    let plan = load(&format!(
        "{IDENTITY};B->A.enabled = true;A->B.topics = .*(?<=-eu);B->A.topics = .*(?<=-us|both-eu)"
    ))
    .unwrap();
    assert!(plan.warnings[0].message.contains("too complex"));
    let config = MirrorConfig::parse(&plan.flows[0].connector).unwrap();
    assert_eq!(
        ["x-eu", "both-eu"].map(|topic| config.verdict(topic)),
        [Verdict::Mirrored, Verdict::Undecided]
    );
}

#[test]
fn heartbeats_that_would_loop_obey_the_filters() {
    let back = "B->A.enabled = true;A->B.topics = eu-.*;B->A.topics = us-.*";
    for text in [
        "transforms = r;transforms.r.type = RegexRouter;transforms.r.regex = [AB][.](.*);transforms.r.replacement = $1",
        "source.cluster.alias = from;target.cluster.alias = to;heartbeats.replication.enabled = true",
    ] {
        let plan = load(&format!("{back};{text}")).expect(text);
        assert!(
            plan.warnings[0]
                .message
                .contains("heartbeats would go round")
        );
        for flow in &plan.flows {
            let config = MirrorConfig::parse(&flow.stored).unwrap();
            assert_eq!(config.verdict("heartbeats"), Verdict::NotIncluded);
        }
        let selected = "A->B.topics = .*heartbeats;B->A.topics = .*heartbeats";
        assert!(load(&format!("{back};{text};{selected}")).is_err());
    }
    for text in ["", IDENTITY, "enabled = true"] {
        assert_eq!(load(&format!("{back};{text}")).unwrap().warnings, []);
    }
}

#[test]
fn each_of_mirrormakers_keys_works_or_gets_its_reason() {
    let works = "source.cluster.alias=X target.cluster.alias=Y replication.policy.class=IdentityReplicationPolicy \
        replication.policy.separator=_ replication.policy.internal.topic.separator.enabled=false admin.timeout.ms=5 \
        forwarding.admin.class=org.apache.kafka.clients.admin.ForwardingAdmin name=own key.converter=StringConverter \
        value.converter=StringConverter header.converter=StringConverter transforms= predicates= tasks.max=2 \
        config.action.reload=none errors.tolerance=all errors.retry.timeout=1 errors.retry.delay.max.ms=1 \
        errors.log.enable=true errors.log.include.messages=true topics=a topics.exclude=b \
        topic.filter.class=DefaultTopicFilter replication.factor=-1 refresh.topics.enabled=false \
        refresh.topics.interval.seconds=-1 sync.topic.configs.enabled=false sync.topic.configs.interval.seconds=1 \
        sync.topic.acls.enabled=false sync.topic.acls.interval.seconds=1 config.properties.exclude=a \
        config.property.filter.class=DefaultConfigPropertyFilter heartbeats.replication.enabled=false \
        emit.heartbeats.enabled=false emit.heartbeats.interval.seconds=5 heartbeats.topic.replication.factor=-1";
    let explained = [
        ("metric.reporters=com.example.Reporter", "no JMX"),
        ("metric.names.formats=new", "no JMX"),
        ("add.source.alias.to.metrics=true", "no JMX"),
        ("auto.include.jmx.reporter=true", "no JMX"),
        ("connector.class=Other", "chooses its connectors"),
        ("tasks.max.enforce=false", "never runs more"),
        ("consumer.poll.timeout.ms=1", "fetch.max.wait.ms"),
        ("use.incremental.alter.configs=never", "one by one"),
        ("config.properties.blacklist=a", "old name"),
    ];
    for prefix in ["", "A->B."] {
        for line in works.split(' ') {
            assert_eq!(load(&format!("{prefix}{line}")).expect(line).warnings, []);
        }
        for (line, reason) in explained {
            let warnings = load(&format!("{prefix}{line}")).expect(line).warnings;
            assert!(
                matches!(&warnings[..], [one] if one.message.contains(reason)),
                "{warnings:?}"
            );
        }
    }
}

#[test]
fn a_router_that_hides_where_a_topic_has_been_makes_a_loop() {
    let routed = |regex: &str, replacement: &str| {
        load(&format!(
            "B->A.enabled = true;transforms = r;transforms.r.type = RegexRouter;transforms.r.regex = {regex};transforms.r.replacement = {replacement}"
        ))
    };
    let error = routed("[AB][.](.*)", "$1").unwrap_err();
    assert!(error.message.contains("replication loop"), "{error}");
    routed("(.*)", "$1-copy").unwrap();
}

#[test]
fn a_flow_that_would_pass_on_aborted_copies_gets_a_warning() {
    let warnings = |more: &str| {
        let plan = load(&format!("B.exactly.once.source.support = enabled;{more}"));
        plan.unwrap().warnings
    };
    let [chain] = &warnings("B->C.enabled = true")[..] else {
        panic!("not one warning")
    };
    assert!(chain.line == Some(6) && chain.message.starts_with("B->C reads uncommitted"));
    let advice = chain.help.as_deref().unwrap().trim_start_matches("write ");
    assert_eq!(warnings(&format!("B->C.enabled = true;{advice}")), []);
    assert_eq!(warnings("B->A.enabled = true"), []);
}
