//! Values by key.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use super::{Text, Value};

/// Up to this many entries, comparing the keys that look alike is faster than hashing them all.
const FEW: usize = 96;

/// Entries with distinct keys of any type, in the order they were added. Order plays no part in equality.
#[derive(Debug, Clone, Default)]
pub struct Map(Vec<(Value, Value)>);

impl Map {
    /// No entries.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value under a string key. Like the other look-ups, it takes linear time.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.place(key).map(|place| &self.0[place].1)
    }

    /// The value under a string key, to change it.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.place(key).map(|place| &mut self.0[place].1)
    }

    /// Adds an entry, or replaces the value of one and returns the old value. To add many, use `collect`.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        let (key, value) = (key.into(), value.into());
        match self.0.iter_mut().find(|(own, _)| *own == key) {
            Some((_, old)) => Some(std::mem::replace(old, value)),
            None => {
                self.0.push((key, value));
                None
            }
        }
    }

    /// Takes out the value under a string key.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.place(key).map(|place| self.0.remove(place).1)
    }

    /// Keeps the entries for which `keep` is true.
    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &mut Value) -> bool) {
        self.0.retain_mut(|(key, value)| keep(key, value));
    }

    /// The keys and values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Value, &Value)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// The keys and values, to change the values.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&Value, &mut Value)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    fn place(&self, key: &str) -> Option<usize> {
        self.0.iter().position(|(own, _)| own.as_str() == Some(key))
    }

    fn has_repeats(entries: &[(Value, Value)]) -> bool {
        let mut seen = [0_u64; 16];
        let repeats = |(place, (key, _)): (usize, &(Value, Value))| {
            let text = key.as_str().unwrap_or_default().as_bytes();
            let byte = |place: usize| u32::from(text.get(place).copied().unwrap_or(0));
            let from_end = |count| byte(text.len().wrapping_sub(count));
            let sample = byte(0) << 24 | from_end(2) << 16 | from_end(1) << 8;
            let mark = (sample ^ text.len() as u32).wrapping_mul(0x9e37_79b1) >> 22;
            let (word, bit) = (&mut seen[mark as usize / 64], 1 << (mark % 64));
            let alike = *word & bit != 0;
            *word |= bit;
            alike && entries[..place].iter().any(|(earlier, _)| earlier == key)
        };
        entries.iter().enumerate().any(repeats)
    }
}

/// Of entries with equal keys, the first gives the place and the last the value.
impl From<Vec<(Value, Value)>> for Map {
    fn from(entries: Vec<(Value, Value)>) -> Self {
        if entries.len() <= FEW && !Self::has_repeats(&entries) {
            return Self(entries);
        }
        let mut firsts = HashMap::with_capacity(entries.len());
        let first_of = |(key, _)| {
            let next = firsts.len();
            *firsts.entry(Key(key)).or_insert(next)
        };
        let places: Vec<usize> = entries.iter().map(|(k, v)| (k, v)).map(first_of).collect();
        if firsts.len() == entries.len() {
            return Self(entries);
        }
        let mut distinct: Vec<(Value, Value)> = Vec::with_capacity(firsts.len());
        for (place, entry) in places.into_iter().zip(entries) {
            match distinct.get_mut(place) {
                Some(earlier) => earlier.1 = entry.1,
                None => distinct.push(entry),
            }
        }
        Self(distinct)
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        Vec::from_iter(entries.map(|(key, value)| (key.into(), value.into()))).into()
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        let theirs = || HashMap::<_, _>::from_iter(other.iter().map(|(k, v)| (Key(k), v)));
        self.len() == other.len() && {
            let theirs = theirs();
            self.iter()
                .all(|(key, value)| theirs.get(&Key(key)) == Some(&value))
        }
    }
}

/// A value as the key of a hash table. NaN equals no key, which only keeps such entries apart.
#[derive(PartialEq)]
struct Key<'a>(&'a Value);

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self.0).hash(state);
        // Adding zero turns -0.0 into the 0.0 that it equals.
        match self.0 {
            Value::Null => {}
            Value::Boolean(flag) => flag.hash(state),
            Value::Int8(_) | Value::Int16(_) | Value::Int32(_) | Value::Int64(_) => {
                self.0.as_i64().hash(state)
            }
            Value::Float32(number) => (number + 0.0).to_bits().hash(state),
            Value::Float64(number) => (number + 0.0).to_bits().hash(state),
            Value::Text(text) => Text::hash(text, state),
            Value::Bytes(bytes) => bytes.hash(state),
            Value::Decimal(number) => number.hash(state),
            Value::Date(number) | Value::Time(number) => number.hash(state),
            Value::Timestamp(number) => number.hash(state),
            Value::Array(items) => {
                items.len().hash(state);
                items.iter().for_each(|item| Key(item).hash(state));
            }
            Value::Struct(fields) => fields.values().iter().for_each(|v| Key(v).hash(state)),
            Value::Map(map) => {
                let alone = |(key, value)| {
                    let mut hasher = std::hash::DefaultHasher::new();
                    (Key(key), Key(value)).hash(&mut hasher);
                    hasher.finish()
                };
                map.iter().map(alone).fold(0, u64::wrapping_add).hash(state);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_key_keeps_its_first_place_and_its_last_value() {
        for size in [3, 100] {
            let map: Map = (0..size).chain([1]).zip(0..).collect();
            assert_eq!(map.len(), size as usize);
            assert_eq!(map.iter().nth(1), Some((&1.into(), &size.into())));
        }
    }

    #[test]
    fn order_plays_no_part_in_equality() {
        let map = |entries: [(&str, i32); 2]| Map::from_iter(entries);
        assert_eq!(map([("a", 1), ("b", 2)]), map([("b", 2), ("a", 1)]));
        assert_ne!(map([("a", 1), ("b", 2)]), map([("b", 1), ("a", 2)]));
    }
}
