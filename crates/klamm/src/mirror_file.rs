//! A mirror's file, which is MirrorMaker's properties or a Kubernetes resource.

use std::path::Path;

use klamm_api::SettingError;
use klamm_config::{File, Notice};
use klamm_mirror::{Flow, Java, Plan};
use klamm_runtime::Resources;

use crate::cli::SecretsArg;
use crate::failure::Failure;
#[cfg(feature = "kubernetes")]
use crate::kubernetes::read_resource;
use crate::resource::Resource;

pub enum MirrorFile {
    Properties(File),
    Resource(Resource),
}

/// The flows of either, for a command that runs no connector.
pub struct Flows {
    pub all: Vec<Flow>,
    pub java: Java,
    origin: Origin,
}

enum Origin {
    Properties(Plan),
    Resource(Resource),
}

impl MirrorFile {
    /// `clusters` are the targets that a command is limited to.
    pub fn read(path: &Path, secrets: &SecretsArg, clusters: &[String]) -> Result<Self, Failure> {
        let (bytes, secrets) = (File::bytes(path)?, secrets.secrets.as_deref());
        let refuse = |cause: &str| Err(Notice::new(path, cause).into());
        match (is_resource(path, &bytes), secrets) {
            (true, _) if !clusters.is_empty() => {
                refuse("a resource has one target, and so takes no --clusters")
            }
            (true, _) => Ok(Self::Resource(read_resource(path, &bytes, secrets)?)),
            (false, Some(_)) => refuse(
                "only a KafkaMirrorMaker2 takes --secrets; this file has config.providers for that",
            ),
            (false, None) => Ok(Self::Properties(File::parse(path, &bytes)?)),
        }
    }

    pub async fn flows(self, resources: &Resources, clusters: &[String]) -> Result<Flows, Failure> {
        let (all, origin) = match self {
            Self::Properties(mut file) => {
                crate::java::resolve(resources, &mut file).await?;
                let plan = Plan::new(file, clusters)?;
                (plan.flows.clone(), Origin::Properties(plan))
            }
            Self::Resource(mut resource) => (
                resource.resolved_flows(resources).await?,
                Origin::Resource(resource),
            ),
        };
        let java = resources.registry().foreign().cloned();
        Ok(Flows { all, java, origin })
    }
}

impl Flows {
    /// Points an error about a key of a flow's connector at its place in the file.
    pub fn blame(&self, flow: &Flow, error: &SettingError) -> Failure {
        Failure::from(match &self.origin {
            Origin::Properties(plan) => plan.blame_connector(flow, error),
            Origin::Resource(resource) => resource.blame(flow, error),
        })
    }
}

/// No file of properties has the key `apiVersion`. The name counts too, so that broken YAML gets YAML's error.
fn is_resource(path: &Path, bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).replace('\0', "");
    let has_version = |line: &str| {
        let line = line.trim_start_matches(|c: char| !c.is_ascii() || " \t-{\"".contains(c));
        line.starts_with("apiVersion:") || line.starts_with("apiVersion\"")
    };
    let named = |end| {
        path.extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(end))
    };
    named("yaml") || named("yml") || text.lines().any(has_version)
}

#[cfg(not(feature = "kubernetes"))]
fn read_resource(path: &Path, _: &[u8], _: Option<&Path>) -> Result<Resource, Failure> {
    Err(Notice::new(
        path,
        "this binary reads no resources, since it was built without the feature `kubernetes`",
    )
    .into())
}
