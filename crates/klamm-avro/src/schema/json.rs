//! JSON whose objects keep their order, since a registry tells schemas apart by their text.

use std::fmt;

use klamm_api::{Error, Result, Text};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Json {
    #[default]
    Null,
    Boolean(bool),
    Number(Number),
    Text(Text),
    Array(Vec<Json>),
    Object(Members),
}

/// The members of an object, in order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Members(Vec<(Text, Json)>);

impl Members {
    pub fn get(&self, name: &str) -> Option<&Json> {
        self.0.iter().find(|own| own.0 == name).map(|own| &own.1)
    }

    pub fn text(&self, name: &str) -> Option<&Text> {
        self.get(name)?.as_text()
    }

    pub fn integer<T: TryFrom<i64>>(&self, name: &str) -> Option<T> {
        self.get(name)?.as_integer()
    }

    pub fn add(&mut self, name: impl Into<Text>, value: impl Into<Json>) {
        self.0.push((name.into(), value.into()));
    }

    pub fn add_some(&mut self, name: &str, value: Option<impl Into<Json>>) {
        self.0.extend(value.map(|it| (name.into(), it.into())));
    }

    pub fn take(&mut self, name: &str) -> Option<Json> {
        let place = self.0.iter().position(|own| own.0 == name)?;
        Some(self.0.remove(place).1)
    }

    pub fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn iter(&self) -> std::slice::Iter<'_, (Text, Json)> {
        self.0.iter()
    }
}

impl<N: Into<Text>, V: Into<Json>> FromIterator<(N, V)> for Members {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(members: I) -> Self {
        let members = members.into_iter();
        Self(members.map(|(n, v)| (n.into(), v.into())).collect())
    }
}

impl Json {
    /// Refuses JSON that nests 128 levels deep.
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text)
            .map_err(|error| Error::new(format!("the schema's JSON cannot be read: {error}")))
    }

    pub fn as_text(&self) -> Option<&Text> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_integer<T: TryFrom<i64>>(&self) -> Option<T> {
        match self {
            Self::Number(number) => number.as_i64()?.try_into().ok(),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&Members> {
        match self {
            Self::Object(members) => Some(members),
            _ => None,
        }
    }

    /// A string's content, or the JSON of anything else.
    pub fn to_text(&self) -> Text {
        let text = self.as_text().cloned();
        text.unwrap_or_else(|| self.to_string().into())
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<i64> for Json {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}

impl From<Members> for Json {
    fn from(members: Members) -> Self {
        Self::Object(members)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Boolean(flag) => to.serialize_bool(*flag),
            Self::Number(number) => number.serialize(to),
            Self::Text(text) => to.serialize_str(text),
            Self::Array(items) => to.collect_seq(items),
            Self::Object(members) => to.collect_map(members.iter().map(|(n, v)| (n.as_str(), v))),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Builder)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Ok(Json::Boolean(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Number::from_f64(number).map_or(Json::Null, Json::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut from: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = from.next_element()? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut from: A) -> Result<Json, A::Error> {
        let mut members = Members::default();
        while let Some((name, value)) = from.next_entry::<String, Json>()? {
            members.add(name, value);
        }
        Ok(members.into())
    }
}
