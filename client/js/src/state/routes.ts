/**
 * An upload leaves only by the route that it was made for, whichever copy of the app runs next.
 *
 * A route is "" for the aggregator itself, or else a kind, a host and perhaps more, such as
 * "relay relay.example". The rules see only the queue of this run's route.
 */

import { type Table, table } from "../json.js";
import type { Loaded, ShufflerSettings } from "../manifest.js";
import { scaled } from "../privacy/bytes.js";
import { EPSILON_DIGITS, type Metric, type Terms } from "../privacy/metric.js";
import { allUploads, type Device, seal, type Upload } from "../privacy/queue.js";

export type Queue = Pick<Device, "uploads" | "running">;
export type Routed = Upload & { route?: string };

const hostOf = ({ url }: { url: string }) => new URL(url).hostname;

export const routeOf = ({ relay, shuffler }: Loaded) =>
  shuffler
    ? `shuffler ${hostOf(shuffler)} ${JSON.stringify(shuffler)}`
    : relay
      ? `relay ${hostOf(relay)}`
      : "";

export const shufflerOf = ({ route = "" }: Pick<Routed, "route">): ShufflerSettings =>
  JSON.parse(route.slice(route.indexOf("{")));

/** What a route's shuffler promises. Other routes promise nothing. */
function epsilonOf(it: Pick<Routed, "route">) {
  const epsilon = it.route?.startsWith("shuffler") && shufflerOf(it).epsilon;
  return epsilon ? scaled(epsilon, EPSILON_DIGITS) : Infinity;
}

export const emptyQueue = (): Queue => ({ uploads: [], running: table() });

/**
 * Whether a run of this route may add to an upload. A relay can do no worse than pass the address
 * on, so it takes over what was made to go direct.
 */
const takes = (route: string, { route: own }: Routed) =>
  own === route || (!own && route.startsWith("relay"));

/** It may also send what was made for other settings of the same host, by those settings. */
const sends = (route: string, it: Routed) =>
  takes(route, it) || `${it.route?.split(" ", 2)}` === `${route.split(" ", 2)}`;

/**
 * Version 0.1 sends all that it finds in the queue by its own route. So the uploads of every route
 * but the direct one are stored as a running value that never ends. That version sends none of
 * them, and still erases them if the user says no.
 */
const HIDDEN = "";
const NEVER_ENDING = { metric: "", day: 2_932_000, ready: 0, due: 0, reports: [] };

/** Two routes may each have a running value of one metric, so a key goes before its name. */
const KEY_DIGITS = 32;

/** Move to `here` what a run of this route may use, and the rest to `there`. */
function sort(from: Queue, route: string, here: Queue, there: Queue) {
  for (const it of from.uploads) {
    if (sends(route, it) && !takes(route, it)) seal(it);
    (sends(route, it) ? here : there).uploads.push(it);
  }
  for (const [keyed, it] of Object.entries(from.running)) {
    const name = keyed.startsWith(it.upload.key) ? keyed.slice(KEY_DIGITS) : keyed;
    if (takes(route, it.upload) && !here.running[name]) here.running[name] = it;
    else there.running[it.upload.key + name] = it;
  }
}

/** Leave in a stored device's queue what `route` may take, and give the rest. */
export function splitRoutes(device: Device, route: string, terms: Table<Terms> = {}): Queue {
  const hidden = (device.running[HIDDEN]?.held ?? emptyQueue()) as Queue;
  delete device.running[HIDDEN];
  // Version 0.1 stored no routes, but the terms of its yes name a relay.
  const agreed = Object.values(terms)[0]?.reveals.find((it) => it.startsWith("address at "));
  for (const it of allUploads(device) as Routed[])
    it.route ??= agreed?.replace("address at", "relay") ?? "";
  const [here, there] = [emptyQueue(), emptyQueue()];
  for (const queue of [hidden, device]) sort(queue, route, here, there);
  for (const it of allUploads(Object.assign(device, here)) as Routed[]) it.route ||= route;
  return there;
}

/**
 * Any change to an app's metrics changes its shuffler's digest. A running value has never left, so
 * it can join the new batches instead, if they hide its metric and segment no worse.
 */
export function adoptRunning(device: Device, elsewhere: Queue, route: string, metrics: Metric[]) {
  for (const [keyed, it] of Object.entries(elsewhere.running)) {
    const { metric: name, fingerprint, segment } = it.upload;
    const fits = (metric: Metric) =>
      metric.name === name &&
      metric.fingerprint === fingerprint &&
      !metric.retired &&
      ["", ...metric.segments].includes(segment);
    const noWorse =
      sends(route, it.upload) && epsilonOf({ route }) <= epsilonOf(it.upload as Routed);
    if (noWorse && metrics.some(fits) && !device.running[name]) {
      device.running[name] = { ...it, upload: { ...it.upload, route } as Routed };
      delete elsewhere.running[keyed];
    }
  }
}

/** The queue as it is stored. What has no route yet was made by this run. */
export function joinRoutes(device: Device, route: string, elsewhere = emptyQueue()): Queue {
  for (const it of allUploads(device) as Routed[]) it.route ??= route;
  const [open, hidden] = [emptyQueue(), emptyQueue()];
  for (const queue of [device, elsewhere]) sort(queue, "", open, hidden);
  if (allUploads(hidden as Device).length)
    open.running[HIDDEN] = { first: 0, held: hidden, upload: NEVER_ENDING } as never;
  return open;
}
