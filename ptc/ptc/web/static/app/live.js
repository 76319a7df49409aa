// A session on the server: the viewer, kept up to date, with the controls that drive it.
import { awaited, button, h, put } from "../viewer/dom.js";
import { sessionView } from "../viewer/session.js";
import { api, watch } from "./api.js";
import { composer } from "./composer.js";
import { contextView, skillsView } from "./inspection.js";
import { askToUndo } from "./undo.js";

function draftView({ draft, summary, holder }) {
  if (!draft) return summary.status === "running" && holder === "server" && h(".working", h("span.dot.running"), "Working");
  return [
    draft.retry && h(".notice", `Trying again: ${draft.retry}`),
    draft.reasoning && h(".reasoning", h(".prose", draft.reasoning)),
    draft.text && h(".prose", draft.text),
  ];
}

/** `beside` is the id of the session in the other half of the page, if there is one. */
export function liveView(id, beside, onStatusChange, signal) {
  const path = `sessions/${id}`;
  const draft = h(".reply.draft");
  const undone = h("span.badge.modified", { hidden: true }, "undone");
  const undo = button("", "Undo", () => askToUndo(path, () => (restart(), onStatusChange())));
  const footer = composer(path, () => view.toEnd());
  const download = h("a.button", { href: `api/${path}/export`, download: "" }, "Export");
  const actions = h(".actions", { hidden: true }, undone, undo, download);
  const view = sessionView({ detail: (call) => api(`${path}/calls/${call}`), changes: () => api(`${path}/changes`) }, {
    actions: [actions, beside && h("a.button", { href: `#/${beside}`, "aria-label": "Close this side" }, "✕")],
    tabs: {
      Context: () => awaited(api(`${path}/context`).then(contextView)),
      Skills: () => awaited(api(`${path}/skills`).then(skillsView)),
    },
    tail: draft,
    footer: footer.element,
  });
  let status = null;

  function showState(state) {
    const { summary } = state;
    put(draft, draftView(state));
    footer.update(state);
    actions.hidden = false;
    undone.hidden = !state.undone;
    undo.hidden = summary.dry_run || !summary.workspace;
    undo.disabled = view.trace.isRunning || state.holder === "other";
    if (!beside) document.title = `${summary.status === "waiting" ? "● " : ""}${summary.title} · ptc`;
    if (status && status !== summary.status) onStatusChange();
    status = summary.status;
  }

  const restart = watch(path, ({ page, state, problem }) => {
    footer.showProblem(problem);
    if (problem) return;
    view.update({ page, summary: state?.summary });
    if (state) view.following(() => showState(state));
  }, signal);

  return view.element;
}
