// Runs in a service worker before its own script, and keeps page loads from it.
//
// Beside a load that goes to a worker, Chromium may send a copy that it does not pause: a
// navigation preload, which any script of the origin can turn on, or a race with the network.
// The browser keeps a worker's routes where no script can change them, and the first one wins.
// The worker's script may be the agent's, and may replace any built-in before the event comes.
(() => {
  const scope = /** @type {any} */ (globalThis);
  const addRoutes = Function.prototype.call.bind(scope.InstallEvent.prototype.addRoutes);
  const waitUntil = Function.prototype.call.bind(scope.ExtendableEvent.prototype.waitUntil);
  const condition = { __proto__: null, requestMode: "navigate", requestMethod: "GET" };
  const route = { __proto__: null, condition, source: "network" };
  addEventListener("install", (event) => waitUntil(event, addRoutes(event, route)), true);
})();
