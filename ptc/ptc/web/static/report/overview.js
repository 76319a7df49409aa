// A comparison: how its arms differ, their figures, and every trial.
import { button, fold, h, put, table } from "../viewer/dom.js";
import { count } from "../viewer/format.js";
import { barChart } from "./chart.js";
import { armName, figureCell, written } from "./figures.js";

const TONES = { passed: "added", failed: "deleted", error: "modified", unable: "modified" };

export const trialBadge = (trial) => h(`span.badge.${TONES[trial.status] ?? ""}`, trial.status);
const section = (title, hint, ...body) => h("section.stack", h("", h("h2", title), h("p.muted", hint)), body);
const score = (passed, trials, isChecked) => (isChecked ? `${passed} of ${trials} passed` : count(trials, "trial"));
const headings = (report) => report.metrics.map((metric) => ` ${metric.label}`);

function arms(report) {
  const differences = (phrases, position) => (phrases.length
    ? phrases.map((phrase) => h("", phrase))
    : h("span.muted", position ? "the same" : "baseline"));
  return h(".card", table(["Arm", "Model", "Capability", "Presentation", "Other"], report.arms.map((arm, position) => [
    armName(report, arm.name),
    arm.scripted && !arm.model.includes("scripted") ? `${arm.model} (scripted)` : arm.model,
    ...[arm.capability, arm.presentation, arm.other].map((phrases) => differences(phrases, position)),
  ])));
}

function figures(report, task) {
  return h(".card.results", table(["Arm", ...headings(report)], report.rows.filter((row) => row.task === task).map((row) => [
    [armName(report, row.arm), h("small.muted", score(row.passed, row.trials, row.figures.success)), h("small.muted", row.note)],
    ...report.metrics.map((metric) => figureCell(row.figures[metric.key], metric)),
  ])));
}

function charts(report) {
  const grid = h(".chart-grid");
  const tasks = report.tasks.map((task) => task.name);
  if (tasks.length > 1 && report.rows.some((row) => row.task === null)) tasks.unshift(null);
  const choices = report.metrics.map((metric) => button("", metric.label, () => choose(metric)));
  function choose(metric) {
    choices.forEach((choice, position) => (choice.ariaPressed = report.metrics[position] === metric));
    put(grid, tasks.map((task) => h(".card.padded", h("h3", task ?? "All tasks"), barChart(report, task, metric))));
  }
  if (report.metrics.length) choose(report.metrics.find((metric) => metric.key === "input_tokens") ?? report.metrics[0]);
  return [h(".choices", choices), grid];
}

function trials(report, task) {
  const place = (trial) => report.arms.findIndex((arm) => arm.name === trial.arm);
  const own = report.trials.filter((trial) => trial.task === task.name).sort((a, b) => place(a) - place(b) || a.repeat - b.repeat);
  const passed = own.filter((trial) => trial.status === "passed").length;
  const metrics = report.metrics.filter((metric) => metric.unit !== "share");
  const row = (trial) => [
    h("a", { href: `#${encodeURIComponent(trial.id)}` }, armName(report, trial.arm), ` #${trial.repeat}`),
    [trialBadge(trial), h("small.muted", trial.reason)],
    ...metrics.map((metric) => (metric.key in trial.figures ? written(trial.figures[metric.key], metric) : "–")),
  ];
  const isChecked = own.every((trial) => trial.status !== "unchecked");
  const summary = [h("b", task.name), h("span.hint", task.prompt), h("span.end.muted", score(passed, own.length, isChecked))];
  return fold(".card.task", summary, () => h(".stack.padded",
    h(".prompt.prose", task.prompt),
    figures(report, task.name),
    h(".card", table(["Trial", "Outcome", ...headings({ metrics })], own.map(row))),
  ), report.tasks.length === 1);
}

export function overview(report) {
  const size = [count(report.tasks.length, "task"), count(report.arms.length, "arm"), count(report.repeats, "repeat")];
  return h(".report", h(".column",
    h("header.stack",
      h("", h("h1", `Comparison: ${report.suite}`),
        h(".facts", report.scripted && h("span.badge.modified", "scripted"), h("span", size.join(" × ")), h("span", report.id))),
      report.notes.length > 0 && h(".notice", report.notes.map((note) => h("p", note)))),
    section("How the arms differ", "Capability is what an arm can do. Presentation is how the model sees it.", arms(report)),
    report.rows.some((row) => row.task === null) && section("All tasks",
      `Totals for one repeat, as means with 95% intervals, and each against ${report.arms[0].name}.`, figures(report, null)),
    section("By task", "A bar is a mean, a whisker its 95% interval, and a dot one trial. Each chart has its own scale.", charts(report)),
    section("Trials", "Open a trial to see its trace.", h(".tasks", report.tasks.map((task) => trials(report, task)))),
  ));
}
