//! The field or header names that a setting lists.

use std::collections::HashMap;

use klamm_api::{Map, Result, Schema, Text, Value};

use super::fields;

/// Up to this many names, comparing each is faster than hashing.
const FEW: usize = 12;

/// Distinct names, numbered in the order of their first mention.
#[derive(Default)]
pub struct Names {
    list: Vec<Text>,
    numbers: HashMap<String, usize>,
}

impl Names {
    /// Adds a name, unless it is there, and returns its number.
    pub fn add(&mut self, name: &str) -> usize {
        *self.numbers.entry(name.into()).or_insert_with(|| {
            self.list.push(name.into());
            self.list.len() - 1
        })
    }

    pub fn list(&self) -> &[Text] {
        &self.list
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<usize> {
        if self.list.len() <= FEW {
            self.list.iter().position(|own| *own == name)
        } else {
            self.numbers.get(name).copied()
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The number of a map's key.
    #[inline]
    pub fn find_key(&self, key: &Value) -> Option<usize> {
        self.find(key.as_str()?)
    }

    /// The place and number of each field that is named.
    pub fn among<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = (usize, usize)> + 'a {
        let all = schema.fields().iter().enumerate();
        all.filter_map(|(place, field)| Some((place, self.find(field.name())?)))
    }

    /// The place of each name among the fields, which must have them all.
    pub fn places(&self, schema: &Schema) -> Result<Vec<usize>> {
        let mut places = vec![None; self.list.len()];
        self.among(schema)
            .for_each(|(place, number)| places[number] = Some(place));
        let known =
            |(place, name): (Option<usize>, &Text)| place.ok_or_else(|| fields::unknown(name));
        places.into_iter().zip(&self.list).map(known).collect()
    }

    /// Changes each entry that is named, and adds a null for each name that has none.
    pub fn update(
        &self,
        map: &mut Map,
        change: impl Fn(usize, &mut Value) -> Result<()>,
    ) -> Result<()> {
        let mut missing = self.list.len();
        for (key, value) in map.iter_mut() {
            if let Some(number) = self.find_key(key) {
                change(number, value).map_err(fields::blame(&self.list[number]))?;
                missing -= 1;
                if missing == 0 {
                    return Ok(());
                }
            }
        }
        let mut absent = Vec::from_iter(self.list.iter().map(Some));
        let present = map.iter().filter_map(|(key, _)| self.find_key(key));
        present.for_each(|number| absent[number] = None);
        let nulls = absent
            .into_iter()
            .flatten()
            .map(|name| (name.clone().into(), Value::Null));
        *map = std::mem::take(map).into_iter().chain(nulls).collect();
        Ok(())
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(all: I) -> Self {
        let mut names = Self::default();
        for name in all {
            names.add(name);
        }
        names
    }
}
