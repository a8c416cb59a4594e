//! Values that have no schema, and the collections that all values share.

use klamm_api::{Map, Result, Value};

use super::parser::Parser;
use crate::text::limits::deeper;

impl Parser<'_> {
    /// An integer is an int64, and any other number a float64.
    #[inline(always)]
    pub(super) fn schemaless(&mut self, depth: usize) -> Result<Value> {
        Ok(match self.peek() {
            b'"' => {
                let string = self.string()?;
                Value::Text(self.keep(string))
            }
            b'[' => Value::Array(self.plain_array(depth)?),
            b'{' => Value::Map(self.plain_object(depth)?),
            b't' => self.word("true").map(|()| Value::Boolean(true))?,
            b'f' => self.word("false").map(|()| Value::Boolean(false))?,
            b'n' => self.word("null").map(|()| Value::Null)?,
            _ => match self.number()? {
                number if number.is_integer() => Value::Int64(number.wrapped()),
                number => Value::Float64(number.float64()),
            },
        })
    }

    #[inline(never)]
    fn plain_array(&mut self, depth: usize) -> Result<Vec<Value>> {
        self.array(
            depth,
            #[inline(always)]
            |own, depth| own.schemaless(depth),
        )
    }

    #[inline(never)]
    fn plain_object(&mut self, depth: usize) -> Result<Map> {
        self.object(
            depth,
            #[inline(always)]
            |own, depth| own.schemaless(depth),
        )
    }

    /// Reads the array that starts here.
    #[inline]
    pub(super) fn array(
        &mut self,
        depth: usize,
        item: impl Fn(&mut Self, usize) -> Result<Value>,
    ) -> Result<Vec<Value>> {
        let (depth, start) = (deeper(depth)?, self.scratch.items.len());
        let mut more = self.open(b']');
        while more {
            self.spend(1)?;
            let item = item(self, depth)?;
            self.scratch.items.push(item);
            more = self.next(b']')?;
        }
        Ok(self.scratch.items.split_off(start))
    }

    /// Reads the object that starts here.
    #[inline]
    pub(super) fn object(
        &mut self,
        depth: usize,
        value: impl Fn(&mut Self, usize) -> Result<Value>,
    ) -> Result<Map> {
        let (depth, start) = (deeper(depth)?, self.scratch.entries.len());
        let mut more = self.open(b'}');
        while more {
            self.spend(2)?;
            let place = self.scratch.entries.len();
            self.start_entry()?;
            let value = value(self, depth)?;
            self.scratch.entries[place].1 = value;
            more = self.next(b'}')?;
        }
        Ok(self.scratch.entries.split_off(start).into())
    }
}
