//! The plugins that a worker would have, and what is amiss on its `plugin.path`.

use klamm_jvm::discovery::Discovered;
use klamm_runtime::{PLUGIN_VERSION, Registry};

use super::report::{Part, Plugin, Severity};

/// Each copy of a Java plugin has a row.
pub fn list(registry: &Registry, java: Option<&Discovered>) -> Vec<Plugin> {
    let mut rows = Vec::new();
    for (kind, class) in registry.plugins() {
        let row = |version: &str, location| Plugin {
            kind,
            class: class.into(),
            version: version.into(),
            location,
        };
        match java.filter(|_| registry.is_foreign(kind, class)) {
            None => rows.push(row(PLUGIN_VERSION, None)),
            Some(java) => {
                let all = java.plugins.iter();
                let copies = all.filter(|own| own.class == class && own.kind == kind.name());
                rows.extend(
                    copies.map(|own| row(&own.version, Some(own.location.display().to_string()))),
                );
            }
        }
    }
    rows
}

impl Part {
    pub(super) fn check_plugins(&mut self, java: Option<&Discovered>) {
        let Some(java) = java else { return };
        for warning in &java.warnings {
            self.find(Severity::Warning, "plugin", "plugin.path", warning);
        }
        for (location, clash) in &java.clashes {
            let location = location.display().to_string();
            self.find(Severity::Warning, "jar", &location, clash);
        }
    }
}
