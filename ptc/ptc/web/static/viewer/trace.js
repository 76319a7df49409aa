// Folds the pages of a session into what the views draw. It only grows, so a view keeps a cursor.

/** Calls that are drawn together: those of one script, or of one reply. `revision` moves with them. */
class Group {
  calls = [];
  revision = 0;

  add(call) {
    call.group = this;
    // The log has calls as they started, or even ended. They are listed as they were made.
    this.calls.splice(this.calls.findLastIndex((each) => each.id < call.id) + 1, 0, call);
    this.revision++;
  }
}

export class Trace {
  calls = new Map();
  requests = [];
  nestedCalls = 0;
  failedCalls = 0;
  seconds = 0;
  contextWindow = null;
  isRunning = false;
  #steps = new Map();
  #scripts = new Map();
  #asides = new Set();
  #busySince = null;

  /** What one agent did, in order. The first agent is null; a subagent has the id of its call. */
  stepsOf(agent) {
    if (!this.#steps.has(agent)) this.#steps.set(agent, []);
    return this.#steps.get(agent);
  }

  hasSteps(agent) {
    return this.#steps.get(agent)?.length > 0;
  }

  add(page) {
    const fresh = [];
    for (const [id, parent, name, start, label] of page.calls) {
      if (this.calls.has(id)) continue; // A resumed call is logged again.
      const call = { id, parent, name, start, label, end: null, failure: "", result: "" };
      this.calls.set(id, call);
      fresh.push(call);
    }
    for (const entry of page.entries) this.#take(entry);
    for (const call of fresh) {
      if (call.isNative) continue;
      this.#script(call.parent).group.add(call);
      this.nestedCalls++;
    }
    for (const [id, end, seconds, failure, result] of page.results) {
      const call = this.calls.get(id);
      if (!call) continue;
      this.failedCalls += Boolean(failure) - Boolean(call.failure);
      Object.assign(call, { start: end - seconds, end, failure, result });
      if (call.group) call.group.revision++;
    }
  }

  #script(id) {
    if (!this.#scripts.has(id)) this.#scripts.set(id, { kind: "script", id, group: new Group() });
    return this.#scripts.get(id);
  }

  #take(entry) {
    const { kind, agent } = entry;
    this.#keepTime(entry);
    if (entry.usage) this.requests.push({ ...entry.usage, agent, isAside: this.#asides.has(agent) });
    if (kind === "aside") this.#asides.add(agent);
    if (this.#asides.has(agent)) return;
    const steps = this.stepsOf(agent);
    if (kind === "start") this.contextWindow = entry.context_window;
    else if (kind === "native") this.#takeNative(this.calls.get(entry.id), steps);
    else if (kind === "run") {
      Object.assign(this.#placed(entry.id, steps), { code: entry.code, start: entry.time, outcome: null });
    } else if (kind === "run_end") this.#script(entry.id).outcome = entry;
    else if (kind === "answer") {
      const call = this.calls.get(entry.id);
      if (call) call.answer = entry;
    } else if (kind === "context") {
      // Tools are offered after the prompt, but are read with the context before it.
      const open = steps.at(entry.source === "tools" && steps.at(-1)?.kind === "prompt" ? -2 : -1);
      if (open?.kind === "contexts") open.parts.push(entry);
      else steps.push({ kind: "contexts", parts: [entry] });
    } else steps.push(entry);
  }

  #takeNative(call, steps) {
    if (call.isNative) return;
    call.isNative = true;
    if (call.name === "run_code") {
      this.#placed(call.id, steps).call = call;
      return;
    }
    if (steps.at(-1)?.kind !== "calls") steps.push({ kind: "calls", group: new Group() });
    steps.at(-1).group.add(call);
  }

  #placed(id, steps) {
    const script = this.#script(id);
    if (!script.isPlaced) steps.push(script);
    script.isPlaced = true;
    return script;
  }

  /** The wait for the user's next message, or for a resume, is not the session's time. */
  #keepTime({ kind, time }) {
    if (this.#busySince !== null && kind !== "resume") this.seconds += Math.max(0, time - this.#busySince);
    this.#busySince = kind === "end" || kind === "start" ? null : time;
  }
}
