//! Values that have a schema.

use klamm_api::{Decimal, Error, Kind, Logical, Map, Result, Struct, Value};

use super::number::Number;
use super::parser::Parser;
use super::plan::Plan;
use super::{binary, order};
use crate::converters::json::syntax::{scale, time_of_day, wanted};
use crate::text::limits::deeper;

impl<'a> Parser<'a> {
    /// A primitive of the wrong type reads as false, zero or null, and an array as empty. Java checks for such a
    /// null only within a struct or a default, where `checked` is set.
    pub(super) fn typed(&mut self, plan: &Plan, checked: bool, depth: usize) -> Result<Value> {
        if self.null()? {
            return self.absent(plan);
        }
        if let Some(logical) = plan.schema.logical() {
            return self.logical(plan, logical);
        }
        let item = |own: &mut Self, depth| own.typed(&plan.parts[0], checked, depth);
        Ok(match (plan.schema.kind(), self.byte()) {
            (Kind::Text, b'"') => {
                let string = self.string()?;
                Value::Text(self.keep(string))
            }
            (Kind::Bytes, b'"') => Value::Bytes(self.binary()?.into()),
            (Kind::Text | Kind::Bytes, _) if !checked || plan.schema.is_optional() => {
                self.ignore(depth).map(|()| Value::Null)?
            }
            (Kind::Boolean, first) => self.ignore(depth).map(|()| Value::Boolean(first == b't'))?,
            (Kind::Int8, _) => Value::Int8(self.numeric(depth)?.wrapped() as i8),
            (Kind::Int16, _) => Value::Int16(self.numeric(depth)?.wrapped() as i16),
            (Kind::Int32, _) => Value::Int32(self.numeric(depth)?.wrapped() as i32),
            (Kind::Int64, _) => Value::Int64(self.numeric(depth)?.wrapped()),
            (Kind::Float32, _) => Value::Float32(self.numeric(depth)?.float()),
            (Kind::Float64, _) => Value::Float64(self.numeric(depth)?.float64()),
            (Kind::Array, b'[') => Value::Array(self.array(depth, item)?),
            (Kind::Array, b'{') => {
                let entries = self.object(depth, item)?.into_iter();
                Value::Array(entries.map(|(_, value)| value).collect())
            }
            (Kind::Array, _) => self.ignore(depth).map(|()| Value::Array(Vec::new()))?,
            (Kind::Map, _) => Value::Map(order::as_in_java(self.map(plan, checked, depth)?)),
            (Kind::Struct, b'{') => Value::Struct(self.structure(plan, deeper(depth)?)?),
            _ => return Err(self.misfit(wanted(&plan.schema))),
        })
    }

    /// What a null or a missing field becomes.
    fn absent(&mut self, plan: &Plan) -> Result<Value> {
        match plan.schema.default_value().filter(|_| self.defaults) {
            Some(default) => self.spend(plan.default_cost).map(|()| default.clone()),
            None if plan.schema.is_optional() => Ok(Value::Null),
            None => Err(Error::new(format!(
                "found null or nothing where {} is required",
                wanted(&plan.schema)
            ))),
        }
    }

    /// Moves past a value of the wrong type, which an empty document is too.
    fn ignore(&mut self, depth: usize) -> Result<()> {
        if depth == 0 && self.rest().is_empty() {
            return Ok(());
        }
        self.skip(depth)
    }

    #[inline]
    fn numeric(&mut self, depth: usize) -> Result<Number<'a>> {
        match self.byte() {
            b'-' | b'0'..=b'9' => self.number(),
            _ => self.ignore(depth).map(|()| Number::default()),
        }
    }

    fn binary(&mut self) -> Result<Vec<u8>> {
        binary::decode(&self.string()?)
    }

    fn logical(&mut self, plan: &Plan, logical: Logical) -> Result<Value> {
        let start = self.at;
        let number = match self.byte() {
            b'-' | b'0'..=b'9' => self.number()?,
            b'"' if logical == Logical::Decimal => {
                let scale = plan.scale.map_or_else(|| scale(&plan.schema), Ok)?;
                let number = Decimal::from_be_bytes(&self.binary()?, scale)?;
                return self.decimal(number, start);
            }
            _ => return Err(self.misfit(logical.name())),
        };
        let out_of_range = || {
            let (name, bits) = (
                logical.name(),
                if logical == Logical::Timestamp {
                    64
                } else {
                    32
                },
            );
            Error::new(format!("a {name} must be an integer of {bits} bits"))
        };
        let narrow = || number.text.parse::<i32>().map_err(|_| out_of_range());
        match logical {
            Logical::Decimal => self.decimal(number.text.parse()?, start),
            Logical::Date => narrow().map(Value::Date),
            Logical::Time => time_of_day(narrow()?.into()).map(Value::Time),
            Logical::Timestamp if number.is_integer() => Ok(Value::Timestamp(number.wrapped())),
            _ => Err(out_of_range()),
        }
    }

    /// Counts a decimal's digits as values, because each copy of a default has its own.
    fn decimal(&mut self, number: Decimal, start: usize) -> Result<Value> {
        self.spend(1 + (self.at - start) / size_of::<Value>())?;
        Ok(Value::Decimal(number))
    }

    fn map(&mut self, plan: &Plan, checked: bool, depth: usize) -> Result<Map> {
        let (keys, values) = (&plan.parts[0], &plan.parts[1]);
        match (keys.schema.kind() == Kind::Text, self.byte()) {
            (true, b'{') => {
                return self.object(depth, |own, depth| own.typed(values, checked, depth));
            }
            (true, _) => return Err(self.misfit("a map with string keys, as an object,")),
            (false, b'[') => {}
            (false, _) => return Err(self.misfit("a map, as an array of pairs,")),
        }
        let no_pair = || Error::new("each entry of a map must be an array of a key and a value");
        let (depth, start) = (deeper(depth)?, self.scratch.entries.len());
        let mut more = self.open(b']');
        while more {
            let depth = deeper(depth)?;
            self.spend(2)?;
            if self.peek() != b'[' || !self.open(b']') {
                return Err(no_pair());
            }
            let key = self.typed(keys, checked, depth)?;
            if !self.next(b']')? {
                return Err(no_pair());
            }
            let value = self.typed(values, checked, depth)?;
            if self.next(b']')? {
                return Err(no_pair());
            }
            self.scratch.entries.push((key, value));
            more = self.next(b']')?;
        }
        Ok(self.scratch.entries.split_off(start).into())
    }

    fn structure(&mut self, plan: &Plan, depth: usize) -> Result<Struct> {
        self.spend(plan.parts.len())?;
        let mut values = Vec::with_capacity(plan.parts.len());
        let mut more = self.open(b'}');
        // Fields nearly always come in the schema's order.
        for (place, part) in plan.parts.iter().enumerate() {
            match &part.label {
                Some(label) if more && self.rest().starts_with(label) => self.at += label.len(),
                _ => break,
            }
            let value = self.typed(part, true, depth);
            values.push(value.map_err(|error| in_field(plan, place, error))?);
            more = self.next(b'}')?;
            self.peek();
        }
        if more || values.len() < plan.parts.len() {
            values = self.other_fields(plan, values, more, depth)?;
        }
        Struct::from_values(plan.schema.clone(), values)
    }

    /// Completes a struct whose members are in another order, missing, repeated or unknown.
    fn other_fields(
        &mut self,
        plan: &Plan,
        first: Vec<Value>,
        mut more: bool,
        depth: usize,
    ) -> Result<Vec<Value>> {
        let mut next = first.len();
        let mut slots: Vec<_> = first.into_iter().map(Some).collect();
        slots.resize(plan.parts.len(), None);
        while more {
            let key = self.key()?;
            // A few comparisons cost less than hashing, and find a field that follows omitted ones.
            let mut near = plan.schema.fields().iter().enumerate().skip(next).take(8);
            let near = near
                .find(|(_, field)| *field.name() == *key)
                .map(|own| own.0);
            match near.or_else(|| plan.places.get(&*key).copied()) {
                Some(place) => {
                    let value = self.typed(&plan.parts[place], true, depth);
                    slots[place] = Some(value.map_err(|error| in_field(plan, place, error))?);
                    next = place + 1;
                }
                None => self.skip(depth)?,
            }
            more = self.next(b'}')?;
        }
        let complete = |(place, slot): (usize, Option<Value>)| {
            let value = slot.map_or_else(|| self.absent(&plan.parts[place]), Ok);
            value.map_err(|error| in_field(plan, place, error))
        };
        slots.into_iter().enumerate().map(complete).collect()
    }

    #[cold]
    fn misfit(&self, wanted: &str) -> Error {
        let found = match self.byte() {
            b'{' => "an object",
            b'[' => "an array",
            b'"' => "a string",
            b't' | b'f' => "a boolean",
            b'-' | b'0'..=b'9' => "a number",
            _ => return self.malformed("a value"),
        };
        Error::new(format!("found {found} where {wanted} is required"))
    }
}

#[cold]
fn in_field(plan: &Plan, place: usize, error: Error) -> Error {
    error.context(format_args!("field {}", plan.schema.fields()[place].name()))
}
