/**
 * What a device has spent, and whether it may spend more: "Budget" and "Periods" in
 * docs/specification/rules.md. Spending is kept by a metric's name, so an upgrade refills nothing.
 */

import { type Table, table } from "../json.js";
import { DAY, MAX_DAYS_APART, REMEMBERED_DAYS } from "../policy.js";
import { daysOf, isSpan, type Metric, type Period } from "./metric.js";

/** Why an event or a report was not sent as it was. */
export type Drop =
  | "unknown_metric"
  | "unknown_segment"
  | "wrong_value"
  | "awaiting_consent"
  | "retired"
  | "expired"
  | "not_sampled"
  | "daily_limit"
  | "period_limit"
  | "daily_budget"
  | "yearly_budget"
  | "lifetime_budget"
  | "damaged_state"
  | "unusable_state"
  | "queue_full"
  | "too_old"
  | "refused";
export type Drops = Partial<Record<Drop, number>>;

export function count(drops: Drops, reason: Drop, amount = 1) {
  if (amount) drops[reason] = (drops[reason] ?? 0) + amount;
}

interface Day {
  day: number;
  /** Epsilons are stored as digits, since JSON has no big integers. */
  spent: Table<[reports: number, epsilon: string]>;
  /** Its record was lost, so all of the day counts as spent. */
  closed?: boolean;
}

export interface Ledger {
  /** The open day, and then the others from the last used. */
  days: Day[];
  lifetime: Table<string>;
  marks: Table<[period: Period, day: number][]>;
  /** By metric, when all that was spent of its `epsilon_per_year` is renewed. */
  renewedAt?: Table<number>;
  /** The marks were lost on this day, so its periods count as used. */
  lost?: number;
}

export const newLedger = (day: number, damaged?: boolean): Ledger => ({
  days: [{ day, spent: table(), closed: damaged }],
  lifetime: table(),
  marks: table(),
  lost: damaged ? day : undefined,
});

export const openDay = (ledger: Ledger) => ledger.days[0].day;

export function spentOn(day: Day, name: string): [reports: number, epsilon: bigint] {
  const [reports, epsilon] = day.spent[name] ?? [0, 0];
  return [reports, BigInt(epsilon)];
}

export const spentInAll = (day: Day) =>
  Object.values(day.spent).reduce((sum, [, epsilon]) => sum + BigInt(epsilon), 0n);

export const spentInLife = (ledger: Ledger, name: string) => BigInt(ledger.lifetime[name] ?? 0);

/** If the record was lost, all that could be spent on that day counts as spent. */
function renewedAt(ledger: Ledger, name: string) {
  const unrecorded = ((ledger.lost ?? -Infinity) + 365) * DAY;
  return Math.max(openDay(ledger) * DAY, ledger.renewedAt?.[name] ?? unrecorded);
}

const overlap = ([first, last]: number[], [from, to = from]: number[]) =>
  first <= to && from <= last;

function mark(ledger: Ledger, name: string, period: Period, day: number) {
  const others = (ledger.marks[name] ?? []).filter(
    (it) => `${daysOf(...it)}` !== `${daysOf(period, day)}`,
  );
  ledger.marks[name] = [...others, [period, day] as [Period, number]].slice(-REMEMBERED_DAYS);
}

/** The period around `day` for which the metric of that name was charged, if any. */
export const paidFor = (ledger: Ledger, name: string, day: number) =>
  ledger.marks[name]?.find((it) => overlap(daysOf(...it), [day]))?.[0];

/** Follow the clock. Only a step forward, to a day not yet used, gives a new budget. */
export function turnLedger(ledger: Ledger, day: number) {
  const [open] = ledger.days;
  const setback = open.day - day;
  if (setback >= 0 && setback <= MAX_DAYS_APART) return;
  const next: Day = ledger.days.find((it) => it.day === day) ?? { day, spent: table() };
  if (setback > 0) {
    next.closed ||= open.closed;
    for (const name in open.spent) {
      const [reports, epsilon] = spentOn(open, name);
      const [had, cost] = spentOn(next, name);
      next.spent[name] = [Math.max(reports, had), `${epsilon > cost ? epsilon : cost}`];
    }
    for (const name in ledger.marks)
      for (const used of ledger.marks[name])
        if (overlap(daysOf(...used), [open.day])) mark(ledger, name, used[0], day);
  }
  ledger.days = [next, ...ledger.days.filter((it) => it !== next)].slice(0, REMEMBERED_DAYS);
}

/** How many more reports of `metric` the open day allows, and the limit that stops the next. */
export function allowance(ledger: Ledger, metric: Metric, cap: bigint): [number, Drop] {
  const { name, cost, period, perDay, lifetime, renewal_seconds } = metric;
  const [open] = ledger.days;
  const wanted = daysOf(period, open.day);
  if (metric.retired) return [0, "retired"];
  if (open.day > metric.expires) return [0, "expired"];
  if (open.closed) return [0, "damaged_state"];
  if (
    (period && overlap(wanted, [ledger.lost ?? Number.NaN])) ||
    ledger.marks[name]?.some((it) => overlap(wanted, daysOf(...it)))
  )
    return [0, "period_limit"];
  const [reports, epsilon] = spentOn(open, name);
  // Rounded down, also where an upgrade has lowered a limit below what was spent.
  const fitting = (left: bigint) => Number(left / cost) - +(left % cost < 0);
  const unspent = (open.day + 365) * DAY - renewedAt(ledger, name);
  const limits: [number, Drop][] = [
    [lifetime ? fitting(lifetime - spentInLife(ledger, name)) : Infinity, "lifetime_budget"],
    [renewal_seconds ? Math.floor(unspent / renewal_seconds) : Infinity, "yearly_budget"],
    [perDay + Math.min(-reports, fitting(-epsilon)), "daily_limit"],
    [fitting(cap - spentInAll(open)), "daily_budget"],
  ];
  const [allowed, reason] = limits.reduce((least, it) => (it[0] < least[0] ? it : least));
  return [Math.max(allowed, 0), reason];
}

export function charge(ledger: Ledger, metric: Metric, reports: number) {
  const { name, cost, period, renewal_seconds } = metric;
  const [open] = ledger.days;
  const [before, epsilon] = spentOn(open, name);
  const total = cost * BigInt(reports);
  open.spent[name] = [before + reports, `${epsilon + total}`];
  ledger.lifetime[name] = `${spentInLife(ledger, name) + total}`;
  if (renewal_seconds) {
    ledger.renewedAt ??= table();
    ledger.renewedAt[name] = renewedAt(ledger, name) + reports * renewal_seconds;
  }
  if (isSpan(period)) mark(ledger, name, period, open.day);
}
