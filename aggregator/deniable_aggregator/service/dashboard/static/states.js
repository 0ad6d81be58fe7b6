// What stands in for a picture: loading, failure and nothing to show.

import { button, card, h, message, note, put } from "./dom.js";
import { sentence } from "./format.js";

/**
 * @type {<Value>(request: () => Asked<Value>, draw: (answer: Value) => Child, remedy?: Child) =>
 *   Element}
 */
export function awaiting(request, draw, remedy) {
  let mayPass = false;
  const element = h("div.stack.awaited", { tabindex: -1 });
  element.addEventListener("reachable", () => mayPass && load());
  /** @param {import("./api.js").Refusal} error */
  function fail(error) {
    if (!element.isConnected) return;
    mayPass = error.mayPass;
    const text = [h("p", sentence(error.message)), button(null, "Try again", retry), remedy];
    const shown = message("This could not be loaded", text);
    shown.role = "alert";
    put(element, shown);
  }
  function retry() {
    element.focus({ preventScroll: true }); // the button is about to go
    load();
  }
  function load() {
    mayPass = false;
    const answer = request();
    if (answer.value) return put(element, draw(answer.value));
    answer.done
      .then((value) => {
        if (!element.isConnected) return;
        put(element, draw(value));
        dispatchEvent(new Event("drawn"));
      })
      .catch(fail);
    return put(element, h("div.loading", { role: "status" }, "Loading…"));
  }
  return load();
}

/** @type {(value: unknown) => string} */
function python(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (!value || typeof value !== "object" || Array.isArray(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map((pair) => pair.map(python).join(": "));
  return `{${pairs.join(", ")}}`;
}

/**
 * The lines that send a metric's first report.
 * @param {string} app @param {Api.ServedMetric} metric
 */
export function firstReport(app, metric) {
  const url = new URL(".", location.href).href.replace(/\/$/, "");
  const local = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
  const plain = location.protocol === "http:" && !local ? ", allow_http=True" : "";
  const [oneIn, record] = [
    metric.one_in ?? 1,
    `telemetry.record(${python(metric.metric)}, ${python(metric.example)})`,
  ];
  const repeated = oneIn > 1 && !metric.period;
  const lines = repeated
    ? `for _ in range(${oneIn}):  # one of these is sent\n    ${record}`
    : record;
  const code = `import deniable

manifest = "telemetry.toml"  # change this to the path of ${app}'s manifest
telemetry = deniable.Client(manifest, url=${python(url)}, consent=True${plain})
${metric.has_cohorts ? "# A cohort records itself." : lines}
telemetry.flush()`;
  return card("first-report", "No reports yet", null, [
    h(
      "p",
      "To try it, run these lines with the manifest that this aggregator serves. They give your own consent; a real app asks its user.",
    ),
    h("pre", { tabindex: 0 }, h("code", code)),
    note(
      "This page updates when a report arrives. Nothing is sent while DO_NOT_TRACK is set. ",
      oneIn > 1 && !repeated && `Only one ${metric.period} in ${oneIn} is sent. `,
      metric.needs_return &&
        `This metric is sent only when the app runs again after the ${metric.period ?? "day"} is over.`,
    ),
  ]);
}
