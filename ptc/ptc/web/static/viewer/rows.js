// A list box that holds only the rows in sight, so its length costs nothing.
import { h } from "./dom.js";

const ROW = 26;
const SPARE = 1;
const TALLEST = 8_000_000; // Browsers cap an element's height, so a longer list scrolls in proportion.
let lists = 0;

/** `makeRows(items)` draws the items in sight. `onChoose(item)` gets null when the choice is dropped. */
export function rowList({ label, inSight, makeRows, onChoose }) {
  const name = `list${lists++}`;
  const sheet = h(".rows-sheet");
  const filler = h(".rows-filler", sheet);
  const element = h(".rows", { role: "listbox", tabindex: 0, "aria-label": label }, filler);
  let items = [];
  let chosen = null;

  const height = () => Math.min(items.length, inSight) * ROW;
  const stretch = () => (items.length * ROW > TALLEST ? (items.length * ROW - height()) / (TALLEST - height()) : 1);

  function draw() {
    const offset = element.scrollTop * stretch();
    const first = Math.floor(offset / ROW);
    const shown = items.slice(first, first + inSight + SPARE);
    const rows = makeRows(shown);
    element.removeAttribute("aria-activedescendant");
    rows.forEach((row, position) => {
      Object.assign(row, { role: "option", id: `${name}-${first + position}`, onclick: () => toggle(shown[position]) });
      Object.assign(row, { ariaPosInSet: first + position + 1, ariaSetSize: items.length });
      row.ariaSelected = shown[position] === chosen;
      if (shown[position] === chosen) element.setAttribute("aria-activedescendant", row.id);
    });
    sheet.style.transform = `translateY(${first * ROW - offset}px)`;
    sheet.replaceChildren(...rows);
  }

  function toggle(item) {
    choose(item === chosen ? null : item);
  }

  function choose(item) {
    chosen = item;
    const top = items.indexOf(item) * ROW;
    const offset = element.scrollTop * stretch();
    if (item) element.scrollTop = Math.min(top, Math.max(offset, top + ROW - height())) / stretch();
    draw();
    onChoose(item);
  }

  element.addEventListener("scroll", draw, { passive: true });
  element.addEventListener("keydown", (event) => {
    const at = items.indexOf(chosen);
    const from = at < 0 ? Math.ceil((element.scrollTop * stretch()) / ROW) - 1 : at;
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: inSight, PageUp: -inSight, Home: -Infinity, End: Infinity };
    if (event.key === "Escape" && chosen) choose(null);
    else if (event.key in moves) choose(items[Math.max(0, Math.min(items.length - 1, from + moves[event.key]))] ?? null);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });

  return {
    element,
    choose,
    /** With `follow`, a list that was scrolled to its end stays there. */
    show(newItems, follow) {
      const wasAtEnd = element.scrollTop + element.clientHeight >= element.scrollHeight - 2;
      items = newItems;
      element.style.height = `${height()}px`;
      filler.style.height = `${Math.min(items.length * ROW, TALLEST)}px`;
      if (follow && wasAtEnd && !chosen) element.scrollTop = TALLEST;
      draw();
    },
  };
}
