export { type AnyPage, type SessionIdentity, statelockSession } from "./cdp.js";
export { connectPlaywright, connectPuppeteer, GovernedBrowser } from "./connect.js";
export { type DownloadOptions, expectDownload, StatelockDownload } from "./downloads.js";
export {
  StatelockClientError,
  StatelockDownloadError,
  StatelockPolicyViolationError,
  StatelockRequestError,
  type Violation,
} from "./errors.js";
export { type FetchOptions, StatelockResponse, statelockFetch } from "./fetch.js";
export { askForHelp, type Help } from "./help.js";
export type { ServerOptions } from "./http.js";
export { install } from "./install.js";
export { type Refusal, StatelockRefusedError, statelockRefusals } from "./refusals.js";
export { deleteSavedSession, listSavedSessions } from "./saved-sessions.js";
export { secret } from "./secret.js";
export { createSessionUrl, type SessionOptions, SessionUrl } from "./session.js";
export { getResult, type SessionResult, statelockTask, type Task, type Write } from "./tasks.js";
export { type FilePayload, type Files, setInputFiles, type UploadedFile, uploadFiles } from "./uploads.js";
