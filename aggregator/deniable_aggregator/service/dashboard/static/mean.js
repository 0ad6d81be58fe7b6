// A number's average and its interval, on an axis.

import { downloadButton } from "./csv.js";
import { card, note, svg, tile } from "./dom.js";
import { inUnit, named, PLAIN, rough } from "./format.js";
import { chart, line, scale, text, ticks } from "./marks.js";
import { population } from "./population.js";

/** @param {Point} mean @param {Unit} unit @param {number} width */
function drawing(mean, unit, width) {
  const room = mean.high - mean.low;
  const levels = ticks([mean.low - room, mean.high + room], width < 500 ? 3 : 6);
  const x = scale(levels[0], levels[levels.length - 1], 28, width - 28);
  const [low, high] = [x(mean.low), x(mean.high)];
  return [
    levels.map((it) => [line("grid", x(it), 28, x(it), 80), text(x(it), 98, unit.tick(it))]),
    svg("rect.band.series-0", { x: low, width: high - low, y: 40, height: 28, rx: 4 }),
    svg("path.whisker", { d: `M${low} 46v16M${low} 54H${high}M${high} 46v16` }),
    svg("circle.dot.series-0", { cx: x(mean.estimate), cy: 54, r: 7 }),
    text(x(mean.estimate), 18, unit.figure(mean), "middle", "strong"),
  ];
}

/** @param {Point} mean @param {string?} [unit] */
export function marginTile({ low, high }, unit) {
  const margin = named(`±${rough((high - low) / 2)}`, unit);
  return tile("Margin of error", margin, "four times the reports would about halve it");
}

/** @type {(page: Page, answer: Api.Answer, mean: Api.MeanEstimate) => View} */
export function meanView(page, answer, mean) {
  const unit = inUnit(PLAIN, answer.unit);
  const name = answer.mean_of ? "Daily total" : "Average";
  const of = answer.mean_of ? "for each device and day" : `over ${population(page, answer)}`;
  const axis = `${answer.mean_of ? "Average total" : name} ${of}${answer.unit ? `, in ${answer.unit}` : ""}`;
  const words = `The true average is likely from ${unit.range(mean)}`;
  const save = downloadButton(page, () => [
    { reports: answer.reports, ...mean, unit: answer.unit },
  ]);
  return {
    noun: "average",
    name: () => name,
    axis,
    headline: [
      tile(name, unit.figure(mean), `${of}, likely ${unit.range(mean)}`),
      marginTile(mean, answer.unit),
    ],
    picture: card("picture", axis, save, [
      chart(words, { class: "short" }, (width) => drawing(mean, unit, width)),
      note(
        `${words}: a range like this holds the truth 19 times in 20. `,
        "Devices first move any value outside the metric's limits to the nearest limit.",
      ),
    ]),
    unit,
    measures: [{ name, of: (part) => part.mean }],
    changes: ({ changes }) => changes,
  };
}
