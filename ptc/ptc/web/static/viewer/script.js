// One script: its code, the calls that it made, and what came out.
import { callsView, labelled } from "./calls.js";
import { button, fold, h, put } from "./dom.js";
import { bytes, count, duration } from "./format.js";

const LINES_IN_SIGHT = 18;

function codeView(tokens) {
  const lines = tokens.map(([, text]) => text).join("").split("\n");
  const listing = h(".code",
    h("pre.gutter", { "aria-hidden": "true" }, lines.map((_, position) => position + 1).join("\n")),
    h("pre", h("code", tokens.map(([style, text]) => (style ? h(`span.token-${style}`, text) : text)))),
  );
  if (lines.length <= LINES_IN_SIGHT + 4) return listing;
  listing.classList.add("clipped");
  const more = button(".more", `Show all ${count(lines.length, "line")}`, () => {
    listing.classList.remove("clipped");
    more.remove();
  });
  return [listing, more];
}

export function scriptView(script, session) {
  const head = h(".script-head");
  const code = h("");
  const calls = callsView(script.group, session);
  const output = h(".outputs");
  let drawn = [];

  function update() {
    calls.update();
    const { call, outcome } = script;
    const now = [script.code, outcome, call?.end, call?.answer, session.trace.isRunning];
    if (now.every((part, position) => part === drawn[position])) return;
    if (script.code !== drawn[0]) put(code, codeView(script.code));
    drawn = now;
    const failure = outcome?.error ?? (call?.failure ? { kind: call.failure, text: call.result } : null);
    const state = failure ? "failed" : outcome ? "done" : session.trace.isRunning ? "running" : "interrupted";
    put(head,
      h(`span.dot.${state}`),
      h("b", call ? "run_code" : "script"),
      state !== "done" && h("span", failure?.kind ?? state),
      outcome && h("span.end", duration(outcome.time - script.start)),
    );
    put(output,
      !script.code && call?.failure && labelled("arguments", call.label),
      outcome?.stdout && labelled("stdout", outcome.stdout),
      outcome?.stderr && labelled("stderr", outcome.stderr),
      outcome?.value != null && labelled("value", outcome.value),
      failure && labelled("error", failure.text, ".bad"),
      call?.answer && fold("", `${bytes(call.answer.bytes)} sent to the model`, () => h("pre.text", call.answer.text)),
    );
  }

  return { element: h("section.card.script", head, code, calls.element, output), update };
}
