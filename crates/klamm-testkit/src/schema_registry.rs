//! Apicurio's schema registry, which also speaks Confluent's API, and Apicurio's Avro converter.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::distribution::{cached, resolve};
use crate::java::{LIGHT_JVM, jvm};
use crate::{JavaPlugins, PATIENCE, Port, Process, Reply, Request, ScratchDir, wait_for};

const REGISTRY_POM: &str = include_str!("../poms/apicurio-registry.xml");
const CONVERTER_POM: &str = include_str!("../poms/apicurio-converter.xml");
const RELEASE: &str = "apicurio-registry-app-2.3.1.Final";

/// A registry on loopback that keeps its schemas in memory.
pub struct SchemaRegistry {
    _process: Process,
    port: Port,
    _dir: ScratchDir,
}

/// The registry that the tests of one process share. They keep apart by their subjects.
pub fn schema_registry() -> &'static SchemaRegistry {
    static SHARED: OnceLock<SchemaRegistry> = OnceLock::new();
    SHARED.get_or_init(SchemaRegistry::start)
}

/// A `plugin.path` entry with Apicurio's converters.
pub fn apicurio_converter() -> PathBuf {
    crate::maven_plugin("apicurio-converter", CONVERTER_POM, &["slf4j-api"])
}

impl SchemaRegistry {
    /// Where Confluent's API starts.
    pub const BASE_PATH: &str = "/apis/ccompat/v6";

    fn start() -> Self {
        let (dir, port) = (ScratchDir::new("registry"), Port::claim());
        let jar = unpacked().join(format!("{RELEASE}-runner.jar"));
        let mut command = jvm(".", LIGHT_JVM, &dir);
        command.arg(format!("-Dquarkus.http.host={}", port.address().ip()));
        command.arg(format!("-Dquarkus.http.port={}", port.address().port()));
        let process = Process::spawn("the schema registry", command.arg("-jar").arg(jar));
        let probe = Request::new("GET", &format!("{}/subjects", Self::BASE_PATH));
        wait_for("the schema registry", PATIENCE, || {
            process.assert_running();
            match probe.try_send(port.address()) {
                Ok(reply) if reply.status == 200 => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
        Self {
            _process: process,
            port,
            _dir: dir,
        }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The value for `schema.registry.url`.
    pub fn url(&self) -> String {
        format!("http://{}{}", self.address(), Self::BASE_PATH)
    }

    /// Sends a request of Confluent's API, with a body unless that is null, and asserts success.
    #[track_caller]
    pub fn ask(&self, method: &str, path: &str, body: &Value) -> Reply {
        let request = Request::new(method, &format!("{}{path}", Self::BASE_PATH));
        let request = match body {
            Value::Null => request,
            body => request.json(body),
        };
        request.send(self.address()).expect(200)
    }

    /// Adds a version to a subject, and returns the schema's id.
    #[track_caller]
    pub fn register(&self, subject: &str, schema: &Value) -> i32 {
        let body = json!({"schema": schema.to_string()});
        let reply = self.ask("POST", &format!("/subjects/{subject}/versions"), &body);
        reply.json()["id"].as_i64().expect("an id") as i32
    }

    /// Starts a JVM with the Java converter, for this registry and in Confluent's framing.
    pub fn java_converter(&self) -> JavaAvro {
        let jars = cached("apicurio-converter", CONVERTER_POM, |into| {
            eprintln!("Resolving Apicurio's converter through Maven");
            resolve(CONVERTER_POM, into);
        });
        JavaAvro {
            java: JavaPlugins::start_with(&[format!("{}/*", jars.display())]),
            url: format!("http://{}/apis/registry/v2", self.address()),
        }
    }
}

fn unpacked() -> PathBuf {
    cached("apicurio-registry", REGISTRY_POM, |into| {
        eprintln!("Resolving Apicurio's registry through Maven");
        resolve(REGISTRY_POM, into);
        let archive = into.join(format!("{RELEASE}-all.tar.gz"));
        let mut tar = Command::new("tar");
        tar.current_dir(into).arg("-xzf").arg(&archive);
        let status = Process::spawn("tar", &mut tar).wait();
        assert!(status.success(), "cannot unpack the registry");
        fs::remove_file(archive).expect("cannot remove the archive");
    })
}

/// Apicurio's Avro converter, for values. Data is tagged JSON, as [`JavaPlugins`] has it.
pub struct JavaAvro {
    java: JavaPlugins,
    url: String,
}

impl JavaAvro {
    /// The bytes of `data`, whose schema is registered under `subject`, or Java's exception.
    pub fn write(&mut self, subject: &str, data: &Value) -> Result<Option<Vec<u8>>, String> {
        let hex = self.call(subject, json!({"serialize": data}))?;
        let byte = |hex: &str, at| u8::from_str_radix(&hex[at..at + 2], 16).expect("hexadecimal");
        let bytes = |hex: &str| (0..hex.len()).step_by(2).map(|at| byte(hex, at)).collect();
        Ok(hex.as_str().map(bytes))
    }

    /// The data in `bytes`, or Java's exception.
    pub fn read(&mut self, bytes: &[u8]) -> Result<Value, String> {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        self.call("unused", json!({"deserialize": hex}))
    }

    fn call(&mut self, subject: &str, call: Value) -> Result<Value, String> {
        let mut reply = self.java.ask(&json!({
            "do": "run",
            "class": "io.apicurio.registry.utils.converter.AvroConverter",
            "role": "value",
            "settings": {
                "apicurio.registry.url": self.url,
                "apicurio.registry.auto-register": "true",
                "apicurio.registry.artifact.artifact-id": subject,
                "apicurio.registry.headers.enabled": "false",
                "apicurio.registry.as-confluent": "true",
                "apicurio.registry.use-id": "contentId",
            },
            "calls": [call],
        }));
        assert!(reply["ok"].is_array(), "Java refused its settings: {reply}");
        let mut outcome = reply["ok"][0].take();
        match outcome.get("error") {
            Some(error) => Err(error.to_string()),
            None => Ok(outcome["ok"].take()),
        }
    }
}
