import { StatelockClientError } from "./errors.js";
import { Server, type ServerOptions } from "./http.js";

/** Returns the names of the agent's saved sessions. */
export async function listSavedSessions(options: ServerOptions = {}): Promise<string[]> {
  return (await call<{ saved_sessions: string[] }>("GET", "", options)).saved_sessions;
}

/** Deletes a saved session, and says whether there was one of that name. */
export async function deleteSavedSession(name: string, options: ServerOptions = {}): Promise<boolean> {
  // fetch would take these for folders, however they are escaped.
  if (/^\.{0,2}$/.test(name)) throw new StatelockClientError(`"${name}" cannot be a name in a URL`);
  return (await call<{ deleted: boolean }>("DELETE", `/${encodeURIComponent(name)}`, options)).deleted;
}

function call<T>(method: string, path: string, options: ServerOptions): Promise<T> {
  const query = options.agentId ? `?${new URLSearchParams({ agent_id: options.agentId })}` : "";
  return new Server(options).call(method, `/saved-sessions${path}${query}`);
}
