// The views that list topics, groups and connectors, and the one below each.

import { button } from "./actions.js";
import { getPage } from "./api.js";
import { html } from "./dom.js";
import { age, badge, bytes, count, lagRecords, lagTime, NONE, rate, some, taskCounts } from "./format.js";
import { here, to } from "./place.js";
import { list } from "./table.js";

/** @import { Behind, Cluster, Connector, Group, Lag, Page, Partition, Position, Row, Task, Topic, Unit } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Column, List } from "./table.js" */

/** @type {Column<Row & {age_ms: number}>} */
const HEALTH = { title: "Health", sort: "health", cell: (row) => [badge(row.health), age(row)] };
/** @type {Column<Behind>[]} */
const LAG = [
  { title: "Lag", sort: "lag_records", class: "number", cell: lagRecords },
  { title: "Behind by", sort: "lag_seconds", class: "number", cell: lagTime },
];
/** @type {Column<Lag>[]} */
const PARTITIONS = [
  { title: "Partitions", sort: "partitions", class: "number", cell: (row) => count(row.partitions) },
  { title: "Held", sort: "held_partitions", class: "number", cell: (row) => count(row.held_partitions || null) },
];

/**
 * What a row belongs to: on a mirror its flow, and on a worker its connector.
 * @param {Cluster} cluster
 * @returns {Column<Row & {connector: string}>}
 */
function owner({ mode }) {
  const cell = (/** @type {Row & {connector: string}} */ { flow, connector }) =>
    html("a", { href: to("tasks", { flow, connector }) }, mode === "mirror" ? flow : connector);
  return { title: mode === "mirror" ? "Flow" : "Connector", class: "text", cell };
}

/** @param {Cluster} cluster */
function flowNames(cluster, all = false) {
  return cluster.flows.filter((flow) => all || flow.copies).map((flow) => flow.name);
}

/**
 * @param {string} text
 * @param {string} [parent] The view that this one is below.
 */
function title(text, parent) {
  const flow = here().params.get("flow");
  const up = parent && [html("a", { href: to(parent.toLowerCase()) }, parent), html("span", { class: "slash" }, "/")];
  return html("h1", {}, ...(up || []), text, parent && flow && html("span", { class: "tag" }, flow));
}

/** @param {(string | null | false)[]} texts */
function reasons(...texts) {
  const items = texts.map((text) => text && html("li", {}, text)).filter(Boolean);
  return items.length > 0 && html("ul", { class: "reasons" }, ...items);
}

/** @param {Unit} unit */
function troubles({ trace, problems }) {
  if (!trace && problems.length === 0) return null;
  const gist = html("summary", {}, trace?.split("\n", 1)[0]?.slice(0, 300));
  const whole = trace && html("details", {}, gist, html("pre", { tabindex: 0 }, trace));
  return html("div", {}, reasons(...problems), whole);
}

/**
 * A unit shows its state, unless that would hide a trouble.
 * @param {Row & Unit} row
 */
function state(row) {
  const agrees = row.health === "ok" || row.health === row.state || !["running", "paused"].includes(row.state);
  return badge(row.health, agrees ? row.state : row.health);
}

/** @param {Connector} row */
function connectorButtons({ flow, name: connector, wanted }) {
  const toggle = button({ action: wanted === "running" ? "pause" : "resume", flow, connector });
  return html("div", { class: "buttons" }, toggle, button({ action: "restart", flow, connector }));
}

/** @param {Cluster} cluster */
export async function topics(cluster) {
  /** @type {List<Topic>} */
  const spec = {
    list: "topics",
    search: "Search topics",
    flows: flowNames(cluster),
    empty: "No topics. Those that a mirror copies or a sink reads appear here once a task has taken them up.",
    key: (row) => [row.flow, row.connector, row.name],
    below: (row) => reasons(row.held),
    columns: [
      {
        title: "Topic",
        sort: "name",
        class: "name",
        cell: ({ flow, connector, name, source_topic }) => [
          html("a", { href: to("partitions", { flow, connector, topic: name }) }, name),
          source_topic && source_topic !== name && html("span", { class: "note" }, ` from ${source_topic}`),
        ],
      },
      owner(cluster),
      HEALTH,
      ...PARTITIONS,
      ...LAG,
    ],
  };
  return [title("Topics"), ...(await list(spec))];
}

export async function partitions() {
  const topic = here().params.get("topic");
  /** @type {List<Partition>} */
  const spec = {
    list: "partitions",
    search: topic ? undefined : "Search topics",
    empty: "No task has these partitions at the moment.",
    key: (row) => [row.flow, row.connector, row.topic, row.partition],
    below: ({ held_at_source: source, held_at_target: target }) =>
      reasons(source && `Held at the source: ${source}`, target && `Held at the target: ${target}`),
    columns: [
      {
        title: "Partition",
        sort: "name",
        class: topic ? undefined : "name",
        cell: (row) => (topic ? String(row.partition) : `${row.topic}-${row.partition}`),
      },
      HEALTH,
      { title: "Task", class: "text", cell: (row) => `${row.task} on ${row.node}` },
      { title: "Next offset", class: "number", cell: (row) => count(row.next_offset) },
      { title: "End offset", class: "number", cell: (row) => count(row.end_offset) },
      ...LAG,
    ],
  };
  return [title(topic ?? "Partitions", "Topics"), ...(await list(spec))];
}

/** @param {Cluster} cluster */
export async function groups(cluster) {
  /** @type {List<Group>} */
  const spec = {
    list: "groups",
    search: "Search groups",
    flows: flowNames(cluster),
    empty: "No consumer groups. A group appears once checkpoints are on and it has an offset in a mirrored topic.",
    key: (row) => [row.flow, row.connector, row.name],
    below: (row) => reasons(row.problem),
    columns: [
      {
        title: "Group",
        sort: "name",
        class: "name",
        cell: ({ flow, connector, name }) =>
          html("a", { href: to("positions", { flow, connector, group: name }) }, name),
      },
      owner(cluster),
      HEALTH,
      { title: "Partitions", sort: "partitions", class: "number", cell: (row) => count(row.partitions) },
      { title: "Translated", class: "number", cell: (row) => count(row.translated) },
      { title: "Exact", class: "number", cell: (row) => count(row.exact) },
    ],
  };
  return [title("Consumer groups"), ...(await list(spec))];
}

export async function positions() {
  /** @type {List<Position>} */
  const spec = {
    list: "positions",
    search: "Search topics",
    empty: "No offsets of this group are known.",
    key: (row) => [row.topic, row.partition],
    below: (row) => reasons(row.problem),
    columns: [
      { title: "On the source", sort: "name", class: "name", cell: (row) => `${row.topic}-${row.partition}` },
      { title: "Offset", class: "number", cell: (row) => count(row.offset) },
      { title: "On the target", class: "text", cell: (row) => `${row.target_topic}-${row.partition}` },
      { title: "Translated offset", class: "number", cell: (row) => count(row.translated_offset) },
      {
        title: "Fit",
        cell: (row) => (row.translated_offset === null ? NONE : row.exact ? "exact" : "may repeat records"),
      },
      HEALTH,
    ],
  };
  const when = html("p", { class: "note", "data-key": "when" }, "As of the last round of checkpoints.");
  return [title(here().params.get("group") ?? "Positions", "Groups"), ...(await list(spec)), when];
}

/** @param {Cluster} cluster */
export async function connectors(cluster) {
  /** @type {List<Connector>} */
  const spec = {
    list: "connectors",
    search: "Search connectors",
    flows: flowNames(cluster, true),
    empty: cluster.problems.length > 0 ? "No connectors are known. The overview says why." : "No connectors yet.",
    key: (row) => [row.flow, row.name],
    below: troubles,
    columns: [
      {
        title: "Connector",
        sort: "name",
        class: "name",
        cell: ({ flow, name, kind }) => [
          html("a", { href: to("tasks", { flow, connector: name }) }, name),
          (flow ?? kind) && html("span", { class: "tag" }, flow ?? kind),
        ],
      },
      { title: "State", sort: "health", cell: state },
      { title: "Tasks", cell: (row) => taskCounts(row.tasks) },
      { title: "Lag", sort: "lag_records", class: "number", cell: lagRecords },
      {
        title: "Records",
        sort: "records_per_second",
        class: "number",
        cell: (row) => rate(row.records_per_second, count),
      },
      { title: "Actions", class: "number", cell: connectorButtons },
    ],
  };
  return [title("Connectors"), ...(await list(spec))];
}

/** @param {Connector} row */
function connectorCard(row) {
  const fact = (/** @type {string} */ name, /** @type {Child} */ value) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value));
  const flowing = `${rate(row.records_per_second, (value) => some(value, "record"))}`;
  return html(
    "section",
    { class: "card unit" },
    html(
      "dl",
      {},
      fact("State", state(row)),
      fact("Class", row.class?.split(".").at(-1) ?? NONE),
      fact("Instance", row.node ? `${row.state} on ${row.node}` : row.state),
      fact("Throughput", row.bytes_per_second ? `${flowing}, ${rate(row.bytes_per_second, bytes)}` : flowing),
      row.lost_records > 0 && fact("Lost", some(row.lost_records, "record")),
      row.skipped_records > 0 && fact("Skipped", some(row.skipped_records, "record")),
    ),
    connectorButtons(row),
    troubles(row),
    row.incidents.length > 0 && html("div", {}, html("h2", {}, "Latest incidents"), reasons(...row.incidents)),
  );
}

export async function tasks() {
  const { params } = here();
  const query = new URLSearchParams([...params].filter(([name]) => ["flow", "connector"].includes(name)));
  /** @type {List<Task>} */
  const spec = {
    list: "tasks",
    empty: "This connector has no tasks.",
    key: (row) => [row.flow, row.connector, row.id],
    below: troubles,
    columns: [
      { title: "Task", sort: "name", cell: (row) => String(row.id) },
      { title: "State", sort: "health", cell: state },
      {
        title: "Node",
        class: "text",
        cell: ({ node, node_state }) => [
          node ?? NONE,
          node_state && node_state !== "live" && html("span", { class: "tag" }, node_state.replace("_", " ")),
        ],
      },
      ...PARTITIONS,
      ...LAG,
      {
        title: "Actions",
        class: "number",
        cell: ({ flow, connector, id }) => button({ action: "restart", flow, connector, task: id }),
      },
    ],
  };
  /** @type {[Page<Connector>, Child[]]} */
  const [{ items }, rest] = await Promise.all([getPage("connectors", query), list(spec)]);
  const heading = title(params.get("connector") ?? "Tasks", "Connectors");
  if (!items[0]) return [heading, html("p", { class: "card empty" }, "There is no such connector.")];
  return [heading, items.length === 1 && connectorCard(items[0]), ...rest];
}
