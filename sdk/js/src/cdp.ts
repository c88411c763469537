// Reaches Statelock's CDP methods through whichever framework a page belongs to. The types name only
// the members that are used, so the package depends on no framework.

import { explained, StatelockClientError } from "./errors.js";

export interface CdpSession {
  send(method: string, params?: object): Promise<unknown>;
}

export interface PlaywrightPage {
  url(): string;
  context(): {
    newCDPSession(page: never): Promise<unknown>;
    browser(): { newBrowserCDPSession(): Promise<unknown> } | null;
  };
}

export interface PuppeteerPage {
  url(): string;
  createCDPSession(): Promise<unknown>;
  browser(): { target(): { createCDPSession(): Promise<unknown> } };
}

interface StagehandPage {
  url(): string;
  sendCDP(method: string, params?: object): Promise<unknown>;
}

/** A page of Playwright, Puppeteer or Stagehand, or any CDP session that is attached to one. */
export type AnyPage =
  PlaywrightPage | PuppeteerPage | StagehandPage | { send(method: never, params: never): unknown };

export type Send = <T>(method: string, params?: object) => Promise<T>;

const sessions = new WeakMap<object, Promise<unknown>>();

/** Keeps one CDP session for each owner. */
function sender(owner: object, open: () => Promise<unknown>): Send {
  return async <T>(method: string, params: object = {}) => {
    try {
      if (!sessions.has(owner)) sessions.set(owner, open());
      return (await ((await sessions.get(owner)) as CdpSession).send(method, params)) as T;
    } catch (error) {
      throw explained(error);
    }
  };
}

export function toPage(page: AnyPage): Send {
  return sender(page, async () => {
    if ("sendCDP" in page) return { send: page.sendCDP.bind(page) };
    if ("createCDPSession" in page) return page.createCDPSession();
    if ("context" in page) return page.context().newCDPSession(page as never);
    if ("send" in page) return page;
    throw new StatelockClientError("expected a page of Playwright, Puppeteer or Stagehand, or a CDP session");
  });
}

/** Talks to the page's browser where the framework allows, since the page itself may close. */
export function toBrowser(page: AnyPage): Send {
  if ("createCDPSession" in page)
    return sender(page.browser(), () => page.browser().target().createCDPSession());
  const browser = "context" in page && page.context().browser();
  return browser ? sender(browser, () => browser.newBrowserCDPSession()) : toPage(page);
}

export interface SessionIdentity {
  sessionId: string;
  agentId: string;
}

/** Returns a page's session and agent, or null if Statelock does not govern its browser. */
export async function statelockSession(page: AnyPage): Promise<SessionIdentity | null> {
  try {
    const found = await toBrowser(page)<{ session_id: string; agent_id: string }>("Statelock.session");
    return { sessionId: found.session_id, agentId: found.agent_id };
  } catch (error) {
    if (/'Statelock.session' wasn't found|only available in Chromium/.test(String(error))) return null;
    throw error;
  }
}
