//! Runs a plugin in memory, and checks the contract of its trait. It needs the feature `conformance`.
//!
//! Each function takes settings that the plugin accepts, and examples that it must handle. It adds odd values, values
//! that do not fit their schemas and arbitrary bytes, which are the same on every run. The plugin may refuse those, but
//! must not panic. Most functions return what became of the examples, for the test's own assertions.
//!
//! ```
//! use klamm_api::{Data, Record, Result, Settings, Transform, Verdict, conformance};
//!
//! struct Rename;
//!
//! impl Transform for Rename {
//!     fn apply(&mut self, record: &mut Record) -> Result<Verdict> {
//!         record.set_topic("renamed");
//!         Ok(Verdict::Keep)
//!     }
//! }
//!
//! let example = Record::new("orders", Data::default(), Data::text("one"));
//! let kept = conformance::transform(|| Box::new(Rename), &Settings::new(), &[example]);
//! assert_eq!(&**kept[0].topic(), "renamed");
//! ```
//!
//! Definitions must have distinct names, documentation and valid defaults. A missing required setting must be refused
//! with a [`SettingError`](crate::SettingError) that has its key.
//!
//! # Panics
//!
//! Each function panics at the first breach and names it, or when it has waited two minutes for the plugin.
//! Later releases may check more.

mod connector;
mod converter;
mod definitions;
mod hosts;
mod provider;
mod records;
mod samples;
mod sink;
mod source;
mod trial;

pub use self::converter::converter;
pub use self::provider::provider;
pub use self::records::{predicate, transform};
pub use self::sink::sink;
pub use self::source::{live_source, source};
