// The fragment is the route: "#/" starts a session, "#/ID" shows one, and "#/ID/ID" two side by side.
import { put } from "../viewer/dom.js";
import { liveView } from "./live.js";
import { sidebar } from "./sidebar.js";
import { startView } from "./start.js";

history.replaceState(null, "", location.pathname + location.hash); // The token is now a cookie.

const main = document.getElementById("main");
const list = sidebar();
main.before(list.element);
let leaving = new AbortController();

function route() {
  leaving.abort();
  leaving = new AbortController();
  const ids = location.hash.split("/").slice(1, 3).filter(Boolean).map(encodeURIComponent);
  const views = ids.map((id, position) => liveView(id, ids[1 - position], list.refresh, leaving.signal));
  document.title = "ptc";
  put(main, ids.length ? views : startView());
  main.querySelector(".start textarea")?.focus();
  list.select(ids);
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const action = { "/": list.focusSearch, n: () => (location.hash = "#/") }[event.key];
  if (action) event.preventDefault();
  action?.();
});
route();
