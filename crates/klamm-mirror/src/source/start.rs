//! Where a partition without a position starts, if a time or a consumer group decides it.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use klamm_api::{SettingError, Settings};
use klamm_kafka::{Bound, Client, GroupOptions, NodeId, Result, TopicPartition};

const TIME: &str = "klamm.start.time";
const GROUP: &str = "klamm.start.group";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Start {
    Time(Timestamp),
    Group(String),
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => write!(f, "{TIME}={time}"),
            Self::Group(group) => write!(f, "{GROUP}={group}"),
        }
    }
}

impl Start {
    pub(crate) fn parse(settings: &Settings) -> Result<Option<Self>, SettingError> {
        let given = |key| settings.text(key).filter(|value| !value.is_empty());
        match (given(TIME), given(GROUP)) {
            (Some(_), Some(_)) => Err(SettingError::new(
                GROUP,
                format!("set either this or {TIME}, not both"),
            )),
            (Some(time), None) => match time.parse() {
                Ok(time) if time >= Timestamp::UNIX_EPOCH => Ok(Some(Self::Time(time))),
                _ => Err(SettingError::new(
                    TIME,
                    "expected a time from 1970 on with its zone, such as 2026-01-31T08:00:00Z",
                )),
            },
            (None, group) => Ok(group.map(|group| Self::Group(group.into()))),
        }
    }

    /// One answer for each partition that `leader` leads. `None` if no record is that new, or the group has no offset.
    pub(super) async fn offsets(
        &self,
        client: &Client,
        leader: NodeId,
        partitions: &[TopicPartition],
    ) -> Vec<Result<Option<i64>>> {
        let answers = match self {
            Self::Time(time) => {
                let bound = Bound::Time(time.as_millisecond());
                let found = client.log_bounds(leader, partitions, bound).await;
                let known = |offset: i64| (offset >= 0).then_some(offset);
                found.map(|all| all.into_iter().map(|one| one.map(known)).collect())
            }
            Self::Group(group) => committed(client, group, partitions).await,
        };
        answers.unwrap_or_else(|error| vec![Err(error.about(self)); partitions.len()])
    }
}

async fn committed(
    client: &Client,
    group: &str,
    partitions: &[TopicPartition],
) -> Result<Vec<Result<Option<i64>>>> {
    // Only a member needs more than the id.
    let group = GroupOptions {
        id: group.into(),
        protocol_type: "consumer",
        session_timeout: Duration::ZERO,
        rebalance_timeout: Duration::ZERO,
    };
    let coordinator = client.coordinator(&group).await?;
    let offsets = coordinator.committed(Some(partitions)).await?;
    let offset = |partition| Ok(offsets.get(partition).map(|position| position.offset));
    Ok(partitions.iter().map(offset).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(settings: &[(&str, &str)]) -> Result<Option<Start>, SettingError> {
        Start::parse(&settings.iter().copied().collect())
    }

    #[test]
    fn a_time_needs_its_zone_and_excludes_a_group() {
        let time = (TIME, "1970-01-01T01:00:02+01:00");
        let expected = Start::Time(Timestamp::from_second(2).unwrap());
        assert_eq!(parse(&[time]).unwrap(), Some(expected));
        assert_eq!(parse(&[(TIME, ""), (GROUP, "")]).unwrap(), None);
        assert_eq!(parse(&[time, (GROUP, "g")]).unwrap_err().key(), GROUP);
        for bad in [
            "2026-01-31T08:00:00",
            "1969-12-31T23:59:59Z",
            "1700000000",
            "now",
        ] {
            assert_eq!(parse(&[(TIME, bad)]).unwrap_err().key(), TIME, "{bad}");
        }
    }
}
