/** A metric as the rules see it. Days are UTC days, numbered from 1970-01-01. */

import { DAY, MAX_DAYS_APART, type Pace } from "../policy.js";
import type { Bytes } from "./bytes.js";
import type { Domain, Encoded, Encoder } from "./domains.js";
import type { Noise } from "./noise.js";

export type Period = "run" | "day" | "week" | "month" | "install";

/** Whether it outlasts a day. */
export const isSpan = (period?: Period): period is "week" | "month" | "install" =>
  period === "week" || period === "month" || period === "install";

/** Epsilons are whole numbers of 10^-18, in which every declared one is exact. */
export const EPSILON_DIGITS = 18n;

/** What a yes covers of a metric. */
export interface Terms {
  /** Exact fractions. A limit that is absent is infinite. */
  limits: Record<string, string>;
  reveals: string[];
}

export interface Metric {
  name: string;
  fingerprint: string;
  domain: Domain;
  period?: Period;
  combine?: string;
  /** Each event, or else each period, has one chance in this many. */
  one_in?: number;
  /** The epsilon of one report. */
  cost: bigint;
  lifetime: bigint | null;
  /** With an `epsilon_per_year`, the time in which one report is renewed. */
  renewal_seconds?: number | null;
  perDay: number;
  /** The last day on which it is recorded, or infinity. */
  expires: number;
  retired: boolean;
  /** Which of a day's events are kept: "fair", "first" or "uniform". */
  sample: string;
  /** The value that pads a day, or null. */
  idle: unknown;
  segments: string[];
  notice: string;
  terms: Terms;
  encode: Encoder;
  /** One report, from the device that keeps this secret. The caller spends the budget. */
  draw(value: Encoded, noise: Noise, secret: string): Bytes;
}

export interface App {
  name: string;
  /** The most epsilon in a day. */
  cap: bigint;
  /** In the manifest's order. */
  metrics: Metric[];
  askAgain: boolean;
  pace: Pace;
}

/** Whether its report is made as the run ends, of a value that stays in memory. */
export const endsRun = (metric: Metric) => metric.period === "run" && !!metric.combine;

export const findMetric = (app: App, name: unknown) => app.metrics.find((it) => it.name === name);

/** The metrics that devices still record. */
export const collected = (app: App, day: number) =>
  app.metrics.filter((it) => !it.retired && day <= it.expires);

export const dayOf = (time: number) => Math.floor(time / DAY);
export const timestamp = (time: number) => new Date(time * 1000).toISOString();
export const dateOf = (day: number) => timestamp(day * DAY).slice(0, 10);

/** The first and last days of the period around `day`. For a run or none, that day. */
export function daysOf(period: Period | undefined, day: number): [first: number, last: number] {
  const date = new Date(day * DAY * 1000);
  const monday = day - ((date.getUTCDay() + 6) % 7);
  const first = day - date.getUTCDate() + 1;
  const last = date.setUTCMonth(date.getUTCMonth() + 1, 0) / DAY / 1000;
  const spans = {
    week: [monday, monday + 6],
    month: [first, last],
    install: [-DAY * DAY, DAY * DAY],
  };
  return isSpan(period) ? (spans[period] as [number, number]) : [day, day];
}

/** The number of the month, the week or else the day. Those that hold 1970-01-01 are 0. */
export function numberOf(period: Period | undefined, day: number) {
  const date = new Date(day * DAY * 1000);
  if (period === "month") return 12 * (date.getUTCFullYear() - 1970) + date.getUTCMonth();
  return period === "week" ? Math.floor((day + 3) / 7) : day;
}

/** A week's or a month's upload is taken until the next period ends, and any for seven days. */
export function lastDayTaken(period: Period | undefined, day: number) {
  const next = period === "install" ? day : daysOf(period, daysOf(period, day)[1] + 1)[1];
  return Math.max(day + MAX_DAYS_APART, next);
}
