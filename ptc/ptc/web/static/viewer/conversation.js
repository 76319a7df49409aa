// What one agent was told, said and did, in order.
import { callsView } from "./calls.js";
import { fold, h, put } from "./dom.js";
import { bytes, number, percent } from "./format.js";
import { scriptView } from "./script.js";

const ENDINGS = { cancelled: "Cancelled", budget: "Out of budget", failed: "Failed" };

const fixed = (element) => ({ element });
const divider = (text) => h(".divider", text);

export function contextPart(part) {
  const summary = [h("span.source", part.source), h("span.end", bytes(part.bytes))];
  return fold(".part", summary, () => h("pre.text", part.text));
}

export function reasoningFold(text, isOpen) {
  return fold(".reasoning", ["Reasoning", h("span.hint", text.slice(0, 200))], () => h(".prose", text), isOpen);
}

function usageLine(usage, contextWindow) {
  return h(".usage-line",
    h("span", `${usage.estimated ? "about " : ""}${number(usage.input_tokens)} in`),
    usage.cached_tokens > 0 && h("span", `${percent(usage.cached_tokens / usage.input_tokens)} cached`),
    h("span", `${number(usage.output_tokens)} out`),
    contextWindow && h("span", `context ${percent(usage.input_tokens / contextWindow)}`),
  );
}

function contextsView({ parts }) {
  const summary = h("span.line");
  const body = h(".parts");
  let shown = 0;
  function update() {
    if (shown === parts.length) return;
    body.append(...parts.slice(shown).map(contextPart));
    shown = parts.length;
    const size = parts.reduce((sum, part) => sum + part.bytes, 0);
    put(summary, "Context", h("span.hint", `${bytes(size)}: ${parts.map((part) => part.source).join(", ")}`));
  }
  return { element: fold(".contexts", summary, () => body), update };
}

const VIEWS = {
  contexts: contextsView,
  script: scriptView,
  prompt: (step) => fixed(h(".prompt.prose", step.text)),
  notice: (step) => fixed(h(".notice.prose", step.text)),
  resume: () => fixed(divider("Resumed")),
  reply: (step, { trace }) => fixed(h(".reply",
    step.usage && usageLine(step.usage, trace.contextWindow),
    step.reasoning && reasoningFold(step.reasoning),
    step.text.trim() && h(".prose", step.text.trim()),
  )),
  calls(step, session) {
    const { element, update } = callsView(step.group, session);
    return { element: h("section.card", element), update };
  },
  compaction: (step) => fixed(step.text
    ? fold(".compaction", "Earlier steps were summarised", () => h("pre.text", step.text))
    : divider("Old results were shortened")),
  end(step) {
    if (step.status === "done") return null;
    const title = ENDINGS[step.status] ?? step.status;
    return fixed(step.text ? h(".problem", h("b", `${title}. `), step.text) : divider(title));
  },
};

export function conversationView(agent, session) {
  const element = h(".conversation");
  const steps = session.trace.stepsOf(agent);
  const changing = [];
  let shown = 0;

  function update() {
    for (; shown < steps.length; shown++) {
      const view = VIEWS[steps[shown].kind]?.(steps[shown], session);
      if (view) element.append(view.element);
      if (view?.update) changing.push(view);
    }
    for (const view of changing) view.update();
  }

  return { element, update };
}
