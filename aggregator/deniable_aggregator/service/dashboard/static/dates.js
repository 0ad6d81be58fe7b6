// Which days a page covers, and which earlier days are like them.

import { addDays, addMonths, asDays, daysBetween, earlier, later, startOf } from "./days.js";
import { link, oneOf } from "./link.js";

// One query reaches no further.
const MOST_MONTHS = 24;
// A period that is not over lacks the devices that are used less, unless it has nearly caught up.
const CAUGHT_UP = 0.9;

/**
 * The week or month in which a device reports once, if there is one.
 * @param {Definition} definition
 */
export const paceOf = ({ period }) => (period === "week" || period === "month" ? period : null);

/**
 * What must be taken whole around this day: part of a period lacks devices, and part of a monthly
 * total cannot be read. @param {Pick<Page, "definition" | "dailySince">} page @param {string} day
 */
export const wholeUnit = ({ definition, dailySince }, day) =>
  later(day, definition.first_day) < dailySince ? "month" : paceOf(definition);

/**
 * The first day of the week or month so many after this day's.
 * @param {string?} unit @param {string} day @param {number} steps
 */
export const stepped = (unit, day, steps) =>
  unit === "month"
    ? addMonths(startOf(unit, day), steps)
    : addDays(startOf(unit, day), unit ? 7 * steps : steps);

/** @param {string?} unit @param {string} day */
export const endOf = (unit, day) => addDays(stepped(unit, day, 1), -1);

/** @param {Definition} definition */
export function presetsOf(definition) {
  const pace = paceOf(definition);
  const recent = pace
    ? [
        ["this", `This ${pace}`],
        ["last", `Last ${pace}`],
        ["few", pace === "week" ? "Last 12 weeks" : "Last 3 months"],
      ]
    : ["7", "14", "30", "90"].map((days) => [days, `Last ${days} days`]);
  return [...recent, ["year", "Last 12 months"], ["all", "All that is kept"]];
}

/**
 * A metric with a period opens on one, so that it counts each device once.
 * @param {Api.ServedMetric} metric @param {Definition} definition @param {string} today
 */
function usualPreset({ daily }, definition, today) {
  const pace = paceOf(definition);
  if (!pace) return "30";
  if (definition.has_cohorts) return "all";
  const [now, before] = [0, -1].map((steps) => {
    const own = daily.filter(({ day }) => startOf(pace, day) === stepped(pace, today, steps));
    return own.reduce((sum, { reports }) => sum + reports, 0);
  });
  if (!now && !before) return "all";
  return now >= CAUGHT_UP * before ? "this" : "last";
}

/**
 * @type {(metric: Api.ServedMetric, definition: Definition, overview: Api.Overview) =>
 *   Page["dates"]}
 */
export function datesOf(metric, definition, { today, daily_since: dailySince }) {
  const given = asDays(link().get("from"), link().get("to"));
  if (given) return { ...given, preset: "custom" };
  const [pace, names] = [paceOf(definition), presetsOf(definition).map(([name]) => name)];
  const preset = oneOf("days", [usualPreset(metric, definition, today), ...names]);
  if (preset === "this")
    return {
      from: startOf(pace, today),
      to: later(today, earlier(endOf(pace, today), definition.last_day)),
      preset,
    };
  if (preset === "last")
    return { from: stepped(pace, today, -1), to: addDays(startOf(pace, today), -1), preset };
  const to = later(today, definition.last_day); // a fast clock may have reported for tomorrow
  const kept = later(earlier(today, definition.first_day), stepped("month", to, 1 - MOST_MONTHS));
  const few = stepped(pace, today, pace === "week" ? -11 : -2);
  const first =
    { all: kept, year: later(kept, stepped("month", to, -11)), few }[preset] ??
    addDays(today, 1 - +preset);
  return {
    from: startOf(wholeUnit({ definition, dailySince }, startOf(pace, first)), first),
    to,
    preset,
  };
}

/**
 * As many days, weeks or calendar months, just before these.
 * @param {Page} page @param {Days} days
 */
export function periodBefore(page, { from, to }) {
  const calendar =
    from === startOf("month", from) && to === endOf("month", to) && page.dates.preset === "custom";
  const totalled =
    from === startOf("month", from) && wholeUnit(page, addDays(from, -1)) === "month";
  const unit = totalled ? "month" : (paceOf(page.definition) ?? (calendar ? "month" : null));
  const length = daysBetween(startOf(unit, from), endOf(unit, to)) + 1;
  const first = stepped(
    unit,
    from,
    -Math.round(length / (unit === "month" ? 30.44 : unit ? 7 : 1)),
  );
  return { from: startOf(wholeUnit(page, first), first), to: addDays(startOf(unit, from), -1) };
}
