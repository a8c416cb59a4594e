// The node's API. /klamm/v1/openapi.json describes these types.

/** @typedef {"ok" | "paused" | "unknown" | "degraded" | "failed"} Health */
/** @typedef {{total: number, running: number, paused: number, failed: number}} TaskCounts */
/** @typedef {{lag_records: number | null, lag_seconds: number | null, lag_complete?: boolean}} Behind */
/** @typedef {Behind & {partitions: number, held_partitions: number}} Lag */
/** @typedef {{records_per_second: number | null, bytes_per_second: number | null}} Throughput */
/** @typedef {Lag & Throughput & {health: Health, tasks: TaskCounts}} Whole */
/** @typedef {Whole & {name: string, source: string, target: string, copies: boolean}} Flow */
/**
 * @typedef {{id: string, state: "live" | "stale" | "missing" | "status_only", age_ms: number | null,
 *   cause: string | null, version: string | null, leads: string[], tasks: number}} Member
 */
/**
 * @typedef {Whole & {version: string, mode: "mirror" | "worker", node: string, problems: string[], connectors: number,
 *   nodes: Member[], flows: Flow[]}} Cluster
 */
/** @typedef {{flow: string | null, health: Health}} Row */
/** @typedef {{state: string, node: string | null, trace: string | null, problems: string[]}} Unit */
/**
 * @typedef {Row & Unit & Whole & {name: string, class: string | null, kind: string | null, wanted: string,
 *   incidents: string[], lost_records: number, skipped_records: number}} Connector
 */
/** @typedef {Row & Unit & Lag & {connector: string, id: number, node_state: Member["state"] | null}} Task */
/**
 * @typedef {Row & Lag & {connector: string, name: string, source_topic: string | null, held: string | null,
 *   age_ms: number}} Topic
 */
/**
 * @typedef {Row & Behind & {connector: string, task: number, node: string, topic: string, partition: number,
 *   next_offset: number | null, end_offset: number | null, held_at_source: string | null,
 *   held_at_target: string | null, age_ms: number}} Partition
 */
/**
 * @typedef {Row & {connector: string, name: string, partitions: number, translated: number, exact: number,
 *   problem: string | null, age_ms: number}} Group
 */
/**
 * @typedef {Row & {connector: string, topic: string, partition: number, offset: number, target_topic: string,
 *   translated_offset: number | null, exact: boolean, problem: string | null, age_ms: number}} Position
 */
/**
 * @template T
 * @typedef {{total: number, offset: number, complete: boolean, items: T[]}} Page
 */

const READ_PATIENCE_MS = 10_000;
const ACTION_PATIENCE_MS = 100_000;

// With a proxy's prefix, and without any credentials of the page's address, which fetch refuses.
const ROOT = location.origin + location.pathname.replace(/klamm\/dashboard(\/[^/]*)?$/, "");

/** A reply that says no. Any other error means that there was no reply. */
export class Refusal extends Error {}

/**
 * @param {string} method
 * @param {string} path
 * @param {number} patience
 */
async function call(method, path, patience) {
  const reply = await fetch(ROOT + path, { method, cache: "no-store", signal: AbortSignal.timeout(patience) });
  if (reply.ok) return reply;
  const body = await reply.json().catch(() => null);
  throw new Refusal(typeof body?.message === "string" ? body.message : `HTTP ${reply.status} ${reply.statusText}`);
}

/** @returns {Promise<Cluster>} */
export async function getCluster() {
  return (await call("GET", "klamm/v1/cluster", READ_PATIENCE_MS)).json();
}

/**
 * @template T
 * @param {string} list
 * @param {URLSearchParams} query
 * @returns {Promise<Page<T>>}
 */
export async function getPage(list, query) {
  return (await call("GET", `klamm/v1/${list}?${query}`, READ_PATIENCE_MS)).json();
}

/**
 * A worker takes actions on Connect's own routes, which pass them on to the worker that must serve them.
 * @param {Cluster["mode"]} mode
 * @param {"pause" | "resume" | "restart"} action
 * @param {{flow: string | null, connector: string, task?: number}} subject
 */
export async function act(mode, action, { flow, connector, task }) {
  const base = mode === "mirror" ? `klamm/v1/flows/${encodeURIComponent(flow ?? "")}/` : "";
  const unit = `connectors/${encodeURIComponent(connector)}${task === undefined ? "" : `/tasks/${task}`}`;
  const all = mode === "worker" && action === "restart" && task === undefined ? "?includeTasks=true" : "";
  await call(action === "restart" ? "POST" : "PUT", `${base}${unit}/${action}${all}`, ACTION_PATIENCE_MS);
}
