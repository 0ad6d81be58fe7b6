// A cross-tab: two of a table's fields as a heat map, optionally narrowed by the others.

import { downloadButton, record } from "./csv.js";
import { button, card, checkbox, isolated, note, select } from "./dom.js";
import { SHARE, withRange } from "./format.js";
import { heatTable } from "./heat.js";
import { go, link, oneOf } from "./link.js";
import { population, things } from "./population.js";
import { listedIn, partlyListed, rankedView } from "./ranked.js";
import { filterOf, OTHER, onlyWhere, shareOf, visible } from "./rows.js";

/** @typedef {NonNullable<Definition["fields"]>} Fields */

/** @type {(fields: Fields) => Api.Query} */
export function tableQuestion(fields) {
  // A field that some definition lacks would leave that one out, so it is never the default.
  const [usual, rest] = [true, false].map((shared) =>
    fields.filter((field) => field.shared === shared).map(({ name }) => name),
  );
  const down = oneOf("rows", [...usual, ...rest]);
  const others = [...usual, "-", ...rest].filter((name) => name !== down);
  const across = oneOf("columns", others);
  const by = across === "-" ? [down] : [down, across];
  const where = fields
    .filter(({ name }) => !by.includes(name))
    .map(({ name, values }) => [name, values.filter((it) => it === link().get(`only.${name}`))])
    .filter(([, values]) => values.length);
  const key = link().get("given") === "false" ? "where" : "given";
  return { by, ...(where.length && { [key]: Object.fromEntries(where) }) };
}

/**
 * The menus are drawn with an answer, so this is the way back from a choice that was refused.
 * @param {Fields} fields
 */
export function resetTableButton(fields) {
  const keys = ["rows", "columns", ...fields.map(({ name }) => `only.${name}`)];
  const reset = () => go(Object.fromEntries([...keys, "value"].map((key) => [key, null])));
  return keys.some((key) => link().has(key)) && button("reset-table", "Reset the table", reset);
}

/** @param {Fields} fields @param {string[]} by @param {Api.Query} question */
function menus(fields, by, question) {
  const [names, filter] = [fields.map(({ name }) => name), Object.fromEntries(filterOf(question))];
  const others = [...names.filter((name) => name !== by[0]), ["-", "None"]];
  const toggle = () => go({ given: question.given ? "false" : null });
  return [
    select("rows", "Rows", names, by[0], (rows) => go({ rows, value: null })),
    select("columns", "Columns", others, by[1] ?? "-", (columns) => go({ columns, value: null })),
    fields.map(({ name, values }, index) => {
      const choices = [["", "All"], ...values.map((value) => [value, visible(value)])];
      if (by.includes(name)) return null;
      return select(`only-${index}`, name, choices, filter[name] ?? "", (value) =>
        go({ [`only.${name}`]: value, value: null }),
      );
    }),
    filterOf(question).length > 0 &&
      checkbox("given", "Shares of these only", !!question.given, toggle),
  ];
}

/** @param {Page} page @param {Api.Answer} answer @param {Fields} fields @param {string[]} by */
function heatmap(page, answer, fields, by) {
  const pairs = answer.estimates.map(({ value }) => by.map((name) => Object(value)[name]));
  const rows = new Map(answer.estimates.map((row, i) => [JSON.stringify(pairs[i]), row]));
  const [down, across] = by.map((name, side) => {
    const present = new Set(pairs.map((pair) => pair[side]));
    return fields
      .flatMap((it) => (it.name === name ? it.values : []))
      .filter((it) => present.has(it));
  });
  const lines = down.map((a) => ({
    name: isolated(visible(a)),
    cells: across.map((b) => {
      const row = rows.get(JSON.stringify([a, b])); // no definition may have this combination
      return { point: row && shareOf(row), remark: row && listedIn(row, answer) };
    }),
  }));
  const other = rows.get(JSON.stringify([OTHER, OTHER]));
  return [
    heatTable(by.join(" and "), [by[0], ...across.map(visible)], lines),
    note(
      `Each cell is a share of ${population(page, answer)}, `,
      "above the range that holds the truth 19 times in 20.",
      other && ` Combinations that are not listed: ${withRange(SHARE, shareOf(other))}.`,
    ),
  ];
}

/** @type {(page: Page, answer: Api.Answer, fields: Fields) => View} */
export function tableView(page, answer, fields) {
  const { question } = page;
  const [by, only] = [question.by ?? [], onlyWhere(question)];
  const controls = fields.length > 1 && menus(fields, by, question);
  const { length: merged } = answer.definitions ?? [];
  const title = `Share of ${things(answer)} by ${by.join(" and ")}${only}${merged > 1 ? `, merged from ${merged} definitions` : ""}`;
  /** @param {Api.ValueCount} row */
  const columns = ({ value }) => ({ ...Object(value), ...Object.fromEntries(filterOf(question)) });
  if (by.length < 2) return rankedView(page, answer, { by: by[0], controls, columns });
  const save = downloadButton(page, () => answer.estimates.map((row) => record(row, columns(row))));
  const picture = card(
    "picture",
    title,
    [controls, save],
    heatmap(page, answer, fields, by),
    partlyListed(answer),
  );
  return { ...rankedView(page, answer, { noun: "cell" }), picture };
}
