// The dialog that takes back a session's changes.
import { button, h, inBatches, put } from "../viewer/dom.js";
import { count } from "../viewer/format.js";
import { api } from "./api.js";
import { attempt } from "./forms.js";

export function askToUndo(path, onDone) {
  const dialog = h("dialog", { "aria-label": "Undo", onclose: () => dialog.remove() });
  const trouble = h("");
  const paths = (lines) => h(".card.paths", inBatches(lines, 100, (line) => h(".no-match", line)));

  function show(title, body, closeLabel, action) {
    const close = button("", closeLabel, () => dialog.close());
    put(dialog, h(".stack", h("h2", title), body, trouble, h(".actions.end", close, action)));
    close.focus();
  }

  const undo = (force) => attempt(trouble, async () => {
    const { id, changes, conflicts, partly } = await api(`${path}/undo`, { force });
    const left = Object.entries(conflicts).map(([name, reason]) => `${name}: ${reason}`);
    onDone();
    show(id ? "Undone" : left.length ? "Nothing was undone" : "Nothing to undo", [
      id && h("p", `${changes}. To take this back, undo `, h("a", { href: `#/${id}`, onclick: () => dialog.close() }, "the undo"), "."),
      partly.length > 0 && [h("p", "These were edited during the session, and went back to that edit:"), paths(partly)],
      left.length > 0 && [h("p", `Left alone: ${count(left.length, "path")}.`), paths(left)],
    ], "Close", left.length > 0 && !force && button("", "Revert those too", undo(true)));
  });

  document.body.append(dialog);
  dialog.showModal();
  show("Undo this session's changes?",
    h("p", "The workspace's files go back to how they were before it. Any that were changed since are left alone."),
    "Keep them", button(".primary", "Undo changes", undo(false)));
}
