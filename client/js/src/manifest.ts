/** The JSON manifest of docs/specification/resolved.md, which `deniable check --format json` writes. */

import { canonical, parse, type Table } from "./json.js";
import { DAY, DIRECT_PACE, RELAY_PACE } from "./policy.js";
import { fromHex, scaled, toHex, utf8 } from "./privacy/bytes.js";
import { hmac, sha256 } from "./privacy/digests.js";
import { DOMAINS, type Domain } from "./privacy/domains.js";
import {
  type App,
  EPSILON_DIGITS,
  type Metric,
  type Period,
  type Terms,
} from "./privacy/metric.js";
import { type Parameters, RANDOMIZERS } from "./privacy/randomizers.js";
import { nameLabels } from "./privacy/terms.js";

/** What `deniable check telemetry.toml --format json` prints. Import it, and never edit it. */
export interface Manifest {
  version: number;
  app: string;
  checksum: string;
  metrics: Record<string, { identity: { domain: object } }>;
}

export type MetricName<M extends Manifest> = keyof M["metrics"] & string;

/** What `record` takes for a metric, as far as the shape of the imported JSON tells. */
export type Value<M extends Manifest, Name extends MetricName<M>> = ValueOf<
  M["metrics"][Name]["identity"]["domain"]
>;

/** The arguments of `record` after the name. An event, whose `idle` is a boolean, needs none. */
export type Recorded<M extends Manifest, Name extends MetricName<M>> = M["metrics"][Name] extends {
  idle: boolean;
}
  ? [value?: Value<M, Name>]
  : [value: Value<M, Name>];

type Label = string | number | bigint;
type ValueOf<D> = D extends { min: string } | { edges: unknown }
  ? number | bigint
  : D extends { fields: infer Fields }
    ? Record<keyof Fields, Label>
    : D extends { max_items: number }
      ? readonly Label[] | ReadonlySet<Label>
      : D extends { levels: unknown }
        ? readonly Label[]
        : D extends { precision: number }
          ? readonly [latitude: number, longitude: number]
          : D extends { norm: string }
            ? ArrayLike<number>
            : D extends { values: unknown } | { max_bytes: number }
              ? Label
              : D extends { type: string }
                ? Label | boolean
                : unknown;

export interface RelaySettings {
  url: string;
  key: string;
  upload_size: number;
}

export interface ShufflerSettings {
  url: string;
  key: string;
  epsilon: string;
  manifest: string;
  message_size: number;
}

interface Declared {
  version: number;
  app: string;
  checksum: string;
  daily_cap: string;
  ask_again: boolean;
  relay?: RelaySettings;
  shuffler?: ShufflerSettings;
  notices: {
    until: string | null;
    asked?: boolean;
    page?: boolean;
    summary: string;
    introduction: string;
  }[];
  metrics: Table<{
    position: number;
    fingerprint: string;
    identity: {
      domain: Domain;
      mechanism: Parameters & { name: string };
      period?: Period;
      combine?: string;
      one_in?: number;
    };
    exact_epsilon: string;
    lifetime_epsilon: string | null;
    renewal_seconds?: number | null;
    reports_per_day: number;
    expires: string | null;
    retired: boolean;
    sample: string;
    idle: unknown;
    segments: string[];
    notice: string;
    terms: Terms;
  }>;
}

export type Loaded = App & Pick<Declared, "relay" | "shuffler" | "notices">;

const digest = (data: unknown) => toHex(sha256(utf8(canonical(data))));
const exact = (epsilon: string) => scaled(epsilon, EPSILON_DIGITS);
const lastDay = (date: string | null) => (date ? Date.parse(date) / 1000 / DAY : Infinity);

/**
 * The notice of a day. `asked` is false if the app's default is to send, and `page` says whether a
 * browser keeps the state. A manifest of version 1 has only the wording for a user who is asked.
 */
export function wordingOf({ notices }: Loaded, day: number, asked: boolean, page: boolean) {
  const found = notices.find(
    (it) => day <= lastDay(it.until) && it.asked !== !asked && it.page !== !page,
  );
  const worded = (text = "") =>
    asked ? text : text.replace(/^With your consent/, "Unless you refuse");
  return { summary: worded(found?.summary), introduction: worded(found?.introduction) };
}

function check(holds: unknown, fault: string) {
  if (!holds)
    throw Error(
      `the manifest ${fault}; write it with "deniable check --format json" of this version`,
    );
}

/** Throws unless the manifest is exactly what was written, since its thresholds are the privacy. */
export function load(manifest: Manifest): Loaded {
  check([1, 2].includes(manifest?.version), "is not of version 1 or 2");
  const { checksum, ...declared } = parse<Declared>(canonical(manifest));
  check(digest(declared) === checksum, "was edited");
  const metrics: Metric[] = [];
  for (const [name, given] of Object.entries(declared.metrics)) {
    const { identity, fingerprint } = given;
    const { domain, mechanism } = identity;
    const randomize = RANDOMIZERS[mechanism.name];
    check(digest(identity).slice(0, 16) === fingerprint, `has a wrong fingerprint for ${name}`);
    check(
      mechanism.name in RANDOMIZERS && domain.type in DOMAINS,
      `has an unknown type or mechanism for ${name}`,
    );
    nameLabels(given.terms, given.segments);
    metrics[given.position] = {
      ...identity,
      ...given,
      name,
      cost: exact(given.exact_epsilon),
      lifetime: given.lifetime_epsilon ? exact(given.lifetime_epsilon) : null,
      perDay: given.reports_per_day,
      expires: lastDay(given.expires),
      encode: DOMAINS[domain.type](domain),
      // Fixed answers of different apps, metrics and definitions must be unrelated.
      draw: (value, noise, secret) =>
        randomize(mechanism, value as never, noise, () =>
          hmac(fromHex(secret), utf8(`${declared.app}/${name}/${fingerprint}`)),
        ),
    };
  }
  return {
    ...declared,
    name: declared.app,
    cap: exact(declared.daily_cap),
    metrics,
    askAgain: declared.ask_again,
    pace: declared.relay ? RELAY_PACE : DIRECT_PACE,
  };
}
