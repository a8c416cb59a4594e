//! The life of a `KafkaMirrorMaker2`.

use std::collections::BTreeSet;

use klamm_testkit::{
    Cluster, Isolation, Port, Request, assert_copied, records, unique, wait_until,
};
use serde_json::{Value, json};

use super::site::{HOME, OPERATOR, Site, list, path, resource};
use super::{PASSWORD, Secured, copier, is_beat, storage};
use crate::support::beating;
use crate::troubles::assert_mentions;

const STEM: &str = "regions-klamm-mirror";

struct Scene {
    site: Site,
    east: Secured,
    /// The aliases of the two sources and the target.
    aliases: [String; 3],
    topic: String,
    /// The resource.
    own: String,
}

fn hub() -> &'static Cluster {
    &beating()[1]
}

impl Scene {
    fn start() -> Self {
        let (east, site) = (Secured::start(), Site::start("replicas=2"));
        let (aliases, topic) = (["east", "west", "hub"].map(unique), unique("topic"));
        let scene = Self {
            site,
            east,
            aliases,
            topic,
            own: path("kafkamirrormaker2s", "regions"),
        };
        for source in scene.sources() {
            source.create_topic(&scene.topic, 2, &[]);
        }
        scene.set_password(PASSWORD);
        let [east, west, target] = &scene.aliases;
        let mirrors = [east, west].map(|alias| {
            let often = json!({
                "checkpoints.topic.replication.factor": -1,
                "sync.group.offsets.enabled": true,
                "emit.checkpoints.interval.seconds": 1,
                "sync.group.offsets.interval.seconds": 1,
                "refresh.groups.interval.seconds": 1,
            });
            json!({
                "sourceCluster": alias,
                "topicsPattern": scene.topic,
                "groupsPattern": scene.topic,
                "sourceConnector": copier(),
                "checkpointConnector": {"config": often},
                "heartbeatConnector": {"config": {"heartbeats.topic.replication.factor": -1}},
            })
        });
        let spec = json!({
            "targetCluster": {"alias": target, "bootstrapServers": hub().bootstrap(), "config": storage(target)},
            "sourceClusters": [scene.east.described(east), {"alias": west, "bootstrapServers": beating()[0].bootstrap()}],
            "mirrors": mirrors,
            "resources": {"requests": {"cpu": "0.5", "memory": "2048Mi"}},
        });
        scene
            .site
            .put(&resource("KafkaMirrorMaker2", "regions", spec));
        scene
    }

    fn sources(&self) -> [&Cluster; 2] {
        [&self.east.cluster, &beating()[0]]
    }

    fn set_password(&self, password: &str) {
        self.site.put_secret(
            "login",
            json!({"ca.crt": self.east.authority.pem(), "password": password}),
        );
    }

    fn edit(&self, change: impl FnOnce(&mut Value)) {
        let mut spec = self.site.get(&self.own).unwrap()["spec"].take();
        change(&mut spec);
        self.site.patch(&self.own, &json!({"spec": spec}));
    }

    fn connector(&self, source: usize, kind: &str) -> String {
        format!(
            "{}->{}.Mirror{kind}Connector",
            self.aliases[source], self.aliases[2]
        )
    }

    /// Writes to both sources, and waits for an exact copy of all that they hold.
    #[track_caller]
    fn assert_copying(&self) {
        for (source, alias) in self.sources().into_iter().zip(&self.aliases) {
            source.produce(&self.topic, &records(0..20, 2));
            let all = source.read(&self.topic, Isolation::Committed);
            assert_copied(
                &all,
                &hub().wait_for_records(&format!("{alias}.{}", self.topic), all.len()),
            );
        }
    }

    fn pod_ids(&self) -> BTreeSet<String> {
        let pods = self.site.pods(&format!("klamm.dev/workers={STEM}"));
        pods.iter()
            .map(|pod| pod["metadata"]["uid"].to_string())
            .collect()
    }

    /// Waits until every Pod is new after `change`.
    #[track_caller]
    fn assert_rolls(&self, change: impl FnOnce()) {
        let before = self.pod_ids();
        change();
        wait_until("new Pods", || {
            let now = self.pod_ids();
            now.len() == before.len() && now.is_disjoint(&before)
        });
    }

    fn rest(&self, request: Request) -> Value {
        request
            .send(self.site.address(&format!("{STEM}-0"), 8083))
            .json()
    }

    fn config_log(&self) -> Vec<klamm_testkit::Record> {
        hub().read(&format!("{}-config", self.aliases[2]), Isolation::Committed)
    }

    fn everything_arrives(&self) {
        let Self {
            site,
            aliases,
            topic,
            own,
            ..
        } = self;
        self.assert_copying();
        for (source, alias) in self.sources().into_iter().zip(aliases) {
            source.commit_offset(topic, topic, 1, 7);
            wait_until("the group's offset", || {
                hub().committed(topic, &format!("{alias}.{topic}"))[1] == Some(7)
            });
            for (cluster, name) in [
                (source, "heartbeats".into()),
                (hub(), format!("{alias}.heartbeats")),
            ] {
                cluster.wait_for_topic(&name);
                let beats = || cluster.read(&name, Isolation::Committed);
                wait_until("a heartbeat", || {
                    beats().iter().any(|own| is_beat(own, alias, &aliases[2]))
                });
            }
        }
        let status = site.wait_ready(own);
        assert_eq!(list(&status["connectors"]).count(), 6);
        assert_eq!(status["connectors"][0]["name"], self.connector(0, "Source"));
        assert_eq!(status["connectors"][0]["connector"]["state"], "RUNNING");
        site.wait(own, "no lag", |own| own["status"]["lag"]["records"] == 0);
        let table = site.kubectl(&["get", "klmm", "--namespace", HOME]).unwrap();
        assert_mentions(&table, &["DESIRED", "LAG", "READY", "regions"]);
        wait_until("an event", || site.has_event("Ready"));

        let pod = site.get(&path("pods", &format!("{STEM}-0"))).unwrap();
        assert_eq!(
            list(&pod["spec"]["volumes"])
                .filter(|own| own["secret"].is_object())
                .count(),
            1
        );
        assert_eq!(
            pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"],
            true
        );
        let monitor =
            |route| Request::new("GET", route).send(site.address(&format!("{STEM}-0"), 9404));
        assert_mentions(&monitor("/metrics").expect(200).text, &["klamm_"]);
        monitor("/alive").expect(200);
        monitor("/connectors").expect(404);
    }

    fn edits_keep_the_pods(&self) {
        let Self { site, own, .. } = self;
        let (pods, nowhere) = (self.pod_ids(), Port::claim());
        self.edit(|spec| {
            spec["sourceClusters"][1]["bootstrapServers"] = nowhere.address().to_string().into()
        });
        site.wait_unready(
            own,
            "ConnectorProblem",
            &[&self.aliases[1], &nowhere.address().to_string()],
        );

        let config =
            json!({"connector.class": "FileStreamSink", "topics": "none", "file": "/dev/null"});
        self.rest(Request::new("PUT", "/connectors/by-hand/config").json(&config));
        self.edit(|spec| {
            spec["sourceClusters"][1]["bootstrapServers"] = beating()[0].bootstrap().into();
            for mirror in spec["mirrors"].as_array_mut().unwrap() {
                mirror.as_object_mut().unwrap().remove("heartbeatConnector");
                mirror["sourceConnector"]["tasksMax"] = 2.into();
                mirror["sourceConnector"]["config"]["heartbeats.replication.enabled"] =
                    false.into();
            }
        });
        site.wait_ready(own);
        site.wait_condition(own, ("Warning", "UnmanagedConnector"), &["by-hand"]);
        let names = self.rest(Request::new("GET", "/connectors"));
        assert_eq!((list(&names).count(), &names[0]), (5, &json!("by-hand")));
        self.assert_copying();
        assert_eq!(self.pod_ids(), pods);
    }

    fn a_pass_that_finds_nothing_writes_nothing(&self) {
        let Self { site, own, .. } = self;
        let writes = || {
            Vec::from_iter(
                site.writes_by(OPERATOR)
                    .into_iter()
                    .filter(|own| !own.contains("leases")),
            )
        };
        site.wait(own, "no lag", |own| own["status"]["lag"]["records"] == 0);
        site.wait_ready(own);
        site.await_passes(2);
        let before = (writes(), self.config_log().len(), self.pod_ids());
        site.annotate(own, json!({"touched": "yes"}));
        site.await_passes(3);
        assert_eq!((writes(), self.config_log().len(), self.pod_ids()), before);

        site.patch(
            &path("poddisruptionbudgets", STEM),
            &json!({"spec": {"maxUnavailable": 5}}),
        );
        site.wait(
            &path("poddisruptionbudgets", STEM),
            "the old budget",
            |own| own["spec"]["maxUnavailable"] == 1,
        );
    }

    fn scaling_and_rotation_lose_nothing(&self) {
        let Self { site, own, .. } = self;
        site.kubectl(&["scale", "klmm/regions", "--replicas=2", "--namespace", HOME])
            .unwrap();
        assert_eq!(site.wait_ready(own)["readyReplicas"], 2);
        self.assert_rolls(|| self.set_password("hunter3"));
        site.wait(own, "the refused password", |own| {
            let ready = &own["status"]["conditions"][0];
            ready["status"] == "False"
                && ready["message"]
                    .as_str()
                    .unwrap()
                    .contains("sasl.jaas.config")
        });
        self.assert_rolls(|| self.set_password(PASSWORD));
        site.wait_ready(own);
        self.assert_copying();
    }

    /// The change has reached the StatefulSet, and not yet the connectors.
    fn another_operator_finishes_a_change(&self) {
        let Self { site, own, .. } = self;
        let leader = site.leader();
        self.assert_rolls(|| {
            let _hold = site.kubelet().hold();
            self.edit(|spec| {
                spec["targetCluster"]["config"]["offset.flush.interval.ms"] = 500.into();
                spec["mirrors"][0]["groupsPattern"] = "changed".into();
            });
            site.wait_unready(own, "Rolling", &[]);
            site.kubelet().kill(HOME, &leader);
            wait_until("the other operator to lead", || site.leader() != leader);
        });
        site.wait_ready(own);
        let route = format!(
            "/connectors/{}/config",
            self.connector(0, "Checkpoint").replace('>', "%3E")
        );
        assert_eq!(self.rest(Request::new("GET", &route))["groups"], "changed");
        self.assert_copying();
    }

    /// With both groups at work, every record would be copied twice.
    fn a_new_group_starts_after_the_old_one_has_gone(&self) {
        self.assert_rolls(|| {
            let _hold = self.site.kubelet().hold();
            let old = self.pod_ids();
            self.edit(|spec| spec["targetCluster"]["config"]["group.id"] = unique("group").into());
            wait_until("a new Pod", || !self.pod_ids().is_subset(&old));
            assert!(self.pod_ids().is_disjoint(&old));
        });
        self.site.wait_ready(&self.own);
        self.assert_copying();
    }

    fn a_missing_secret_keeps_nobody_from_stopping(&self) {
        self.site.delete(&path("secrets", "login"));
        self.edit(|spec| {
            spec["replicas"] = 1.into();
            spec["mirrors"][0]["sourceConnector"]["state"] = "stopped".into();
        });
        self.site
            .wait_unready(&self.own, "MissingSecret", &["login"]);
        self.site.wait(&self.own, "the stop", |own| {
            own["status"]["replicas"] == 1
                && own["status"]["connectors"][0]["connector"]["state"] == "STOPPED"
        });
    }

    fn offsets_are_listed_and_rewound(&self) {
        let Self {
            site, own, topic, ..
        } = self;
        let name = self.connector(1, "Source");
        let ask = |verb| json!({"strimzi.io/connector-offsets": verb, "strimzi.io/mirrormaker-connector": name});
        site.annotate(own, ask("list"));
        site.wait_condition(
            own,
            ("Warning", "ListOffsets"),
            &["set listOffsets.toConfigMap.name"],
        );
        site.annotate(
            own,
            json!({"strimzi.io/connector-offsets": null, "strimzi.io/mirrormaker-connector": null}),
        );
        self.edit(|spec| {
            let connector = &mut spec["mirrors"][1]["sourceConnector"];
            connector["state"] = "stopped".into();
            connector["listOffsets"] = json!({"toConfigMap": {"name": "offsets"}});
            connector["alterOffsets"] = json!({"fromConfigMap": {"name": "offsets"}});
        });
        site.wait_ready(own);
        site.request(own, ask("list"));
        let (map, key) = (
            path("configmaps", "offsets"),
            format!("{}.json", name.replace("->", "--")),
        );
        let mut all: Value =
            serde_json::from_str(site.get(&map).unwrap()["data"][&key].as_str().unwrap()).unwrap();
        let offsets = all["offsets"].as_array_mut().unwrap();
        offsets.retain(|own| {
            own["partition"]["topic"] == *topic && own["partition"]["partition"] == 0
        });
        let last = beating()[0].end_offset(topic, 0) - 1;
        assert_eq!(offsets[0]["offset"]["offset"], last);
        offsets[0]["offset"]["offset"] = (last - 3).into();
        site.patch(&map, &json!({"data": {key: all.to_string()}}));
        site.request(own, ask("alter"));
        self.edit(|spec| spec["mirrors"][1]["sourceConnector"]["state"] = "running".into());
        let copy = format!("{}.{topic}", self.aliases[1]);
        wait_until("three records again", || {
            hub().end_offset(&copy, 0) == last + 4
        });
        site.request(
            own,
            json!({"strimzi.io/restart-connector": format!("{name}:includeTasks")}),
        );
    }
}

#[test]
fn a_mirror_is_applied_changed_scaled_and_deleted() {
    let scene = Scene::start();
    scene.everything_arrives();
    scene.edits_keep_the_pods();
    scene.a_pass_that_finds_nothing_writes_nothing();
    scene.scaling_and_rotation_lose_nothing();
    scene.another_operator_finishes_a_change();
    scene.a_new_group_starts_after_the_old_one_has_gone();
    scene.offsets_are_listed_and_rewound();
    scene.a_missing_secret_keeps_nobody_from_stopping();

    let site = &scene.site;
    let values = scene
        .config_log()
        .into_iter()
        .filter_map(|record| record.value);
    let mut texts = Vec::from_iter(values.map(|value| String::from_utf8(value).unwrap()));
    texts.extend(
        [format!("{STEM}-0"), format!("{STEM}-1"), site.leader()]
            .map(|pod| site.kubelet().log(HOME, &pod)),
    );
    texts.extend(
        [&scene.own, &path("configmaps", &format!("{STEM}-config"))]
            .map(|own| site.get(own).unwrap().to_string()),
    );
    assert!(
        texts
            .iter()
            .all(|text| !text.contains("hunter") && !text.contains("BEGIN CERTIFICATE"))
    );

    let children = [
        ("statefulsets", ""),
        ("pods", "-0"),
        ("services", ""),
        ("services", "-api"),
        ("configmaps", "-config"),
        ("serviceaccounts", ""),
        ("poddisruptionbudgets", ""),
        ("networkpolicies", ""),
    ];
    let left = || {
        children
            .iter()
            .filter(|(plural, end)| site.get(&path(plural, &format!("{STEM}{end}"))).is_some())
            .count()
    };
    assert_eq!(left(), children.len());
    site.delete(&scene.own);
    wait_until("the objects to go", || left() == 0);
    site.assert_within_its_rights();
}
