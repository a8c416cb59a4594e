// Figures and states as people read them. What is not known never looks like zero.

import { html } from "./dom.js";

/** @import { Behind, Health, Lag, TaskCounts } from "./api.js" */

export const NONE = "–";

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | null} value */
export function count(value) {
  return value === null ? NONE : WHOLE.format(value);
}

/** @param {number} value */
export function short(value) {
  return SHORT.format(value);
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log10(value) / 3)));
  return `${Number((value / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function some(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {Behind & Partial<Lag>} row
 * @param {number | null} value
 * @param {(value: number) => string} format
 */
function lag(row, value, format) {
  if (value === null) return row.lag_complete ? NONE : "unknown";
  return `${row.lag_complete === false ? "≥ " : ""}${format(value)}`;
}

/** @param {Behind} row */
export function lagRecords(row) {
  return lag(row, row.lag_records, count);
}

/** @param {Behind} row */
export function lagTime(row) {
  return row.lag_seconds === null && row.lag_records !== null ? NONE : lag(row, row.lag_seconds, duration);
}

/**
 * @param {number | null} value
 * @param {(value: number) => string} format
 */
export function rate(value, format) {
  return value === null ? "unknown" : `${format(value)}/s`;
}

/** @param {TaskCounts} tasks */
export function taskCounts({ total, running, paused, failed }) {
  const others = [paused && `${paused} paused`, failed && `${failed} failed`].filter(Boolean);
  return [`${running} of ${total} running`, ...others].join(", ");
}

/**
 * @param {Health} health
 * @param {string} label
 */
export function badge(health, label = health === "ok" ? "healthy" : health) {
  return html("span", { class: `badge ${health}` }, label);
}

/**
 * Says how old a row's figures are, if that is more than they take to travel.
 * @param {{age_ms: number}} row
 */
export function age(row) {
  return row.age_ms > 10_000 && html("div", { class: "note" }, `as of ${duration(row.age_ms / 1000)} ago`);
}
