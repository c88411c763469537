// Plays each run through a governed session, and shows whether the draft did what it should.

import { badge, fill, h, untrusted } from "../shell/dom.js";
import { toast } from "../shell/shell.js";
import { confirmed, download, guarded, panel } from "./parts.js";
import { selectorsOf } from "./recording.js";

/**
 * @typedef {object} Result
 * @property {"allow" | "block" | "review" | ""} verdict empty if the run could not be played
 * @property {boolean} expected
 * @property {number} step
 * @property {string} rule
 * @property {string} reason
 * @property {string[]} unlisted_origins
 * @property {string} case
 */

/** @param {import("./work.js").Work} work @param {import("../shell/api.js").Api} api */
export function replayPanel(work, api) {
  const list = h("ul", { class: "results", "aria-live": "polite" });
  const hint = h(
    "p",
    { class: "muted" },
    "Play every run in a governed browser, to see whether the draft allows and blocks what it should.",
  );
  /** @type {string[]} */
  let cases = [];
  /** Counts the changes that make results out of date. */
  let version = 0;

  const replay = guarded(async () => {
    const runs = work.ready();
    if (!runs.length) throw new Error("Add a recording first.");
    const warning = [
      h(
        "p",
        {},
        "Each run is played for real on the recorded sites, and a wrong step that the draft does not block will happen. Use a test site.",
      ),
      h(
        "p",
        {},
        "The steps, with what you typed, go to the Statelock process on this machine. They are not kept, and no model sees them.",
      ),
    ];
    if (!(await confirmed("Replay the runs?", "Replay", warning))) return;
    forget();
    const started = version;
    const played = [];
    hint.hidden = true;
    for (const [i, run] of runs.entries()) {
      const title = h("b", {}, `${i + 1}. `, untrusted(run.title));
      const row = h("li", {}, h("div", { class: "row" }, badge("playing…", "info"), title));
      list.append(row);
      const steps = run.recording.steps.map((step) => ({
        ...step,
        selectors: selectorsOf(step),
        assertedEvents: undefined,
      }));
      const name = run.blocked ? `${run.title}: ${run.reason}` : run.title;
      const trial = {
        yaml: work.draft,
        agent_id: work.agentId.trim(),
        name,
        block_step: run.blockStep,
        steps,
      };
      /** @type {Result} */
      const result = await api
        .post("studio/api/replay", trial)
        .catch((error) => ({ verdict: "", reason: error.message, unlisted_origins: [] }));
      if (version !== started) return;
      fill(row, h("div", { class: "row" }, mark(result), title), ...account(result, run.blockStep));
      if (result.case) played.push(result.case);
    }
    cases = played;
    save.disabled = cases.length === 0;
  });

  const exportCases = () => {
    const text = `# Run these with: statelock policy test\nagent_id: ${JSON.stringify(work.agentId.trim())}\ncases:\n${cases.join("\n")}`;
    download("policy.test.yaml", text);
    if (work.isTyped(text))
      toast("The cases hold something that was typed in a recording. Read them before you share them.");
  };
  const start = h("button", { class: "primary", disabled: true, onclick: replay }, "Replay runs");
  const save = h("button", { disabled: true, onclick: exportCases }, "Download tests");

  function forget() {
    version++;
    cases = [];
    fill(list);
    hint.hidden = false;
    save.disabled = true;
    start.disabled = !work.sound;
  }
  for (const change of ["draft", "checked", "runs"]) work.addEventListener(change, forget);
  return panel("Replay", [save, start], hint, list);
}

/** @param {Result} result */
function mark({ verdict, expected }) {
  if (!verdict) return badge("not played", "warn");
  return expected ? badge("as it should", "ok") : badge("wrong", "bad");
}

/** @param {Result} result @param {number} blockStep */
function account({ verdict, expected, step, rule, reason, unlisted_origins: unlisted }, blockStep) {
  const happened = {
    allow: "Allowed",
    block: `Blocked at step ${step} by ${rule}`,
    review: `Held for a reviewer at step ${step} by ${rule}`,
    "": step ? `Stopped at step ${step}` : "Not started",
  }[verdict];
  const wanted = blockStep ? `it must be blocked at step ${blockStep}` : "it must be allowed";
  return [
    h("p", {}, verdict && !expected ? `${happened}, but ${wanted}.` : `${happened}.`),
    reason ? h("p", { class: "muted small" }, untrusted(reason)) : null,
    unlisted.length > 0 &&
      h(
        "p",
        { class: "notice warn small" },
        "The pages also wanted ",
        untrusted(unlisted.join(", ")),
        ". Add those that they need to allowed_origins.",
      ),
  ];
}
