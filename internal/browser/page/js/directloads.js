// Runs in a service worker before its own script, and keeps from it page loads and the requests that fields are read from.
//
// Beside a load that goes to a worker, Chromium may send a copy that it does not pause: a
// navigation preload, which any script of the origin can turn on, or a race with the network.
// The browser keeps a worker's routes where no script can change them, and the first one wins.
// The worker's script may be the agent's, and may replace any built-in before the event comes.
(/** @type {object[]} */ addresses) => {
  const scope = /** @type {any} */ (globalThis);
  const addRoutes = Function.prototype.call.bind(scope.InstallEvent.prototype.addRoutes);
  const waitUntil = Function.prototype.call.bind(scope.ExtendableEvent.prototype.waitUntil);
  const conditions = [
    { requestMode: "navigate", requestMethod: "GET" },
    ...addresses.map((address) => ({ urlPattern: new scope.URLPattern(address) })),
  ];
  for (const condition of conditions) {
    const route = { __proto__: null, condition: { __proto__: null, ...condition }, source: "network" };
    addEventListener("install", (event) => waitUntil(event, addRoutes(event, route)), true);
  }
};
