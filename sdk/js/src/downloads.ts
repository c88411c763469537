import { createHash, randomUUID } from "node:crypto";
import { createWriteStream, mkdtempSync, rmSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { type AnyPage, type Send, toBrowser, toPage } from "./cdp.js";
import { StatelockDownloadError, StatelockPolicyViolationError } from "./errors.js";

interface Entry {
  guid: string;
  targetId: string | null;
  state: string;
  name: string;
  url: string;
  size: number;
  sha256: string;
  rule: string;
  reason: string;
}

const CHUNK_BYTES = 1 << 20;
const POLL_MS = 50;

let copies: string | undefined;

/** Returns a folder that lasts until the program exits. */
function copiesFolder(): string {
  if (!copies) {
    const folder = mkdtempSync(join(tmpdir(), "statelock-downloads-"));
    process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
    copies = folder;
  }
  return copies;
}

/** A download that has passed Statelock's checks. Its bytes are on the server until the session ends. */
export class StatelockDownload {
  readonly size: number;
  readonly sha256: string;
  readonly #send: Send;
  readonly #entry: Entry;
  #copy: string | undefined;

  /** Use `expectDownload`. */
  constructor(send: Send, entry: Entry) {
    this.#send = send;
    this.#entry = entry;
    this.size = entry.size;
    this.sha256 = entry.sha256;
  }

  suggestedFilename(): string {
    return this.#entry.name;
  }

  url(): string {
    return this.#entry.url;
  }

  async createReadStream(): Promise<Readable> {
    return Readable.from(this.#chunks(), { objectMode: false });
  }

  read(): Promise<Buffer> {
    return buffer(this.#chunks());
  }

  /** Afterwards the path holds either the whole file or what it held before. */
  async saveAs(path: string): Promise<void> {
    await mkdir(dirname(path), { recursive: true });
    const partial = join(dirname(path), `.statelock-${randomUUID()}`);
    try {
      await pipeline(this.#chunks(), createWriteStream(partial));
      await rename(partial, path);
    } finally {
      await rm(partial, { force: true });
    }
  }

  /** Returns the path of a local copy, which is deleted when the program exits. */
  async path(): Promise<string> {
    if (!this.#copy) {
      const path = join(copiesFolder(), randomUUID());
      await this.saveAs(path);
      this.#copy = path;
    }
    return this.#copy;
  }

  async *#chunks(): AsyncGenerator<Buffer> {
    const digest = createHash("sha256");
    for (let offset = 0, eof = false; !eof; ) {
      const params = { guid: this.#entry.guid, offset, length: CHUNK_BYTES };
      const part = await this.#send<{ data: string; eof: boolean }>("Statelock.downloadRead", params);
      const chunk = Buffer.from(part.data, "base64");
      digest.update(chunk);
      offset += chunk.length;
      eof = part.eof;
      yield chunk;
    }
    if (digest.digest("hex") !== this.sha256) {
      throw new StatelockDownloadError(`${this.#entry.name} changed on its way from the server`);
    }
  }
}

export async function listDownloads(send: Send): Promise<Entry[]> {
  return (await send<{ downloads: Entry[] }>("Statelock.downloads")).downloads;
}

export interface DownloadOptions {
  /** Chooses among several downloads. */
  predicate?: (download: StatelockDownload) => boolean | Promise<boolean>;
  /** In milliseconds from the end of the action. The default is 30000, and 0 waits for ever. */
  timeout?: number;
}

/** Runs `action`, and returns the first download that the page then starts, once it has passed Statelock's checks. */
export async function expectDownload(
  page: AnyPage,
  action: () => unknown,
  { predicate, timeout = 30_000 }: DownloadOptions = {},
): Promise<StatelockDownload> {
  const send = toBrowser(page);
  const { targetInfo } = await toPage(page)<{ targetInfo: { targetId: string } }>("Target.getTargetInfo");
  const seen = new Set((await listDownloads(send)).map((entry) => entry.guid));
  await action();
  for (
    const began = performance.now();
    !timeout || performance.now() - began < timeout;
    await sleep(POLL_MS)
  ) {
    for (const entry of await listDownloads(send)) {
      if (seen.has(entry.guid) || (entry.targetId ?? targetInfo.targetId) !== targetInfo.targetId) continue;
      if (entry.state === "blocked") {
        const { rule, reason } = entry;
        throw new StatelockPolicyViolationError({ violation_type: "pre_condition", rule, reason });
      }
      if (entry.state === "canceled") {
        throw new StatelockDownloadError(`the download of ${entry.name} was cancelled or failed`);
      }
      if (entry.state === "completed") {
        seen.add(entry.guid);
        const download = new StatelockDownload(send, entry);
        if (!predicate || (await predicate(download))) return download;
      }
    }
  }
  throw new StatelockDownloadError(`no download finished within ${timeout} ms`);
}
