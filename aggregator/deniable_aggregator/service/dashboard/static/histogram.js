// A distribution: a column for each bin, with quantiles marked over them.

import { downloadButton, record } from "./csv.js";
import { card, figuresTable, h, note, svg } from "./dom.js";
import {
  COUNT,
  clamp,
  count,
  inUnit,
  isUnknown,
  named,
  PLAIN,
  QUANTILE,
  SHARE,
  withRange,
} from "./format.js";
import { chart, column, extent, legend, line, plotArea, text } from "./marks.js";
import { population, totalOf } from "./population.js";
import {
  followedLevels,
  quantileChoice,
  quantileName,
  quantileOf,
  quantileTile,
} from "./quantiles.js";
import { rarestTile } from "./ranked.js";
import { labelOf, shareOf } from "./rows.js";

/**
 * Where a value lies, in bins. Open bins have no scale.
 * @param {(number | null)[][]} bins @param {number} value
 */
function position(bins, value) {
  if (!Number.isFinite(value)) return value < 0 ? 0 : bins.length;
  const index = bins.findIndex(([, high]) => high === null || value < high);
  const [low, high] = bins[index];
  if (low === null) return index + 1;
  return high === null ? index : index + clamp((value - low) / (high - low), 0, 1);
}

/**
 * @type {(answer: Api.Answer, unit: Unit, name: View["name"], width: number, height: number) =>
 *   Child}
 */
function drawing(answer, unit, name, width, height) {
  const rows = answer.estimates;
  const [shares, bins] = [rows.map(shareOf), rows.map((row) => row.edges ?? [])];
  const edges = bins.map(([low]) => (low === null ? "" : PLAIN.tick(low)));
  const levels = followedLevels();
  const layout = { top: 8 + 18 * levels.length, shift: -0.5 };
  const plot = plotArea(width, height, extent(shares), SHARE, edges, layout);
  const markers = levels.map((level, order) => {
    const point = quantileOf(answer, level);
    if (isUnknown(point)) return null;
    const [at, low, high] = [point.estimate, point.low, point.high].map((it) =>
      plot.x(position(bins, it) - 0.5),
    );
    // A higher quantile is named higher up, and to the left, where no line of a lower one reaches.
    const words = `${quantileName(level)} ${unit.figure(point)}`;
    const y = plot.top - 22 - 18 * order;
    return [
      svg(`rect.band.series-${order}`, { x: low, width: high - low, y, height: plot.bottom - y }),
      line(`marker series-${order}`, at, y, at, plot.bottom),
      text(Math.max(at - 6, 7.5 * words.length), y + 11, words, "end", "strong"),
    ];
  });
  const columns = shares.map((it, i) =>
    column(plot, it, i, `${name(rows[i])}: ${withRange(SHARE, it)}`),
  );
  return [plot.axes, columns, markers.toReversed()];
}

/** @type {(page: Page, answer: Api.Answer) => View} */
export function histogramView(page, answer) {
  const { estimates: rows, unit: symbol } = answer;
  const unit = inUnit(QUANTILE, symbol);
  /** @type {View["name"]} */
  const name = (row) => named(labelOf(row), symbol);
  const figures = () =>
    rows.map((row) => {
      const share = shareOf(row);
      const bin = name(row) + (share.faint ? " (within noise)" : "");
      const total = totalOf(row);
      return [
        bin,
        SHARE.figure(share),
        SHARE.range(share),
        total ? withRange(COUNT, total) : count(row.count),
      ];
    });
  const save = downloadButton(page, () => rows.map((row) => record(row)));
  return {
    noun: "bin",
    axis: `Percentiles over ${population(page, answer)}${symbol ? `, in ${symbol}` : ""}`,
    ordered: true,
    name,
    headline: [
      quantileTile(answer, 0.5, unit, "Median", `over ${population(page, answer)}, `),
      rarestTile(answer),
    ],
    picture: card("picture", `How the values are spread${symbol ? `, in ${symbol}` : ""}`, save, [
      h("p.axis", `Share of ${population(page, answer)}`),
      chart("The share in each bin", { class: "tall" }, (...size) =>
        drawing(answer, unit, name, ...size),
      ),
      legend(),
      note(
        "Each column is one bin, however wide. The end columns hold all that is below or above. ",
        "Nine in ten values lie below the 90th percentile. Tick percentiles to follow and compare them.",
      ),
      quantileChoice(answer, unit),
      figuresTable(
        ["Bin", "Share", "Likely range", totalOf(answer) ? "In all" : "Est. reports"],
        figures,
      ),
    ]),
    unit,
    measures: followedLevels().map((it) => ({
      name: quantileName(it),
      of: (part) => quantileOf(part, it),
    })),
    changes: ({ changes }) => changes,
  };
}
