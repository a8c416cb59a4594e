// The flows between clusters.

import { html } from "./dom.js";
import { badge, bytes, lagRecords, lagTime, rate, short, some, taskCounts } from "./format.js";
import { to } from "./place.js";

/** @import { Flow } from "./api.js" */

/** @param {Flow} flow */
function arrow(flow) {
  const label = flow.copies
    ? `${rate(flow.bytes_per_second, bytes)} · ${rate(flow.records_per_second, (value) => `${short(value)} records`)}`
    : "no topics";
  const manner = flow.copies ? (flow.records_per_second ? "moving" : "") : "faint";
  return html(
    "div",
    { class: "route" },
    html("span", { class: "cluster" }, flow.source),
    html(
      "span",
      { class: `arrow ${flow.health} ${manner}` },
      flow.copies && flow.records_per_second === null ? "throughput unknown" : label,
    ),
    html("span", { class: "cluster" }, flow.target),
  );
}

/** @param {Flow} flow */
function facts(flow) {
  const link = (/** @type {string} */ view, /** @type {string} */ text, troubled = "") =>
    html("a", { href: to(view, { flow: flow.name, troubled }) }, text);
  const behind = flow.lag_seconds ? ` (${lagTime(flow)})` : "";
  return html(
    "div",
    { class: "facts" },
    badge(flow.health),
    flow.copies && html("span", {}, `Lag ${lagRecords(flow)}${behind}`),
    flow.copies && link("topics", some(flow.partitions, "partition")),
    flow.held_partitions > 0 && link("partitions", `${flow.held_partitions} held`, "true"),
    link("connectors", `Tasks: ${taskCounts(flow.tasks)}`),
  );
}

/** @param {Flow[]} flows */
export function flowList(flows) {
  const sorted = flows.toSorted((a, b) => Number(b.copies) - Number(a.copies));
  const items = sorted.map((flow) => html("li", { "data-key": flow.name }, arrow(flow), facts(flow)));
  return html("ul", { class: "card flows" }, ...items);
}
