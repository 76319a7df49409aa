// Tokens by request: what was cached, and how full the context was.
import { empty, h, svg, table } from "./dom.js";
import { compact, number, percent } from "./format.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [820, 200, 44, 10, 20];
const MOST_ROWS = 500;

export function totalUsage(requests) {
  const sum = (field) => requests.reduce((total, request) => total + request[field], 0);
  const estimated = requests.some((request) => request.estimated);
  return { input: sum("input_tokens"), cached: sum("cached_tokens"), output: sum("output_tokens"), estimated };
}

/** Round values from 0 that reach `most`. */
function ticks(most) {
  if (!(most > 0)) return [0, 1];
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit * 4 >= most * (1 - 1e-9));
  return Array.from({ length: Math.ceil(most / step - 1e-9) + 1 }, (_, position) => position * step);
}

function legend(entries) {
  return h(".legend", entries.map(([style, label]) => h("span", h(`i.${style}`), label)));
}

function chart(requests) {
  const marks = ticks(Math.max(...requests.map((each) => each.input_tokens + each.output_tokens)));
  const y = (tokens) => HEIGHT - BOTTOM - (tokens / marks.at(-1)) * (HEIGHT - BOTTOM - TOP);
  const slot = Math.min(56, (WIDTH - LEFT) / requests.length);
  const labelEvery = Math.ceil(30 / slot);
  const column = ({ input_tokens: input, cached_tokens: cached, output_tokens: output }, position) => {
    const x = LEFT + (position + 0.15) * slot;
    const part = (style, from, to) => svg(`rect.${style}`, { x, width: slot * 0.7, y: y(to), height: y(from) - y(to) });
    return svg("g",
      svg("title", `Request ${position + 1}: ${number(input)} in, ${number(cached)} cached, ${number(output)} out`),
      part("cached", 0, cached), part("series0", cached, Math.max(cached, input)), part("series1", input, input + output),
      position % labelEvery === 0 && svg("text.middle", { x: x + slot * 0.35, y: HEIGHT - 5 }, position + 1),
    );
  };
  return svg("svg.chart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Tokens in each request" },
    marks.map((mark) => [
      svg("line.grid", { x1: LEFT, x2: WIDTH, y1: y(mark), y2: y(mark) }),
      svg("text.right", { x: LEFT - 8, y: y(mark) + 4 }, compact(mark)),
    ]),
    requests.map(column),
  );
}

function fill(share) {
  return [h("span.meter", h("i", { style: { width: `${Math.min(share, 1) * 100}%` } })), percent(share)];
}

export function usageView({ requests, contextWindow }) {
  if (!requests.length) return empty("No model requests", "Tokens, cache hits and context fill show here.");
  const own = requests.filter((each) => each.agent === null);
  const cells = (label, some) => {
    const { input, cached, output } = totalUsage(some);
    const peak = some.reduce((most, each) => Math.max(most, each.input_tokens), 0);
    const hits = input ? percent(cached / input) : "";
    return [label, number(input), number(cached), hits, number(output), contextWindow && fill(peak / contextWindow)];
  };
  const groups = [
    ["Main agent", own],
    ["Subagents", requests.filter((each) => each.agent !== null && !each.isAside)],
    ["Compaction", requests.filter((each) => each.isAside)],
  ].filter(([, some]) => some.length);
  const figures = [" Input", " Cached", " Cache hits", " Output"];
  const totals = groups.map(([label, some]) => cells(label, some).toSpliced(1, 0, number(some.length)));
  const first = Math.max(0, own.length - MOST_ROWS);
  return h(".stack",
    totalUsage(requests).estimated && h(".notice", "The server gave no token counts, so these are estimated from bytes."),
    h(".card", table(["Who", " Requests", ...figures, " Peak context"], totals)),
    own.length > 0 && [
      h(".card.padded",
        h(".chart-head", h("h3", "Tokens in each request of the main agent"),
          legend([["cached", "cached input"], ["series0", "new input"], ["series1", "output"]])),
        chart(own)),
      h(".card", table(["Request", ...figures, ` Context, of ${compact(contextWindow)}`],
        own.slice(first).map((each, position) => cells(first + position + 1, [each])))),
    ],
  );
}
