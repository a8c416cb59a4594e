//! What a transform has worked out for the schemas or topics that it saw last.

use klamm_api::Result;

const CAPACITY: usize = 32;

/// The most recently used entry comes first, since records come in long runs of one schema and topic.
pub struct Cache<K, V>(Vec<(K, V)>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Clone + Eq, V> Cache<K, V> {
    /// The entry for `key`, which `make` supplies if there is none. A failure is not kept.
    #[inline]
    pub fn get(&mut self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<&V> {
        if self.0.first().is_none_or(|(own, _)| own != key) {
            self.bring_forward(key, make)?;
        }
        Ok(&self.0[0].1)
    }

    #[cold]
    fn bring_forward(&mut self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<()> {
        let value = match self.0.iter().position(|(own, _)| own == key) {
            Some(place) => self.0.remove(place).1,
            None => make()?,
        };
        self.0.truncate(CAPACITY - 1);
        // A clone of this very key is the quickest to compare with the next.
        self.0.insert(0, (key.clone(), value));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_entry_unused_for_longest_is_forgotten() {
        let (mut cache, mut made) = (Cache::default(), Vec::new());
        for key in (0..CAPACITY).chain([0, CAPACITY, 0, 2, 1]) {
            let make = || {
                made.push(key);
                Ok(key * 2)
            };
            assert_eq!(*cache.get(&key, make).unwrap(), key * 2);
        }
        assert_eq!(made[CAPACITY..], [CAPACITY, 1]);
        assert_eq!(cache.0.len(), CAPACITY);
    }
}
