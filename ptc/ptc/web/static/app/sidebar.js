// The list of sessions, with search.
import { button, empty, h, problem, put, svg } from "../viewer/dom.js";
import { ago, count, lastPart } from "../viewer/format.js";
import { api } from "./api.js";

const BATCH = 100;
const MOST = 10_000;
const REFRESH_MS = 3000;
const TYPING_MS = 150;

const besideIcon = () => svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" },
  svg("rect", { x: 1.5, y: 2.5, width: 13, height: 11, rx: 2 }), svg("path", { d: "M8 2.5v11" }));

function item(session, selected) {
  const { id, status } = session;
  const title = session.title || id;
  const about = [session.preset ?? session.kind, lastPart(session.workspace), session.calls && count(session.calls, "call")];
  const isSelected = selected.includes(id);
  return h(`li${isSelected ? ".selected" : ""}`,
    h("a.item", { href: `#/${id}`, title, "aria-current": isSelected && "page" },
      h(`span.dot.${status}`, { role: "img", "aria-label": status }),
      h("span.item-title", title),
      h("span.item-about", h("span.hint", about.filter(Boolean).join(" · ")), h("span.end", ago(session.updated))),
      session.excerpt && h("span.item-excerpt", session.excerpt)),
    selected.length > 0 && !isSelected
      && h("a.beside", { href: `#/${selected[0]}/${id}`, title: "Open side by side", "aria-label": `Open side by side: ${title}` }, besideIcon()),
  );
}

export function sidebar() {
  const search = h("input", { type: "search", placeholder: "Search sessions", "aria-label": "Search sessions", maxlength: 900 });
  const list = h(".session-list");
  let [sessions, selected, limit, asked, drawn, timer] = [null, [], BATCH, 0, "", null];

  function draw() {
    const state = JSON.stringify([sessions, selected, sessions?.map((each) => ago(each.updated)), Boolean(search.value)]);
    if (!sessions || state === drawn) return;
    drawn = state;
    const focused = list.contains(document.activeElement) && document.activeElement.hash;
    const nothing = search.value ? empty("No session matches") : empty("No sessions yet", "Those from the terminal show here too.");
    put(list,
      sessions.length ? h("ul", sessions.map((session) => item(session, selected))) : nothing,
      sessions.length === limit && limit < MOST && button(".more", "Show more", () => refresh(limit + BATCH)),
    );
    if (focused) [...list.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
  }

  async function refresh(newLimit = limit) {
    const turn = ++asked;
    clearTimeout(timer);
    const typed = /[\p{L}\p{N}]/u.test(search.value) ? search.value : "";
    const q = typed.replace(/[\p{L}\p{N}]$/u, "$&*"); // The last word may be unfinished.
    const found = await api(`sessions?${new URLSearchParams({ q, limit: newLimit })}`).catch((error) => error);
    if (turn !== asked) return;
    if (found instanceof Error) {
      drawn = "";
      put(list, problem(found));
    } else {
      [sessions, limit] = [found, newLimit];
      draw();
    }
    if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  }

  function onkeydown(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [search, ...list.querySelectorAll(".item")];
    if (event.key === "Enter" && event.target === search) stops[1]?.click();
    if (!move) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + move]?.focus();
  }

  search.addEventListener("input", () => {
    asked++;
    clearTimeout(timer);
    timer = setTimeout(refresh, TYPING_MS, BATCH);
  });
  document.addEventListener("visibilitychange", () => refresh());

  return {
    element: h("nav.sidebar", { "aria-label": "Sessions", onkeydown },
      h(".brand", h("img", { src: "icon.svg", alt: "" }), h("b", "ptc"), h("a.button.end", { href: "#/" }, "New session")),
      search, list),
    refresh: () => refresh(),
    focusSearch: () => search.focus(),
    select(ids) {
      selected = ids;
      draw();
      refresh();
    },
  };
}
