// The form that starts a session.
import { button, h, put } from "../viewer/dom.js";
import { api } from "./api.js";
import { attempt, messageBox } from "./forms.js";
import { contextView } from "./inspection.js";

const MODES = ["read-only", "workspace-write", "full-access"];

export function startView() {
  const prompt = messageBox({ placeholder: "Describe the task", rows: 4, required: true });
  const workspace = h("input", { name: "workspace", spellcheck: "false" });
  const preset = h("select", { name: "preset" });
  const model = h("input", { name: "model", spellcheck: "false" });
  const mode = h("select", { name: "mode" }, h("option", { value: "" }, "from the settings"), MODES.map((name) => h("option", name)));
  const [ask, plan] = [h("input", { type: "checkbox" }), h("input", { type: "checkbox" })];
  const [trouble, preview] = [h(""), h("")];

  // What is not chosen is left out, so that the chosen preset's own settings hold.
  const wish = () => ({
    prompt: prompt.value,
    workspace: workspace.value,
    preset: preset.value,
    model: model.value,
    mode: mode.value || null,
    plan: plan.checked || null,
    ask: ask.checked,
  });

  const loadDefaults = attempt(trouble, async () => {
    const defaults = await api(`defaults?${new URLSearchParams({ workspace: workspace.value })}`);
    const chosen = "isChosen" in preset.dataset && defaults.presets.includes(preset.value) ? preset.value : defaults.preset;
    put(preset, defaults.presets.map((name) => h("option", { selected: name === chosen }, name)));
    if (document.activeElement !== workspace) workspace.value ||= defaults.workspace;
    model.placeholder = defaults.model ?? "the model's name";
  });
  const onsubmit = attempt(trouble, async () => {
    location.hash = `#/${(await api("sessions", wish())).id}`;
  });
  const showContext = attempt(trouble, async () => {
    put(preview, contextView(await api("context", { ...wish(), prompt: prompt.value.trim() || "(your task)" })));
  });
  workspace.addEventListener("change", loadDefaults);
  preset.addEventListener("change", () => (preset.dataset.isChosen = ""));
  loadDefaults();

  const field = (label, control, spec = "") => h(`label.field${spec}`, h("span", label), control);
  return h(".start", h("form.stack", { onsubmit },
    h("h1", "New session"),
    prompt,
    h(".fields", field("Workspace", workspace, ".wide"), field("Preset", preset), field("Model", model), field("Permissions", mode)),
    h(".start-line",
      h("label.check", ask, "Ask before changes and commands"),
      h("label.check", plan, "Plan first"),
      h(".actions.end", button("", "Preview context", showContext), h("button.primary", "Start"))),
    trouble, preview,
  ));
}
