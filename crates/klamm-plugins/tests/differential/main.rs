//! Generated data through each built-in plugin and through Kafka's class of the same name.

mod converters;
mod generator;
mod plugin;
mod tagged;
mod tally;
mod transforms;
