//! Values as the text that Java's Connect makes of them, and back. Every date is in UTC.

pub(crate) mod calendar;
mod header;
mod infer;
pub(crate) mod limits;
mod number;
mod plain;
mod scalar;

pub(crate) use self::header::header;
pub(crate) use self::infer::{infer, try_infer};
pub(crate) use self::number::{float32, float64, integer};
pub(crate) use self::plain::plain;
pub(crate) use self::scalar::{instant, scalar};
