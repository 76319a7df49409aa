// One session: its heading, figures and tabs. The served app and exported files both use it.
import { changesView } from "./changes.js";
import { conversationView } from "./conversation.js";
import { awaited, button, empty, h, put } from "./dom.js";
import { compact, date, duration, number, percent } from "./format.js";
import { Trace } from "./trace.js";
import { totalUsage, usageView } from "./usage.js";

const STATUS_WORDS = { budget: "out of budget", waiting: "needs you" };

export function statusMark(status) {
  return h(`span.status.${status}`, h(`span.dot.${status}`), STATUS_WORDS[status] ?? status);
}

function facts(summary) {
  return [
    statusMark(summary.status),
    h("span.badge", summary.preset ?? summary.kind),
    summary.scripted && h("span.badge.modified", "scripted"),
    summary.dry_run && h("span.badge.modified", "dry run"),
    summary.model && !(summary.scripted && summary.model === "scripted") && h("span", summary.model),
    summary.workspace && h("span.path", { title: summary.workspace }, summary.workspace),
    h("span", { title: `Session ${summary.id}` }, date(summary.started)),
  ];
}

function figures(trace) {
  const { input, cached, output, estimated } = totalUsage(trace.requests);
  const latest = trace.requests.findLast((request) => request.agent === null);
  const about = estimated ? "≈" : "";
  const figure = (value, label, spec = "") => h(`span${spec}`, h("b", value), ` ${label}`);
  const counted = (total, noun) => total > 0 && figure(number(total), total === 1 ? noun : `${noun}s`);
  return [
    counted(trace.requests.length, "request"),
    counted(trace.calls.size - trace.nestedCalls, "outer call"),
    counted(trace.nestedCalls, "nested call"),
    trace.failedCalls > 0 && figure(number(trace.failedCalls), "failed", ".bad"),
    input > 0 && [figure(about + compact(input), "tokens in"), figure(about + compact(output), "out")],
    cached > 0 && figure(percent(cached / input), "cached"),
    latest && trace.contextWindow && figure(percent(latest.input_tokens / trace.contextWindow), "of context"),
    trace.seconds > 0 && figure(duration(trace.seconds), ""),
  ];
}

function tabBar(names, onChoose) {
  const tabs = names.map((name) => Object.assign(button("", name, () => choose(name)), { role: "tab" }));
  function choose(chosen) {
    tabs.forEach((tab, position) => {
      tab.ariaSelected = names[position] === chosen;
      tab.tabIndex = names[position] === chosen ? 0 : -1;
    });
    onChoose(chosen);
  }
  function onkeydown(event) {
    const move = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!move) return;
    const next = tabs.at((tabs.indexOf(event.target) + move) % tabs.length);
    next.focus();
    next.click();
  }
  return { element: h(".tabs", { role: "tablist", onkeydown }, tabs), choose };
}

/**
 * `source` has async `detail(id)` and `changes()`. `extras` may add `actions` to the heading, more `tabs`
 * (a name to a function that draws it), a `tail` after the conversation and a `footer` below everything.
 */
export function sessionView(source, extras = {}) {
  const trace = new Trace();
  const session = { trace, detail: source.detail, conversation: (agent) => conversationView(agent, session) };
  const conversation = session.conversation(null);
  const [title, factLine, figureLine, nothing] = [h("h1"), h(".facts"), h(".figures"), h("")];
  const trajectory = h(".pane", { role: "tabpanel", tabindex: 0 }, h(".column", conversation.element, nothing, extras.tail));
  const otherColumn = h(".column");
  const other = h(".pane", { role: "tabpanel", tabindex: 0 }, otherColumn);
  const others = {
    Changes: () => awaited(source.changes().then((changes) => changesView(changes, summary?.dry_run))),
    Usage: () => usageView(trace),
    ...extras.tabs,
  };
  let summary = null;
  let current = null;
  let requestsDrawn = 0;

  const tabs = tabBar(["Trajectory", ...Object.keys(others)], (name) => {
    current = name;
    trajectory.classList.toggle("away", name in others);
    other.hidden = !(name in others);
    put(otherColumn, others[name]?.());
  });
  tabs.choose("Trajectory");

  /** Keeps the end in sight through `change`, unless the reader has scrolled away from it. */
  function following(change) {
    const wasAtEnd = trajectory.scrollTop + trajectory.clientHeight >= trajectory.scrollHeight - 60;
    const wasRunning = trace.isRunning;
    change();
    if (wasAtEnd && (wasRunning || trace.isRunning)) trajectory.scrollTop = trajectory.scrollHeight;
  }

  function update(news) {
    const wasRunning = trace.isRunning;
    following(() => {
      if (news.page) trace.add(news.page);
      if (news.summary) {
        summary = news.summary;
        trace.isRunning = ["running", "waiting"].includes(summary.status);
        title.textContent = title.title = summary.title || summary.id;
        put(factLine, facts(summary));
      }
      put(figureLine, figures(trace));
      conversation.update();
      const isBare = !conversation.element.children.length && !trace.isRunning;
      put(nothing, isBare && empty("No messages or scripts", "Any files that this session changed are under Changes."));
    });
    const isStale = current === "Usage" ? requestsDrawn !== trace.requests.length : wasRunning && !trace.isRunning;
    if (isStale) tabs.choose(current);
    requestsDrawn = trace.requests.length;
  }

  const heading = h("header.session-head",
    h(".title-line", title, h(".actions", extras.actions)), factLine, h(".tab-line", tabs.element, figureLine));
  const element = h("article.session", heading, h(".panes", trajectory, other), extras.footer);
  return { element, trace, update, following, toEnd: () => trajectory.scrollTo(0, trajectory.scrollHeight) };
}
