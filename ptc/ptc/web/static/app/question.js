// An approval, or a question of the agent's.
import { labelled } from "../viewer/calls.js";
import { button, h } from "../viewer/dom.js";
import { attempt, messageBox } from "./forms.js";

const APPROVALS = { once: "Allow once", session: "Allow for this session", no: "Deny" };

/** Nothing here takes the focus, so a key that was meant for something else never approves a call. */
export function questionView(question, answer) {
  const trouble = h("");
  const isApproval = question.tool !== null;
  const options = question.options.map((option, position) => {
    const choose = attempt(trouble, () => answer(option));
    // The second half of a double click would land on the next question.
    return button(position ? "" : ".primary", isApproval ? APPROVALS[option] : option, (event) => event.detail < 2 && choose());
  });
  const box = messageBox({ placeholder: options.length ? "Or answer in your own words" : "Your answer", rows: 1, required: true });
  return h("section.card.question", { role: "alert" },
    h(".question-body", isApproval
      ? [h("h3", "Allow ", h("code", question.tool), "?"), question.arguments.map(([name, text]) => labelled(name, text))]
      : h(".prose", question.text)),
    h("form", { onsubmit: attempt(trouble, () => answer(box.value)) }, options, !isApproval && [box, h("button", "Answer")]),
    trouble,
  );
}
