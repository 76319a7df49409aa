// Every element is made here, and strings only ever become text nodes.

/** `spec` is a tag with classes, as in "div.card.wide". An `on...` attribute is a listener. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return filled(document.createElement(tag || "div"), classes, children);
}

export function svg(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

function filled(element, classes, children) {
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name === "style") Object.assign(element.style, value);
      else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
    }
  }
  return put(element, children);
}

/** Replaces an element's children. Arrays are flattened, and false and null are left out. */
export function put(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null && child !== "") element.append(child);
  }
  return element;
}

export function button(spec, label, onclick) {
  return h(`button${spec}`, { type: "button", onclick }, label);
}

/** A disclosure whose body is built when it is first opened. */
export function fold(spec, summary, makeBody, isOpen = false) {
  const element = h(`details.fold${spec}`, { open: isOpen }, h("summary", summary));
  const build = () => element.open && element.children.length === 1 && element.append(makeBody());
  element.addEventListener("toggle", build);
  build();
  return element;
}

/** Shows `items` a batch at a time. */
export function inBatches(items, size, makeItem) {
  const more = button(".more", "", () => add());
  const element = h("", more);
  let shown = 0;
  const add = () => {
    more.before(...items.slice(shown, shown + size).map(makeItem));
    shown += size;
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    if (shown >= items.length) more.remove();
  };
  add();
  return element;
}

export function empty(title, hint) {
  return h(".empty", h("strong", title), hint && h("p", hint));
}

export function problem(error) {
  return h(".problem", { role: "alert" }, error.message ?? error);
}

/** An element that holds what `work` makes once it is done, or why it failed. */
export function awaited(work) {
  const element = h("", h(".loading", "Loading…"));
  work.then((made) => put(element, made), (error) => put(element, problem(error)));
  return element;
}

/** A heading that starts with a space is that of a column of figures. */
export function table(headings, rows) {
  const cell = (tag, content, column) => h(headings[column].startsWith(" ") ? `${tag}.figure` : tag, content);
  return h(".table", h("table",
    h("thead", h("tr", headings.map((heading, column) => cell("th", heading.trim(), column)))),
    h("tbody", rows.map((row) => h("tr", row.map((content, column) => cell("td", content, column))))),
  ));
}
