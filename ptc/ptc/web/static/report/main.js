// The page of `ptc compare`. The address's fragment names the trial whose trace is open.
import { h, put } from "../viewer/dom.js";
import { embedded, showEmbeddedSession } from "../viewer/embedded.js";
import { overview, trialBadge } from "./overview.js";

const report = embedded("report");
const front = overview(report);
const traceHolder = h(".trial");
put(document.getElementById("main"), front, traceHolder);

function route() {
  const trial = report.trials.find((each) => `#${encodeURIComponent(each.id)}` === location.hash);
  front.inert = Boolean(trial);
  traceHolder.hidden = !trial;
  put(traceHolder);
  if (!trial) return;
  const back = h("a.button", { href: "#/" }, "← Comparison");
  traceHolder.append(h("nav", back, h("b", trial.id), trialBadge(trial), h("span.hint", { title: trial.reason }, trial.reason)));
  showEmbeddedSession(`trace:${trial.id}`, traceHolder);
  back.focus();
}

addEventListener("hashchange", route);
route();
