//! Transforms of single records.

mod insert_header;
mod literal;
mod regex_router;

pub use self::insert_header::InsertHeader;
pub use self::regex_router::RegexRouter;
