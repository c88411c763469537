// What the author has made so far, and saving it to go on later.

import { summarize } from "./recording.js";
import { Typed } from "./typed.js";

/** @typedef {import("./recording.js").Recording} Recording */
/** @typedef {{ step: number, phase: "before" | "after", text: string }} Check */
/**
 * @typedef {object} Run
 * @property {string} title
 * @property {string[]} types of its steps, by which a saved run knows its recording again; none for a HAR file
 * @property {[place: number, of: number]} [twin] tells a saved run's recording from others with that title and those types
 * @property {Recording | null} recording null until a saved run has it again
 * @property {object[]} learned what the server made of its requests, which holds nothing that was typed
 * @property {boolean} blocked
 * @property {number} blockStep counts from 1; 0 until it is chosen
 * @property {string} reason
 * @property {Check[]} checks
 * @property {Map<number, Check>} unfinished the checks that are being written, by step; they are not saved
 */
/**
 * @typedef {object} Exchange
 * @property {string} message
 * @property {string} reply
 * @property {string} [yaml] the draft in the reply
 * @property {string} basis what that was written from
 */

const FORMATS = ["statelock-studio-2", "statelock-studio-1"];
export const MAX_RUNS = 10;

/** @param {Run} run */
export const isHar = (run) => run.types.length === 0;

/** @param {Run} run */
export const hasUnfinished = (run) => [...run.unfinished.values()].some((check) => check.text.trim());

/** @param {Recording} recording */
const typesOf = (recording) => recording.steps.map((step) => step.type);

/**
 * Returns those that could be a run's, in an order that depends only on what they hold.
 * A saved session has the place in it, since a hash could be searched for what was typed.
 * @param {Run} run
 * @param {Recording[]} recordings
 */
function twinsOf(run, recordings) {
  const alike = recordings.filter((r) => r.title === run.title && typesOf(r).join() === run.types.join());
  const text = (/** @type {Recording} */ r) => JSON.stringify(r.steps);
  return run.twin ? alike.sort((a, b) => Number(text(a) > text(b)) - Number(text(a) < text(b))) : alike;
}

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
  /** Recordings that wait for their twins. @type {Recording[]} */
  #unplaced = [];
  /** The basis that the draft was written from. */
  #drafted = "";
  #saved = this.#contents();

  /** @param {"runs" | "basis" | "draft" | "checked" | "loaded"} what */
  changed(what) {
    this.dispatchEvent(new Event(what));
  }

  /** @param {string} yaml @param {string} [basis] what it was written from, if it is a new draft */
  setDraft(yaml, basis) {
    this.#drafted = basis ?? (this.draft.trim() ? this.#drafted : this.basis());
    this.draft = yaml;
    this.sound = false;
    this.changed("draft");
  }

  /** Changes whenever a draft would. */
  basis() {
    const runs = this.runs.map((run) => [run.title, run.checks, run.blocked ? run.blockStep : run.learned]);
    return JSON.stringify([this.scope.trim(), runs]);
  }

  get isStale() {
    return Boolean(this.draft.trim()) && this.#drafted !== this.basis();
  }

  keepDraft() {
    this.#drafted = this.basis();
    this.changed("basis");
  }

  get isUnsaved() {
    return this.#contents() !== this.#saved || this.runs.some(hasUnfinished);
  }

  /** Gives a recording to the saved run that waits for it, or else to a new one. @param {Recording} recording */
  add(recording) {
    const waiting = this.runs.filter((run) => !run.recording);
    if (!waiting.length) return this.#addRun(recording, []);
    const own = waiting.filter((run) => twinsOf(run, [recording]).length);
    if (!own.length) throw new Error(`“${recording.title}” is not one of the saved session's recordings.`);
    if (
      this.#unplaced.some((other) => JSON.stringify(other) === JSON.stringify(recording)) &&
      !this.#twinsAreOne(own)
    )
      throw new Error(`That “${recording.title}” is here already. Add the other with this title.`);
    this.#unplaced.push(recording);
    this.#place();
    return own.find((run) => run.recording === recording) ?? own[0];
  }

  /** Whether some saved runs were made of one file. @param {Run[]} runs */
  #twinsAreOne(runs) {
    return new Set(runs.map((run) => run.twin?.[0])).size < runs.length;
  }

  #place() {
    for (const run of this.runs.filter((run) => !run.recording)) {
      const twins = twinsOf(run, this.#unplaced);
      const [place, of] = run.twin ?? [0, 1];
      if (twins.length < of) continue;
      run.recording = twins[place];
      if (!run.twin) this.#unplaced.splice(this.#unplaced.indexOf(run.recording), 1);
    }
    const wanted = (/** @type {Recording} */ r) =>
      this.runs.some((run) => !run.recording && twinsOf(run, [r]).length);
    this.#unplaced = this.#unplaced.filter(wanted);
  }

  /** @param {string} title @param {object} learned */
  addHar(title, learned) {
    return this.#addRun({ title, steps: [] }, [learned]);
  }

  /** @param {Recording} recording @param {object[]} learned */
  #addRun(recording, learned) {
    if (this.runs.length >= MAX_RUNS) throw new Error(`A draft takes at most ${MAX_RUNS} recordings.`);
    const { title } = recording;
    /** @type {Run} */
    const run = {
      title,
      types: typesOf(recording),
      recording,
      learned,
      blocked: false,
      blockStep: 0,
      reason: "",
      checks: [],
      unfinished: new Map(),
    };
    this.runs.push(run);
    return run;
  }

  get #recordings() {
    return this.runs.flatMap((run) => run.recording ?? []);
  }

  get typed() {
    return new Typed(this.#recordings);
  }

  /** Throws if a run is not ready to be used. */
  ready() {
    return this.runs.map((run, i) => {
      if (!run.recording) throw new Error(`Add the recording “${run.title}” again.`);
      if (run.blocked && !run.blockStep && !isHar(run))
        throw new Error(`Choose the step at which run ${i + 1} must be blocked.`);
      if (run.blocked && !run.reason.trim()) throw new Error(`Say why run ${i + 1} must be blocked.`);
      return { ...run, recording: run.recording, blockStep: run.blocked ? run.blockStep : 0 };
    });
  }

  /** All that the server is told of the runs. It has no titles and nothing that was typed. */
  brief() {
    const { typed } = this;
    return {
      agent_id: this.agentId.trim(),
      scope: this.scope.trim(),
      runs: this.ready().map((run) => ({
        block_step: run.blockStep,
        wrong: run.blocked,
        reason: run.blocked ? run.reason : "",
        steps: summarize(run.recording, typed),
        learned: run.learned,
      })),
      checks: this.runs.flatMap((run, i) => run.checks.map((check) => ({ run: i + 1, ...check }))),
    };
  }

  #contents() {
    const { agentId, scope, draft, conversation } = this;
    const runs = this.runs.map(({ recording: _, twin: __, unfinished: ___, ...run }) => run);
    return JSON.stringify({ agentId, scope, draft, runs, conversation });
  }

  /** The recordings themselves are left out. */
  save() {
    this.#saved = this.#contents();
    const saved = { format: FORMATS[0], ...JSON.parse(this.#saved), stale: this.isStale };
    saved.conversation = this.conversation.map(({ basis, ...said }) => ({
      ...said,
      stale: basis !== this.basis(),
    }));
    for (const [i, run] of this.runs.entries()) {
      const twins = twinsOf({ ...run, twin: [0, 1] }, this.#recordings).map((r) => JSON.stringify(r));
      saved.runs[i].twin = run.recording
        ? [twins.indexOf(JSON.stringify(run.recording)), twins.length]
        : run.twin;
    }
    return JSON.stringify(saved, null, 2);
  }

  /** @param {any} saved must have passed checkSession */
  load(saved) {
    this.#unplaced = this.#recordings;
    this.agentId = saved.agentId;
    this.scope = saved.scope;
    this.runs = saved.runs.map((/** @type {Run} */ run) => ({
      ...run,
      learned: run.learned ?? [],
      unfinished: new Map(),
      recording: isHar(run) ? { title: run.title, steps: [] } : null,
    }));
    this.#place();
    // A reply is older than the runs unless the file says that it is not.
    this.conversation = saved.conversation.map(
      (/** @type {Exchange & { stale?: boolean }} */ { stale = true, ...said }) => ({
        ...said,
        basis: stale ? "" : this.basis(),
      }),
    );
    this.setDraft(saved.draft, saved.stale ? "" : this.basis());
    this.#saved = this.#contents();
    this.changed("loaded");
  }
}

/** Throws unless all of a saved session can be read. @param {any} saved @param {string} name */
export function checkSession(saved, name) {
  const texts = (/** @type {unknown[]} */ ...all) => all.every((text) => typeof text === "string");
  const each = (/** @type {any} */ list, /** @type {(item: any) => unknown} */ test) =>
    Array.isArray(list) && list.every((item) => item && test(item));
  const isRun = (/** @type {any} */ run) => {
    const isStep = (/** @type {any} */ n) => Number.isInteger(n) && n >= 1 && n <= run.types.length;
    const [place, of] = Array.isArray(run.twin) ? run.twin : [run.twin ? -1 : 0, 1];
    return (
      each(run.types, (type) => texts(type)) &&
      each(run.learned ?? [], (learned) => typeof learned === "object") &&
      (run.types.length > 0 || run.learned?.length === 1) &&
      [place, of - place - 1].every((n) => Number.isInteger(n) && n >= 0) &&
      texts(run.title, run.reason) &&
      (run.blockStep === 0 || isStep(run.blockStep)) &&
      each(
        run.checks,
        (check) => isStep(check.step) && texts(check.text) && /^(before|after)$/.test(check.phase),
      )
    );
  };
  const whole =
    FORMATS.includes(saved?.format) &&
    texts(saved.agentId, saved.scope, saved.draft) &&
    each(saved.runs, isRun) &&
    saved.runs.length <= MAX_RUNS &&
    each(saved.conversation, (exchange) => texts(exchange.message, exchange.reply, exchange.yaml ?? ""));
  if (!whole) throw new Error(`${name} is not a session that Policy Studio saved.`);
}
