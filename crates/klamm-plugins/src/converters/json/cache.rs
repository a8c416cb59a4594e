//! Converted schemas, kept for reuse within a count and a size.

use std::borrow::Borrow;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// A converter's schemas may take about this much memory in each direction.
const MAX_WEIGHT: usize = 16 << 20;

/// This many entries can be found without hashing.
const RECENT: usize = 8;

/// When full, it starts afresh.
pub(super) struct Cache<K, V> {
    recent: VecDeque<(K, V)>,
    all: HashMap<K, V>,
    weight: usize,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self {
            recent: VecDeque::new(),
            all: HashMap::new(),
            weight: 0,
        }
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    /// Searches only the entries that were last added or asked for by key.
    pub(super) fn recent(&self, is_wanted: impl Fn(&K) -> bool) -> Option<&(K, V)> {
        self.recent.iter().find(|(key, _)| is_wanted(key))
    }

    pub(super) fn get<Q: Eq + Hash + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (key, value) = self.all.get_key_value(key)?;
        self.recent.truncate(RECENT - 1);
        self.recent.push_front((key.clone(), value.clone()));
        Some(value.clone())
    }

    /// Adds an entry of about `weight` bytes, so that there are at most `capacity` entries.
    pub(super) fn insert(&mut self, key: K, value: V, weight: usize, capacity: usize) {
        if capacity == 0 || weight > MAX_WEIGHT {
            return;
        }
        if self.all.len() >= capacity || self.weight + weight > MAX_WEIGHT {
            *self = Self::default();
        }
        self.weight += weight;
        self.recent.truncate(RECENT - 1);
        self.recent.push_front((key.clone(), value.clone()));
        self.all.insert(key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_within_its_count_and_its_size() {
        for (weight, capacity, most) in [(1, 20, 20), (MAX_WEIGHT / 3, 20, 3), (1, 0, 0)] {
            let mut cache = Cache::default();
            for key in 0..50 {
                cache.insert(key, -key, weight, capacity);
                assert!(cache.all.len() <= most && cache.recent.len() <= most.min(RECENT));
                assert_eq!(cache.get(&key), (most > 0).then_some(-key));
                cache.recent.pop_front();
            }
        }
    }
}
