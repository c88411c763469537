// What the author has made so far, and saving it to go on later.

import { summarize, typedIn } from "./recording.js";

/** @typedef {{ step: number, phase: "before" | "after", text: string }} Check */
/**
 * @typedef {object} Run
 * @property {string} title
 * @property {string[]} types of its steps, by which a saved run knows its recording again
 * @property {import("./recording.js").Recording | null} recording null until a saved run has it again
 * @property {boolean} blocked
 * @property {number} blockStep counts from 1; 0 until it is chosen
 * @property {string} reason
 * @property {Check[]} checks
 */
/** @typedef {{ message: string, reply: string, yaml?: string }} Exchange */

const FORMAT = "statelock-studio-1";
export const MAX_RUNS = 10;

export class Work extends EventTarget {
  agentId = "";
  scope = "";
  draft = "";
  /** Set when the draft passed its check, and has not changed since. */
  sound = false;
  /** @type {Run[]} */
  runs = [];
  /** @type {Exchange[]} */
  conversation = [];

  /** @param {"runs" | "draft" | "checked" | "loaded"} what */
  changed(what) {
    this.dispatchEvent(new Event(what));
  }

  /** @param {string} yaml */
  setDraft(yaml) {
    this.draft = yaml;
    this.sound = false;
    this.changed("draft");
  }

  /** Gives a recording to the saved run that waits for it, or else to a new one. @param {import("./recording.js").Recording} recording */
  add(recording) {
    const types = recording.steps.map((step) => step.type);
    const waiting = this.runs.filter((run) => !run.recording);
    let run = waiting.find((run) => run.title === recording.title && run.types.join() === types.join());
    if (!run && waiting.length)
      throw new Error(`“${recording.title}” is not one of the saved session's recordings.`);
    if (!run && this.runs.length >= MAX_RUNS)
      throw new Error(`A draft takes at most ${MAX_RUNS} recordings.`);
    if (!run) {
      run = {
        title: recording.title,
        types,
        recording,
        blocked: false,
        blockStep: 0,
        reason: "",
        checks: [],
      };
      this.runs.push(run);
    }
    run.recording = recording;
    return run;
  }

  get isTyped() {
    return typedIn(this.runs.flatMap((run) => run.recording ?? []));
  }

  /** Throws if a run is not ready to be used. */
  ready() {
    return this.runs.map((run, i) => {
      if (!run.recording) throw new Error(`Add the recording “${run.title}” again.`);
      if (run.blocked && !run.blockStep)
        throw new Error(`Choose the step at which run ${i + 1} must be blocked.`);
      if (run.blocked && !run.reason.trim()) throw new Error(`Say why run ${i + 1} must be blocked.`);
      return { ...run, recording: run.recording, blockStep: run.blocked ? run.blockStep : 0 };
    });
  }

  /** All that the server is told of the runs. It has no titles and nothing that was typed. */
  brief() {
    const { isTyped } = this;
    return {
      agent_id: this.agentId.trim(),
      scope: this.scope.trim(),
      runs: this.ready().map((run) => ({
        block_step: run.blockStep,
        reason: run.blocked ? run.reason : "",
        steps: summarize(run.recording, isTyped),
      })),
      checks: this.runs.flatMap((run, i) => run.checks.map((check) => ({ run: i + 1, ...check }))),
    };
  }

  /** The recordings themselves are left out. */
  save() {
    const { agentId, scope, draft, conversation } = this;
    const runs = this.runs.map(({ recording: _, ...run }) => run);
    return JSON.stringify({ format: FORMAT, agentId, scope, draft, runs, conversation }, null, 2);
  }

  /** Changes nothing unless all of it can be read. @param {any} saved */
  load(saved) {
    const texts = (/** @type {unknown[]} */ ...all) => all.every((text) => typeof text === "string");
    const each = (/** @type {any} */ list, /** @type {(item: any) => unknown} */ test) =>
      Array.isArray(list) && list.every((item) => item && test(item));
    const isRun = (/** @type {any} */ run) => {
      const isStep = (/** @type {any} */ n) => Number.isInteger(n) && n >= 1 && n <= run.types.length;
      return (
        each(run.types, (type) => texts(type)) &&
        texts(run.title, run.reason) &&
        (run.blockStep === 0 || isStep(run.blockStep)) &&
        each(
          run.checks,
          (check) => isStep(check.step) && texts(check.text) && /^(before|after)$/.test(check.phase),
        )
      );
    };
    const whole =
      saved?.format === FORMAT &&
      texts(saved.agentId, saved.scope, saved.draft) &&
      each(saved.runs, isRun) &&
      saved.runs.length <= MAX_RUNS &&
      each(saved.conversation, (exchange) => texts(exchange.message, exchange.reply, exchange.yaml ?? ""));
    if (!whole) throw new Error("This file is not a session that Policy Studio saved.");

    const loaded = this.runs.flatMap((run) => run.recording ?? []);
    this.agentId = saved.agentId;
    this.scope = saved.scope;
    this.conversation = saved.conversation;
    this.runs = saved.runs.map((/** @type {Run} */ run) => {
      const i = loaded.findIndex(
        ({ title, steps }) =>
          title === run.title && steps.map((step) => step.type).join() === run.types.join(),
      );
      return { ...run, recording: i < 0 ? null : loaded.splice(i, 1)[0] };
    });
    this.setDraft(saved.draft);
    this.changed("loaded");
  }
}
