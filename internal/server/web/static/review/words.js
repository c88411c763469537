// How a review's parts are put to someone who has not read the policy.

import { badge, h } from "../shell/dom.js";

/** @import { Review } from "./types.js" */

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A reason was written for a block, which this is not yet. @param {string} reason */
export const because = (reason) => reason.replace("Blocked action because ", "");

/** @param {string} name as a policy has it, such as remembered.bank_deposit */
export const fieldName = (name) =>
  sentence(name.replace(/^(remembered|request\.\w+)\./, "").replaceAll("_", " "));

/** @param {number} milliseconds */
export function span(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${seconds % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** The time left, which tick keeps current, or how the review ended. @param {Review} review */
export function standing(review) {
  if (review.status === "pending") return h("span", { class: "badge info", "data-until": review.expires_at });
  if (review.status === "denied") return badge("Denied", "bad");
  if (review.status !== "approved") return badge(sentence(review.status));
  if (review.help)
    return review.result?.released === false ? badge("Not handed back", "warn") : badge("Taken over", "ok");
  if (review.result?.request_blocked) return badge("Request blocked", "warn");
  if (review.result?.failed) return badge("Failed afterwards", "warn");
  return review.result?.released === false ? badge("Blocked on recheck", "warn") : badge("Approved", "ok");
}

/** @param {number} now */
export function tick(now) {
  for (const clock of document.querySelectorAll("[data-until]")) {
    const left = Date.parse(clock.getAttribute("data-until") ?? "") - now;
    clock.textContent = `${span(left)} left`;
    clock.className = `badge ${left < 60000 ? "bad" : "info"}`;
  }
}
