// Where the reader is: a view and its parameters, kept in the address's fragment so that it can be linked to.

export function here() {
  const [view = "", query = ""] = location.hash.slice(1).split("?");
  return { view, params: new URLSearchParams(query) };
}

/**
 * The address of a view. Parameters that are null or empty are left out.
 * @param {string} view
 * @param {Record<string, string | number | null>} params
 */
export function to(view, params = {}) {
  const given = Object.entries(params).filter(([, value]) => value !== null && value !== "");
  const query = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return query ? `#${view}?${query}` : `#${view}`;
}

/**
 * The address of this view with some parameters changed.
 * @param {Record<string, string | number | null>} changes
 */
export function changed(changes) {
  const { view, params } = here();
  return to(view, { ...Object.fromEntries(params), ...changes });
}
