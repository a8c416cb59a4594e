//! A node's replies as tables. They are read loosely, since the node may be of another release.

use indicatif::{DecimalBytes, HumanCount};
use serde_json::Value;

use crate::table::{harmless, render};

const NONE: &str = "-";
const MOST_CAUSE_CHARS: usize = 300;

type Column = (&'static str, fn(&Value) -> String);

const HEALTH: Column = ("HEALTH", |row| text(&row["health"]));
const PARTITIONS: Column = ("PARTITIONS", |row| text(&row["partitions"]));
const LAG: Column = ("LAG", lag);
const TASKS: Column = ("TASKS", |row| {
    format!("{}/{}", row["tasks"]["running"], row["tasks"]["total"])
});
const RECORDS: Column = ("RECORDS/S", |row| {
    (row["records_per_second"].as_u64())
        .map_or("unknown".into(), |rate| HumanCount(rate).to_string())
});

const FLOWS: &[Column] = &[
    ("FLOW", |row| text(&row["name"])),
    HEALTH,
    TASKS,
    PARTITIONS,
    ("HELD", |row| text(&row["held_partitions"])),
    LAG,
    RECORDS,
    ("BYTES/S", |row| {
        (row["bytes_per_second"].as_u64())
            .map_or("unknown".into(), |rate| DecimalBytes(rate).to_string())
    }),
];
const CONNECTORS: &[Column] = &[
    ("CONNECTOR", |row| within_flow(row, "name")),
    HEALTH,
    ("STATE", |row| text(&row["state"])),
    TASKS,
    LAG,
    RECORDS,
];
const TASK_LIST: &[Column] = &[
    ("TASK", task_name),
    HEALTH,
    ("STATE", |row| text(&row["state"])),
    ("NODE", |row| text(&row["node"])),
    PARTITIONS,
    LAG,
];
const TROUBLED: &[Column] = &[
    ("PARTITION", |row| {
        format!("{}-{}", within_flow(row, "topic"), row["partition"])
    }),
    LAG,
    ("TROUBLE", |row| {
        let held = ["source", "target"].into_iter().find_map(|side| {
            let cause = row[format!("held_at_{side}")].as_str()?;
            Some(format!("held at the {side}: {}", gist(cause)))
        });
        held.unwrap_or_else(|| format!("its task is {}", text(&row["health"])))
    }),
];
const NODES: &[Column] = &[
    ("NODE", |row| text(&row["id"])),
    ("STATE", |row| text(&row["state"]).replace('_', " ")),
    ("HEARD", |row| {
        (row["age_ms"].as_u64()).map_or("never".into(), |age| format!("{} s ago", age / 1000))
    }),
    ("TASKS", |row| text(&row["tasks"])),
    ("NOTE", |row| {
        match Vec::from_iter(items(&row["leads"]).map(text)) {
            led if led.is_empty() => row["cause"].as_str().map(gist).unwrap_or_default(),
            led => format!("leads {}", led.join(", ")),
        }
    }),
];

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => NONE.into(),
        other => other.to_string(),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn gist(cause: &str) -> String {
    let line = cause.lines().next().unwrap_or_default();
    line.chars().take(MOST_CAUSE_CHARS).collect()
}

fn within_flow(row: &Value, key: &str) -> String {
    let flow = row["flow"].as_str().map(|flow| format!("{flow} "));
    flow.unwrap_or_default() + &text(&row[key])
}

fn task_name(row: &Value) -> String {
    format!("{}-{}", within_flow(row, "connector"), row["id"])
}

fn lag(row: &Value) -> String {
    let Some(records) = row["lag_records"].as_u64() else {
        return if row["lag_complete"] == true {
            NONE
        } else {
            "unknown"
        }
        .into();
    };
    let bound = if row["lag_complete"] == false {
        ">= "
    } else {
        ""
    };
    match row["lag_seconds"].as_f64().filter(|age| *age >= 0.05) {
        Some(age) => format!("{bound}{} ({age:.1} s)", HumanCount(records)),
        None => format!("{bound}{}", HumanCount(records)),
    }
}

/// Nothing for no rows. `total` counts those that were left out too.
fn table(columns: &[Column], rows: &Value, total: &Value) -> String {
    let cells = |row| Vec::from_iter(columns.iter().map(|(_, cell)| cell(row)));
    let (header, rows) = (
        columns.iter().map(|(name, _)| *name),
        Vec::from_iter(items(rows).map(cells)),
    );
    let more = match total
        .as_u64()
        .unwrap_or(0)
        .saturating_sub(rows.len() as u64)
    {
        0 => String::new(),
        others => format!("and {} more\n", HumanCount(others)),
    };
    match rows.is_empty() {
        true => String::new(),
        false => format!("\n{}{more}", render(&Vec::from_iter(header), &rows)),
    }
}

/// A line for each problem, and for the start of each trace.
fn causes(page: &Value, name: fn(&Value) -> String) -> impl Iterator<Item = String> {
    items(&page["items"]).flat_map(move |row| {
        let all = items(&row["problems"])
            .chain([&row["trace"]])
            .filter_map(Value::as_str);
        all.map(move |cause| format!("{}: {}", name(row), gist(cause)))
    })
}

pub fn tables(report: &Value) -> String {
    let cluster = &report["cluster"];
    let [version, mode, node, health] =
        ["version", "mode", "node", "health"].map(|key| text(&cluster[key]));
    let mut out = harmless(&format!(
        "Klamm {version} {mode}, as seen from {node}: {health}"
    )) + "\n";
    out += &table(FLOWS, &cluster["flows"], &Value::Null);
    out += &table(NODES, &cluster["nodes"], &Value::Null);
    if report["connectors"]["total"] == 0 {
        out += "\nNo connectors.\n";
    }
    for (columns, list) in [
        (CONNECTORS, "connectors"),
        (TASK_LIST, "tasks"),
        (TROUBLED, "troubled_partitions"),
    ] {
        out += &table(columns, &report[list]["items"], &report[list]["total"]);
    }
    let problems = items(&cluster["problems"]).map(text);
    let problems = problems.chain(causes(&report["connectors"], |row| {
        within_flow(row, "name")
    }));
    let problems = Vec::from_iter(problems.chain(causes(&report["tasks"], task_name)));
    if !problems.is_empty() {
        out += "\nPROBLEMS\n";
        out.extend(problems.iter().map(|line| harmless(line) + "\n"));
    }
    out.trim_end().into()
}
