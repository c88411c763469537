// Puppeteer's public API, method by method. Run by test_api.py.
import puppeteer, { KnownDevices, PredefinedNetworkConditions } from "puppeteer-core";
import { ask, each, inFolder, OTHER, runSteps, SITE, WS_URL } from "./api_steps.mjs";

const browser = await puppeteer.connect({ browserWSEndpoint: WS_URL });
const COOKIE = { name: "mine", value: "1", domain: "127.0.0.1" };
const events = (page) => page.evaluate("seen.join()");
const once = (emitter, name) => new Promise((resolve) => emitter.once(name, resolve));
const fetched = (page, path, init) =>
  page.evaluate((p, i) => fetch(p, i).then((r) => r.text(), String), path, init);
const QUERIES = {
  $: ["#go"],
  $$: ["input"],
  $eval: ["#go", (go) => go.id],
  $$eval: ["input", (all) => all.length],
  waitForSelector: ["::-p-aria(Next)"],
};

const documentMethods = async (target) => [
  await each(target, {
    ...QUERIES,
    evaluate: ["siteValue"],
    evaluateHandle: ["document"],
    addScriptTag: [{ content: "added = 1" }],
    addStyleTag: [{ content: "p { color: red }" }],
    waitForFunction: ["added"],
    hover: ["#go"],
    click: ["#go"],
    tap: ["#go"],
    focus: ["#name"],
    type: ["#name", "a"],
    select: ["#choice", "b"],
    locator: ["#go"],
    content: [],
    title: [],
    url: [],
  }),
  await events(target),
  await each(target, { setContent: ["<p>Mine"], goto: [new URL("/next", target.url()).href] }),
];

const steps = {
  "page's document": documentMethods,
  "frame's document": async (page) => {
    await page.goto(`${SITE}/framed`);
    const frame = await page.waitForFrame((found) => found.url().startsWith(OTHER));
    await page.screenshot();
    return [
      await ask(frame, "childFrames extensionRealms frameElement isDetached name page parentFrame"),
      await documentMethods(frame),
    ];
  },
  handles: async (page) => {
    const [body, name, object] = [
      await page.$("body"),
      await page.$("#name"),
      await page.evaluateHandle("({a: 1})"),
    ];
    return [
      await each(body, { ...QUERIES, toElement: ["body"] }),
      await ask(
        name,
        "isVisible isHidden contentFrame clickablePoint hover click tap touchStart touchMove touchEnd focus",
      ),
      await ask(name, "boundingBox boxModel screenshot isIntersectingViewport scrollIntoView asLocator"),
      await each(name, { type: ["a"], press: ["b"], evaluate: [(input) => input.value] }),
      [await (await page.$("#choice")).select("b"), (await name.backendNodeId()) > 0],
      await each(object, { evaluateHandle: [(o) => o], getProperty: ["a"] }),
      await ask(object, "getProperties jsonValue asElement toString remoteObject dispose"),
      await events(page),
    ];
  },
  dragging: async (page) => {
    const [drag, zone] = [await page.$("#drag"), await page.$("#zone")];
    const [from, to] = [await drag.clickablePoint(), await zone.clickablePoint()];
    await page.setDragInterception(true);
    await drag.dragAndDrop(zone);
    const data = await page.mouse.drag(from, to);
    await each(zone, { dragEnter: [data], dragOver: [data], drop: [data] });
    await page.mouse.reset();
    return [page.isDragInterceptionEnabled(), await events(page)];
  },
  locators: async (page) => {
    const settings = {
      setTimeout: [9000],
      setVisibility: ["visible"],
      setWaitForEnabled: [true],
      setWaitForStableBoundingBox: [true],
    };
    const results = await each(page.locator("#name"), {
      ...settings,
      setEnsureElementIsInTheViewport: [true],
      clone: [],
      map: [(input) => input.id],
      filter: [() => true],
      waitHandle: [],
      wait: [],
      click: [],
      fill: ["abc"],
      hover: [],
      scroll: [{ scrollLeft: 1 }],
    });
    return [results, await page.evaluate("document.querySelector('#name').value")];
  },
  "keyboard, mouse and touch": async (page) => {
    await page.focus("#name");
    await each(page.keyboard, {
      down: ["Shift"],
      up: ["Shift"],
      press: ["a"],
      type: ["b"],
      sendCharacter: ["c"],
    });
    await each(page.mouse, { move: [9, 9], down: [], up: [], click: [9, 9], wheel: [{ deltaY: 9 }] });
    await each(page.touchscreen, { tap: [9, 9], touchStart: [9, 9], touchMove: [9, 40], touchEnd: [] });
    return [await page.$eval("#name", (input) => input.value), await events(page)];
  },
  navigation: async (page, context) => {
    const opened = context.waitForTarget((target) => target.url().endsWith("/next"));
    await page.evaluate("void open('/next')");
    const target = await ask(
      await opened,
      "asPage browser browserContext createCDPSession opener page type url worker",
    );
    await page.bringToFront();
    await page.goto("data:text/html,<p>notes");
    await Promise.all([page.waitForNavigation(), page.evaluate(`location.href = "${SITE}/hop"`)]);
    await page.waitForNetworkIdle({ idleTime: 9 });
    return [
      target,
      await ask(page, "goBack goForward reload url frames mainFrame target browser isClosed close"),
    ];
  },
  emulation: async (page, context) => [
    await each(page, {
      emulate: [KnownDevices["Pixel 5"]],
      setViewport: [{ width: 500, height: 400 }],
      setUserAgent: ["Mine"],
      emulateMediaType: ["print"],
      emulateMediaFeatures: [[{ name: "prefers-color-scheme", value: "dark" }]],
      emulateTimezone: ["Asia/Tokyo"],
      emulateIdleState: [{ isUserActive: true, isScreenUnlocked: true }],
      emulateVisionDeficiency: ["protanopia"],
      emulateCPUThrottling: [1],
      emulateFocusedPage: [true],
      emulateNetworkConditions: [PredefinedNetworkConditions["Fast 4G"]],
      setGeolocation: [{ latitude: 1, longitude: 2 }],
      setCacheEnabled: [false],
      setBypassServiceWorker: [true],
      setExtraHTTPHeaders: [{ "x-more": "1" }],
      setDefaultTimeout: [9000],
      setDefaultNavigationTimeout: [9000],
      evaluate: ["[innerWidth, navigator.userAgent, new Date(0).getHours()]"],
    }),
    await each(context, { overridePermissions: [SITE, ["geolocation"]], clearPermissionOverrides: [] }),
    await context.setPermission(SITE, { permission: { name: "geolocation" }, state: "granted" }),
    await ask(
      page,
      "getDefaultTimeout getDefaultNavigationTimeout isServiceWorkerBypassed isJavaScriptEnabled viewport",
    ),
    [await fetched(page, "/echo"), await page.setOfflineMode(true), await fetched(page, "/echo")],
  ],
  "scripts on and off": async (page) => {
    await page.setBypassCSP(true);
    await page.goto(`${SITE}/strict`);
    const ran = await page.evaluate("window.ran");
    await page.setJavaScriptEnabled(false);
    await page.goto(`${SITE}/app`);
    await Promise.all([page.waitForNavigation(), page.click("a")]);
    return [ran, page.url()];
  },
  "functions and init scripts": async (page) => {
    await page.exposeFunction("next", (n) => n + 1);
    await page.evaluateOnNewDocument("early = typeof siteValue");
    await page.removeScriptToEvaluateOnNewDocument(
      (await page.evaluateOnNewDocument("removed = 1")).identifier,
    );
    await page.reload();
    return [
      await page.evaluate("Promise.all([next(1), early, typeof removed])"),
      await page.removeExposedFunction("next"),
    ];
  },
  readings: async (page) => {
    const [message] = await Promise.all([once(page, "console"), page.evaluate("console.log('said', 1)")]);
    const found = await page.queryObjects(
      await page.evaluateHandle("class Mine {}; kept = new Mine(); Mine.prototype"),
    );
    return [
      await ask(message, "type text args location stackTrace"),
      await found.evaluate((all) => all.length),
      JSON.stringify(await page.accessibility.snapshot(), ["role", "name", "children"]),
      await ask(page, "metrics screenshot pdf createPDFStream hasDevTools"),
      await page.captureHeapSnapshot({ path: inFolder("heap") }),
    ];
  },
  dialogs: async (page) => {
    const answer = async (how) => {
      const [dialog, given] = [once(page, "dialog"), page.evaluate("prompt('Name?', 'x')")];
      return [await ask(await dialog, `defaultValue message type ${how}`), await given];
    };
    return [await answer("accept"), await answer("dismiss")];
  },
  "file chooser": async (page) => {
    const [chooser] = await Promise.all([page.waitForFileChooser(), page.click("#file")]);
    return ask(chooser, "isMultiple cancel");
  },
  "elementHandle.uploadFile": async (page) => {
    await (await page.$("#file")).uploadFile(inFolder("upload.txt"));
    return page.evaluate("file.files[0].text()");
  },
  autofill: async (page) => {
    const creditCard = {
      number: "4444444444444444",
      name: "A",
      expiryMonth: "01",
      expiryYear: "2040",
      cvc: "123",
    };
    // The headless shell has no autofill, and says so.
    return (await page.$("#name")).autofill({ creditCard }).catch(String);
  },
  "requests and responses": async (page) => {
    const both = Promise.all([page.waitForRequest(`${SITE}/json`), page.waitForResponse(`${SITE}/json`)]);
    await fetched(page, "/json", { method: "POST", body: "{}" });
    const [request, response] = await both;
    return [
      await ask(
        request,
        "url resourceType method postData hasPostData fetchPostData headers response frame isNavigationRequest",
      ),
      await ask(request, "initiator redirectChain failure"),
      await ask(
        response,
        "remoteAddress url ok status statusText headers securityDetails timing content buffer text json request",
      ),
      await ask(response, "fromCache fromServiceWorker frame"),
    ];
  },
  interception: async (page) => {
    const states = [];
    await page.authenticate({ username: "bot", password: "pw" });
    await page.setRequestInterception(true);
    page.on("request", async (request) => {
      states.push(
        await ask(
          request,
          "continueRequestOverrides responseForRequest abortErrorReason interceptResolutionState isInterceptResolutionHandled",
        ),
      );
      if (request.url().endsWith(".png")) await request.abort();
      else if (request.url().endsWith("/mine")) await request.respond({ body: "Made up" });
      else await request.continue({ headers: { ...request.headers(), "x-more": "2" } });
    });
    const results = [];
    for (const path of ["/a.png", "/mine", "/echo", "/basic"]) results.push(await fetched(page, path));
    return [results, states[0]];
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
      once(page, "workercreated"),
      // On a bare browser too, evaluating before the script has run can end the worker.
      page.evaluate("new Promise((ran) => ((w = new Worker('/ready.js')).onmessage = () => ran()))"),
    ]);
    const table = { url: [], evaluate: ["fetch('/json').then((r) => r.text())"], evaluateHandle: ["self"] };
    // The worker may be gone before it has answered.
    return [page.workers().length, await each(worker, table), await worker.close().catch(() => {})];
  },
  "CDP sessions": async (page) => {
    const cdp = await page.createCDPSession();
    await cdp.send("Network.enable");
    await cdp.send("Network.setBlockedURLs", { urls: ["*/json"] });
    return [await fetched(page, "/json"), typeof cdp.id(), await ask(cdp, "connection detach")];
  },
  browser: async (page, context) => {
    const id = await page.windowId();
    const screen = await browser.addScreen({ left: 9000, top: 0, width: 800, height: 600 });
    return [
      await each(browser, {
        setWindowBounds: [id, { width: 900 }],
        getWindowBounds: [id],
        removeScreen: [screen.id],
      }),
      await page.resize({ contentWidth: 600, contentHeight: 400 }),
      await ask(
        browser,
        "process browserContexts defaultBrowserContext targets target pages version userAgent screens isConnected",
      ),
      [typeof browser.wsEndpoint(), await ask(context, "targets pages browser")],
    ];
  },
  setCookie: async (page, context) => {
    await context.setCookie(COOKIE);
    const set = await page.evaluate("document.cookie");
    await context.deleteCookie(COOKIE);
    await page.setCookie({ name: "other", value: "2" });
    return [set, await page.evaluate("document.cookie")];
  },
  "context.cookies": async (_, context) => [
    await context.cookies(),
    await context.deleteMatchingCookies({ name: "mine" }),
  ],
  "page.tracing": async (page) => [await page.tracing.start(), (await page.tracing.stop()).length > 0],
  proxyServer: async () => (await browser.createBrowserContext({ proxyServer: OTHER })).close(),
};

await runSteps(steps, async () => {
  const context = await browser.createBrowserContext();
  const page = await context.newPage();
  await page.goto(`${SITE}/app`);
  return { page, context };
});
await browser.disconnect();
