// How a comparison's figures are written.
import { h } from "../viewer/dom.js";
import { duration, number, percent } from "../viewer/format.js";

const SERIES = 8;
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const plain = (value) => (Math.abs(value) >= 100 ? number(value) : precise.format(value));
const WRITERS = { share: percent, seconds: (value) => (value > 0 ? duration(value) : "0") };
const TONES = { better: "good", worse: "bad" };

export const written = (value, metric) => (WRITERS[metric.unit] ?? plain)(value);
export const seriesOf = (report, name) => `series${report.arms.findIndex((arm) => arm.name === name) % SERIES}`;
export const toneOf = (figure) => TONES[figure.verdict] ?? "muted";

export function armName(report, name) {
  return h("span.arm", h(`i.swatch.${seriesOf(report, name)}`), name);
}

export function interval({ low, high }, metric) {
  if (low == null || high == null || low === high) return "";
  return `${written(low, metric)} to ${written(high, metric)}`;
}

/** Such as "0.42×, better". */
export function against({ ratio, verdict }) {
  const times = ratio != null && verdict !== "same" && `${precise.format(Number(ratio.toPrecision(2)))}×`;
  return [times, verdict].filter(Boolean).join(", ");
}

export function figureCell(figure, metric) {
  if (!figure) return "–";
  return [h("b", written(figure.mean, metric)), h("small.muted", interval(figure, metric)), h(`small.${toneOf(figure)}`, against(figure))];
}
