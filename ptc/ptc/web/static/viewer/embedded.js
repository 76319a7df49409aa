// Data that an exported file carries in itself.
import { empty } from "./dom.js";
import { sessionView } from "./session.js";

export function embedded(name) {
  const block = document.getElementById(name);
  return block && JSON.parse(block.textContent);
}

export function showEmbeddedSession(name, parent, extras) {
  const data = embedded(name);
  if (!data?.page) {
    parent.append(empty("This trace is not in the file", data?.problem));
    return;
  }
  const texts = embedded("texts");
  for (const entry of data.page.entries) if ("shared" in entry) entry.text = texts[entry.shared];
  const view = sessionView({ detail: async (id) => data.details[id], changes: async () => data.changes }, extras);
  parent.append(view.element);
  view.update(data);
}
