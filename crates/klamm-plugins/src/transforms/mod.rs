//! Transforms of single records.

mod insert_header;
mod literal;
mod regex_router;

use klamm_api::{Predicate, Transform};

use self::insert_header::InsertHeader;
use self::regex_router::RegexRouter;

/// A plugin's Java class, and how to build it.
pub type Entry<T> = (&'static str, fn() -> Box<T>);

pub const TRANSFORMS: &[Entry<dyn Transform>] = &[
    (InsertHeader::CLASS, || Box::<InsertHeader>::default()),
    (RegexRouter::CLASS, || Box::<RegexRouter>::default()),
];

pub const PREDICATES: &[Entry<dyn Predicate>] = &[];
