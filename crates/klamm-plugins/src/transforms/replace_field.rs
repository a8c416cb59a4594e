//! The transform that removes and renames fields.

use klamm_api::{
    Definition, Importance, Map, Record, Result, Schema, SettingError, Settings, Text,
};

use super::support::fields::{self, Subset};
use super::support::{Cache, Edit, Names, Setup, Side, keys};

const EXCLUDE: &str = "exclude";
const INCLUDE: &str = "include";
const RENAMES: &str = "renames";

pub struct ReplaceField {
    rules: Rules,
    use_defaults: bool,
    plans: Cache<Schema, Subset>,
}

struct Rules {
    /// Every name that a setting mentions, and what becomes of each.
    names: Names,
    fates: Vec<Fate>,
    others: Fate,
}

#[derive(Clone)]
enum Fate {
    Keep,
    Remove,
    Rename(Text),
}

impl Setup for ReplaceField {
    fn definitions() -> Vec<Definition> {
        let list = |key, text| keys::list(key, Importance::Medium, text).with_default("");
        vec![
            list(EXCLUDE, "The fields to remove, even if they are included."),
            list(INCLUDE, "The fields to keep. If it is empty, all are kept."),
            list(
                RENAMES,
                "Entries of the form old:new. The other settings use the old names.",
            ),
            keys::defaults_definition(),
        ]
    }

    fn new(settings: &Settings) -> Result<Self, SettingError> {
        let (exclude, include) = (
            keys::names(settings, EXCLUDE)?,
            keys::names(settings, INCLUDE)?,
        );
        let others = if include.list().is_empty() {
            Fate::Keep
        } else {
            Fate::Remove
        };
        let mut rules = Rules {
            names: Names::default(),
            fates: Vec::new(),
            others,
        };
        include
            .list()
            .iter()
            .for_each(|name| *rules.mention(name) = Fate::Keep);
        exclude
            .list()
            .iter()
            .for_each(|name| *rules.mention(name) = Fate::Remove);
        for entry in settings.list(RENAMES).unwrap_or_default() {
            let [old, new] = keys::split_pair(entry)[..] else {
                return Err(SettingError::new(
                    RENAMES,
                    format!("expected old:new, found {entry:?}"),
                ));
            };
            if !matches!(rules.fate(old), Fate::Remove) {
                *rules.mention(old) = Fate::Rename(new.into());
            }
        }
        Ok(Self {
            rules,
            use_defaults: keys::uses_defaults(settings)?,
            plans: Cache::default(),
        })
    }
}

impl Edit for ReplaceField {
    fn edit(&mut self, record: &mut Record, side: Side) -> Result<()> {
        let data = side.of(record);
        if data.value().is_null() {
            return Ok(());
        }
        if let Some(map) = fields::schemaless_map(data) {
            return self.rules.apply(map);
        }
        let from = fields::struct_schema(data)?;
        let plan = self.plans.get(from, || {
            Subset::new(from, |name| match self.rules.fate(name) {
                Fate::Keep => Some(name.clone()),
                Fate::Remove => None,
                Fate::Rename(new) => Some(new.clone()),
            })
        })?;
        plan.apply(data)?;
        if self.use_defaults {
            fields::fill_defaults(data);
        }
        Ok(())
    }
}

impl Rules {
    fn mention(&mut self, name: &str) -> &mut Fate {
        let number = self.names.add(name);
        self.fates.resize(self.names.list().len(), Fate::Keep);
        &mut self.fates[number]
    }

    fn fate(&self, name: &str) -> &Fate {
        self.names
            .find(name)
            .map_or(&self.others, |number| &self.fates[number])
    }

    fn apply(&self, map: &mut Map) -> Result<()> {
        if let Some((key, _)) = map.iter().find(|(key, _)| key.as_str().is_none()) {
            return Err(fields::not_a_name(key));
        }
        let mut renames = false;
        map.retain(|key, _| {
            let fate = self.fate(key.as_str().unwrap_or_default());
            renames |= matches!(fate, Fate::Rename(_));
            !matches!(fate, Fate::Remove)
        });
        if renames {
            let entries = std::mem::take(map).into_iter();
            *map = Map::from_iter(entries.map(|(key, value)| {
                match self.fate(key.as_str().unwrap_or_default()) {
                    Fate::Rename(new) => (new.clone().into(), value),
                    _ => (key, value),
                }
            }));
        }
        Ok(())
    }
}
