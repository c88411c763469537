// A session's task, as reviewers and auditors read it.

/** Each text and number, under its path. @param {unknown} value @returns {[string, string][]} */
export function taskRows(value, path = "") {
  if (value === null || typeof value !== "object") return [[path, String(value)]];
  return Object.entries(value).flatMap(([key, member]) => taskRows(member, path ? `${path}.${key}` : key));
}
