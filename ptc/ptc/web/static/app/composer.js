// Below a session: its open question, and the box for the next message.
import { button, h, problem, put } from "../viewer/dom.js";
import { api } from "./api.js";
import { attempt, messageBox } from "./forms.js";
import { questionView } from "./question.js";

const UNFINISHED = ["interrupted", "failed", "budget"];

export function composer(path, onSent) {
  const [trouble, connection, asking] = [h(""), h(""), h("")];
  const box = messageBox({ placeholder: "Send a message", rows: 1, required: true });
  const send = h("button.primary", "Send");
  const stop = button("", "Stop", attempt(trouble, () => api(`${path}/cancel`, {})));
  const resume = button("", "Resume", attempt(trouble, () => api(`${path}/resume`, {}).then(onSent)));
  const onsubmit = attempt(trouble, async () => {
    const text = box.value;
    await api(`${path}/messages`, { text });
    if (box.value === text) box.value = "";
    onSent();
  });
  const form = h("form.message", { onsubmit, hidden: true }, box, resume, stop, send);
  const elsewhere = h("p.muted", { hidden: true }, "This session is open in another process. It is followed here as it goes.");
  let questionId;

  return {
    element: h("footer.composer", connection, trouble, asking, elsewhere, form),
    showProblem: (text) => put(connection, text && problem(text)),
    update({ summary, holder, question, undone }) {
      const isBusy = ["running", "waiting"].includes(summary.status);
      form.hidden = summary.kind !== "agent" || holder === "other";
      elsewhere.hidden = holder !== "other";
      send.hidden = isBusy;
      stop.hidden = !isBusy;
      resume.hidden = undone || !UNFINISHED.includes(summary.status);
      if (question?.id === questionId) return;
      questionId = question?.id;
      const hadFocus = asking.contains(document.activeElement);
      put(asking, question && questionView(question, (answer) => api(`${path}/questions/${question.id}`, { answer })));
      if (hadFocus) box.focus();
    },
  };
}
