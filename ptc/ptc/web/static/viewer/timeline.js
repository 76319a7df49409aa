// All of a group's calls on one time axis. Calls that overlap lie in different lanes.
import { h } from "./dom.js";
import { duration } from "./format.js";

const HEIGHT = 48;
const TALLEST_LANE = 8;
// A canvas does not follow the colour scheme, so these suit both.
const [INK, FAILED_INK] = ["#7189e6", "#e5484d"];

/** Lays the calls out. An unfinished one lasts to the end of the span. */
export function layOut(calls, isRunning) {
  let start = Infinity;
  let end = -Infinity;
  for (const call of calls) {
    start = Math.min(start, call.start);
    end = Math.max(end, call.end ?? (isRunning ? Math.max(call.start, Date.now() / 1000) : call.start));
  }
  const laneEnds = [];
  for (const call of calls.toSorted((a, b) => a.start - b.start)) {
    const free = laneEnds.findIndex((time) => time <= call.start + 2e-6); // the log rounds to microseconds
    call.lane = free < 0 ? laneEnds.length : free;
    laneEnds[call.lane] = call.end ?? Infinity;
  }
  return { start, end, span: Math.max(end - start, 1e-6), lanes: laneEnds.length };
}

/** `onPick(time)` is told where it was clicked. */
export function timeline(onPick) {
  const canvas = h("canvas", { role: "img", "aria-label": "The calls over time" });
  const viewport = h(".timeline-window");
  const axis = h(".timeline-axis");
  const plot = h(".timeline-plot", canvas, viewport);
  let calls = [];
  let layout = null;

  function paint() {
    const width = canvas.clientWidth;
    if (!width || !layout) return;
    const lane = Math.min(TALLEST_LANE, HEIGHT / layout.lanes);
    const height = Math.ceil(lane * layout.lanes);
    canvas.style.height = `${height}px`;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const gap = lane >= 3 ? 1 : 0;
    for (const failed of [false, true]) {
      pen.fillStyle = failed ? FAILED_INK : INK;
      for (const call of calls) {
        if (Boolean(call.failure) !== failed) continue;
        const left = ((call.start - layout.start) / layout.span) * (width - 2);
        const length = (((call.end ?? layout.end) - call.start) / layout.span) * (width - 2);
        pen.fillRect(left, call.lane * lane, Math.max(length - gap, 1 + failed), Math.max(lane - gap, 1 + failed));
      }
    }
  }

  new ResizeObserver(() => requestAnimationFrame(paint)).observe(axis);
  plot.addEventListener("click", (event) => {
    const box = canvas.getBoundingClientRect();
    onPick(layout.start + ((event.clientX - box.left) / box.width) * layout.span);
  });

  return {
    element: h(".timeline", plot, axis),
    draw(newCalls, newLayout) {
      [calls, layout] = [newCalls, newLayout];
      axis.replaceChildren(h("span", "0"), h("span", duration(layout.span / 2)), h("span", duration(layout.span)));
      paint();
    },
    /** Marks the stretch of time that the rows in sight cover. */
    mark(from, to) {
      viewport.style.left = `${((from - layout.start) / layout.span) * 100}%`;
      viewport.style.width = `${((to - from) / layout.span) * 100}%`;
    },
  };
}
