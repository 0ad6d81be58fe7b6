/** Runs the privacy code alone, for tests/javascript. It works in Node and in a page. */

import { load } from "../dist/manifest.js";
import { claim } from "../dist/network/retry.js";
import { PARALLEL_UPLOADS, QUEUE_LIMITS } from "../dist/policy.js";
import { fromHex, times, toHex } from "../dist/privacy/bytes.js";
import { encodeSafely, newRecorder } from "../dist/privacy/events.js";
import { dateOf, dayOf } from "../dist/privacy/metric.js";
import { fixed, noiseFrom } from "../dist/privacy/noise.js";
import {
  advance,
  newDevice,
  readyUploads,
  releasePaddedDays,
  sealForLeaving,
} from "../dist/privacy/queue.js";
import { RANDOMIZERS } from "../dist/privacy/randomizers.js";
import { prepay, redeem } from "../dist/privacy/runs.js";
import { commit, randomRank } from "../dist/privacy/spending.js";
import { covers } from "../dist/privacy/terms.js";
import { systemNoise } from "../dist/random.js";

const seconds = (text) => Date.parse(text) / 1000;
const time = (seconds) => `${new Date(1000 * seconds).toISOString().slice(0, 19)}Z`;
const described = (upload) => ({
  day: dateOf(upload.day),
  metric: upload.metric,
  segment: upload.segment,
  reports: upload.reports.toSorted(),
  sealed: !upload.ranks,
  ready: time(upload.ready),
  due: time(upload.due),
  key: upload.key,
});

export const JOBS = {
  /** "Test vectors" in docs/specification/wire.md. */
  reports({ manifest, reports }) {
    const [metric] = load(manifest).metrics;
    const randomize = RANDOMIZERS[metric.mechanism.name];
    return reports.map(({ value, secret: hex }) => {
      const secret = () => fromHex(hex);
      const [encoded, accepted] = encodeSafely(metric, value);
      const report = toHex(randomize(metric.mechanism, encoded, fixed(secret, "vector"), secret));
      return { report, accepted };
    });
  },

  /** New devices with the system's noise, each of which reports one value several times. */
  devices({ manifest, encoded, devices, repeats, secret: given }) {
    const [metric] = load(manifest).metrics;
    return times(devices, () => {
      const secret = given ?? toHex(systemNoise.read(32));
      return times(repeats, () => toHex(metric.draw(encoded, systemNoise, secret)));
    }).flat();
  },

  /** What devices send whose runs are pages, for support/users.py. Each event has its commit. */
  pages({ manifest, devices }) {
    const [app, noise] = [load(manifest), systemNoise];
    return devices.flatMap(([labels, runs]) => {
      const device = newDevice(dayOf(runs[0][0]), noise);
      return runs.flatMap(([now, events]) => {
        const [day, recorder] = [dayOf(now), newRecorder(app, () => randomRank(noise))];
        const save = () => {
          commit(device, app, labels, [recorder.take()(noise, device.secret)], now, noise);
          advance(device, now);
          sealForLeaving(device, PARALLEL_UPLOADS);
        };
        releasePaddedDays(device, now);
        save();
        const tickets = prepay(device, app, labels, recorder.ending(), now, noise);
        for (const [name, value] of events) if (recorder.add(name, value, day)) save();
        const ready = readyUploads(device, now);
        device.uploads = device.uploads.filter((it) => !ready.includes(it));
        return [...ready, ...redeem(recorder, tickets, day, noise, device.secret)].map((it) => [
          it.metric,
          it.day,
          it.segment,
          day,
          it.reports.join(""),
        ]);
      });
    });
  },

  covers: ({ terms }) => covers(...terms),

  /** "Vectors" in docs/specification/rules.md. It gives the device's state after each step. */
  rules({ steps, noise: word = 0, policy = {}, page }) {
    const scripted = [word >>> 24, (word >>> 16) & 255, (word >>> 8) & 255, word & 255];
    const noise = noiseFrom((size) => (size === 4 ? scripted : systemNoise.read(size)));
    const limits = {
      uploads: policy.max_queue_uploads ?? QUEUE_LIMITS.uploads,
      bytes: policy.max_queue_bytes ?? QUEUE_LIMITS.bytes,
    };
    const device = newDevice(dayOf(seconds(steps[0].at)), noise);
    device.secret = "00".repeat(32);
    let app, labels, recorder, rank, tickets;
    return steps.map((step) => {
      const now = seconds(step.at);
      let sent;
      if (step.do === "start") {
        app = load(step.manifest);
        labels = [step.segment ?? []].flat();
        rank = step.rank ?? 0;
        tickets = [];
        recorder = newRecorder(app, () => rank);
        releasePaddedDays(device, now);
      } else if (step.do === "record") {
        for (const event of step.events) {
          rank = event.rank ?? 0;
          recorder.add(event.metric, event.value, dayOf(seconds(event.at ?? step.at)));
        }
      } else if (step.do === "end") {
        device.uploads.push(...redeem(recorder, tickets, dayOf(now), noise, device.secret));
      } else if (step.do !== "send") throw Error(`unknown step ${step.do}`);
      if (step.do !== "send")
        commit(device, app, labels, [recorder.take()(noise, device.secret)], now, noise);
      if (step.do === "start" && page)
        tickets = prepay(device, app, labels, recorder.ending(), now, noise);
      advance(device, now, limits);
      if (step.do === "send") {
        sent = claim({}, readyUploads(device, now, step.flush ?? true), now, noise);
        if (step.delivered) device.uploads = device.uploads.filter((it) => !sent.includes(it));
      }
      return structuredClone({
        queue: device.uploads.map(described),
        sent: sent?.map(described),
        dropped: device.dropped,
        lifetime: device.ledger.lifetime,
        running: Object.fromEntries(Object.entries(device.running).map(([k, v]) => [k, v.held])),
      });
    });
  },
};
