//! Taking over what a foreign plugin has said of its own settings.

use klamm_api::host::{Examined, Judged};

use super::{Check, shown};

impl Check<'_> {
    /// The plugin's keys stand under `prefix` in the connector's settings.
    pub(super) fn adopt(&mut self, examined: Examined, prefix: &str) {
        for definition in examined.definitions {
            self.validation.define(&definition.under(prefix));
        }
        for finding in examined.findings {
            self.adopt_finding(&format!("{prefix}{}", finding.name), finding);
        }
    }

    fn adopt_finding(&mut self, key: &str, finding: Judged) {
        let (raw, resolved) = (self.raw.text(key), self.resolved.text(key));
        // A value from a provider is shown as its placeholder, also in messages.
        let provided = raw.zip(resolved).filter(|(raw, resolved)| raw != resolved);
        let entry = self.validation.entry(key);
        entry.value.value = finding
            .value
            .map(|value| match (&entry.definition, provided) {
                (Some(own), _) if own.kind == "PASSWORD" => value,
                (_, Some((placeholder, _))) => placeholder.into(),
                (Some(_), None) => value,
                (None, None) => shown(key, &value),
            });
        let hide = |error: String| match provided {
            Some((placeholder, secret)) if !secret.is_empty() => error.replace(secret, placeholder),
            _ => error,
        };
        (entry.value.errors).extend(finding.errors.into_iter().map(hide));
        entry.value.recommended_values = finding.recommended;
        entry.value.visible = finding.visible;
    }
}
