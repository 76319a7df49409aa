// The Context and Skills tabs.
import { contextPart } from "../viewer/conversation.js";
import { empty, h, inBatches } from "../viewer/dom.js";
import { bytes, count } from "../viewer/format.js";

export function contextView({ parts, left_out: leftOut }) {
  if (!parts.length) return empty("No context", "This session has no conversation with a model.");
  const size = parts.reduce((sum, part) => sum + part.bytes, 0);
  return h(".stack",
    h("", h("p.muted", `The next request holds ${bytes(size)} in ${count(parts.length, "part")}.`),
      h(".parts", inBatches(parts, 300, contextPart))),
    leftOut.map(({ source, reason }) => h(".notice", `Left out: ${source}: ${reason}`)),
  );
}

export function skillsView({ skills, skipped }) {
  const skill = (each) => h(".skill",
    h(".facts", h("b", each.name), h("span.badge", each.origin),
      !each.model_invocable && h("span", "not for the model"), h("span.path", { title: each.path }, each.path)),
    h("p", each.description),
    each.warnings.map((warning) => h("p.muted", warning)));
  return h(".stack",
    skills.length ? h(".card", inBatches(skills, 200, skill)) : empty("No skills", "Add one as .ptc/skills/NAME/SKILL.md."),
    skipped.length > 0 && inBatches(skipped, 50, ({ status, path, reason }) => h(".notice.skipped", `${status} ${path}: ${reason}`)),
  );
}
