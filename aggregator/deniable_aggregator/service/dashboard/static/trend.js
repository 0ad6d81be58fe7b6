// The estimate over time.

import { downloadButton } from "./csv.js";
import { endOf, paceOf, stepped, wholeUnit } from "./dates.js";
import {
  addDays,
  daysBetween,
  earlier,
  later,
  period,
  shortDay,
  shortMonth,
  startOf,
} from "./days.js";
import { changeList, changesIn } from "./definitions.js";
import { card, checkbox, figuresTable, h, isolated, message, note, select } from "./dom.js";
import { COUNT, capital, count, plural } from "./format.js";
import { lineChart } from "./linechart.js";
import { go, link, oneOf } from "./link.js";
import { notesOfParts } from "./notes.js";
import { onlyWhere } from "./rows.js";
import { awaiting } from "./states.js";
import { pointsOf } from "./vague.js";

/** @type {Record<string, number>} */
const DAYS_IN = { day: 1, week: 7, month: 30 };
const MOST_PERIODS = 92;
const SHOWN_PERIODS = 12;
const WIDEST_SHARE = 0.2;

/** Part of a period lacks devices, so it is no interval. @param {Definition} definition */
export const intervalsOf = (definition) =>
  Object.keys(DAYS_IN).filter((it) => DAYS_IN[it] >= DAYS_IN[paceOf(definition) ?? "day"]);

/** These periods in words, with neighbours joined. @param {Days[]} periods */
function spans(periods) {
  /** @type {Days[]} */
  const joined = [];
  for (const { from, to } of periods) {
    const last = joined.at(-1);
    if (last?.to === addDays(from, -1)) last.to = to;
    else joined.push({ from, to });
  }
  return joined.map(period).join("; ");
}

/** @param {string} interval @param {Days} days */
const isWhole = (interval, { from, to }) =>
  interval === "day" || (from === startOf(interval, from) && to === endOf(interval, from));

/** @type {(page: Page, answer: Api.Answer, view: View, interval: string, said?: string[]) => Child} */
function trend(page, answer, { unit, measures, axis }, interval, said) {
  const [all, changes] = [answer.series ?? [], changesIn(answer)];
  // The total of a few days would look like a fall.
  const periods = all.filter((it) => unit !== COUNT || isWhole(interval, it));
  const partial =
    periods.length < all.length && note(`Totals are shown for whole ${interval}s only.`);
  if (partial && !periods.length) return message("Too few days for a trend", partial);
  const lines = measures.map((it) => ({ name: it.name, points: pointsOf(periods, it) }));
  if (!lines.some(({ points }) => points.some(Boolean))) {
    return message("Too few reports for a trend", h("p", "Try a longer interval."));
  }
  const monthly = periods.some(({ from, to }) => daysBetween(from, to) > 7);
  const places = periods.map(({ from, to, reports, counted, complete }) => ({
    tick: (monthly ? shortMonth : shortDay)(from),
    title: `${period({ from, to })} · ${plural(reports, counted.slice(0, -1))}`,
    open: !complete,
    mark: changes
      .flatMap(({ since }, i) => (from <= since && since <= to ? [i + 1] : []))
      .join(", "),
  }));
  const figures = () =>
    periods.map((each, i) => [
      period(each),
      count(each.reports),
      ...lines.map(({ points: { [i]: it } }) =>
        it ? `${unit.figure(it)} (${unit.range(it)})` : "–",
      ),
    ]);
  const records = () =>
    periods.flatMap(({ from, to, reports }, index) =>
      lines.map(({ name, points }) => {
        const { estimate, low, high, outside } = points[index] ?? {};
        // A bare `low` or `high` is a count in the download of rows, so a share's are named apart.
        const figure = unit.isShare
          ? { share: estimate, share_low: low, share_high: high }
          : { estimate, low, high, outside };
        return { from, to, reports, value: name + onlyWhere(page.question), ...figure };
      }),
    );
  const advice =
    "A band is the likely range. Wiggles inside it may be noise; longer intervals narrow it.";
  return [
    lineChart("trend-chart", axis, places, lines, unit),
    changeList(changes),
    partial,
    h("div.spread", note(advice), downloadButton(page, records, "trend")),
    notesOfParts(periods, spans, said),
    figuresTable(["Period", "Reports", ...lines.map(({ name }) => isolated(name))], figures),
  ];
}

/**
 * The shortest interval whose ranges would be under half the figure that they are around.
 * @param {Page} page @param {Api.Answer} whole @param {View} view @param {string} from
 */
function readableInterval({ definition, dailySince, question }, whole, { measures, unit }, from) {
  if (later(from, definition.first_day) < dailySince) return "month";
  if (from < question.from) return paceOf(definition) ?? "day";
  const { estimate = 0, low = 0, high = 1 } = measures[0].of(whole) ?? {};
  const room =
    Math.min(Math.abs(estimate) / 2, unit.isShare ? WIDEST_SHARE : Infinity) / (high - low);
  const days = daysBetween(from, earlier(question.to, definition.last_day)) + 1;
  const allowed = intervalsOf(definition);
  // Two periods are the least for a trend. A range widens with the root of their number.
  const possible = allowed.filter((it, index) => !index || days / DAYS_IN[it] >= 2);
  const readable = possible.find((it) => days / DAYS_IN[it] <= Math.min(room ** 2, MOST_PERIODS));
  return readable ?? possible[possible.length - 1];
}

/** @param {Page} page @param {Api.Answer} whole @param {View} view */
export function trendCard(page, whole, view) {
  const [{ question, definition }, pace] = [page, paceOf(page.definition)];
  // One week or month has no trend, so those before it are shown too.
  const single = pace && startOf(pace, question.from) === startOf(pace, question.to);
  const wanted = single ? stepped(pace, question.to, 1 - SHOWN_PERIODS) : question.from;
  const first = later(wanted, definition.first_day);
  const from = single || first > wanted ? startOf(wholeUnit(page, first), first) : first;
  const chosen = oneOf("interval", [
    readableInterval(page, whole, view, from),
    ...intervalsOf(definition),
  ]);
  const interval = /** @type {Api.Query["interval"]} */ (chosen);
  const options = intervalsOf(definition).map((name) => [name, capital(name)]);
  const menu = select("interval", "Interval", options, chosen, (interval) => go({ interval }));
  const shown = link().has("totals");
  const totals =
    view.hasTotals &&
    checkbox("totals", "Totals", shown, () => go({ totals: shown ? null : "true" }));
  const body = awaiting(
    () => page.ask({ ...view.following, from, interval }),
    (answer) => trend(page, answer, view, chosen, whole.notes),
  );
  return card("trend", `Over time${onlyWhere(page.question)}`, [totals, menu], body);
}
