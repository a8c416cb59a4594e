//! Remembers what the registry answered, and briefly what it refused.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use klamm_api::Result;

/// Long enough that a run of bad records asks once, and short enough that a repair is soon noticed.
const REFUSAL_LIFE: Duration = Duration::from_secs(5);

/// When it is full, the entry that was used longest ago makes room.
pub struct Cache<K, V> {
    entries: HashMap<K, Entry<V>>,
    capacity: usize,
    life: Option<Duration>,
    uses: u64,
}

struct Entry<V> {
    outcome: Result<V>,
    last_use: u64,
    expiry: Option<Instant>,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// Without a `life`, an answer stays until it makes room.
    pub fn new(capacity: usize, life: Option<Duration>) -> Self {
        Self {
            entries: HashMap::new(),
            capacity,
            life,
            uses: 0,
        }
    }

    /// An outage is never remembered.
    pub fn get_or(&mut self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        self.uses += 1;
        if let Some(entry) = self.entries.get_mut(&key)
            && entry.expiry.is_none_or(|expiry| Instant::now() < expiry)
        {
            entry.last_use = self.uses;
            return entry.outcome.clone();
        }
        let outcome = make();
        let life = match &outcome {
            Ok(_) => self.life,
            Err(error) if error.is_retriable() => return outcome,
            Err(_) => Some(REFUSAL_LIFE),
        };
        let entry = Entry {
            outcome: outcome.clone(),
            last_use: self.uses,
            expiry: life.and_then(|life| Instant::now().checked_add(life)),
        };
        self.entries.insert(key, entry);
        if self.entries.len() > self.capacity {
            self.make_room();
        }
        outcome
    }

    /// Refusals go first, so that bad records do not displace the schemas of good ones.
    fn make_room(&mut self) {
        let newest = self.uses;
        let worth = |own: &Entry<V>| (own.outcome.is_ok() || own.last_use == newest, own.last_use);
        let least = self.entries.values().map(worth).min();
        self.entries.retain(|_, entry| Some(worth(entry)) != least);
    }
}

#[cfg(test)]
mod tests {
    use klamm_api::Error;

    use super::*;

    fn keys(cache: &Cache<u8, u8>) -> Vec<u8> {
        let mut keys = Vec::from_iter(cache.entries.keys().copied());
        keys.sort_unstable();
        keys
    }

    #[test]
    fn refusals_make_room_first_and_then_the_least_used() {
        let mut cache = Cache::new(3, None);
        for key in [1, 2, 3, 1, 4] {
            cache.get_or(key, || Ok(key)).unwrap();
        }
        assert_eq!(keys(&cache), [1, 3, 4]);
        for key in 5..9 {
            cache.get_or(key, || Err(Error::new("no"))).unwrap_err();
        }
        assert_eq!(keys(&cache), [1, 4, 8]);
    }

    #[test]
    fn only_refusals_and_answers_with_a_life_expire() {
        let mut cache = Cache::new(9, None);
        cache.get_or(1, || Ok(1)).unwrap();
        cache.get_or(2, || Err(Error::new("no"))).unwrap_err();
        cache.get_or(3, || Err(Error::outage("down"))).unwrap_err();
        assert_eq!(keys(&cache), [1, 2]);
        assert!(cache.entries[&1].expiry.is_none() && cache.entries[&2].expiry.is_some());

        let mut brief = Cache::new(9, Some(Duration::ZERO));
        brief.get_or(1, || Ok(1)).unwrap();
        assert_eq!(brief.get_or(1, || Ok(2)).unwrap(), 2);
    }
}
