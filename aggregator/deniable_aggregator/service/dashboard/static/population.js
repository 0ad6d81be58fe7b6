// What an answer is of: in words, in reports and, where devices send a sample, in all.

import { period } from "./days.js";
import { tile } from "./dom.js";
import { COUNT, capital, count, plural } from "./format.js";
import { onlyWhere } from "./rows.js";

/**
 * What shares and means are of, in words that follow "of". Their limits are in parentheses, since
 * more words follow.
 * @param {Page} page @param {Api.Answer} answer
 */
export function population({ question }, answer) {
  const [words, limits] = answer.population.split(/, (.*)/);
  const all = question.where && !question.given ? "all " : "";
  const where = question.given ? onlyWhere(question) : "";
  return `${all}${words}${where}${limits ? ` (${limits})` : ""}`;
}

/** The same without its qualifications, as in "events". @param {Api.Answer} answer */
export const things = ({ population }) => population.split(/,| of | that /)[0];

/**
 * The number before sampling, if there is one.
 * @type {(of: Part | Api.ValueCount) => Point | undefined}
 */
export const totalOf = ({ total: estimate, total_low: low = 0, total_high: high = 0 }) =>
  estimate === undefined ? undefined : { estimate, low, high };

/** @param {Api.Answer} answer */
export function sizeTile(answer) {
  const { reports, counted, dummies, complete } = answer;
  // A cohort's device reports in each of its periods, so their total is not of devices.
  const total = answer.retention && counted !== "devices" ? undefined : totalOf(answer);
  const unit = things(answer).match(/^device-(\w+)s$/)?.[1];
  const details = [
    period(answer),
    total && `likely ${COUNT.range(total)}, from a sample of ${plural(reports, "report")}`,
    unit && `a device counts once a ${unit}`,
    dummies && `not counting the shuffler's ${count(dummies)} dummies`,
    !complete && "more may still arrive",
  ];
  const [title, figure] = total
    ? [`${things(answer)} in all`, COUNT.figure(total)]
    : [counted, count(reports)];
  return tile(capital(title), figure, details.filter(Boolean).join("; "));
}
