use klamm_api::Settings;
use klamm_runtime::summary::{Partition, Summary};
use serde_json::{Value, json};

use super::*;

/// A node that runs one task, with a partition of the topic `t` for each lag.
fn member(state: NodeState, id: usize, lags: &[u64]) -> Member {
    let mut task = TaskSummary {
        id,
        rows_age_ms: Some(0),
        ..TaskSummary::default()
    };
    for (number, lag) in (0..).zip(lags) {
        let partition = Partition {
            topic: "t".into(),
            partition: 2 * number + id as i32,
            lag: Some(*lag),
            seconds: Some(*lag as f64),
            ..Partition::default()
        };
        task.tally.add(partition.tally());
        task.rows.partitions.push(partition);
    }
    let summary = Summary {
        connectors: vec![ConnectorSummary {
            name: "c".into(),
            tasks: vec![task],
            ..ConnectorSummary::default()
        }],
        ..Summary::default()
    };
    Member {
        state,
        summary: (state != NodeState::Missing).then(|| Arc::new(summary)),
        cause: None,
    }
}

fn two_nodes(here: &[u64], state: NodeState, there: &[u64]) -> Gathered {
    let running = |node: &str| {
        Some(Status {
            state: Phase::Running,
            trace: None,
            worker_id: node.into(),
            generation: 1,
            version: None,
        })
    };
    let crew = Crew {
        name: "A->B".into(),
        is_essential: true,
        listings: vec![Listing {
            name: "c".into(),
            settings: Arc::new(Settings::new()),
            kind: None,
            target: TargetState::Started,
            instance: running("here"),
            tasks: vec![running("here"), running("there")],
        }],
        members: BTreeMap::from([
            ("here".into(), member(NodeState::Live, 0, here)),
            ("there".into(), member(state, 1, there)),
        ]),
        problems: Vec::new(),
    };
    Gathered {
        mode: Mode::Mirror,
        node: "here".into(),
        now_ms: 20_000,
        crews: vec![crew],
    }
}

#[test]
fn a_node_that_is_not_live_never_counts_as_caught_up() {
    for (state, own_lag, expected) in [
        (NodeState::Live, 0, json!(["ok", 0, 0.0, true])),
        (NodeState::Stale, 0, json!(["unknown", null, null, false])),
        (NodeState::Missing, 0, json!(["unknown", null, null, false])),
        (NodeState::Stale, 7, json!(["unknown", 7, 7.0, false])),
    ] {
        let (gathered, all) = (two_nodes(&[own_lag], state, &[0]), Selection::default());
        let view = View::new(&gathered);
        let cluster = json!(view.cluster());
        let (topics, connectors) = (json!(view.topics(&all).0), json!(view.connectors(&all).0));
        for whole in [&cluster, &cluster["flows"][0], &topics[0], &connectors[0]] {
            let keys = ["health", "lag_records", "lag_seconds", "lag_complete"];
            assert_eq!(json!(keys.map(|key| &whole[key])), expected, "{whole}");
        }
        let (partitions, is_complete) = view.partitions(&all);
        assert_eq!(is_complete, state != NodeState::Missing);
        if state == NodeState::Stale {
            assert_eq!(
                (partitions[1].lag_records, partitions[1].age_ms),
                (None, 20_000)
            );
            assert_eq!(cluster["nodes"][1]["age_ms"], 20_000);
        }
    }
}

#[test]
fn lists_are_sorted_selected_and_paged_with_unknown_figures_last() {
    let gathered = two_nodes(&[5, 9, 0], NodeState::Stale, &[99]);
    let numbers = |query: Value| {
        let selection: Selection = serde_json::from_value(query).unwrap();
        let page = selection.page(View::new(&gathered).partitions(&selection).0, true);
        (
            page.total,
            Vec::from_iter(page.items.iter().map(|own| own.partition)),
        )
    };
    assert_eq!(numbers(json!({})), (4, vec![0, 1, 2, 4]));
    assert_eq!(
        numbers(json!({"sort": "lag_records"})),
        (4, vec![4, 0, 2, 1])
    );
    assert_eq!(
        numbers(json!({"sort": "-lag_records"})),
        (4, vec![2, 0, 4, 1])
    );
    assert_eq!(
        numbers(json!({"sort": "-name", "offset": 1, "limit": 2})),
        (4, vec![2, 1])
    );
    assert_eq!(
        numbers(json!({"troubled": true, "search": "T"})),
        (1, vec![1])
    );
    assert_eq!(numbers(json!({"flow": "B->A"})), (0, vec![]));
}
