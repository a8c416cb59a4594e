//! What a check has found, in the shape of its JSON.

use klamm_api::Settings;
use klamm_config::{File, Notice, may_be_secret};
use serde::Serialize;

pub const HIDDEN: &str = "<hidden>";

#[derive(Serialize)]
pub struct Report {
    /// `mirror`, `distributed` or `standalone`.
    pub mode: &'static str,
    pub errors: usize,
    pub warnings: usize,
    /// About the files' keys.
    pub findings: Vec<Finding>,
    pub parts: Vec<Part>,
    pub plugins: Vec<Plugin>,
}

/// A flow, a pair that only writes heartbeats, a worker or a standalone worker's connector.
#[derive(Default, Serialize)]
pub struct Part {
    pub kind: &'static str,
    pub name: String,
    pub settings: Vec<Setting>,
    pub clusters: Vec<Cluster>,
    pub topics: Vec<Topic>,
    pub state: Vec<State>,
    pub rights: Vec<Right>,
    pub failover: Vec<Lacking>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(PartialEq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub about: &'static str,
    pub subject: String,
    pub message: String,
}

#[derive(Serialize)]
pub struct Setting {
    pub scope: &'static str,
    pub key: String,
    pub value: String,
    /// `None` for a default.
    pub origin: Option<Origin>,
}

#[derive(Serialize)]
pub struct Origin {
    /// 0 for a setting that a Kubernetes resource leads to.
    pub line: usize,
    pub key: String,
}

#[derive(Serialize)]
pub struct Cluster {
    pub name: String,
    pub servers: String,
    pub id: Option<String>,
    /// `None` if it was not reached.
    pub brokers: Option<usize>,
}

#[derive(Serialize)]
pub struct Topic {
    pub name: String,
    pub partitions: i32,
    /// `None` unless the filters select it.
    pub copy: Option<String>,
    pub mirrored: bool,
    pub reason: String,
}

/// An internal topic, a group or an offsets file.
#[derive(Serialize)]
pub struct State {
    pub kind: &'static str,
    pub name: String,
    pub state: String,
}

#[derive(Serialize)]
pub struct Right {
    pub cluster: String,
    pub resource: String,
    pub name: String,
    pub operation: String,
    pub purpose: &'static str,
    /// `None` if the cluster does not tell.
    pub granted: Option<bool>,
}

/// An ACL that the target needs for a failover.
#[derive(Serialize)]
pub struct Lacking {
    pub principal: String,
    pub host: String,
    pub operation: String,
    pub resource: String,
    pub pattern: String,
    pub name: String,
}

#[derive(Serialize)]
pub struct Plugin {
    pub kind: klamm_runtime::PluginKind,
    pub class: String,
    pub version: String,
    /// Where a Java plugin was found. `None` for a native one.
    pub location: Option<String>,
}

impl Report {
    pub fn new(mode: &'static str, notices: &[Notice], parts: Vec<Part>) -> Self {
        let findings = Vec::from_iter(notices.iter().map(Finding::from));
        let count = |severity| {
            let all = parts
                .iter()
                .flat_map(|part| &part.findings)
                .chain(&findings);
            all.filter(|finding| finding.severity == severity).count()
        };
        Self {
            mode,
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            findings,
            parts,
            plugins: Vec::new(),
        }
    }
}

impl Part {
    pub fn new(kind: &'static str, name: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            ..Self::default()
        }
    }

    pub fn find(
        &mut self,
        severity: Severity,
        about: &'static str,
        subject: &str,
        message: impl ToString,
    ) {
        self.findings.push(Finding {
            severity,
            about,
            subject: subject.into(),
            message: message.to_string(),
        });
    }

    pub fn note(&mut self, kind: &'static str, name: &str, state: impl Into<String>) {
        self.state.push(State {
            kind,
            name: name.into(),
            state: state.into(),
        });
    }

    /// Lists a setting. One from the file is shown as it is written there, with its placeholders.
    pub fn set(
        &mut self,
        scope: &'static str,
        key: &str,
        value: &str,
        origin: Option<(&File, &str)>,
    ) {
        let entry = origin.and_then(|(file, key)| file.entry(key));
        let value = entry.map_or(value, |entry| &entry.value);
        let has_login = value.contains("://") && value.contains('@');
        let is_secret = entry.is_some() && (has_login || may_be_secret(key, value));
        self.settings.push(Setting {
            scope,
            key: key.into(),
            value: if is_secret { HIDDEN } else { value }.into(),
            origin: entry.map(|entry| Origin {
                line: entry.line,
                key: entry.key.clone(),
            }),
        });
    }

    /// Lists those of `defaults` that are not listed yet.
    pub fn set_defaults(&mut self, scope: &'static str, defaults: &Settings) {
        for (key, value) in defaults.iter() {
            if !(self.settings.iter()).any(|set| set.scope == scope && set.key == key) {
                self.set(scope, key, value, None);
            }
        }
        (self.settings).sort_by(|a, b| (a.scope, &a.key).cmp(&(b.scope, &b.key)));
    }
}

impl From<&Notice> for Finding {
    fn from(notice: &Notice) -> Self {
        let path = notice.path.file_name().unwrap_or_default().display();
        let line = notice.line.map(|line| format!(":{line}"));
        let key = notice.key.as_ref().map(|key| format!(" {key}"));
        let help = notice.help.as_ref().map(|help| format!(" ({help})"));
        Self {
            severity: Severity::Warning,
            about: "key",
            subject: format!(
                "{path}{}{}",
                line.unwrap_or_default(),
                key.unwrap_or_default()
            ),
            message: format!("{}{}", notice.message, help.unwrap_or_default()),
        }
    }
}
