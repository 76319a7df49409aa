// The files that a session changed, each with its diff.
import { empty, fold, h, inBatches } from "./dom.js";
import { count, number } from "./format.js";

const OPEN_UP_TO = 3;

function diffLines(diff) {
  const lines = [];
  let [before, after] = [0, 0];
  // A file with old Mac line ends has them spelled out, so only "\n" ends a line here.
  for (const text of diff.slice(diff.search(/^@@ /m)).split(/\r?\n/).slice(0, -1)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || text[0] === "\\") lines.push({ kind: "hunk", text });
    else if (text[0] === "+") lines.push({ kind: "added", text, after: after++ });
    else if (text[0] === "-") lines.push({ kind: "deleted", text, before: before++ });
    else lines.push({ kind: "same", text, before: before++, after: after++ });
  }
  return lines;
}

function fileView(file, isOpen) {
  const lines = diffLines(file.diff);
  const tally = (kind, sign) => {
    const total = lines.filter((line) => line.kind === kind).length;
    return total > 0 && h(`span.tally.${kind}`, sign + number(total));
  };
  const summary = [
    h(`span.badge.${file.status}`, file.status),
    h("span.path", file.path),
    h("span.hint", file.note),
    h("span.end", tally("added", "+"), tally("deleted", "−")),
  ];
  const drawLine = (line) => h(`.diff-line.${line.kind}`, h("i", line.before), h("i", line.after), h("span", line.text));
  const body = () => (lines.length ? h(".diff", inBatches(lines, 1000, drawLine)) : h(".no-match", file.note || "No text to show."));
  return fold(".card.file", summary, body, isOpen && lines.length > 0);
}

export function changesView({ files, problem }, isPreview) {
  if (problem) return empty("The changes can't be shown", problem);
  if (!files.length) return empty("No files were changed", "What a session writes in its workspace shows here.");
  return h(".changes",
    h("p.muted", `${count(files.length, "path")} ${isPreview ? "would change. This is a dry run." : "changed"}`),
    inBatches(files, 200, (file) => fileView(file, files.length <= OPEN_UP_TO)),
  );
}
