// The first view: flows, charts and nodes.

import { chart } from "./chart.js";
import { html } from "./dom.js";
import { flowList } from "./flows.js";
import { badge, bytes, count, duration, lagRecords, lagTime, NONE, rate, short, some, taskCounts } from "./format.js";
import { here, to } from "./place.js";
import { table } from "./table.js";

/** @import { Cluster, Health, Member } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** @type {Record<Member["state"], Health>} */
const NODE_HEALTH = { live: "ok", status_only: "paused", stale: "degraded", missing: "degraded" };

/** @param {Cluster} cluster */
function charts(cluster) {
  const flows = cluster.flows.filter((flow) => flow.copies);
  const chosen = flows.find((flow) => flow.name === here().params.get("flow"));
  const [whole, flow] = [chosen ?? cluster, chosen?.name ?? null];
  const choice = html(
    "select",
    { name: "flow", "aria-label": "The flow in the charts" },
    html("option", { value: "" }, "Whole cluster"),
    ...flows.map(({ name }) => html("option", { value: name }, name)),
  );
  const records = rate(whole.records_per_second, short);
  const volume = rate(whole.bytes_per_second, bytes);
  return html(
    "section",
    { "data-key": "charts" },
    html("div", { class: "title" }, html("h2", {}, "Lag and throughput"), flows.length > 1 && choice),
    html(
      "div",
      { class: "charts" },
      chart({ title: "Lag in records", now: lagRecords(whole), flow, figure: (own) => own.lag_records, format: short }),
      chart({ title: "Lag in time", now: lagTime(whole), flow, figure: (own) => own.lag_seconds, format: duration }),
      chart({ title: "Records", now: records, flow, figure: (own) => own.records_per_second, format: short }),
      chart({ title: "Bytes", now: volume, flow, figure: (own) => own.bytes_per_second, format: bytes }),
    ),
  );
}

/** @param {Cluster} cluster */
function nodes(cluster) {
  /** @param {Member} node */
  const heard = ({ id, age_ms }) => {
    if (id === cluster.node) return NONE;
    return age_ms === null ? "never" : `${duration(Math.round(age_ms / 1000))} ago`;
  };
  return table(cluster.nodes, {
    key: (node) => node.id,
    columns: [
      {
        title: "Node",
        class: "name",
        cell: (node) => [node.id, node.id === cluster.node && html("span", { class: "tag" }, "this node")],
      },
      {
        title: "State",
        cell: (node) => [
          badge(NODE_HEALTH[node.state] ?? "unknown", node.state.replace("_", " ")),
          node.cause && html("div", { class: "note" }, node.cause),
        ],
      },
      { title: "Last heard", cell: heard },
      { title: "Leads", cell: (node) => node.leads.join(", ") || NONE },
      { title: "Tasks", class: "number", cell: (node) => count(node.tasks) },
      { title: "Version", class: "number", cell: (node) => node.version ?? NONE },
    ],
  });
}

/**
 * @param {Cluster} cluster
 * @returns {Promise<Child[]>}
 */
export async function overview(cluster) {
  const section = (/** @type {string} */ title, /** @type {Child} */ content) =>
    html("section", { "data-key": title }, html("h2", {}, title), content);
  const held = cluster.held_partitions;
  return [
    html(
      "div",
      { class: "title" },
      html("h1", {}, cluster.mode === "mirror" ? "Mirror" : "Connect cluster"),
      html(
        "div",
        { class: "facts" },
        badge(cluster.health),
        html("a", { href: to("connectors") }, some(cluster.connectors, "connector")),
        html("span", {}, `Tasks: ${taskCounts(cluster.tasks)}`),
        held > 0 && html("a", { href: to("partitions", { troubled: "true" }) }, some(held, "held partition")),
      ),
    ),
    ...cluster.problems.map((problem) => html("p", { class: "notice" }, problem)),
    cluster.flows.length > 0 && section("Flows", flowList(cluster.flows)),
    charts(cluster),
    section("Nodes", nodes(cluster)),
  ];
}
