// The recordings, each as a timeline on which checks are written.

import { badge, fill, h, refill, untrusted } from "../shell/dom.js";
import { toast } from "../shell/shell.js";
import { fileButton, guarded, mayLose, panel } from "./parts.js";
import { describe, isAction, isHarFile, readRecording, summarize } from "./recording.js";
import { hasUnfinished, isHar } from "./work.js";

/** @typedef {import("./work.js").Run} Run */

const FORMS = [
  'the page shows "Payment recorded"',
  'the page does not show "On hold"',
  'never click "Delete"',
  "the deposit equals the invoice amount",
  "step 2 equals step 4",
  "#total is at most 10,000",
  "`td.amount` add up to #total",
  '#payee is one of "Acme" or "Globex"',
];

/** A button that goes once it is pressed has its step's key, and so leaves the focus there. @param {number} step */
const keyOf = (step) => ({ "data-key": `step ${step}` });

/** @param {import("./work.js").Work} work @param {import("../shell/api.js").Api} api */
export function runsPanel(work, api) {
  const body = h("div", { class: "stack" });
  /** @type {Run | undefined} */
  let shown;
  let open = 0;
  let allSteps = false;
  const seen = h("div");
  const reading = h("p", { class: "muted", hidden: true });

  const update = () => {
    work.changed("runs");
    draw();
  };

  /** @param {File[]} files */
  async function add(files) {
    for (const file of files) {
      try {
        shown = (await isHarFile(file))
          ? work.addHar(file.name, await learn(file))
          : work.add(await readRecording(file));
        open = 0;
      } catch (error) {
        toast(/** @type {Error} */ (error).message, "bad");
      }
    }
    update();
  }

  /** @param {File} file */
  async function learn(file) {
    fill(reading, "Reading ", untrusted(file.name), "…");
    reading.hidden = false;
    try {
      return await (await api.fetch("studio/api/learn", { method: "POST", body: file })).json();
    } catch (error) {
      throw new Error(`${file.name}: ${/** @type {Error} */ (error).message}`);
    } finally {
      reading.hidden = true;
    }
  }

  function draw() {
    if (!shown || !work.runs.includes(shown)) shown = work.runs[0];
    if (shown) return refill(body, h("div", { class: "runs" }, work.runs.map(tab)), ...details(shown));
    fill(
      body,
      h(
        "div",
        { class: "empty stack" },
        h(
          "p",
          {},
          "Do the task once by hand in Chrome DevTools' Recorder, and export it as JSON. Or export a HAR from the Network panel. Then record each wrong run that the policy must block.",
        ),
        h(
          "p",
          { class: "small" },
          "Recorder files are read in this page, and a HAR by the Statelock process on this machine. What you typed is masked.",
        ),
      ),
    );
  }

  /** @param {Run} run @param {number} i */
  function tab(run, i) {
    const onclick = () => {
      shown = run;
      open = 0;
      draw();
    };
    const role = run.blocked ? badge("block", "bad") : badge("allow", "ok");
    return h(
      "button",
      { "aria-current": String(run === shown), onclick },
      h("span", { class: "clip" }, `${i + 1}. `, untrusted(run.title)),
      role,
    );
  }

  /** @param {Run} run */
  function details(run) {
    const role = (/** @type {boolean} */ blocked, /** @type {string} */ label) => {
      const onclick = () => {
        run.blocked = blocked;
        update();
      };
      return h("button", { "aria-current": String(run.blocked === blocked), onclick }, label);
    };
    const remove = guarded(async () => {
      const authored = run.checks.length > 0 || hasUnfinished(run) || run.blockStep > 0 || run.reason.trim();
      if (
        authored &&
        !(await mayLose("Remove this run?", "Remove", "Its checks, and why it must be blocked,"))
      )
        return;
      work.runs = work.runs.filter((other) => other !== run);
      update();
    });
    const reason = h("input", {
      "data-key": "reason",
      value: run.reason,
      maxlength: 2000,
      placeholder: "The deposit is short",
    });
    reason.oninput = () => {
      run.reason = reason.value;
    };
    const steps = run.recording ? summarize(run.recording, work.typed) : [];
    fill(seen, writes(run));
    const toggle = () => {
      allSteps = !allSteps;
      draw();
    };
    return [
      h(
        "div",
        { class: "row" },
        h("div", { class: "tabs" }, role(false, "Must be allowed"), role(true, "Must be blocked")),
        h("span", { class: "grow" }),
        !isHar(run) &&
          h(
            "button",
            { class: "quiet", "data-key": "steps", onclick: toggle },
            allSteps ? "Actions only" : "All steps",
          ),
        h("button", { class: "quiet", onclick: remove }, "Remove run"),
      ),
      run.blocked && h("label", {}, "Why must it be blocked?", reason),
      run.blocked &&
        !run.blockStep &&
        !isHar(run) &&
        h("p", { class: "notice warn" }, "Open the step at which it must be blocked, and mark it."),
      !run.recording &&
        h(
          "p",
          { class: "notice warn" },
          "A saved session holds no recordings. Add this one again",
          (run.twin?.[1] ?? 1) > 1 ? ", and the others with its title." : ".",
        ),
      h(
        "ol",
        { class: "timeline" },
        steps.map((step, i) => row(run, step, i + 1)),
      ),
      seen,
    ];
  }

  /** @param {Run} run */
  function writes(run) {
    /** @type {{ methods?: string[], url: string, drop?: boolean }[]} */
    const operations = run.learned.flatMap((/** @type {any} */ learned) => learned.operations ?? []);
    const lines = new Set(operations.filter((op) => !op?.drop).map((op) => `${op?.methods?.[0]} ${op?.url}`));
    return (
      run.learned.length > 0 &&
      h(
        "details",
        { class: "small", open: isHar(run) },
        h("summary", {}, lines.size ? "Its writes" : "It sent no write"),
        h(
          "ul",
          {},
          [...lines].map((line) => h("li", { class: "clip" }, untrusted(line))),
        ),
      )
    );
  }

  /** @param {Run} run @param {import("./recording.js").Summary} step @param {number} number */
  function row(run, step, number) {
    const checks = run.checks.filter((check) => check.step === number);
    const blocks = run.blocked && run.blockStep === number;
    if (!allSteps && !isAction(step) && !checks.length && !blocks) return null;
    const onclick = () => {
      open = open === number ? 0 : number;
      draw();
      body.querySelector("form")?.querySelector("input")?.focus();
    };
    /** @param {import("./work.js").Check} check */
    const listed = (check) => {
      const remove = () => {
        run.checks.splice(run.checks.indexOf(check), 1);
        update();
      };
      const button = h(
        "button",
        {
          class: "quiet",
          ...keyOf(number),
          "aria-label": `Remove the check: ${check.text}`,
          onclick: remove,
        },
        "×",
      );
      return h(
        "div",
        { class: "check" },
        badge(check.phase, "info"),
        h("span", { class: "grow" }, check.text),
        button,
      );
    };
    return h(
      "li",
      { class: blocks && "blocks" },
      h(
        "button",
        { class: "step", ...keyOf(number), "aria-expanded": String(open === number), onclick },
        h("span", { class: "number" }, number),
        h("span", { class: "grow clip" }, untrusted(describe(step))),
        blocks && badge("block here", "bad"),
      ),
      checks.map(listed),
      open === number && editor(run, step, number),
    );
  }

  /** @param {Run} run @param {import("./recording.js").Summary} step @param {number} number */
  function editor(run, step, number) {
    /** @type {import("./work.js").Check} */
    const check = run.unfinished.get(number) ?? {
      step: number,
      phase: step.type === "navigate" ? "after" : "before",
      text: "",
    };
    const phase = h(
      "select",
      { "aria-label": "When" },
      h("option", { value: "before" }, "Before"),
      h("option", { value: "after", selected: check.phase === "after" }, "After"),
    );
    const text = h("input", {
      class: "grow",
      "aria-label": "What must be true",
      placeholder: "What must be true?",
      maxlength: 2000,
      required: true,
      value: check.text,
    });
    const oninput = () => {
      check.phase = phase.value === "after" ? "after" : "before";
      check.text = text.value;
      run.unfinished.set(number, check);
    };
    const onsubmit = guarded(() => {
      run.unfinished.delete(number);
      run.checks.push({ ...check, text: check.text.trim() });
      update();
      body.querySelector("form")?.querySelector("input")?.focus();
    });
    const mark = () => {
      run.blockStep = number;
      update();
    };
    return h(
      "div",
      { class: "stack editor" },
      step.page_url && h("p", { class: "muted small clip" }, "On ", untrusted(step.page_url)),
      h("form", { class: "row", oninput, onsubmit }, phase, text, h("button", {}, "Add check")),
      h(
        "details",
        { class: "small" },
        h("summary", {}, "Forms that need no model"),
        h(
          "ul",
          {},
          FORMS.map((form) => h("li", {}, h("code", {}, form))),
        ),
      ),
      run.blocked &&
        run.blockStep !== number &&
        h("div", {}, h("button", { class: "danger", ...keyOf(number), onclick: mark }, "Block at this step")),
    );
  }

  work.addEventListener("loaded", update);
  // Only this part is drawn again, since the author may be typing while a replay runs.
  work.addEventListener("basis", () => shown && fill(seen, writes(shown)));
  draw();
  return panel("Runs", [fileButton("Add recordings", true, add, "primary")], reading, body);
}
