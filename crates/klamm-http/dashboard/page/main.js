// Keeps the view that the address names up to date, and passes the reader's input on.

import { press } from "./actions.js";
import { getCluster, Refusal } from "./api.js";
import { record } from "./chart.js";
import { byId, html, update } from "./dom.js";
import { connectors, groups, partitions, positions, tasks, topics } from "./lists.js";
import { overview } from "./overview.js";
import { changed, here } from "./place.js";

/** @import { Cluster } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {{section: string, draw: (cluster: Cluster) => Promise<Child[]>}} View */

const INTERVAL_MS = 2000;
const TYPING_MS = 150;

/** @type {View} */
const OVERVIEW = { section: "overview", draw: overview };
/** @type {Map<string, View>} */
const VIEWS = new Map([
  ["topics", { section: "topics", draw: topics }],
  ["partitions", { section: "topics", draw: partitions }],
  ["groups", { section: "groups", draw: groups }],
  ["positions", { section: "groups", draw: positions }],
  ["connectors", { section: "connectors", draw: connectors }],
  ["tasks", { section: "connectors", draw: tasks }],
]);

/** @type {{mode: Cluster["mode"], view: View, at: Date} | undefined} */
let shown;
/** Only the latest refresh may draw. */
let turn = 0;
let timer = 0;

async function refresh() {
  clearTimeout(timer);
  const own = ++turn;
  const view = VIEWS.get(here().view) ?? OVERVIEW;
  try {
    const cluster = await getCluster();
    record(cluster);
    if (own !== turn) return;
    const content = await view.draw(cluster).catch(refused);
    if (own === turn) show(cluster, view, content);
  } catch (error) {
    if (own === turn) disconnect(error);
  }
  if (own === turn && !document.hidden) timer = setTimeout(refresh, INTERVAL_MS);
}

/** @param {unknown} error */
function refused(error) {
  if (!(error instanceof Refusal)) throw error;
  return [html("p", { class: "notice" }, `This view cannot be shown: ${error.message}`)];
}

/**
 * @param {Cluster} cluster
 * @param {View} view
 * @param {Child[]} content
 */
function show(cluster, view, content) {
  const main = byId("view");
  if (shown && shown.view !== view) {
    if (main.contains(document.activeElement)) main.focus({ preventScroll: true });
    update(main);
    scrollTo(0, 0);
  }
  shown = { mode: cluster.mode, view, at: new Date() };
  update(main, ...content);
  update(byId("node"), `${cluster.node} · ${cluster.version}`);
  update(byId("connection"));
  document.body.classList.remove("disconnected");
  document.title = cluster.health === "ok" ? "Klamm" : `Klamm: ${cluster.health}`;
  for (const link of document.querySelectorAll("header nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === `#${view.section}` ? "page" : "false");
  }
  for (const control of main.querySelectorAll("input, select")) {
    if (!isControl(control)) continue;
    const value = here().params.get(control.name) ?? "";
    if (control instanceof HTMLInputElement && control.type === "checkbox") control.checked = value === "true";
    else if (control.value !== value) control.value = value;
  }
}

/** @param {unknown} error */
function disconnect(error) {
  const cause =
    error instanceof Refusal ? `This node refuses to answer: ${error.message}.` : "This node does not answer.";
  const since = shown ? ` What you see is from ${shown.at.toLocaleTimeString()}.` : "";
  update(byId("connection"), html("p", {}, `${cause}${since} Trying again…`));
  document.body.classList.add("disconnected");
  document.title = "Klamm: disconnected";
}

/** @param {unknown} target */
function isControl(target) {
  return target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
}

document.addEventListener("input", ({ target }) => {
  if (!isControl(target)) return;
  const isBox = target instanceof HTMLInputElement && target.type === "checkbox";
  const value = isBox ? (target.checked ? "true" : null) : target.value;
  history.replaceState(null, "", changed({ [target.name]: value, offset: null }));
  turn++;
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
});

document.addEventListener("click", async ({ target }) => {
  if (shown && target instanceof HTMLButtonElement && (await press(target, shown.mode))) refresh();
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.target === search || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", refresh);
refresh();
