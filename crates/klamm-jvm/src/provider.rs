//! Java config providers.
//!
//! The runtime builds a provider for each look-up, while Java's expect to last: they log in once, and renew leases. So
//! the Java object is kept between look-ups. One that is busy is not waited for, since it may hang.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use klamm_api::host::Scope;
use klamm_api::{ConfigProvider, Result, Settings, async_trait};
use serde_json::{Value, json};

use crate::{Blocking, Hosts, Opening, lock};

const MOST_KEPT: usize = 64;
/// Bounds on a TTL, which would otherwise make a busy loop or overflow a deadline.
const SHORTEST_LIFE_MS: i64 = 1000;
const LONGEST_LIFE_MS: i64 = i32::MAX as i64;

/// A class and its parameters.
type Name = (String, Settings);

/// The idle providers, with the one that was used last at the back.
#[derive(Default)]
pub(crate) struct Kept(Mutex<VecDeque<(Name, Blocking)>>);

impl Kept {
    fn take(&self, name: &Name) -> Option<Blocking> {
        let mut idle = lock(&self.0);
        let place = idle.iter().position(|(own, _)| own == name)?;
        idle.remove(place).map(|(_, service)| service)
    }

    /// Of two with one name, the older is closed.
    fn put(&self, name: &Name, service: Blocking) {
        let mut idle = lock(&self.0);
        idle.retain(|(own, _)| own != name);
        if idle.len() >= MOST_KEPT {
            idle.pop_front();
        }
        idle.push_back((name.clone(), service));
    }
}

pub(crate) struct JavaProvider {
    hosts: Arc<Hosts>,
    name: Name,
    service: Option<Blocking>,
    lifetime: Option<Duration>,
}

impl JavaProvider {
    /// A provider belongs to the worker, so nothing of a connector's scope reaches it.
    pub fn new(hosts: &Arc<Hosts>, class: &str, _scope: &Scope) -> Self {
        Self {
            hosts: hosts.clone(),
            name: (class.into(), Settings::new()),
            service: None,
            lifetime: None,
        }
    }

    fn service(&mut self) -> Result<&mut Blocking> {
        let held = self.service.take().filter(|own| !own.is_broken());
        let (class, parameters) = &self.name;
        let open = || {
            let opening = Opening {
                service: "provider",
                thread: "config-provider".into(),
                args: json!({"class": class, "config": Value::from_iter(parameters.iter())}),
            };
            Blocking::open(&self.hosts, &Scope::default(), opening)
        };
        let found = held.or_else(|| self.hosts.providers.take(&self.name));
        let service = found.map_or_else(open, Ok)?;
        Ok(self.service.insert(service))
    }
}

#[async_trait(?Send)]
impl ConfigProvider for JavaProvider {
    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.name.1 = settings.clone();
        self.service().map(drop)
    }

    async fn get(&mut self, path: &str, key: &str) -> Result<Option<String>> {
        Ok(self.get_many(path, &[key]).await?.pop().flatten())
    }

    async fn get_many(&mut self, path: &str, keys: &[&str]) -> Result<Vec<Option<String>>> {
        let (request, began) = (json!({"path": path, "keys": keys}), Instant::now());
        let service = self.service()?;
        let mut reply = service.call("get", request.clone());
        // All providers share a JVM, which may have ended through another's fault.
        if service.is_broken() && began.elapsed() < self.hosts.settings.call_timeout {
            reply = self.service()?.call("get", request);
        }
        let reply = reply?.json;
        let ttl = (reply["ttl"].as_i64()).map(|ms| ms.clamp(SHORTEST_LIFE_MS, LONGEST_LIFE_MS));
        let life = ttl.map(|ms| Duration::from_millis(ms.unsigned_abs()));
        self.lifetime = self.lifetime.into_iter().chain(life).min();
        let value = |key: &&str| reply["values"][*key].as_str().map(str::to_owned);
        Ok(keys.iter().map(value).collect())
    }

    fn lifetime(&self) -> Option<Duration> {
        self.lifetime
    }
}

impl Drop for JavaProvider {
    fn drop(&mut self) {
        if let Some(service) = self.service.take().filter(|own| !own.is_broken()) {
            self.hosts.providers.put(&self.name, service);
        }
    }
}
