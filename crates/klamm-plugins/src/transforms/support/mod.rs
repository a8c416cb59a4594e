//! What several transforms share.

mod cache;
pub(super) mod fields;
pub(super) mod keys;
mod names;
mod plugin;
mod retype;

pub(super) use self::cache::Cache;
pub(super) use self::names::Names;
pub(super) use self::plugin::{
    Change, Edit, OnKey, OnValue, Setup, Side, Test, predicate, transform,
};
pub(super) use self::retype::{Conversion, Retype};
