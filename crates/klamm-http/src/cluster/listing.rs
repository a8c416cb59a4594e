//! Searching, sorting and paging, the same for every list.

use std::cmp::Ordering;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::rows::{Connector, Group, Health, Partition, Position, Task, Topic};
use crate::error::{ApiError, Reply};

const DEFAULT_LIMIT: usize = 100;
const MOST_ROWS: usize = 1000;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    /// Only of this flow.
    pub flow: Option<String>,
    /// Only of the connectors with this name.
    pub connector: Option<String>,
    /// For topics, partitions and positions: only of this topic.
    pub topic: Option<String>,
    /// For groups and positions: only of this group.
    pub group: Option<String>,
    /// Only those whose name has this text, in any case.
    pub search: Option<String>,
    /// If true, only those whose health is unknown, degraded or failed.
    pub troubled: Option<bool>,
    /// `name`, `health` or the name of a figure, with a leading `-` for the greatest first. Nulls come last.
    pub sort: Option<String>,
    /// How many to leave out at the start.
    pub offset: Option<usize>,
    /// At most 1000. The default is 100.
    pub limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    /// How many were selected, on all pages.
    pub total: usize,
    pub offset: usize,
    /// If not, some task has not told its rows, so that some may be missing.
    pub complete: bool,
    pub items: Vec<T>,
}

type Figure<T> = (&'static str, fn(&T) -> Option<f64>);

pub trait Row: Sized + 'static {
    /// What it can be sorted by, beside its name and health.
    const FIGURES: &[Figure<Self>];
    /// Which of `topic` and `group` select it.
    const FILTERS: &[&str] = &[];
    /// What `search` looks in, and what orders the rows: two texts and a number.
    fn name(&self) -> (&str, &str, i64);
    fn health(&self) -> Health;
}

impl<S: Send + Sync> FromRequestParts<S> for Selection {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let query = Query::try_from_uri(&parts.uri);
        Ok(query
            .map_err(|error| ApiError::bad_request(error.body_text()))?
            .0)
    }
}

/// Whether a filter lets `name` pass.
pub fn admits(filter: Option<&String>, name: &str) -> bool {
    filter.is_none_or(|wanted| wanted == name)
}

impl Selection {
    /// The key, and whether the greatest come first.
    fn order(&self) -> (&str, bool) {
        let sort = self.sort.as_deref().unwrap_or("name");
        sort.strip_prefix('-')
            .map_or((sort, false), |key| (key, true))
    }

    pub fn check<T: Row>(&self) -> Reply<()> {
        let refuse = |message: String| Err(ApiError::bad_request(message));
        let mut keys = vec!["name", "health"];
        keys.extend(T::FIGURES.iter().map(|(key, _)| key));
        if !keys.contains(&self.order().0) {
            return refuse(format!("sort must be one of {}", keys.join(", ")));
        }
        if self.limit.is_some_and(|limit| limit > MOST_ROWS) {
            return refuse(format!("limit must be at most {MOST_ROWS}"));
        }
        for (name, filter) in [("topic", &self.topic), ("group", &self.group)] {
            if filter.is_some() && !T::FILTERS.contains(&name) {
                return refuse(format!("this list cannot be selected by {name}"));
            }
        }
        Ok(())
    }

    /// Rows that are equal in the key go by name, and then stay in the order of their flows and connectors.
    pub fn page<T: Row>(&self, mut rows: Vec<T>, complete: bool) -> Page<T> {
        if self.troubled == Some(true) {
            rows.retain(|row| row.health() >= Health::Unknown);
        }
        if let Some(wanted) = self.search.as_deref().map(str::to_lowercase) {
            let has = |text: &str| text.to_lowercase().contains(&wanted);
            rows.retain(|row| has(row.name().0) || has(row.name().1));
        }
        let (key, is_falling) = self.order();
        let turn = |order: Ordering| if is_falling { order.reverse() } else { order };
        let figure = T::FIGURES.iter().find(|(name, _)| *name == key);
        rows.sort_by(|a, b| {
            let by_name = || a.name().cmp(&b.name());
            let order = match figure.map(|(_, figure)| (figure(a), figure(b))) {
                Some((Some(a), Some(b))) => turn(a.total_cmp(&b)),
                Some((a, b)) => a.is_none().cmp(&b.is_none()),
                None if key == "health" => turn(a.health().cmp(&b.health())),
                None => turn(by_name()),
            };
            order.then_with(by_name)
        });
        let (total, offset) = (rows.len(), self.offset.unwrap_or(0));
        let items = rows.into_iter().skip(offset);
        Page {
            total,
            offset,
            complete,
            items: items.take(self.limit.unwrap_or(DEFAULT_LIMIT)).collect(),
        }
    }
}

fn count(count: Option<u64>) -> Option<f64> {
    count.map(|count| count as f64)
}

/// The figures of a row that has a `lag`, and any others.
macro_rules! with_lag {
    ($($other:expr),*) => {&[
        ("partitions", |row| Some(row.lag.partitions as f64)),
        ("held_partitions", |row| Some(row.lag.held_partitions as f64)),
        ("lag_records", |row| count(row.lag.lag_records)),
        ("lag_seconds", |row| row.lag.lag_seconds),
        $($other),*
    ]};
}

impl Row for Connector {
    const FIGURES: &[Figure<Self>] = with_lag![
        ("records_per_second", |row| count(
            row.throughput.records_per_second
        )),
        ("bytes_per_second", |row| count(
            row.throughput.bytes_per_second
        ))
    ];

    fn name(&self) -> (&str, &str, i64) {
        (self.flow.as_deref().unwrap_or_default(), &self.name, 0)
    }

    fn health(&self) -> Health {
        self.health
    }
}

impl Row for Task {
    const FIGURES: &[Figure<Self>] = with_lag![];

    fn name(&self) -> (&str, &str, i64) {
        (
            self.flow.as_deref().unwrap_or_default(),
            &self.connector,
            self.id as i64,
        )
    }

    fn health(&self) -> Health {
        self.health
    }
}

impl Row for Topic {
    const FIGURES: &[Figure<Self>] = with_lag![];
    const FILTERS: &[&str] = &["topic"];

    fn name(&self) -> (&str, &str, i64) {
        (
            &self.name,
            self.source_topic.as_deref().unwrap_or_default(),
            0,
        )
    }

    fn health(&self) -> Health {
        self.health
    }
}

impl Row for Partition {
    const FIGURES: &[Figure<Self>] = &[
        ("lag_records", |row| count(row.lag_records)),
        ("lag_seconds", |row| row.lag_seconds),
    ];
    const FILTERS: &[&str] = &["topic"];

    fn name(&self) -> (&str, &str, i64) {
        (&self.topic, "", self.partition.into())
    }

    fn health(&self) -> Health {
        self.health
    }
}

impl Row for Group {
    const FIGURES: &[Figure<Self>] = &[("partitions", |row| Some(row.partitions as f64))];
    const FILTERS: &[&str] = &["group"];

    fn name(&self) -> (&str, &str, i64) {
        (&self.name, "", 0)
    }

    fn health(&self) -> Health {
        self.health
    }
}

impl Row for Position {
    const FIGURES: &[Figure<Self>] = &[];
    const FILTERS: &[&str] = &["topic", "group"];

    fn name(&self) -> (&str, &str, i64) {
        (&self.group, &self.topic, self.partition.into())
    }

    fn health(&self) -> Health {
        self.health
    }
}
