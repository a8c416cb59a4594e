//! The built-in plugins, under their Java class names. Internal to Klamm, with no stable API.

mod byte_array;

pub use byte_array::ByteArrayConverter;
