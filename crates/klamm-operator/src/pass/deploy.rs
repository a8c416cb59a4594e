//! Reading a resource's Secrets, and writing its objects where they differ from what is wanted.

use std::collections::BTreeSet;

use kube::ResourceExt;
use kube::api::Patch;
use serde_json::{Value, json};

use super::rollout::Rollout;
use super::{Context, Subject, conditions, connect};
use crate::api::{CONFIG_MAP, NETWORK_POLICY, Object, SECRET, STATEFUL_SET};
use crate::manifests::{self, Inputs, SecretDigests, WORKERS_LABEL, digest, secrets_of_template};
use crate::model::{Remark, Workers, quantity};
use crate::resource::{Kind, ROLL, is_marked, marked};

/// The fingerprint of the manifest that an object last got.
const APPLIED: &str = "klamm.dev/applied";

impl Subject<'_> {
    /// The StatefulSet as it is, if there is one that is this resource's.
    pub async fn stateful_set(self) -> Result<Option<Object>, Remark> {
        let set = self.api.get(STATEFUL_SET, &self.owner().stem()).await?;
        Ok(set.filter(|set| self.may_change(set)))
    }

    /// Returns the StatefulSet. Nothing is written unless every Secret has what the settings need.
    pub async fn deploy(
        self,
        context: &Context,
        workers: &Workers,
        replicas: i32,
        before: Option<&Rollout>,
    ) -> Result<Object, Remark> {
        let (owner, secrets) = (self.owner(), self.read_secrets(workers).await?);
        let running = before.map_or(&Value::Null, Rollout::template);
        let map = self
            .api
            .get(CONFIG_MAP, &format!("{}-config", owner.stem()))
            .await?;
        let mut files = map
            .and_then(|map| map.data["data"].as_object().cloned())
            .unwrap_or_default();
        files.retain(|name, _| before.is_some_and(|own| own.reads(name)));
        let manifests = manifests::build(&Inputs {
            site: &context.setup.site,
            owner: &owner,
            workers,
            secrets: &secrets,
            manages_connectors: self.kind == Kind::Mirror || connect::takes_connectors(self.object),
            running,
            files,
            replicas,
        });
        for manifest in manifests.surroundings {
            self.provide(manifest).await?;
        }
        if let Some(policy) = manifests.network_policy {
            self.provide(policy).await?;
        } else if let Some(old) = self.api.get(NETWORK_POLICY, &owner.stem()).await?
            && self.may_change(&old)
        {
            self.api
                .delete(NETWORK_POLICY, &owner.stem(), old.uid())
                .await?;
        }
        let set = self.provide(manifests.stateful_set).await?;
        if before.is_some() && set.data["spec"]["template"] != *running {
            self.note(
                "Rolling",
                "replacing the Pods, since a worker's setting or a Secret has changed".into(),
            )
            .await;
        }
        self.roll_on_request(set).await
    }

    /// Takes away the workers beyond `most`, and leaves all else.
    pub async fn shrink(self, rollout: &Rollout, most: i32) -> Result<(), Remark> {
        if rollout.wanted() > most {
            let patch = Patch::Merge(json!({"spec": {"replicas": most}}));
            self.api
                .patch(STATEFUL_SET, &self.owner().stem(), patch)
                .await?;
        }
        Ok(())
    }

    async fn read_secrets(self, workers: &Workers) -> Result<SecretDigests, Remark> {
        let mut names: BTreeSet<_> = secrets_of_template(workers);
        names.extend(workers.secrets.iter().map(|own| own.secret.clone()));
        let mut digests = SecretDigests::new();
        for name in names {
            let secret = self.api.get(SECRET, &name).await?;
            let data = secret.as_ref().map(|own| &own.data["data"]);
            for wanted in workers.secrets.iter().filter(|own| own.secret == name) {
                let data = data.ok_or_else(|| {
                    Remark::new("MissingSecret", format!("there is no Secret {name}"))
                })?;
                let keys = data
                    .as_object()
                    .into_iter()
                    .flat_map(|all| all.keys().map(String::as_str));
                wanted
                    .select(keys)
                    .map_err(|cause| Remark::new("MissingSecret", cause))?;
            }
            // With the uid, someone who may read only Pods cannot try out passwords against the fingerprint.
            let uid = secret.as_ref().and_then(Object::uid);
            digests.insert(name, digest(json!([uid, data]).to_string()));
        }
        Ok(digests)
    }

    /// An object that was orphaned is taken back. One that only has the same name is not.
    fn may_change(self, object: &Object) -> bool {
        match object
            .owner_references()
            .iter()
            .find(|own| own.controller == Some(true))
        {
            Some(owner) => owner.uid == self.owner().uid,
            None => object.labels().get(WORKERS_LABEL) == Some(&self.owner().stem()),
        }
    }

    async fn provide(self, mut manifest: Value) -> Result<Object, Remark> {
        manifest["metadata"]["annotations"][APPLIED] = digest(manifest.to_string()).into();
        let text = |pointer| {
            manifest
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_owned()
        };
        let [version, kind, name] = ["/apiVersion", "/kind", "/metadata/name"].map(text);
        match self.api.get((&version, &kind), &name).await? {
            Some(live) if !self.may_change(&live) => Err(Remark::new(
                "Conflict",
                format!("the {kind} {name} exists, and belongs to something else"),
            )),
            Some(live) if covers(&json!(live), &manifest) => Ok(live),
            _ => self.api.apply((&version, &kind), &name, manifest).await,
        }
    }

    /// One write both restarts the Pods and takes the request away.
    async fn roll_on_request(self, set: Object) -> Result<Object, Remark> {
        let Some((key, _)) =
            marked(set.annotations(), ROLL).filter(|_| is_marked(set.annotations(), ROLL))
        else {
            return Ok(set);
        };
        let stamp = format!(
            "{} {}",
            conditions::now(),
            set.resource_version().unwrap_or_default()
        );
        let patch = json!({
            "metadata": {"annotations": {key: null}},
            "spec": {"template": {"metadata": {"annotations": {"klamm.dev/restarted": stamp}}}},
        });
        let set = self
            .api
            .patch(STATEFUL_SET, &set.name_any(), Patch::Merge(patch))
            .await?;
        self.note(
            "Rolling",
            "replacing the Pods, as an annotation asks".into(),
        )
        .await;
        Ok(set)
    }
}

/// Whether `live` has all that `wanted` has. The API server adds defaults, leaves out what is empty, and respells quantities.
fn covers(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, own)| covers(&live[key], own)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len()
                && live.iter().zip(wanted).all(|(live, own)| covers(live, own))
        }
        (Value::Null, _) => [json!(""), json!([]), json!(false), json!(0)].contains(wanted),
        (Value::String(live), Value::String(own)) if quantity(own).is_some() => {
            quantity(live) == quantity(own)
        }
        _ => live == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_and_omissions_are_no_difference() {
        let wanted = json!({"list": [{"a": 1, "b": ""}], "empty": {}});
        assert!(covers(
            &json!({"list": [{"a": 1, "c": 2}], "status": 3}),
            &wanted
        ));
        for live in [
            json!({"list": [{"a": 2}]}),
            json!({"list": [{"a": 1}, {}]}),
            json!({}),
        ] {
            assert!(!covers(&live, &wanted), "{live}");
        }
    }
}
