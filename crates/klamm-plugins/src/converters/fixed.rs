//! The converters for one number or boolean, in big-endian bytes.

use klamm_api::{Bytes, Converter, Data, Error, Kind, Result, Schema, Value};

use super::output::Output;
use super::unwritable;

#[derive(Debug)]
pub struct FixedConverter {
    kind: Kind,
    output: Output,
}

impl FixedConverter {
    pub(super) fn new(kind: Kind) -> Self {
        let output = Output::default();
        Self { kind, output }
    }

    fn read(&self, bytes: &[u8]) -> Result<Value> {
        Ok(match self.kind {
            Kind::Int16 => i16::from_be_bytes(self.exactly(bytes)?).into(),
            Kind::Int32 => i32::from_be_bytes(self.exactly(bytes)?).into(),
            Kind::Int64 => i64::from_be_bytes(self.exactly(bytes)?).into(),
            Kind::Float32 => f32::from_be_bytes(self.exactly(bytes)?).into(),
            Kind::Float64 => f64::from_be_bytes(self.exactly(bytes)?).into(),
            _ => match self.exactly(bytes)? {
                [byte @ (0 | 1)] => (byte == 1).into(),
                _ => return Err(Error::new("the byte of a boolean must be 0 or 1")),
            },
        })
    }

    fn exactly<const N: usize>(&self, bytes: &[u8]) -> Result<[u8; N]> {
        let (kind, found) = (self.kind, bytes.len());
        let wrong = |_| Error::new(format!("found {found} bytes where {kind} has {N}"));
        bytes.try_into().map_err(wrong)
    }
}

impl Converter for FixedConverter {
    fn deserialize(&mut self, _topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        let value = bytes.map(|bytes| self.read(bytes)).transpose()?;
        let schema = Schema::primitive(self.kind).map(Schema::optional);
        Ok(Data::new(schema, value))
    }

    fn serialize(&mut self, _topic: &str, data: &Data) -> Result<Option<Bytes>> {
        // Java's converters for numbers look at the value alone.
        let declared = data.schema().map_or(self.kind, Schema::kind);
        if self.kind == Kind::Boolean && declared != Kind::Boolean {
            return Err(Error::new(format!(
                "found a schema of type {declared} where boolean is required"
            )));
        }
        let bytes: &[u8] = match (self.kind, data.value()) {
            (_, Value::Null) => return Ok(None),
            (Kind::Boolean, Value::Boolean(flag)) => &[u8::from(*flag)],
            (Kind::Int16, Value::Int16(number)) => &number.to_be_bytes(),
            (Kind::Int32, Value::Int32(number)) => &number.to_be_bytes(),
            (Kind::Int64, Value::Int64(number)) => &number.to_be_bytes(),
            (Kind::Float32, Value::Float32(number)) => &number.to_be_bytes(),
            // Java has one NaN for doubles, but keeps the bits of a float.
            (Kind::Float64, Value::Float64(number)) if number.is_nan() => {
                &[0x7f, 0xf8, 0, 0, 0, 0, 0, 0]
            }
            (Kind::Float64, Value::Float64(number)) => &number.to_be_bytes(),
            (kind, value) => return Err(unwritable(value, kind.name())),
        };
        Ok(Some(self.output.copy(bytes)))
    }
}
