//! Sink tasks on real consumer groups.

mod calls;
mod errors;
mod groups;
pub mod recorder;
mod source_changes;

use self::recorder::{Recorder, numbered};
