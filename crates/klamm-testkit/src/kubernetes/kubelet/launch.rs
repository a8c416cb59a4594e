//! Turns a Pod into a command.

use std::collections::BTreeMap;
use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::container::Waiting;
use super::rewrite::{Rewriter, expand};
use super::volumes::{self, Files};
use crate::Kubernetes;
use crate::kubernetes::api::Api;
use crate::kubernetes::{items, text};

/// How the name of the volume starts that the API server adds for a service account.
const TOKEN_VOLUME: &str = "kube-api-access-";

pub(super) struct Launch<'a> {
    pub api: &'a Api,
    pub pod: &'a Value,
    pub ip: Ipv4Addr,
    /// Stands for `/` in the container.
    pub root: &'a Path,
}

impl Launch<'_> {
    /// Prepares the container's files, and returns what runs it.
    pub fn command(&self, entrypoint: &Path) -> Result<Command, Waiting> {
        let container = &self.pod["spec"]["containers"][0];
        if container["image"] != Kubernetes::IMAGE {
            let message = format!("failed to pull image {}: not found", container["image"]);
            return Err(Waiting::new("ErrImagePull", message));
        }
        self.assert_supported(container);
        let (token, mounts): (Vec<_>, Vec<_>) = items(&container["volumeMounts"])
            .iter()
            .partition(|mount| text(&mount["name"]).starts_with(TOKEN_VOLUME));
        let rewriter = self.rewriter(&mounts);
        for mount in mounts {
            self.mount(mount, &rewriter).ok_or(Waiting::CREATING)?;
        }
        let directory = volumes::local(self.root, text(&container["workingDir"]));
        fs::create_dir_all(&directory).expect("cannot create a working directory");

        let mut command = Command::new(entrypoint);
        command.current_dir(directory).env_clear();
        if !token.is_empty() {
            let file = self.root.join("kubeconfig");
            let kubeconfig = self.kubeconfig().ok_or(Waiting::CREATING)?;
            fs::write(&file, kubeconfig).expect("cannot write a kubeconfig");
            command.env("KUBECONFIG", file);
        }
        let variables = self.variables(container)?;
        for (name, value) in &variables {
            command.env(name, rewriter.apply(value));
        }
        for arg in items(&container["args"]) {
            command.arg(rewriter.apply(&expand(text(arg), &variables)));
        }
        Ok(command)
    }

    fn assert_supported(&self, container: &Value) {
        let spec = &self.pod["spec"];
        let mounts = items(&container["volumeMounts"]);
        for (what, used) in [
            ("a second container", items(&spec["containers"]).len() > 1),
            ("initContainers", !spec["initContainers"].is_null()),
            ("this restartPolicy", spec["restartPolicy"] != "Always"),
            ("command", !container["command"].is_null()),
            ("envFrom", !container["envFrom"].is_null()),
            ("subPath", mounts.iter().any(|it| !it["subPath"].is_null())),
        ] {
            let name = self.metadata("name");
            assert!(
                !used,
                "the kubelet does not support {what}, which {name} has"
            );
        }
    }

    fn metadata(&self, key: &str) -> &str {
        text(&self.pod["metadata"][key])
    }

    fn path_of(&self, resource: &str, name: &str) -> String {
        let namespace = self.metadata("namespace");
        format!("/api/v1/namespaces/{namespace}/{resource}/{name}")
    }

    fn rewriter(&self, mounts: &[&Value]) -> Rewriter {
        let mut rewriter = Rewriter::default();
        for mount in mounts {
            let path = text(&mount["mountPath"]).trim_end_matches('/');
            // A parent may be named for the volumes in it, but not one such as `/etc`.
            let parents = path.match_indices('/').skip(2).map(|(end, _)| &path[..end]);
            for path in parents.chain([path]) {
                rewriter.add(path, volumes::local(self.root, path).display());
            }
        }
        rewriter.add("[::]", self.ip);
        if let Some(subdomain) = self.pod["spec"]["subdomain"].as_str() {
            let (name, namespace) = (self.metadata("name"), self.metadata("namespace"));
            let host = format!("{name}.{subdomain}.{namespace}.svc");
            rewriter.add(&format!("{host}.cluster.local"), self.ip);
            rewriter.add(&host, self.ip);
        }
        rewriter
    }

    /// Returns nothing if the volume lacks something that is not optional.
    fn mount(&self, mount: &Value, rewriter: &Rewriter) -> Option<()> {
        let mut all = items(&self.pod["spec"]["volumes"]).iter();
        let volume = all.find(|volume| volume["name"] == mount["name"])?;
        let directory = volumes::local(self.root, text(&mount["mountPath"]));
        let files = if let Some(source) = volume.get("configMap") {
            let data = self.config_map(&source["name"], |text| rewriter.apply(text));
            volumes::select(source, data)?
        } else if let Some(source) = volume.get("secret") {
            volumes::select(source, self.secret(&source["secretName"]))?
        } else if volume.get("emptyDir").is_some() {
            fs::create_dir_all(directory).expect("cannot create a volume");
            return Some(());
        } else {
            panic!("the kubelet does not support the volume {volume}");
        };
        volumes::write(&directory, &files).expect("cannot write a volume");
        Some(())
    }

    fn config_map(&self, name: &Value, convert: impl Fn(&str) -> String) -> Option<Files> {
        let object = self.api.get(&self.path_of("configmaps", text(name)))?;
        let mut files = entries(&object["data"], |value| convert(value).into());
        files.extend(entries(&object["binaryData"], decode));
        Some(files)
    }

    fn secret(&self, name: &Value) -> Option<Files> {
        let object = self.api.get(&self.path_of("secrets", text(name)))?;
        Some(entries(&object["data"], decode))
    }

    /// Returns nothing if the service account is gone or going.
    fn kubeconfig(&self) -> Option<String> {
        let account = text(&self.pod["spec"]["serviceAccountName"]);
        let path = self.path_of("serviceaccounts", account) + "/token";
        let reply = self.api.post(&path, &json!({"spec": {}}));
        if reply.status == 404 || reply.text.contains("NamespaceTerminating") {
            return None;
        }
        let granted = reply.expect(201).json();
        let token = text(&granted["status"]["token"]);
        Some(self.api.kubeconfig(token, self.metadata("namespace")))
    }

    fn variables(&self, container: &Value) -> Result<BTreeMap<String, String>, Waiting> {
        let mut variables = BTreeMap::new();
        for variable in items(&container["env"]) {
            let value = match variable.get("valueFrom") {
                Some(source) => self.value_from(source)?,
                None => Some(expand(text(&variable["value"]), &variables)),
            };
            variables.extend(value.map(|value| (text(&variable["name"]).to_owned(), value)));
        }
        Ok(variables)
    }

    fn value_from(&self, source: &Value) -> Result<Option<String>, Waiting> {
        let (kind, reference, data) = if let Some(field) = source.get("fieldRef") {
            return Ok(Some(self.field(text(&field["fieldPath"]))));
        } else if let Some(key) = source.get("secretKeyRef") {
            ("secret", key, self.secret(&key["name"]))
        } else if let Some(key) = source.get("configMapKeyRef") {
            (
                "configmap",
                key,
                self.config_map(&key["name"], str::to_owned),
            )
        } else {
            panic!("the kubelet does not support a variable from {source}");
        };
        let (name, key) = (&reference["name"], text(&reference["key"]));
        let message = match data.map(|mut data| data.remove(key)) {
            Some(Some(value)) => return Ok(Some(String::from_utf8_lossy(&value).into_owned())),
            _ if reference["optional"] == true => return Ok(None),
            Some(None) => format!("couldn't find key {key} in {kind} {name}"),
            None => format!("{kind} {name} not found"),
        };
        Err(Waiting::new("CreateContainerConfigError", message))
    }

    fn field(&self, path: &str) -> String {
        if path == "status.podIP" {
            return self.ip.to_string();
        }
        let (path, key) = path.split_once("['").unwrap_or((path, ""));
        let field = path.split('.').fold(self.pod, |value, name| &value[name]);
        match key.strip_suffix("']") {
            Some(key) => text(&field[key]).to_owned(),
            None => match field.as_str() {
                Some(value) => value.to_owned(),
                None => panic!("the kubelet does not support the field {path}"),
            },
        }
    }
}

fn entries(map: &Value, bytes: impl Fn(&str) -> Vec<u8>) -> Files {
    let all = map.as_object().into_iter().flatten();
    all.map(|(key, value)| (key.clone(), bytes(text(value))))
        .collect()
}

fn decode(value: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(value).expect("Base64")
}
