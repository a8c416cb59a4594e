//! Runs the steps of a [`Resolution`] on one datum.

use klamm_api::{Error, Result};

use super::input::Input;
use super::output::Output;
use super::resolve::{Rearrangement, Resolution, Source, Step, StepId};
use super::{decode, deeper, in_field};
use crate::schema::{Shape, Type};

/// This many bytes of a default count as one value of the input.
const BYTES_PER_VALUE: usize = 16;

impl Resolution {
    /// Reads a datum of the writer's schema, and adds it to `out` as one of the reader's.
    pub fn apply(&self, input: &mut Input<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.run(0, input, out, 0)
    }

    fn run(
        &self,
        id: StepId,
        input: &mut Input<'_>,
        out: &mut Vec<u8>,
        depth: usize,
    ) -> Result<()> {
        let mut step = &self.steps[id];
        if let Step::FromUnion(branches) = step {
            step = &self.steps[*input.choice(branches)?.1];
        }
        if let Step::IntoUnion(place, inner) = step {
            out.count(*place);
            step = &self.steps[*inner];
        }
        match step {
            Step::Scalar(from, to) => scalar(&self.writer[*from], &self.reader[*to], input, out),
            Step::Array(each) => self.blocks(*each, false, input, out, depth),
            Step::Map(each) => self.blocks(*each, true, input, out, depth),
            Step::Record(plan) => self.record(plan, input, out, depth),
            Step::Refuse(error) => Err(error.clone()),
            Step::FromUnion(_) | Step::IntoUnion(..) => Err(Error::new("a union holds a union")),
        }
    }

    fn blocks(
        &self,
        each: StepId,
        keyed: bool,
        input: &mut Input<'_>,
        out: &mut Vec<u8>,
        depth: usize,
    ) -> Result<()> {
        let depth = deeper(depth)?;
        while let count @ 1.. = input.block()? {
            out.count(count);
            for _ in 0..count {
                if keyed {
                    out.sized(input.sized()?);
                }
                self.run(each, input, out, depth)?;
            }
        }
        out.count(0);
        Ok(())
    }

    /// Writes the fields in the writer's order, then again in the reader's, and drops the first copy.
    fn record(
        &self,
        plan: &Rearrangement,
        input: &mut Input<'_>,
        out: &mut Vec<u8>,
        depth: usize,
    ) -> Result<()> {
        let depth = deeper(depth)?;
        input.spend(plan.reads.len())?;
        let mut bounds = Vec::with_capacity(plan.reads.len() + 1);
        bounds.push(out.len());
        for (field, step) in self.writer[plan.record].fields().iter().zip(&plan.reads) {
            let done = match step {
                Some(step) => self.run(*step, input, out, depth),
                None => decode::skip(input, &self.writer, field.of, depth),
            };
            done.map_err(|error| in_field(error, &field.name, depth))?;
            bounds.push(out.len());
        }
        rearrange(&plan.sources, &bounds, input, out)
    }
}

fn rearrange(
    sources: &[Source],
    bounds: &[usize],
    input: &mut Input<'_>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let first_copy = bounds[0]..out.len();
    for source in sources {
        match source {
            Source::Field(place) => out.extend_from_within(bounds[*place]..bounds[place + 1]),
            Source::Default(bytes) => {
                input.spend(1 + bytes.len() / BYTES_PER_VALUE)?;
                out.extend_from_slice(bytes);
            }
        }
    }
    out.drain(first_copy);
    Ok(())
}

fn scalar(old: &Type, new: &Type, input: &mut Input<'_>, out: &mut Vec<u8>) -> Result<()> {
    match (&old.shape, &new.shape) {
        (Shape::Int | Shape::Long, Shape::Float) => {
            out.extend((input.long()? as f32).to_le_bytes())
        }
        (Shape::Int | Shape::Long, Shape::Double) => {
            out.extend((input.long()? as f64).to_le_bytes());
        }
        (Shape::Int | Shape::Long, _) => out.long(input.long()?),
        (Shape::Float, Shape::Double) => out.extend(f64::from(input.float()?).to_le_bytes()),
        (Shape::Float, _) => out.extend_from_slice(input.take(4)?),
        (Shape::Double, _) => out.extend_from_slice(input.take(8)?),
        (Shape::Boolean, _) => out.extend_from_slice(input.take(1)?),
        (Shape::Fixed(size), _) => out.extend_from_slice(input.take(*size)?),
        (Shape::Enum(symbols), _) => {
            let (_, symbol) = input.choice(&symbols.all)?;
            input.spend(symbol.len() / BYTES_PER_VALUE)?;
            write_symbol(symbol, new, true, out)?;
        }
        (Shape::String, Shape::Enum(_)) => write_symbol(&input.text()?, new, false, out)?,
        (Shape::String | Shape::Bytes, _) => out.sized(input.sized()?),
        _ => {}
    }
    Ok(())
}

/// The enum's default stands in for another enum's symbol, but not for any text.
fn write_symbol(symbol: &str, new: &Type, may_default: bool, out: &mut Vec<u8>) -> Result<()> {
    let Shape::Enum(symbols) = &new.shape else {
        out.sized(symbol.as_bytes());
        return Ok(());
    };
    let default = || new.properties.text("default").filter(|_| may_default);
    let place = (symbols.place_of(symbol)).or_else(|| symbols.place_of(default()?));
    let unknown = || Error::new(format!("the value is no symbol of {}", new.label()));
    out.count(place.ok_or_else(unknown)?);
    Ok(())
}
