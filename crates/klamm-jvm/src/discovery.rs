//! Finding the plugins on `plugin.path`. That runs their code, so one that hangs or exits costs its own location.

mod cache;
mod locations;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use klamm_api::Error;
use klamm_api::host::Scope;
use klamm_config::compare_versions;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::cache::Slot;
pub use self::locations::locations;
use crate::{Blocking, Hosts, Opening};

#[derive(Debug, Default)]
pub struct Discovered {
    /// Tells every later JVM where the plugins are.
    pub catalog: Value,
    /// With Kafka's own. The highest version comes first.
    pub plugins: Vec<Found>,
    pub warnings: Vec<String>,
    /// Jars that repeat the classes of others, by location. Most do no harm, so only a check lists them.
    pub clashes: Vec<(PathBuf, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Found {
    /// By Connect's name, such as `header_converter`.
    pub kind: String,
    pub class: String,
    pub version: String,
    #[serde(skip)]
    pub location: PathBuf,
}

/// What `DiscoveryService` says of one location.
#[derive(Serialize, Deserialize)]
struct Survey {
    plugins: Vec<Found>,
    /// Plugins that only the scan has found.
    undeclared: Vec<String>,
    /// Classes that were left out, because they needed a manifest.
    missed: Vec<String>,
    unreadable: Vec<String>,
    clashes: Vec<String>,
}

/// Blocks. `mode` is the value of `plugin.discovery`.
pub fn discover(
    hosts: &Arc<Hosts>,
    locations: &[PathBuf],
    mode: &str,
) -> Result<Discovered, String> {
    let mut surveyor = Surveyor {
        hosts,
        mode,
        service: None,
    };
    let (mut all, mut listed) = (Discovered::default(), Vec::new());
    let libs = hosts.toolchain.jars.first().and_then(|jar| jar.parent());
    let libs = libs.unwrap_or(Path::new(""));
    all.add(libs, mode, surveyor.survey("kafka", libs, &[], &[])??)?;
    for path in locations {
        let surveyed = match locations::contents(path) {
            Ok(own) if own.archives.is_empty() => Err("it has no jars and no classes".into()),
            Ok(own) => (surveyor.survey("location", path, &own.archives, &own.files)?)
                .map(|survey| (own.archives, survey)),
            Err(error) => Err(error.to_string()),
        };
        match surveyed {
            Ok((archives, survey)) => {
                listed.push(json!({"path": path, "archives": archives, "plugins": survey.plugins}));
                all.add(path, mode, survey)?;
            }
            Err(cause) => all.warn(path, &format!("is skipped: {cause}")),
        }
    }
    (all.plugins).sort_by(|a, b| compare_versions(&b.version, &a.version));
    all.catalog = json!({"locations": listed});
    Ok(all)
}

impl Discovered {
    fn add(&mut self, location: &Path, mode: &str, survey: Survey) -> Result<(), String> {
        let names = |mut classes: Vec<String>| {
            classes.sort();
            classes.dedup();
            Some(classes.join(", ")).filter(|names| !names.is_empty())
        };
        if let Some(names) = names(survey.undeclared).filter(|_| mode != "only_scan") {
            let lack = format!("has no service manifest for {names}");
            if mode == "hybrid_fail" {
                let location = location.display();
                return Err(format!(
                    "{location} {lack}, which plugin.discovery=hybrid_fail forbids"
                ));
            }
            self.warn(location, &format!("{lack}, so only a scan finds them"));
        }
        if let Some(names) = names(survey.missed) {
            self.warn(
                location,
                &format!("has no service manifest for {names}, so discovery has missed them"),
            );
        }
        if let Some(causes) = names(survey.unreadable) {
            self.warn(location, &format!("is damaged: {causes}"));
        }
        let clashes = survey.clashes.into_iter();
        (self.clashes).extend(clashes.map(|clash| (location.into(), clash)));
        self.plugins
            .extend(survey.plugins.into_iter().map(|own| Found {
                location: location.into(),
                ..own
            }));
        Ok(())
    }

    fn warn(&mut self, location: &Path, text: &str) {
        self.warnings.push(format!("{} {text}", location.display()));
    }
}

/// Asks the cache, and starts a JVM only for what that lacks.
struct Surveyor<'a> {
    hosts: &'a Hosts,
    mode: &'a str,
    service: Option<Blocking>,
}

impl Surveyor<'_> {
    /// The outer error means that no JVM works. The inner one is the location's own.
    fn survey(
        &mut self,
        op: &str,
        path: &Path,
        archives: &[PathBuf],
        files: &[PathBuf],
    ) -> Result<Result<Survey, String>, String> {
        if archives
            .iter()
            .map(PathBuf::as_path)
            .chain([path])
            .any(|own| own.to_str().is_none())
        {
            return Ok(Err("a path in it is not UTF-8".into()));
        }
        let slot = Slot::new(self.hosts, path, self.mode, files);
        if let Some(survey) = slot.read() {
            return Ok(Ok(survey));
        }
        let mut service = self.service.take().map_or_else(|| self.open(), Ok)?;
        // A scan reads every class, which takes longer than other calls.
        let (limit, began) = (self.hosts.settings.call_timeout * 2, Instant::now());
        let request = json!({"path": path, "archives": archives, "mode": self.mode});
        let reply = (service.set_deadline(limit)).and_then(|()| service.call(op, request));
        if !service.is_broken() {
            self.service = Some(service);
        } else if began.elapsed() >= limit {
            // The JVM would be killed later, in the middle of another location. This call fails when it has gone.
            _ = self.open().map(|mut own| own.call("halt", Value::Null));
            return Ok(Err(format!(
                "its plugins did not load within {} ms",
                limit.as_millis()
            )));
        }
        let survey = reply.and_then(|own| serde_json::from_value(own.json).map_err(Error::new));
        if let Ok(Err(error)) = survey.as_ref().map(|survey| slot.write(survey)) {
            tracing::debug!("cannot keep the plugins of {}: {error}", path.display());
        }
        Ok(survey.map_err(|error| error.to_string()))
    }

    fn open(&self) -> Result<Blocking, String> {
        let opening = Opening {
            service: "discovery",
            thread: "plugin-discovery".into(),
            args: Value::Null,
        };
        Blocking::open(self.hosts, &Scope::default(), opening).map_err(|error| error.to_string())
    }
}
