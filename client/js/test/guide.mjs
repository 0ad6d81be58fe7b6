/** The web guide's examples, in a real browser. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { browser, bundle, given, painted, reportsOf, serve, until } from "./sites.mjs";

const read = (name) => readFileSync(join(given.example, name), "utf8");

/** A new origin that serves `html`, and `code` as its bundle. Gives a function that opens a tab. */
async function newApp(t, html, code) {
  const script = bundle(code.replace("http://127.0.0.1:8470", given.aggregator), given.starter);
  const origin = await serve(({ url }, response) => {
    response.setHeader("Content-Type", url === "/bundle.js" ? "text/javascript" : "text/html");
    response.end(url === "/bundle.js" ? script : html);
  });
  return async (before = "") => {
    const page = await browser.newPage();
    t.after(() => page.isClosed() || page.close());
    page.shows = (selector, words) =>
      until(async () => {
        const text = await page.evaluate((it) => document.querySelector(it)?.textContent, selector);
        return text?.includes(words);
      });
    if (before) await page.evaluateOnNewDocument(before);
    await page.goto(origin);
    return page;
  };
}

const example = (t) => newApp(t, read("index.html"), read("app.js"));
const [YES, NO] = ["section button:first-of-type", "section button:last-of-type"];

/** Gives a function that waits until each of these metrics has one more report. */
async function oneMore(...metrics) {
  const counts = () => Promise.all(metrics.map((it) => reportsOf("sketch", it)));
  const before = await counts();
  return () => until(async () => (await counts()).every((it, at) => it > before[at]));
}

test("the guide's fifteen lines count a visitor who agrees and never returns", async (t) => {
  const arrived = await oneMore("visit", "signed_up");
  const page = await (await newApp(t, given.guide.html, given.guide.js))();
  await page.shows("#banner", "Which kind of page you viewed");
  await painted(page);
  await page.click(YES);
  await until(() => page.$eval("#banner", (it) => it.hidden));
  await page.close();
  await arrived();
});

test("the example asks once, and follows a choice in another tab", async (t) => {
  const arrived = await oneMore("signed_up");
  const open = await example(t);
  const page = await open();
  await page.shows("#banner", "Whether you signed up");
  await page.click(YES);
  await page.shows("#switch", "on (the user's choice)");
  await page.click("nav a:last-child");
  await page.shows("h1", "Pens");
  await page.click("#sign-up");
  const other = await open();
  await other.bringToFront();
  await arrived();
  await other.shows("#switch", "on (");
  assert.ok(await other.$eval("#banner", (it) => it.hidden));
  await other.click("#switch button");
  await other.shows("#switch", "unset");
  await other.click(NO);
  await page.shows("#switch", "off (the user's choice)");
});

test("under Global Privacy Control the example offers no choice, and stores no yes", async (t) => {
  const open = await example(t);
  const page = await open(
    'Object.defineProperty(navigator, "globalPrivacyControl", { value: true })',
  );
  await page.shows("#switch", "off (Global Privacy Control is set)");
  const hidden = await page.$$eval("#banner, #switch button", (all) => all.map((it) => it.hidden));
  await page.$eval(YES, (it) => it.onclick());
  assert.deepEqual([hidden, await page.evaluate("indexedDB.databases()")], [[true, true], []]);
});

test("the guide's React example reports under StrictMode", async (t) => {
  const arrived = await oneMore("signed_up");
  const open = await newApp(
    t,
    '<div id="root"></div><script src="/bundle.js"></script>',
    `${given.guide.jsx}
    import { StrictMode } from "react";
    import { createRoot } from "react-dom/client";
    function Probe() {
      useEffect(() => () => void (document.title = "mounted twice"), []);
    }
    createRoot(document.getElementById("root")).render(<StrictMode><App /><Probe /></StrictMode>);`,
  );
  const page = await open();
  await page.shows("section", "Whether you signed up");
  assert.equal(await page.title(), "mounted twice");
  await page.click(YES);
  await until(async () => !(await page.$("section")));
  await page.click("button");
  await page.close();
  await arrived();
});
