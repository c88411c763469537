import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { type AnyPage, toBrowser, toPage } from "./cdp.js";
import { explained, StatelockClientError } from "./errors.js";
import { original } from "./patching.js";

export interface FilePayload {
  name: string;
  mimeType?: string;
  buffer: Uint8Array | string;
}

/** Paths on the agent's disk, or files in memory. */
export type Files = string | FilePayload | readonly (string | FilePayload)[];

export interface UploadedFile {
  /** Where it is on the server, for DOM.setFileInputFiles. */
  path: string;
  name: string;
  size: number;
  sha256: string;
}

const CHUNK_BYTES = 1 << 20;

/** Sends files to the server, which keeps them until the session ends. No page gets them yet. */
export async function uploadFiles(page: AnyPage, files: Files): Promise<UploadedFile[]> {
  const send = toBrowser(page);
  const sent: UploadedFile[] = [];
  for (const file of [files].flat()) {
    const { name, mimeType, chunks } = await open(file);
    const { uploadId } = await send<{ uploadId: string }>("Statelock.uploadFileBegin", { name, mimeType });
    for await (const chunk of chunks()) {
      await send("Statelock.uploadFileChunk", { uploadId, data: chunk.toString("base64") });
    }
    sent.push(await send("Statelock.uploadFileEnd", { uploadId }));
  }
  return sent;
}

interface Source {
  name: string;
  mimeType?: string;
  chunks(): Iterable<Buffer> | AsyncIterable<Buffer>;
}

async function open(file: string | FilePayload): Promise<Source> {
  if (typeof file === "string") {
    if (!(await stat(file)).isFile()) throw new StatelockClientError(`${file} is not a file`);
    return { name: basename(file), chunks: () => createReadStream(file, { highWaterMark: CHUNK_BYTES }) };
  }
  if (typeof file.buffer !== "string" && !(file.buffer instanceof Uint8Array)) {
    throw new TypeError("a file's buffer must be a Buffer, a Uint8Array or a string");
  }
  const bytes = Buffer.from(file.buffer);
  return {
    name: file.name,
    mimeType: file.mimeType,
    *chunks() {
      for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
    },
  };
}

/** The server reads a buffer of this type as the path of an upload, so Playwright itself can find the input. */
export const REFERENCE_TYPE = "application/x-statelock-upload";

export function references(sent: UploadedFile[]): FilePayload[] {
  return sent.map(({ name, path }) => ({ name, mimeType: REFERENCE_TYPE, buffer: Buffer.from(path) }));
}

interface PlaywrightInput {
  setInputFiles(files: never, options?: object): Promise<void>;
}

interface PuppeteerInput {
  uploadFile(...paths: string[]): Promise<void>;
}

/** A selector, a Playwright locator, or an element handle of Playwright or Puppeteer. */
export type FileInput = string | PlaywrightInput | PuppeteerInput;

/** Uploads files into a file input. `timeout` bounds the wait for the input, in milliseconds. */
export async function setInputFiles(
  page: AnyPage,
  target: FileInput,
  files: Files,
  options: { timeout?: number } = {},
): Promise<UploadedFile[]> {
  const sent = await uploadFiles(page, files);
  const paths = sent.map((file) => file.path);
  try {
    const input = typeof target === "string" ? await find(page, target, options) : target;
    if ("uploadFile" in input) await original(input.uploadFile).apply(input, paths);
    else await input.setInputFiles(references(sent) as never, options);
  } catch (error) {
    throw explained(error);
  }
  return sent;
}

interface Finders {
  locator(selector: string): { first(): PlaywrightInput };
  waitForSelector(selector: string, options: object): Promise<PuppeteerInput>;
}

async function find(
  page: AnyPage,
  selector: string,
  options: object,
): Promise<PlaywrightInput | PuppeteerInput> {
  const finders = page as unknown as Finders;
  if ("createCDPSession" in page) return finders.waitForSelector(selector, options);
  if ("context" in page) return finders.locator(selector).first();
  const send = toPage(page);
  const { result } = await send<{ result: { objectId?: string; subtype?: string } }>("Runtime.evaluate", {
    expression: `document.querySelector(${JSON.stringify(selector)})`,
  });
  if (result.subtype !== "node")
    throw new StatelockClientError(`no element matches the CSS selector ${selector}`);
  return { uploadFile: (...files) => send("DOM.setFileInputFiles", { objectId: result.objectId, files }) };
}
