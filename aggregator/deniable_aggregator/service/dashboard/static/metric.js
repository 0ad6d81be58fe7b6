// One metric's page.

import { ask, askApps } from "./api.js";
import { branchControls, branchQuestion } from "./branches.js";
import { dropListButton, listButton, listCard, listNotes, ownList } from "./candidates.js";
import { compareCard, controlOf } from "./compare.js";
import { resetTableButton, tableQuestion } from "./crosstab.js";
import { datesOf } from "./dates.js";
import { period } from "./days.js";
import { dearest, definitionOf, keptDays, mergedNote } from "./definitions.js";
import { button, card, h, message, note, toast } from "./dom.js";
import { filters } from "./filters.js";
import { epsilon, plural } from "./format.js";
import { ignored } from "./ignored.js";
import { go, link, linkTo } from "./link.js";
import { notCounted, notices } from "./notes.js";
import { tags } from "./overview.js";
import { sizeTile } from "./population.js";
import { askedLevels } from "./quantiles.js";
import { segmentsCard } from "./segments.js";
import { awaiting, firstReport } from "./states.js";
import { trendCard } from "./trend.js";
import { viewOf } from "./views.js";

/** @type {Partial<Record<Api.ServedMetric["status"], string[]>>} */
const ENDED = {
  retired: ["This metric is retired: apps that have its latest manifest no longer record it."],
  removed: ["This metric is no longer in any manifest that this aggregator serves."],
  expired: [
    "This metric has expired: its manifest gave it a last day, and devices no longer record it.",
  ],
};

/** @type {(overview: Api.Overview, app: string, metric: Api.ServedMetric) => Page} */
function describe(overview, app, metric) {
  const definition = definitionOf(metric);
  const dates = datesOf(metric, definition, overview);
  const list = definition.candidates ? ownList() : undefined;
  const segment = definition.segments.find((each) => each === link().get("segment"));
  const question = {
    ...(definition.fields && tableQuestion(definition.fields)),
    ...(definition.depth && branchQuestion(definition)),
    from: dates.from,
    to: dates.to,
    fingerprint: definition.asked,
    segments: segment ? [segment] : undefined,
    candidates: list ?? undefined,
    quantiles: askedLevels(),
  };
  const { today, daily_since: dailySince } = overview;
  const path = `v1/apps/${app}/metrics/${metric.metric}/estimate`;
  const known = { app, metric, definition, dates, today, dailySince, list, question };
  return { ...known, ask: (more) => ask(path, { ...question, ...more }) };
}

/**
 * It names its days and definitions, so that it shows the same figures after a release.
 * @param {Page} page
 */
async function copyLink({ dates: { from, to }, definition }) {
  const fixed = { from, to, days: null, edit: null, fingerprint: definition.lasting };
  const { href } = new URL(linkTo(fixed), location.href);
  try {
    await navigator.clipboard.writeText(href);
    toast(
      `Link copied. It holds no token${link().has("list") ? ", and your list is too long to go in it" : ""}.`,
    );
  } catch {
    prompt("Copy this link. It holds no token.", href); // plain HTTP has no clipboard
  }
}

/** @param {Page} page */
const noReports = ({ definition, dates, question: { segments } }) =>
  message(`No reports${segments ? ` in segment ${segments}` : ""} for ${period(dates)}`, [
    h("p", `This metric has ${plural(definition.reports, "report")}, for ${keptDays(definition)}.`),
    button("show-all", "Show them all", () =>
      go({ days: "all", from: null, to: null, segment: null }),
    ),
  ]);

/** @param {Page} page @param {Api.Answer} answer */
function results(page, answer) {
  if (!answer.reports) return [notCounted(answer.other_fingerprints), noReports(page)];
  const view = viewOf(page, answer);
  const [first, ...more] = [view.headline].flat();
  const follows = view.measures.length > 0;
  const trend = follows && !view.timeless && trendCard(page, answer, view);
  const comparison = compareCard(page, answer, view); // also with no rows: one may have stood out before
  const divided = follows && page.definition.segments.length > 0 && !page.question.segments;
  const segments = divided && segmentsCard(page, answer, view);
  // Of an experiment, people want to know which arm won.
  const ofArms = divided && controlOf(page.definition);
  return [
    notCounted(answer.other_fingerprints),
    mergedNote(page, answer),
    h("dl.tiles", first, sizeTile(answer), more),
    notices(answer.notes),
    ofArms
      ? [segments, comparison, view.picture, trend]
      : [view.picture, trend, comparison, segments],
  ];
}

/** @param {Page} page */
function privacyCard(page) {
  const { privacy, mechanism, fingerprint } = dearest(page);
  const [current] = page.metric.fingerprints;
  const costs = [privacy.sent, ...privacy.cost].map((text) => h("li", text));
  const earlier = [
    "This is the cost of an earlier definition, the highest behind the figures above. ",
    `A report of the current one has epsilon ${epsilon(current.epsilon)}.`,
  ];
  return card("privacy", "What this costs people in privacy", null, [
    fingerprint !== current.fingerprint && h("p", earlier),
    h("p", h("b", privacy.summary)),
    h("ul.sentences", costs),
    note("Mechanism ", h("code", mechanism), ", fingerprint ", h("code", fingerprint), "."),
  ]);
}

/** Gives way to the figures once there are any. @param {Page} page */
function awaitingReports({ app, metric }) {
  function onlisted() {
    const { metrics = [] } = askApps().value?.apps.find((each) => each.app === app) ?? {};
    if (metrics.some((it) => it.metric === metric.metric && it.reports !== metric.reports))
      dispatchEvent(new Event("popstate"));
  }
  return h("div.live", { onlisted }, firstReport(app, metric));
}

/** @param {Page} page */
function body(page) {
  const { metric, definition, list } = page;
  if (!definition.reports) {
    const current = metric.status === "active" && definition.chosen[0] === metric.fingerprints[0];
    return [notCounted([metric]), current ? awaitingReports(page) : message("No reports are kept")];
  }
  const lacking = list === null || (!list && definition.candidates === "needed");
  const remedy = definition.fields ? resetTableButton(definition.fields) : list && dropListButton();
  return [
    definition.candidates && [(lacking || link().has("edit")) && listCard(page), listNotes(page)],
    !lacking && awaiting(page.ask, (answer) => results(page, answer), remedy),
  ];
}

/** @param {Api.Overview} overview @param {string} app @param {Api.ServedMetric} metric */
export function metricPage(overview, app, metric) {
  const page = describe(overview, app, metric);
  const { definition, list } = page;
  const offersList =
    list || (list === undefined && definition.candidates && definition.candidates !== "needed");
  const controls = h(
    "div.controls",
    filters(page),
    branchControls(page),
    offersList && listButton(page),
  );
  return [
    h("header.title", [
      h("nav", { "aria-label": "Breadcrumb" }, h("a", { href: "#" }, "Overview"), ` / ${app}`),
      h("h1", { tabindex: -1 }, metric.description || metric.metric),
      tags(metric, definition),
    ]),
    metric.reports > 0 &&
      h("div.spread", [controls, button("copy-link", "Copy link", () => copyLink(page))]),
    notices([...(ENDED[metric.status] ?? []), ...ignored(page)]),
    body(page),
    privacyCard(page),
  ];
}
