//! Runs of Klamm under faults or for hours, and their checker. Internal to Klamm, with no stable API.
//!
//! Nothing here shares code with the product. librdkafka writes the traffic and reads what became of it.

mod audit;
mod background;
mod chaos;
mod deck;
mod faults;
mod flow;
mod groups;
mod judge;
mod nodes;
mod pulse;
mod rig;
mod soak;
mod traffic;

pub use chaos::{Chaos, Outcome, Until};
pub use flow::Mode;
pub use soak::soak;
