// Tables, and the lists that the node searches, sorts and pages for them.

import { getPage } from "./api.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { changed, here } from "./place.js";

/** @import { Page } from "./api.js" */
/** @import { Child } from "./dom.js" */
/**
 * @template T
 * @typedef {{title: string, cell: (row: T) => Child | Child[], sort?: string, class?: string}} Column
 */
/**
 * @template T
 * @typedef {{list: string, empty: string, key: (row: T) => unknown, columns: (Column<T> | false)[], search?: string,
 *   flows?: string[], below?: (row: T) => Child}} List
 */

const ROWS = 50;
const SELECTORS = ["flow", "connector", "topic", "group", "search", "troubled", "offset"];

/** The worst rows come first unless the reader chooses. */
function order() {
  return here().params.get("sort") ?? "-health";
}

/**
 * @template T
 * @param {Column<T>} column
 */
function heading({ title, sort, class: kind }) {
  if (!sort) return html("th", { scope: "col", class: kind }, title);
  const [first, second] = sort === "name" ? [sort, `-${sort}`] : [`-${sort}`, sort];
  const direction = { [sort]: "ascending", [`-${sort}`]: "descending" }[order()];
  const href = changed({ sort: order() === first ? second : first, offset: null });
  return html("th", { scope: "col", class: kind, "aria-sort": direction }, html("a", { href }, title));
}

/**
 * @template T
 * @param {T[]} rows
 * @param {Pick<List<T>, "key" | "columns" | "below">} spec
 */
export function table(rows, { key, columns, below }) {
  const shown = columns.filter((column) => column !== false);
  const bodies = rows.map((row) => {
    const cells = shown.map((column) => html("td", { class: column.class }, ...[column.cell(row)].flat()));
    const more = below?.(row);
    return html(
      "tbody",
      { "data-key": JSON.stringify(key(row)) },
      html("tr", {}, ...cells),
      more && html("tr", { class: "below" }, html("td", { colspan: shown.length }, more)),
    );
  });
  const head = html("thead", {}, html("tr", {}, ...shown.map(heading)));
  return html("div", { class: "card scroll" }, html("table", {}, head, ...bodies));
}

/**
 * Each control's `name` is the parameter that it sets.
 * @template T
 * @param {List<T>} spec
 */
function controls({ search, flows = [] }) {
  const { params } = here();
  const flow = params.get("flow");
  const options = [...new Set(flow ? [...flows, flow] : flows)];
  return html(
    "div",
    { class: "controls", "data-key": "controls" },
    search && html("input", { type: "search", name: "search", placeholder: search, "aria-label": search }),
    flows.length > 0 &&
      (options.length > 1 || flow !== null) &&
      html(
        "select",
        { name: "flow", "aria-label": "Flow" },
        html("option", { value: "" }, "All flows"),
        ...options.map((name) => html("option", { value: name }, name)),
      ),
    html("label", {}, html("input", { type: "checkbox", name: "troubled" }), "Only those in trouble"),
  );
}

/**
 * @template T
 * @param {Page<T>} page
 */
function pager({ total, offset, items }) {
  const step = (/** @type {string} */ text, /** @type {number} */ start, /** @type {boolean} */ exists) =>
    html(
      "a",
      { class: "button", href: exists && changed({ offset: start || null }), "aria-disabled": String(!exists) },
      text,
    );
  const last = Math.max(0, Math.ceil(total / ROWS) - 1) * ROWS;
  const range = items.length > 0 ? `${count(offset + 1)}–${count(offset + items.length)}` : "None";
  return html(
    "nav",
    { class: "pager", "aria-label": "Pages", "data-key": "pager" },
    html("span", {}, `${range} of ${count(total)}`),
    step("Previous", Math.min(last, Math.max(0, offset - ROWS)), offset > 0),
    step("Next", offset + ROWS, offset + ROWS < total),
  );
}

/**
 * One page of a list, as the address selects it.
 * @template T
 * @param {List<T>} spec
 * @returns {Promise<Child[]>}
 */
export async function list(spec) {
  const { params } = here();
  const query = new URLSearchParams([...params].filter(([name]) => SELECTORS.includes(name)));
  query.set("sort", order());
  query.set("limit", String(ROWS));
  /** @type {Page<T>} */
  const page = await getPage(spec.list, query);
  const isNarrowed = ["search", "troubled", "offset"].some((name) => params.has(name));
  const gap = "Some tasks have not reported, so this list may lack rows. The overview shows each node's state.";
  return [
    controls(spec),
    !page.complete && html("p", { class: "notice", "data-key": "gap" }, gap),
    page.items.length > 0
      ? table(page.items, spec)
      : html("p", { class: "card empty" }, isNarrowed ? "Nothing matches." : spec.empty),
    (page.total > ROWS || page.offset > 0) && pager(page),
  ];
}
