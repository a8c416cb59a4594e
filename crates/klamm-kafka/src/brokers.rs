//! Questions that go to every broker.

use futures_util::future::join_all;
use kafka_protocol::messages::{DescribeGroupsRequest, GroupId};

use crate::client::To;
use crate::denial::on_group;
use crate::{Client, Code, Error, Operation, Result};

/// A group of the classic protocol, as its coordinator describes it.
#[derive(Debug, Clone)]
pub struct GroupState {
    pub state: String,
    pub protocol_type: String,
    /// Empty unless the group is stable.
    pub protocol: String,
    pub members: usize,
}

impl Client {
    /// Connects to each broker of the latest metadata at the address that it advertises, and returns the failures.
    pub async fn unreachable_brokers(&self) -> Vec<Error> {
        let attempts = self.nodes().into_iter().map(|node| self.connect(node));
        let attempts = join_all(attempts).await.into_iter();
        attempts.filter_map(Result::err).collect()
    }

    /// `None` if there is no such group.
    ///
    /// Every broker is asked, since looking for the coordinator would create `__consumer_offsets` on a new cluster.
    pub async fn group_state(&self, group: &str) -> Result<Option<GroupState>> {
        self.metadata(&[]).await?;
        let request =
            DescribeGroupsRequest::default().with_groups(vec![GroupId(group.to_owned().into())]);
        let ask = async |node| {
            let (mut reply, _) = self.call(To::Node(node), &request, 0..=5).await?;
            let group = reply.groups.pop();
            let group = group.ok_or_else(|| self.invalid("a reply leaves out the group"))?;
            let takes = [on_group(Operation::DESCRIBE, &group.group_id)];
            self.check_for(group.error_code, None, &takes)
                .map(|()| group)
        };
        let mut outcome = Ok(None);
        for answer in join_all(self.nodes().into_iter().map(ask)).await {
            match answer {
                Ok(group) if group.group_state.as_str() == "Dead" => return Ok(None),
                Ok(group) => {
                    return Ok(Some(GroupState {
                        state: group.group_state.to_string(),
                        protocol_type: group.protocol_type.to_string(),
                        protocol: group.protocol_data.to_string(),
                        members: group.members.len(),
                    }));
                }
                Err(error) => match error.code() {
                    Some(Code::NotCoordinator | Code::CoordinatorNotAvailable) => {}
                    _ => outcome = Err(error),
                },
            }
        }
        outcome
    }
}
