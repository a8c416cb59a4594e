//! What is built from the stores, and built again when their files change.

use std::sync::{Arc, Mutex, PoisonError};

use klamm_api::SettingError;

use crate::identity::Identities;
use crate::options::{Options, Source};
use crate::store::Store;
use crate::trust::Trust;

type Build<T> =
    Box<dyn Fn(&Options, Arc<Trust>, Identities) -> Result<T, SettingError> + Send + Sync>;
/// The bytes of the trust store and of the key store.
type Contents = Result<[Vec<u8>; 2], SettingError>;
type Built<T> = Result<Arc<T>, SettingError>;

pub struct Renewed<T> {
    options: Options,
    build: Build<T>,
    latest: Mutex<Option<(Contents, Built<T>)>>,
}

impl<T: Send + Sync + 'static> Renewed<T> {
    pub fn new(options: Options, build: Build<T>) -> Arc<Self> {
        Arc::new(Self {
            options,
            build,
            latest: Mutex::default(),
        })
    }

    /// A renewal that cannot be used, such as a half-written file, leaves the last good stores in use.
    pub async fn current(self: &Arc<Self>) -> Built<T> {
        let own = self.clone();
        let current = tokio::task::spawn_blocking(move || own.refresh()).await;
        current
            .map_err(|error| SettingError::new("ssl", format!("cannot open the stores: {error}")))?
    }

    fn refresh(&self) -> Built<T> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let contents = self.read();
        if let Some((_, built)) = latest.as_ref().filter(|(seen, _)| *seen == contents) {
            return built.clone();
        }
        let fresh = contents.as_ref().map_err(Clone::clone);
        let built = match (fresh.and_then(|bytes| self.open(bytes)), latest.take()) {
            (Err(error), Some((_, Ok(good)))) => {
                tracing::warn!("{error}; the certificates that were read before stay in use");
                Ok(good)
            }
            (fresh, _) => fresh.map(Arc::new),
        };
        *latest = Some((contents, built.clone()));
        built
    }

    fn read(&self) -> Contents {
        let read = |source: &Option<Source>| source.as_ref().map_or(Ok(Vec::new()), Source::read);
        Ok([read(&self.options.trust)?, read(&self.options.identity)?])
    }

    fn open(&self, [trust, identity]: &[Vec<u8>; 2]) -> Result<T, SettingError> {
        let options = &self.options;
        let trust = match &options.trust {
            Some(source) => Arc::new(Trust::of(source, trust)?),
            None => Trust::system(),
        };
        let identities = match &options.identity {
            Some(source) => Identities::of(options, source, Store::open(source, identity)?)?,
            None => Identities::default(),
        };
        (self.build)(options, trust, identities)
    }
}
