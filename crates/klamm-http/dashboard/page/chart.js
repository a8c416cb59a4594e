// The figures that the page has seen since it was opened, and their charts.

import { html, svg } from "./dom.js";
import { duration } from "./format.js";

/** @import { Cluster, Whole } from "./api.js" */
/** @typedef {{at: number, cluster: Whole, flows: Map<string, Whole>}} Sample */

const LONGEST_MS = 600_000;
const SHORTEST_MS = 60_000;
/** No line is drawn across a longer silence. */
const GAP_MS = 12_000;
const [WIDTH, HEIGHT] = [600, 100];

/** @type {Sample[]} */
let samples = [];

/** @param {Cluster} cluster */
export function record(cluster) {
  const at = Date.now();
  // Clicks ask for the cluster too, and must not crowd the history.
  if (at - (samples.at(-1)?.at ?? 0) < 1000) return;
  samples = samples.filter((sample) => at - sample.at < LONGEST_MS);
  samples.push({ at, cluster, flows: new Map(cluster.flows.map((flow) => [flow.name, flow])) });
}

/**
 * A round number that is at least `value`, and whose half is whole.
 * @param {number} value
 */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return unit * ([2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * @param {{title: string, now: string, flow: string | null, figure: (whole: Whole) => number | null,
 *   format: (value: number) => string}} spec
 */
export function chart({ title, now, flow, figure, format }) {
  const points = samples.map(({ at, cluster, flows }) => {
    const whole = flow === null ? cluster : flows.get(flow);
    return { at, value: whole ? figure(whole) : null };
  });
  const end = points.at(-1)?.at ?? 0;
  const span = Math.max(SHORTEST_MS, end - (points[0]?.at ?? 0));
  const top = ceiling(Math.max(0, ...points.map(({ value }) => value ?? 0)));

  /** @type {{x: string, y: string}[][]} */
  const runs = [];
  points.forEach(({ at, value }, place) => {
    if (value === null) return;
    const before = points[place - 1];
    if (!before || before.value === null || at - before.at > GAP_MS) runs.push([]);
    runs.at(-1)?.push({ x: (WIDTH * (1 - (end - at) / span)).toFixed(1), y: (HEIGHT * (1 - value / top)).toFixed(1) });
  });
  const trace = (/** @type {{x: string, y: string}[]} */ run) => run.map(({ x, y }) => `${x},${y}`).join("L");
  const line = runs.map((run) => `M${trace(run)}h0`).join("");
  const area = runs.map((run) => `M${run[0]?.x},${HEIGHT}L${trace(run)}V${HEIGHT}Z`).join("");

  const label = `${title} over the last ${duration(span / 1000)}, now ${now}`;
  return html(
    "figure",
    { class: "card chart" },
    html("figcaption", {}, html("span", {}, title), html("strong", {}, now)),
    html("div", { class: "scale" }, ...[top, top / 2, 0].map((value) => html("span", {}, format(value)))),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      svg("path", { class: "grid", d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0,${y}H${WIDTH}`).join("") }),
      svg("path", { class: "area", d: area }),
      svg("path", { class: "line", d: line }),
    ),
    html("div", { class: "times" }, html("span", {}, `${duration(span / 1000)} ago`), html("span", {}, "now")),
  );
}
