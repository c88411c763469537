// Turns the options of a request into its bytes.

import type { ReadStream } from "node:fs";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { StatelockRequestError } from "./errors.js";
import type { FilePayload } from "./uploads.js";

type Plain = string | number | boolean;
export type Fields = Record<string, Plain> | URLSearchParams;

export interface BodyOptions {
  /** Text or bytes as they are; anything else as JSON. */
  data?: unknown;
  form?: Fields | FormData;
  multipart?: Record<string, Plain | FilePayload | ReadStream> | FormData;
}

export async function encodeBody({
  data,
  form,
  multipart,
}: BodyOptions): Promise<{ bytes: Buffer; type: string } | null> {
  const given = [data, form, multipart].filter((part) => part !== undefined).length;
  if (given > 1) throw new StatelockRequestError("give only one of data, form and multipart");
  if (form) return { bytes: Buffer.from(urlEncode(form)), type: "application/x-www-form-urlencoded" };
  if (multipart) {
    const encoded = new Response(multipart instanceof FormData ? multipart : await toFormData(multipart));
    return {
      bytes: Buffer.from(await encoded.arrayBuffer()),
      type: encoded.headers.get("Content-Type") ?? "",
    };
  }
  if (data === undefined) return null;
  if (typeof data === "string" || data instanceof Uint8Array) {
    return { bytes: Buffer.from(data), type: "application/octet-stream" };
  }
  return { bytes: Buffer.from(JSON.stringify(data)), type: "application/json" };
}

export function urlEncode(fields: Fields | FormData): string {
  const pairs =
    fields instanceof URLSearchParams || fields instanceof FormData ? [...fields] : Object.entries(fields);
  const given = pairs.filter(([, value]) => value !== undefined);
  return new URLSearchParams(
    given.map(([name, value]): [string, string] => [name, String(value)]),
  ).toString();
}

async function toFormData(fields: Record<string, Plain | FilePayload | ReadStream>): Promise<FormData> {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (typeof value !== "object") form.append(name, String(value));
    else if ("buffer" in value)
      form.append(name, new Blob([Buffer.from(value.buffer)], { type: value.mimeType }), value.name);
    else form.append(name, new Blob([await buffer(value)]), basename(String(value.path)));
  }
  return form;
}
