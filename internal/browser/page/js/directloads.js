// Runs in a service worker before its own script, and keeps page loads from it.
//
// Beside a load that goes to a worker, Chromium may send a copy that it does not pause: a
// navigation preload, which any script of the origin can turn on, or a race with the network.
// The browser keeps a worker's routes where no script can change them, and the first one wins.
addEventListener("install", (/** @type {any} */ event) => {
  event.waitUntil(
    event.addRoutes({ condition: { requestMode: "navigate", requestMethod: "GET" }, source: "network" }),
  );
});
