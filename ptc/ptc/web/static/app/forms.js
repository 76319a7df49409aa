import { h, problem, put } from "../viewer/dom.js";

/** Enter submits its form, and Shift+Enter starts a line. */
export function messageBox(attributes) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  return h("textarea", { "aria-label": attributes.placeholder, onkeydown, ...attributes });
}

/** Makes a listener that does `work` one at a time, and shows in `place` why it failed. */
export function attempt(place, work) {
  let isWorking = false;
  return async (event) => {
    event?.preventDefault();
    if (isWorking) return;
    isWorking = true;
    put(place);
    try {
      await work();
    } catch (error) {
      put(place, problem(error));
    } finally {
      isWorking = false;
    }
  };
}
