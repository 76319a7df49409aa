// A group of calls: their timeline, a row for each, and the one that is chosen in full.
import { awaited, h, put } from "./dom.js";
import { bytes, count, duration, number } from "./format.js";
import { rowList } from "./rows.js";
import { layOut, timeline } from "./timeline.js";

const IN_SIGHT = 10;

export function labelled(label, text, spec = "") {
  return h(`.labelled${spec}`, h(".label", label), h("pre", { tabindex: text.length > 600 && 0 }, text));
}

/** `session` has `trace`, `detail(id)`, and `conversation(agent)` for drawing a subagent. */
export function callsView(group, session) {
  const { trace } = session;
  const totals = h("span.totals");
  const filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the calls", oninput: list });
  const onlyFailed = h("input", { type: "checkbox", onchange: list });
  const failedChoice = h("label.check", onlyFailed, "Failed only");
  const noMatch = h(".no-match", "No call matches.");
  const slot = h("");
  const overview = timeline((time) => rows.choose(listed.find((call) => (call.end ?? Infinity) >= time) ?? null));
  const rows = rowList({ label: "Calls", inSight: IN_SIGHT, makeRows, onChoose });
  const head = h(".calls-head", totals, failedChoice, filter);
  const element = h(".calls", { hidden: true }, head, overview.element, rows.element, noMatch, slot);
  let listed = [];
  let layout = null;
  let drawn = "";
  let opened = null;

  function list() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (call) => words.every((word) => `${call.name} ${call.label} ${call.result}`.toLowerCase().includes(word));
    listed = group.calls.filter((call) => (call.failure || !onlyFailed.checked) && matches(call));
    noMatch.hidden = listed.length > 0;
    rows.show(listed, trace.isRunning);
  }

  /** Bars are scaled to the rows in sight, so that overlap shows however long the script ran. */
  function makeRows(calls) {
    const from = Math.min(...calls.map((call) => call.start));
    const to = Math.max(...calls.map((call) => call.end ?? layout.end));
    const share = (seconds) => `${(seconds / Math.max(to - from, 1e-6)) * 100}%`;
    if (calls.length) overview.mark(from, to);
    return calls.map((call) => {
      const state = call.failure ? "failed" : call.end ? "done" : trace.isRunning ? "running" : "interrupted";
      const bar = h(".bar", { style: { left: share(call.start - from), width: share((call.end ?? to) - call.start) } });
      return h(`.call.${state}`,
        h(`span.dot.${state}`, { role: "img", "aria-label": state }),
        h("span.call-text", h("b", call.name), " ", call.label),
        h("span.call-result", call.failure ? `${call.failure}: ${call.result}` : call.end ? call.result : state),
        h("span.track", bar),
        h("span.call-time", call.end && duration(call.end - call.start)),
      );
    });
  }

  function onChoose(call) {
    opened = call && callDetail(call, session);
    put(slot, opened?.element);
    opened?.update();
    if (opened) slot.scrollIntoView({ block: "nearest" });
  }

  function update() {
    opened?.update();
    const state = `${group.revision} ${trace.isRunning}`;
    if (state === drawn || !group.calls.length) return;
    drawn = state;
    layout = layOut(group.calls, trace.isRunning);
    const failed = group.calls.filter((call) => call.failure).length;
    const isLong = group.calls.length > IN_SIGHT;
    put(totals,
      h("b", count(group.calls.length, "call")),
      layout.lanes > 1 && h("span", `up to ${number(layout.lanes)} at once`),
      failed > 0 && h("span.bad", `${number(failed)} failed`),
    );
    element.hidden = false;
    head.hidden = group.calls.length === 1;
    filter.hidden = overview.element.hidden = !isLong;
    failedChoice.hidden = !isLong || !(failed || onlyFailed.checked);
    overview.draw(group.calls, layout);
    list();
  }

  return { element, update };
}

function callDetail(call, session) {
  const fields = h("");
  const element = h(".call-detail", fields);
  let child = null;
  let drawn = null;

  async function load() {
    const detail = (await session.detail(call.id)) ?? { arguments: [["arguments", call.label]], result: call.result };
    const { answer, failure } = call;
    return [
      detail.arguments.map(([name, text]) => labelled(name, text)),
      call.end && labelled(failure ? `error (${failure})` : "result", detail.result ?? "", failure ? ".bad" : ".result"),
      answer && answer.text !== detail.result && labelled(`sent to the model, ${bytes(answer.bytes)}`, answer.text),
    ];
  }

  function update() {
    const state = `${call.end} ${Boolean(call.answer)}`;
    if (state !== drawn) put(fields, awaited(load()));
    drawn = state;
    if (!child && session.trace.hasSteps(call.id)) {
      child = session.conversation(call.id);
      element.append(h(".subagent", h(".label", "subagent"), child.element));
    }
    child?.update();
  }

  return { element, update };
}
