// The buttons that pause, resume and restart, and what came of them.

import { act, Refusal } from "./api.js";
import { byId, html, update } from "./dom.js";

/** @import { Cluster } from "./api.js" */
/** @typedef {{action: "pause" | "resume" | "restart", flow: string | null, connector: string, task?: number}} Order */

const LABELS = { pause: "Pause", resume: "Resume", restart: "Restart" };
const SUCCESS_SHOWN_MS = 6000;

/** The orders that have no answer yet. */
const pending = new Set();
let hiding = 0;

/** @param {Order} order */
function subject({ flow, connector, task }) {
  return `${task === undefined ? "" : `task ${task} of `}${connector}${flow ? ` in ${flow}` : ""}`;
}

/** @param {Order} order */
export function button(order) {
  const [data, label] = [JSON.stringify(order), LABELS[order.action]];
  const state = { "aria-label": `${label} ${subject(order)}`, "aria-disabled": String(pending.has(data)) };
  return html("button", { type: "button", "data-order": data, ...state }, label);
}

/**
 * A failure stays until it is dismissed.
 * @param {"pending" | "done" | "failed"} kind
 * @param {string} text
 */
function tell(kind, text) {
  const dismiss = html("button", { type: "button", "data-dismiss": true }, "Dismiss");
  update(byId("outcome"), html("div", { class: `toast ${kind}` }, html("span", {}, text), dismiss));
  clearTimeout(hiding);
  if (kind === "done") hiding = setTimeout(() => update(byId("outcome")), SUCCESS_SHOWN_MS);
}

/**
 * Does what a clicked button asks for. Says whether the cluster may have changed.
 * @param {HTMLElement} clicked
 * @param {Cluster["mode"]} mode
 */
export async function press(clicked, mode) {
  const data = clicked.dataset.order;
  if ("dismiss" in clicked.dataset) update(byId("outcome"));
  if (!data || pending.has(data)) return false;
  /** @type {Order} */
  const order = JSON.parse(data);
  const what = `${order.action} ${subject(order)}`;
  pending.add(data);
  tell("pending", `Asking to ${what}…`);
  try {
    await act(mode, order.action, order);
    tell("done", `Accepted: ${what}.`);
  } catch (error) {
    const unknown = `No answer came, so the request to ${what} may or may not take effect.`;
    tell("failed", error instanceof Refusal ? `Could not ${what}. ${error.message}` : unknown);
  }
  pending.delete(data);
  return true;
}
