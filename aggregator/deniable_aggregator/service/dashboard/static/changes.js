// The result of a comparison. The aggregator tests every value, and this only picks what to draw.

import { barTable, ticked } from "./bars.js";
import { downloadButton } from "./csv.js";
import { h, isolated, message, note } from "./dom.js";
import { count, inUnit, PLAIN, POINTS, plural, QUANTILE, SHARE, sentence } from "./format.js";
import { extent, legend } from "./marks.js";
import { notesOfParts } from "./notes.js";
import { quantileName } from "./quantiles.js";
import { FIRST_ROWS, rowList } from "./rowlist.js";
import { onlyWhere } from "./rows.js";

// From next to nothing, a relative change says less than the difference does.
const MOST_LIFT = 10;

const FORGERY =
  "Anyone can send a report, so a verdict says how many forged ones would do as much. Look for a jump in reports if they are few.";

/** Writes a rise with its plus, and leaves points out of a range. @type {(unit: Unit) => Unit} */
const signed = (unit) => ({
  figure: (point) => unit.figure(point).replace(/^(?=[\d.,]*[1-9])/, "+"),
  range: (point) => unit.range(point).replace(" points", ""),
  tick: unit.tick,
  over: (points) => signed(unit.over(points)),
});

/** A quantile's range holds wherever values lie in their bins. @type {(row: Api.Change) => Point} */
function pointOf({ change, likely_low, likely_high, significant, anywhere }) {
  const { low, high } = anywhere ?? { low: likely_low, high: likely_high };
  return { estimate: change, low: low ?? -Infinity, high: high ?? Infinity, faint: !significant };
}

/** The change relative to the other side, if it has a range. @param {Api.Change} row */
function lift({ lift: estimate, lift_low: low, lift_high: high }) {
  if (estimate == null || low == null || high == null || high > MOST_LIFT) return null;
  const point = { estimate, low, high, faint: false };
  return h("small", `Lift ${signed(SHARE).figure(point)} (${SHARE.range(point)})`);
}

/** @param {Api.Change} row */
export const forgeries = ({ forged }) =>
  forged ? `${plural(forged, "forged report")} could explain it` : null;

/**
 * @param {Api.Change[]} rows @param {View["name"]} name @param {Unit} unit @param {string} unreal
 */
function table(rows, name, unit, unreal) {
  const chosen = ticked(rows);
  const bars = rows.map((row) => {
    const point = pointOf(row);
    const even = { ...point, low: row.likely_low, high: row.likely_high };
    const closer = row.anywhere
      ? h("small", `If values are even within bins, ${PLAIN.range(even)}`)
      : lift(row);
    const real = [
      row.change > 0 ? "▲ Higher" : "▼ Lower",
      closer,
      forgeries(row) && h("small", forgeries(row)),
    ];
    return {
      name: isolated(name(row)),
      point,
      tags: [chosen.includes(row) && "ticked"],
      cells: h("td.verdict", row.significant ? real : unreal),
    };
  });
  const reach = Math.max(...extent(rows.map(pointOf)).map(Math.abs));
  const titles = ["Value", "Difference", "Verdict"];
  return h("div.changes", barTable(titles, signed(unit), [{ bars }], [-reach, reach]));
}

/**
 * @param {Api.Change[]} rows @param {string} noun @param {string[]} moved the quantiles that differ
 * @param {string} sides
 */
function finding(rows, noun, moved, sides) {
  const real = rows.filter((row) => row.significant).length;
  const all = [
    ...moved.map((name) => `the ${name.toLowerCase()}`),
    ...(real ? [`${count(real)} of ${plural(rows.length, noun)}`] : []),
  ];
  if (!all.length)
    return `No difference stands out between these ${sides}. A small one could still be there.`;
  if (rows.length === 1) return "The difference is more than noise.";
  const verb = real + moved.length === 1 ? "differs" : "differ";
  return sentence(`${new Intl.ListFormat("en-US").format(all)} ${verb} by more than noise`);
}

/** @param {Api.Imbalance} imbalance */
const sizes = ({ reports }) => reports.map(count).join(" and ");

/** @param {Api.Comparison} comparison @param {Api.Imbalance} imbalance */
function unequal({ split }, imbalance) {
  const fact = `They have ${sizes(imbalance)} reports, which is too far from ${split ?? "equal"} for chance.`;
  const arms = split ? "Devices" : "If they are an experiment's arms, devices";
  return `${fact} ${arms} are missing, and the difference cannot be trusted.`;
}

/**
 * `page` has the question of this side, `names` are the sides', and `said` the notes shown already.
 * @param {Page} page @param {Api.Answer} answer @param {View} view @param {string[]} names
 * @param {string[]} said
 */
export function comparisonResult(page, answer, view, names, said) {
  const { comparison } = answer;
  if (!answer.reports || !comparison?.reports) {
    return message(
      "Nothing to compare",
      h("p", `There are no reports for ${names[answer.reports ? 1 : 0]}.`),
    );
  }
  const [rows, { of, notes, imbalance }] = [view.changes(comparison), comparison];
  if (!rows.length) {
    const unfound = page.definition.has_cohorts
      ? `Each side needs two whole ${page.definition.period}s with enough devices.`
      : "Nothing stands out on either side.";
    const refusal = notes.find((it) => it.endsWith("nothing to compare."));
    return message("Nothing to compare", h("p", refusal ?? unfound));
  }
  const quantiles = Object.entries(comparison.quantiles ?? {}).map(([level, row]) => ({
    ...row,
    value: quantileName(+level),
  }));
  const followed = quantiles.filter((row) => view.measures.some(({ name }) => name === row.value));
  // The others are shown only if they alone differ.
  const enough = followed.some((row) => row.significant);
  const shown = quantiles.filter((row) => followed.includes(row) || (row.significant && !enough));
  const moved = shown.flatMap((row) => (row.significant ? [row.value] : []));
  const [amounts, unjudged] = [inUnit(PLAIN, answer.unit), imbalance && comparison.split];
  const unreal = unjudged ? "Not judged" : "Within noise";
  const list = rowList(rows, {
    name: view.name,
    // Rows that keep their own order are drawn as far as the last that differs.
    first: view.ordered ? rows.findLastIndex((row) => row.significant) + 1 : 0,
    prefix: "compare_",
    label: "Find a difference",
    table: (some) => table(some, view.name, of === "share" ? POINTS : amounts, unreal),
    describe: (found) => rows.length > FIRST_ROWS && `${plural(found.length, view.noun)}.`,
  });
  /** @param {Api.Change} row @param {string} kind */
  function record(row, kind) {
    const [{ change, significant, lift, lift_low, lift_high, forged }, { low, high }] = [
      row,
      pointOf(row),
    ];
    const plain = typeof row.value === "string" && !row.cut;
    const value = plain ? row.value : view.name(row) + onlyWhere(page.question);
    const about = {
      value,
      ...(row.town && { town: row.town }),
      this: names[0],
      compared_with: names[1],
    };
    const figures = { of: kind, change, change_low: low, change_high: high, significant };
    return { ...about, ...figures, lift, lift_low, lift_high, forged };
  }
  const records = () => [
    ...quantiles.map((row) => record(row, "quantile")),
    ...list.matching().map((row) => record(row, of)),
  ];
  const sides = answer.from === comparison.from ? "segments" : "dates";
  return [
    h(
      "p",
      { id: "verdict" },
      [h("b", names[0]), " compared with ", h("b", names[1]), ". "],
      [
        imbalance && [h("b.warning", unequal(comparison, imbalance)), " "],
        !unjudged && [imbalance && "Otherwise: ", finding(rows, view.noun, moved, sides)],
      ],
    ),
    shown.length > 0 &&
      table(shown, ({ value }) => `${value}`, inUnit(QUANTILE, answer.unit), unreal),
    list.box && h("div.controls", list.box),
    list.body,
    h("div.spread", [
      legend("More than noise", "Within noise: may be no difference"),
      downloadButton(page, records, "comparison"),
    ]),
    of === "share" &&
      note("Differences of shares are in percentage points: from 10% to 12% is +2 points."),
    [...shown, ...rows].some(forgeries) && note(FORGERY),
    notes
      .filter((text) => !said.includes(text) && !(imbalance && text.includes(sizes(imbalance))))
      .map((text) => note(text)),
    notesOfParts([answer], () => names[0], [...said, ...notes]),
  ];
}
