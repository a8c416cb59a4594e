//! The classic group protocol's requests. What the bytes of metadata and assignments mean is the caller's affair.

mod admin;
mod advance;
mod batches;
mod offsets;

use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    FindCoordinatorRequest, GroupId, HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest,
    SyncGroupRequest,
};
use kafka_protocol::protocol::{Request, StrBytes};

pub use self::admin::{GroupAdmin, GroupListing, PerGroup};
pub use self::advance::Advance;
pub use self::batches::{Commit, Commits};
pub use self::offsets::Position;
use crate::client::To;
use crate::denial::{on_group, on_transactions};
use crate::{Client, Code, NodeId, Operation, Result, config};

/// The kinds of keys that have coordinators.
const GROUP_KEY: i8 = 0;
pub(crate) const TRANSACTION_KEY: i8 = 1;

/// What stays the same from one join to the next.
#[derive(Debug, Clone)]
pub struct GroupOptions {
    pub id: String,
    pub protocol_type: &'static str,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
}

/// The broker that ran a group when it was asked. Look it up again after any error that is not about membership.
#[derive(Clone)]
pub struct Coordinator {
    client: Client,
    node: NodeId,
    group: GroupOptions,
}

/// A member's place in one generation.
#[derive(Debug, Clone)]
pub struct Seat {
    pub member_id: String,
    pub generation: i32,
}

#[derive(Debug)]
pub enum Join {
    /// Join again with this id.
    Named(String),
    Joined {
        seat: Seat,
        protocol: String,
        /// For the leader, every member's id and metadata.
        members: Option<Vec<(String, Bytes)>>,
    },
}

impl Client {
    pub async fn coordinator(&self, group: &GroupOptions) -> Result<Coordinator> {
        Ok(Coordinator {
            client: self.clone(),
            node: self.find_coordinator(GROUP_KEY, &group.id).await?,
            group: group.clone(),
        })
    }

    pub(crate) async fn find_coordinator(&self, kind: i8, key: &str) -> Result<NodeId> {
        let request = FindCoordinatorRequest::default()
            .with_key_type(kind)
            .with_key(text(key));
        let (reply, _) = self.call(To::Any, &request, 1..=3).await?;
        let takes = [on_group(Operation::DESCRIBE, key), on_transactions(key)];
        self.check_for(reply.error_code, None, &takes)?;
        self.add_broker(reply.node_id.0, config::join(&reply.host, reply.port));
        Ok(reply.node_id.0)
    }
}

impl Coordinator {
    /// Waits until every member has joined. `member_id` is empty the first time. Protocols are in order of preference.
    pub async fn join(
        &self,
        member_id: &str,
        protocols: Vec<(&'static str, Bytes)>,
    ) -> Result<Join> {
        let protocols = protocols.into_iter().map(|(name, metadata)| {
            JoinGroupRequestProtocol::default()
                .with_name(text(name))
                .with_metadata(metadata)
        });
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(i32::MAX);
        let request = JoinGroupRequest::default()
            .with_group_id(self.id())
            .with_session_timeout_ms(millis(self.group.session_timeout))
            .with_rebalance_timeout_ms(millis(self.group.rebalance_timeout))
            .with_member_id(text(member_id))
            .with_protocol_type(text(self.group.protocol_type))
            .with_protocols(protocols.collect());
        let reply = self.wait_for(&request, 2..=5).await?;
        if reply.error_code == Code::MemberIdRequired.code() {
            return Ok(Join::Named(reply.member_id.to_string()));
        }
        self.check(reply.error_code, Operation::READ)?;
        let members = reply
            .members
            .iter()
            .map(|member| (member.member_id.to_string(), member.metadata.clone()));
        Ok(Join::Joined {
            seat: Seat {
                member_id: reply.member_id.to_string(),
                generation: reply.generation_id,
            },
            protocol: reply
                .protocol_name
                .as_deref()
                .unwrap_or_default()
                .to_owned(),
            members: (reply.leader == reply.member_id).then(|| members.collect()),
        })
    }

    /// Waits for this member's assignment. Only the leader gives `assignments`.
    pub async fn sync(&self, seat: &Seat, assignments: Vec<(String, Bytes)>) -> Result<Bytes> {
        let assignments = assignments.into_iter().map(|(member_id, assignment)| {
            SyncGroupRequestAssignment::default()
                .with_member_id(member_id.into())
                .with_assignment(assignment)
        });
        let request = SyncGroupRequest::default()
            .with_group_id(self.id())
            .with_generation_id(seat.generation)
            .with_member_id(text(&seat.member_id))
            .with_assignments(assignments.collect());
        let reply = self.wait_for(&request, 1..=3).await?;
        self.check(reply.error_code, Operation::READ)?;
        Ok(reply.assignment)
    }

    pub async fn heartbeat(&self, seat: &Seat) -> Result<()> {
        let request = HeartbeatRequest::default()
            .with_group_id(self.id())
            .with_generation_id(seat.generation)
            .with_member_id(text(&seat.member_id));
        let (reply, _) = self
            .client
            .call(To::Node(self.node), &request, 1..=3)
            .await?;
        self.check(reply.error_code, Operation::READ)
    }

    pub async fn leave(&self, member_id: &str) -> Result<()> {
        let request = LeaveGroupRequest::default()
            .with_group_id(self.id())
            .with_member_id(text(member_id));
        let (reply, _) = self
            .client
            .call(To::Node(self.node), &request, 1..=2)
            .await?;
        self.check(reply.error_code, Operation::READ)
    }

    /// For a request that takes `operation` on the group.
    fn check(&self, code: i16, operation: Operation) -> Result<()> {
        self.client
            .check_for(code, None, &[on_group(operation, &self.group.id)])
    }

    fn id(&self) -> GroupId {
        GroupId(text(&self.group.id))
    }

    async fn wait_for<R: Request>(
        &self,
        request: &R,
        versions: std::ops::RangeInclusive<i16>,
    ) -> Result<R::Response> {
        let mut connection = self.client.checkout(To::Node(self.node)).await?;
        let version = connection.writer.version(R::KEY, versions)?;
        let limit = connection.reader.patience() + self.group.rebalance_timeout;
        let reply = connection.exchange(request, version, limit).await?;
        self.client.checkin(connection);
        Ok(reply)
    }
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}
