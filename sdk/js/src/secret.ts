import { StatelockClientError } from "./errors.js";

/** Returns the placeholder to type where the site is to get the server's secret of that name. */
export function secret(name: string): string {
  if (typeof name !== "string" || !/^[\w.-]+$/.test(name)) {
    throw new StatelockClientError("a secret's name has only letters, digits and _ . -");
  }
  return `{{secret:${name}}}`;
}
