// A vector's mean: every coordinate side by side, and a list from which to follow some over time.

import { barTable, followCell, followed, ticked, USUAL_LINES } from "./bars.js";
import { downloadButton } from "./csv.js";
import { card, note, svg, tile } from "./dom.js";
import { PLAIN, plural, withRange } from "./format.js";
import { chart, column, extent, legend, line, outlines, plotArea } from "./marks.js";
import { marginTile } from "./mean.js";
import { population } from "./population.js";
import { rowList } from "./rowlist.js";

// A coordinate with fewer pixels than this has no room for a column and a whisker.
const NARROWEST = 5;

/** @type {View["name"]} */
const name = ({ value }) => `Coordinate ${value}`;

/** @param {Api.CoordinateMean[]} means @param {number} width @param {number} height */
function drawing(means, width, height) {
  const names = means.map(({ index }) => `${index}`);
  const plot = plotArea(width, height, extent(means), PLAIN, names, { top: 10 });
  const paths = Object.entries(outlines(plot, means));
  return [
    plot.axes,
    line("zero", plot.left, plot.y(0), plot.right, plot.y(0)),
    plot.step < NARROWEST
      ? paths.map(([kind, d]) => svg("path.series-0", { class: kind, d }))
      : means.map((it, index) => column(plot, it, index, `${index}: ${withRange(PLAIN, it)}`)),
  ];
}

/**
 * It was picked by its estimate, so its range holds for all at once.
 * @param {Api.CoordinateMean} top @param {string} whom
 */
function largestTile(top, whom) {
  const point = {
    estimate: top.estimate,
    low: top.likely_low,
    high: top.likely_high,
    faint: false,
  };
  return point.low <= 0 && point.high >= 0
    ? tile("Furthest from zero", "Unclear", "nothing stands out from the noise yet")
    : tile(
        "Furthest from zero",
        name({ value: top.index }),
        `${PLAIN.figure(point)} over ${whom}, likely ${PLAIN.range(point)}`,
      );
}

/** @type {(page: Page, answer: Api.Answer, means: Api.CoordinateMean[]) => View} */
export function vectorView(page, answer, means) {
  const [{ reports }, whom] = [answer, population(page, answer)];
  const rows = means
    .map((mean) => ({ ...mean, value: mean.index }))
    .sort((a, b) => Math.abs(b.estimate) - Math.abs(a.estimate));
  const following = followed(rows, rows.slice(0, USUAL_LINES));
  const list = rowList(rows, {
    name,
    table(shown) {
      const bars = shown.map((row, index) => {
        return { name: name(row), point: row, cells: followCell(row, name(row), index, following) };
      });
      return barTable(["Coordinate", "Mean", "Trend"], PLAIN, [{ bars }]);
    },
    describe: (found) =>
      `${plural(found.length, "coordinate")}, furthest from zero first. Tick some to follow them over time.`,
  });
  const save = downloadButton(page, () => means.map((mean) => ({ reports, ...mean })));
  const title = `The mean of each coordinate over ${whom}`;
  return {
    noun: "coordinate",
    axis: `Mean over ${whom}`,
    name,
    headline: [largestTile(rows[0], whom), marginTile(means[0])],
    picture: card(
      "picture",
      title,
      [list.box, save],
      [
        chart(`${title}, in order`, {}, (width, height) => drawing(means, width, height)),
        legend("Best estimate", ""),
        note(
          "Coordinates count from 0. About one range in 20 misses its truth, so among many, some stand ",
          "clear of zero by chance. Devices first scale a long vector down to the metric's norm.",
        ),
        list.body,
      ],
    ),
    unit: PLAIN,
    measures: following.map((row) => ({
      name: name(row),
      of: (part) => part.means?.find((mean) => mean.index === row.index),
    })),
    following: { follow: following.map((row) => row.index) },
    changes: ({ changes }) => [
      ...new Set([...ticked(changes), ...changes.filter((row) => row.significant), ...changes]),
    ],
  };
}
