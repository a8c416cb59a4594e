//! What a flow would do with the clusters as they are. Nothing here changes a cluster.

mod failover;
mod fit;
mod needs;
mod rehearsal;
mod topics;

pub use self::failover::lacking_after_failover;
pub use self::fit::Misfit;
pub use self::needs::{Need, Role, checkpoint_needs, heartbeat_needs, needs};
pub use self::topics::{Outlook, Survey, Topic};
pub use crate::source::own_topics::own_topic;
