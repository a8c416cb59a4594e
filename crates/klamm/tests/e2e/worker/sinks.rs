//! Sink tasks on real consumer groups.

mod calls;
mod errors;
mod groups;
mod metrics;
pub mod recorder;
mod source_changes;

use self::recorder::{Recorder, numbered};
