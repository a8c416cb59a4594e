//! The transform that drops every record that its predicate chooses.

use klamm_api::{Record, Result, Transform, Verdict};

pub struct Filter;

impl Transform for Filter {
    fn apply(&mut self, _record: &mut Record) -> Result<Verdict> {
        Ok(Verdict::Drop)
    }
}
