// One metric on one task: a bar for each arm, with its interval and a dot for each trial.
import { svg } from "../viewer/dom.js";
import { against, interval, seriesOf, toneOf, written } from "./figures.js";

const [WIDTH, BARS, ROW] = [520, 335, 19];
const LETTER = 6.2;
const LONGEST_NAME = 26;

export function barChart(report, task, metric) {
  const rows = report.arms.map((arm) => report.rows.find((row) => row.task === task && row.arm === arm.name));
  const valuesOf = (arm) => report.trials
    .filter((trial) => trial.task === task && trial.arm === arm && metric.key in trial.figures)
    .map((trial) => trial.figures[metric.key]);
  const reach = (row) => {
    const figure = row?.figures[metric.key];
    return figure ? Math.max(figure.mean, figure.high ?? 0, ...valuesOf(row.arm)) : 0;
  };
  const most = metric.unit === "share" ? 1 : Math.max(...rows.map(reach)) || 1;
  const names = report.arms.map(({ name }) => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name));
  const left = Math.max(...names.map((name) => name.length)) * LETTER + 10;
  const x = (value) => left + Math.min(Math.max(value / most, 0), 1) * (BARS - left);

  function bar(row, position) {
    const [name, figure, y] = [report.arms[position].name, row?.figures[metric.key], (position + 0.5) * ROW];
    const series = `g.${seriesOf(report, name)}`;
    const label = svg("text", { x: 0, y: y + 4 }, names[position]);
    if (!figure) return svg(series, label, svg("text", { x: left + 6, y: y + 4 }, row?.note || "no figure"));
    const range = interval(figure, metric);
    return svg(series,
      svg("title", `${name}: ${written(figure.mean, metric)}${range && ` (95% interval: ${range})`}`),
      label,
      svg("rect", { x: left, y: y - 6, width: Math.max(x(figure.mean) - left, 1), height: 12, rx: 2 }),
      range && [
        svg("path.interval", { d: `M${x(figure.low)} ${y - 4}v8m0 -4H${x(figure.high)}m0 -4v8` }),
        metric.unit !== "share" && valuesOf(name).map((value) => svg("circle.trial", { cx: x(value), cy: y, r: 1.8 })),
      ],
      svg("text.value.right", { x: BARS + 56, y: y + 4 }, written(figure.mean, metric)),
      svg(`text.${toneOf(figure)}`, { x: BARS + 66, y: y + 4 }, against(figure)),
    );
  }

  const height = rows.length * ROW;
  return svg("svg.chart", { viewBox: `0 0 ${WIDTH} ${height}`, role: "group", "aria-label": `${metric.label}, ${task ?? "all tasks"}` },
    svg("line.grid", { x1: left, x2: left, y1: 0, y2: height }), rows.map(bar));
}
