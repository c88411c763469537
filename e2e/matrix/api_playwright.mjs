// Playwright's public API, method by method. Run by test_api.py.
import { readFileSync } from "node:fs";
import { chromium, selectors } from "playwright-core";
import { ask, each, inFolder, OTHER, runSteps, SITE, WS_URL } from "./api_steps.mjs";

await selectors.register("named", () => ({
  query: (root, name) => root.querySelector(`#${name}`),
  queryAll: (root, name) => [...root.querySelectorAll(`#${name}`)],
}));
selectors.setTestIdAttribute("data-test");
const browser = await chromium.connectOverCDP(WS_URL);
const FILE = { name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("text") };
const STATES =
  "isChecked isDisabled isEditable isEnabled isHidden isVisible innerHTML innerText inputValue textContent";
const FINDERS = {
  getByAltText: ["Logo"],
  getByLabel: ["Name"],
  getByPlaceholder: ["Type"],
  getByRole: ["link"],
  getByTestId: ["go"],
  getByText: ["Next"],
  getByTitle: ["Go"],
  locator: ["#go"],
  frameLocator: ["#far"],
};
/** What pages and frames take with a selector, and locators and handles without. */
const ACTIONS = [
  [
    "#box",
    {
      check: [],
      uncheck: [],
      setChecked: [true],
      ...Object.fromEntries(STATES.split(" ").map((n) => [n, []])),
    },
  ],
  ["#name", { fill: ["a"], focus: [], press: ["b"], type: ["c"], getAttribute: ["id"], inputValue: [] }],
  ["#go", { hover: [], click: [], dblclick: [], tap: [], dispatchEvent: ["click"] }],
  ["#choice", { selectOption: ["b"] }],
  ["#file", { setInputFiles: [FILE] }],
];
const events = (page) => page.evaluate("seen.join()");
const fetched = (page, path, init) =>
  page.evaluate(([p, i]) => fetch(p, i).then((r) => r.text(), String), [path, init]);

async function acted(page, on) {
  const results = [];
  for (const [selector, table] of ACTIONS) results.push(await on(selector, table));
  return [results, await events(page)];
}

const withSelector = (target) => (selector, table) =>
  each(target, Object.fromEntries(Object.entries(table).map(([name, args]) => [name, [selector, ...args]])));

async function inContext(options, step) {
  const context = await browser.newContext(options);
  try {
    return await step(await context.newPage(), context);
  } finally {
    await context.close();
  }
}

const documentMethods = (target) =>
  each(target, {
    $: ["#go"],
    $$: ["input"],
    $eval: ["#go", (go) => go.id],
    $$eval: ["input", (all) => all.length],
    evaluate: ["siteValue"],
    evaluateHandle: ["document"],
    addScriptTag: [{ content: "added = 1" }],
    addStyleTag: [{ content: "p { color: red }" }],
    waitForFunction: ["added"],
    waitForSelector: ["named=go"],
    waitForLoadState: ["load"],
    waitForURL: [/app/],
    waitForTimeout: [1],
    dragAndDrop: ["#drag", "#zone"],
    content: [],
    title: [],
    url: [],
    ...FINDERS,
    setContent: ["<p>Mine<script>mine = 1</script>"],
    goto: [new URL("/next", target.url()).href],
  });

const steps = {
  "page actions": (page) => acted(page, withSelector(page)),
  "frame actions": async (page) => {
    await page.goto(`${SITE}/framed`);
    return acted(page.frames()[1], withSelector(page.frames()[1]));
  },
  "locator actions": (page) => acted(page, (selector, table) => each(page.locator(selector), table)),
  "handle actions": (page) => acted(page, async (selector, table) => each(await page.$(selector), table)),
  "page's document": documentMethods,
  "frame's document": async (page) => {
    await page.goto(`${SITE}/framed`);
    const frame = page.frame({ name: "far" });
    const far = page.frameLocator("#far");
    return [
      await ask(frame, "childFrames frameElement isDetached name page parentFrame"),
      await each(far, { ...FINDERS, first: [], last: [], nth: [0], owner: [] }),
      await far.getByRole("link").count(),
      await documentMethods(frame),
    ];
  },
  locator: async (page) => {
    const name = page.locator("#name");
    await page.locator("#drag").dragTo(page.locator("#zone"));
    await page.locator("#zone").drop({ files: [FILE] });
    const results = await each(name, {
      ...FINDERS,
      pressSequentially: ["ab"],
      evaluate: [(input) => input.value],
      evaluateHandle: [(input) => input],
      evaluateAll: [(all) => all.length],
      waitForFunction: [(input) => input.value],
      and: [name],
      or: [name],
      within: [page.locator("body")],
      filter: [{ visible: true }],
      nth: [0],
      describe: ["the name"],
    });
    const names = `all allInnerTexts allTextContents ariaSnapshot ariaSnapshotJSON boundingBox contentFrame count description
      elementHandle elementHandles first last highlight hideHighlight normalize page screenshot scrollIntoViewIfNeeded selectText
      toString visible waitFor clear blur`;
    return [results, await ask(name, names.split(/\s+/).join(" ")), await events(page)];
  },
  handles: async (page) => {
    const [body, object] = [await page.$("body"), await page.evaluateHandle("({a: 1})")];
    return [
      await each(body, {
        $: ["a"],
        $$: ["a"],
        $eval: ["a", (a) => a.text],
        $$eval: ["a", (all) => all.length],
      }),
      await each(body, { waitForSelector: ["a"], waitForElementState: ["stable"] }),
      await ask(body, "boundingBox contentFrame ownerFrame screenshot scrollIntoViewIfNeeded selectText"),
      await each(object, { evaluate: [(o) => o.a], evaluateHandle: [(o) => o], getProperty: ["a"] }),
      await ask(object, "jsonValue asElement getProperties dispose"),
    ];
  },
  "keyboard, mouse and touch": async (page) => {
    await page.focus("#name");
    await each(page.keyboard, {
      down: ["Shift"],
      up: ["Shift"],
      press: ["a"],
      type: ["b"],
      insertText: ["c"],
    });
    await each(page.mouse, {
      move: [9, 9],
      down: [],
      up: [],
      click: [9, 9],
      dblclick: [9, 9],
      wheel: [0, 9],
    });
    await page.touchscreen.tap(9, 9);
    return [await page.inputValue("#name"), await events(page)];
  },
  "code in place of input": async (page) => {
    await page.evaluate(
      `hiddenBox.click(); document.body.innerHTML += "<div style='position: fixed; inset: 0'>"; go.click()`,
    );
    const [popup] = await Promise.all([page.waitForEvent("popup"), page.evaluate("void open('/next')")]);
    const clicks = await events(page);
    await Promise.all([page.waitForNavigation(), page.evaluate("location.href = '/next'")]);
    return [clicks, page.url(), (await popup.opener()) === page, await fetched(page, "/json")];
  },
  navigation: async (page) => {
    await page.goto("data:text/html,<p>notes");
    const notes = await page.innerText("p");
    await page.goto(`${SITE}/hop`);
    return [
      notes,
      await ask(page, "goBack goForward reload url bringToFront mainFrame context isClosed video close"),
    ];
  },
  "page's settings and records": async (page) => {
    const [message] = await Promise.all([
      page.waitForEvent("console"),
      page.evaluate("console.log('said', 1)"),
    ]);
    const thrown = page.context().waitForEvent("weberror");
    await page.evaluate("setTimeout(() => { throw new Error('thrown') })");
    return [
      await ask(message, "args location page text type worker"),
      message.timestamp() > 0,
      await ask(await thrown, "error location page"),
      [
        (await page.consoleMessages()).length,
        (await page.pageErrors()).length,
        (await page.requests()).length,
      ],
      await each(page, {
        emulateMedia: [{ colorScheme: "dark" }],
        setViewportSize: [{ width: 500, height: 400 }],
        setExtraHTTPHeaders: [{ "x-more": "1" }],
        setDefaultTimeout: [9000],
        setDefaultNavigationTimeout: [9000],
        evaluate: ["innerWidth + ' ' + matchMedia('(prefers-color-scheme: dark)').matches"],
        ariaSnapshot: [{ mode: "ai" }],
        getByRef: ["e2"],
      }),
      await ask(
        page,
        "ariaSnapshotJSON clearConsoleMessages clearPageErrors hideHighlight pdf requestGC screenshot viewportSize",
      ),
      await fetched(page, "/echo"),
    ];
  },
  "functions and init scripts": async (page, context) => {
    for (const [target, name] of [
      [page, "a"],
      [context, "b"],
    ]) {
      await target.exposeFunction(name, (n) => n + 1);
      await target.exposeBinding(`${name}Bound`, (source) => source.page === page);
      await target.addInitScript(`${name}Early = typeof siteValue`);
    }
    await (await page.addInitScript("removed = 1")).dispose();
    await page.reload();
    return page.evaluate("Promise.all([a(1), b(2), aBound(), bBound(), aEarly, bEarly, typeof removed])");
  },
  "locator handler": async (page) => {
    await page.evaluate(
      `document.body.insertAdjacentHTML("beforeend", "<div id=banner style='position: fixed; inset: 0' onclick=this.remove()>")`,
    );
    await page.addLocatorHandler(page.locator("#banner"), (banner) => banner.click());
    await page.click("#go");
    await page.removeLocatorHandler(page.locator("#banner"));
    return events(page);
  },
  dialogs: async (page) => {
    const answer = async (how) => {
      const [dialog, given] = [page.waitForEvent("dialog"), page.evaluate("prompt('Name?', 'x')")];
      return [await ask(await dialog, `defaultValue message page type ${how}`), await given];
    };
    return [await answer("accept"), await answer("dismiss")];
  },
  "file chooser": async (page) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.click("#file")]);
    await chooser.setFiles(inFolder("upload.txt"));
    return [await ask(chooser, "element isMultiple page"), await page.evaluate("file.files[0].text()")];
  },
  download: async (page) => {
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.evaluate("location = '/file'"),
    ]);
    return ask(download, "failure page suggestedFilename url cancel delete");
  },
  "download's file": async (page) => {
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.evaluate("location = '/file'"),
    ]);
    await download.saveAs(inFolder("saved.txt"));
    return [readFileSync(await download.path(), "utf8"), await ask(download, "createReadStream")];
  },
  "requests and responses": async (page) => {
    const both = Promise.all([page.waitForRequest("**/json"), page.waitForResponse("**/json")]);
    await fetched(page, "/json", { method: "POST", body: "{}" });
    const [request, response] = await both;
    const shared = "allHeaders frame headers headersArray url";
    return [
      await ask(
        request,
        `${shared} response existingResponse failure isNavigationRequest method postData postDataBuffer postDataJSON`,
      ),
      await ask(request, "redirectedFrom redirectedTo resourceType serviceWorker sizes timing"),
      await ask(
        response,
        `${shared} body finished fromServiceWorker httpVersion json ok request securityDetails serverAddr`,
      ),
      await ask(response, "status statusText text"),
      await each(response, { headerValue: ["content-type"], headerValues: ["content-type"] }),
    ];
  },
  routes: async (page, context) => {
    await context.route("**/echo", (route) =>
      route.continue({ headers: { ...route.request().headers(), "x-more": "2" } }),
    );
    await page.route("**/echo", (route) => route.fallback());
    await page.route("**/*.png", (route) => route.abort());
    await page.route("https://elsewhere.invalid/**", (route) => route.fulfill({ body: "Made up" }));
    const results = [await fetched(page, "/echo"), await fetched(page, "/a.png")];
    await page.goto("https://elsewhere.invalid/");
    results.push(await page.innerText("body"));
    for (const target of [page, context]) await each(target, { unroute: ["**/echo"], unrouteAll: [] });
    return results;
  },
  "routes in a service worker": async (page, context) => {
    await context.route("**/mine.js", (route) =>
      route.fulfill({ body: "mine = 7", contentType: "text/javascript" }),
    );
    // On a bare browser, Playwright is sometimes too late for the script.
    while (!(await page.evaluate("navigator.serviceWorker.register('/mine.js').then(Boolean, () => false)")));
    await page.evaluate("navigator.serviceWorker.ready.then(String)");
    return context.serviceWorkers().at(-1).evaluate("mine");
  },
  "WebSocket routes": async (page, context) => {
    const heard = (path) =>
      page.evaluate(`new Promise((got) => { new WebSocket("${path}").onmessage = (e) => got(e.data) })`);
    const [socket, greeting] = await Promise.all([page.waitForEvent("websocket"), heard("/socket")]);
    await page.routeWebSocket("**/mine", (route) => {
      route.onMessage(() => route.close());
      route.onClose(() => {});
      route.send(`${route.url()} ${route.protocols()}`);
    });
    await context.routeWebSocket("**/socket", (route) => route.connectToServer());
    await page.reload();
    return [socket.url(), typeof socket.isClosed(), greeting, await heard("/mine"), await heard("/socket")];
  },
  HAR: async (page, context) => {
    await inContext({ recordHar: { path: inFolder("a.har") } }, (recorded) => recorded.goto(`${SITE}/json`));
    await context.tracing.startHar(inFolder("b.har"));
    await page.goto(`${SITE}/next`);
    await context.tracing.stopHar();
    await page.routeFromHAR(inFolder("a.har"), { url: "**/json" });
    await context.routeFromHAR(inFolder("b.har"), { url: "**/next" });
    return [await fetched(page, "/json"), await fetched(page, "/next")];
  },
  "context.tracing": async (page, { tracing }) => {
    await each(tracing, { start: [{ snapshots: true, screenshots: true }], startChunk: [], group: ["all"] });
    await page.click("#go");
    await each(tracing, { groupEnd: [], stopChunk: [{ path: inFolder("trace.zip") }], stop: [] });
    return readFileSync(inFolder("trace.zip")).length > 1000;
  },
  screencast: async (page) => {
    const frame = new Promise((onFrame) => page.screencast.start({ onFrame }));
    await each(page.screencast, {
      showActions: [],
      showOverlay: ["<p>Over"],
      showChapter: ["One", { duration: 1 }],
    });
    await page.click("#go");
    await frame;
    return ask(page.screencast, "hideActions hideOverlays showOverlays stop");
  },
  clock: async (page) => {
    await each(page.clock, {
      install: [{ time: 0 }],
      pauseAt: [99_000],
      fastForward: [1000],
      runFor: [1000],
    });
    const paused = await page.evaluate("Date.now()");
    await page.click("#go");
    await each(page.clock, { resume: [], setSystemTime: [5], setFixedTime: [7] });
    return [paused, await page.evaluate("Date.now()")];
  },
  coverage: async (page) => {
    await ask(page.coverage, "startJSCoverage startCSSCoverage");
    await page.reload();
    await page.click("#go");
    return [...(await page.coverage.stopJSCoverage()), ...(await page.coverage.stopCSSCoverage())].map(
      (entry) => entry.url,
    );
  },
  workers: async (page) => {
    const [worker] = await Promise.all([
      page.waitForEvent("worker"),
      page.evaluate("new Promise((ran) => ((w = new Worker('/ready.js')).onmessage = () => ran()))"),
    ]);
    return [
      page.workers().length,
      await each(worker, {
        url: [],
        evaluate: ["fetch('/json').then((r) => r.text())"],
        evaluateHandle: ["self"],
      }),
    ];
  },
  "web storage": (page) =>
    each(page.localStorage, { setItem: ["a", "1"], getItem: ["a"], items: [], removeItem: ["a"], clear: [] }),
  "context's settings": async (page, context) => [
    await each(context, {
      addCookies: [[{ name: "mine", value: "1", url: SITE }]],
      grantPermissions: [["geolocation"]],
      setGeolocation: [{ latitude: 1, longitude: 2 }],
      setExtraHTTPHeaders: [{ "x-more": "3" }],
      setHTTPCredentials: [{ username: "bot", password: "pw" }],
      setDefaultNavigationTimeout: [9000],
    }),
    await page.evaluate(
      "new Promise((got) => navigator.geolocation.getCurrentPosition((p) => got([document.cookie, p.coords.latitude])))",
    ),
    [
      await fetched(page, "/echo"),
      await fetched(page, "/basic"),
      await context.setOffline(true),
      await fetched(page, "/echo"),
    ],
    await ask(context, "backgroundPages browser clearCookies clearPermissions isClosed pages"),
  ],
  "context's options": async () => {
    const read = (path, code) => async (page) => [
      await page.goto(SITE + path).then((r) => r.status()),
      await page.evaluate(code),
    ];
    const storageState = {
      cookies: [],
      origins: [{ origin: SITE, localStorage: [{ name: "a", value: "kept" }] }],
    };
    const emulated = {
      locale: "de-DE",
      timezoneId: "Asia/Tokyo",
      userAgent: "Mine",
      isMobile: true,
      deviceScaleFactor: 2,
    };
    return [
      await inContext({ storageState }, read("/app", "localStorage.a")),
      await inContext({}, async (page, context) => [
        await context.setStorageState(storageState),
        await read("/app", "localStorage.a")(page),
      ]),
      await inContext(
        { httpCredentials: { username: "bot", password: "pw" } },
        read("/basic", "document.body.innerText"),
      ),
      await inContext({ bypassCSP: true }, read("/strict", "window.ran")),
      await inContext({ ignoreHTTPSErrors: true, serviceWorkers: "block" }, read("/app", "siteValue")),
      await inContext({ javaScriptEnabled: false }, async (page) => [
        await read("/app", "typeof siteValue")(page),
        await page.click("a"),
        page.url(),
      ]),
      await inContext(
        emulated,
        read("/app", "[navigator.language, navigator.userAgent, devicePixelRatio, new Date(0).getHours()]"),
      ),
    ];
  },
  "CDP sessions": async (page, context) => {
    const cdp = await context.newCDPSession(page);
    await cdp.send("Network.enable");
    await cdp.send("Network.setBlockedURLs", { urls: ["*/json"] });
    const root = await browser.newBrowserCDPSession();
    return [
      await fetched(page, "/json"),
      await cdp.detach(),
      (await root.send("Browser.getVersion")).protocolVersion,
    ];
  },
  credentials: async (page, { credentials }) => {
    await credentials.install();
    const made = await credentials.create("localhost");
    await page.goto(`${OTHER}/app`);
    const used = await page.evaluate(
      "navigator.credentials.get({publicKey: {challenge: new Uint8Array(9)}}).then((c) => c.id)",
    );
    return [used === made.id, (await credentials.get()).length, await credentials.delete(made.id)];
  },
  WebMCP: async (page) => [
    await page.webmcp.tools().catch(String),
    await page.webmcp.callTool("none").catch(() => "none"),
  ],
  browser: async () => [
    await ask(browser, "browserType contexts isConnected version"),
    await (await browser.newPage()).close(),
  ],
  "context.cookies": async (page, context) => [
    await page.goto(`${SITE}/cookie`).then(String),
    (await context.cookies()).length,
  ],
  "context.storageState": async (_, context) => Object.keys(await context.storageState()),
  "page.request": async (page) => {
    const url = [`${SITE}/json`];
    const response = await page.request.get(...url);
    const cookie = { name: "mine", value: "1", url: SITE };
    return [
      await ask(
        response,
        "body headers headersArray json ok securityDetails serverAddr status statusText text timing url dispose",
      ),
      await each(page.request, {
        delete: url,
        fetch: url,
        head: url,
        patch: url,
        post: url,
        put: url,
        addCookies: [[cookie]],
      }),
    ];
  },
  "route.fetch": async (page) => {
    const passed = new Promise((done) =>
      page.route("**/json", (route) => done(route.fetch().then((response) => route.fulfill({ response })))),
    );
    return Promise.all([fetched(page, "/json"), passed]);
  },
  "browser.startTracing": async (page) => [
    await browser.startTracing(page),
    (await browser.stopTracing()).length > 0,
  ],
  proxy: () =>
    inContext({ proxy: { server: OTHER, bypass: "127.0.0.1" } }, (page) =>
      page.goto(`${SITE}/next`).then((r) => r.status()),
    ),
};

await runSteps(steps, async () => {
  const context = await browser.newContext({ hasTouch: true });
  context.setDefaultTimeout(15_000);
  const page = await context.newPage();
  await page.goto(`${SITE}/app`);
  return { page, context };
});
await browser.close();
