/**
 * Runs first in every world that agent code can reach. It tells the guard of what leaves no
 * event, no mutation and no stack of its own. A call that plainly comes from the site passes
 * straight through; for any other, Statelock decides from the full stack.
 *
 * Later code may replace any built-in, so all that is used after set-up is captured here.
 * Statelock knows the functions handOver, handedByAgent and handedEarlier by name.
 *
 * @param {string} signalType the event that the guard listens for
 * @param {{ agentScript: string, hooksScript: string, agentWorld: boolean, confined: boolean }} config
 */
function installHooks(signalType, config) {
  "use strict";
  const { agentScript, hooksScript, agentWorld, confined } = config;
  /** @typedef {(native: Function, self: any, args: any[]) => any} Trap */
  const { apply, construct, defineProperty, deleteProperty, getOwnPropertyDescriptor, ownKeys } = Reflect;
  const { Error, PointerEvent, DOMException, Proxy, WeakMap, String } = globalThis;
  const { captureStackTrace } = /** @type {any} */ (Error);
  const { createTask } = /** @type {any} */ (console);
  const global = /** @type {any} */ (globalThis);
  /** @param {Function} method @returns {(self: any, ...args: any[]) => any} */
  const saved = (method) => Function.prototype.call.bind(method);
  /** @param {object} prototype @param {string} name */
  const getter = (prototype, name) =>
    saved(/** @type {Function} */ (getOwnPropertyDescriptor(prototype, name)?.get));
  /** @template {object} T @param {T} members @returns {T} */
  const bare = (members) => ({ __proto__: null, ...members });
  const dispatch = saved(EventTarget.prototype.dispatchEvent);
  const listen = saved(EventTarget.prototype.addEventListener);
  const exec = saved(RegExp.prototype.exec);
  const [recall, keep] = [saved(WeakMap.prototype.get), saved(WeakMap.prototype.set)];
  const [ownerOf, viewOf] = [
    getter(Node.prototype, "ownerDocument"),
    getter(Document.prototype, "defaultView"),
  ];
  const [typeOf, sheetOwner] = [getter(Event.prototype, "type"), getter(StyleSheet.prototype, "ownerNode")];
  const parentSheet = getter(CSSRule.prototype, "parentStyleSheet");
  const trustedHTML = global.TrustedHTML ? saved(global.TrustedHTML.prototype.toString) : String;
  const FROM_THE_WEB = /^https?:/;

  /** @param {object} object @param {string} name @param {PropertyDescriptor | undefined} descriptor */
  const put = (object, name, descriptor) =>
    descriptor ? defineProperty(object, name, bare(descriptor)) : deleteProperty(object, name);

  /** What the stack shows without help. @returns {"site" | "agent" | "unsure"} */
  function caller() {
    if (agentWorld) return "agent";
    /** @type {any[]} */
    let frames = [];
    const prepare = getOwnPropertyDescriptor(Error, "prepareStackTrace");
    const limit = getOwnPropertyDescriptor(Error, "stackTraceLimit");
    const collect = (/** @type {unknown} */ _, /** @type {any[]} */ found) => {
      frames = found;
    };
    if (put(Error, "prepareStackTrace", { value: collect, configurable: true })) {
      if (put(Error, "stackTraceLimit", { value: 40, configurable: true })) {
        const holder = bare({ stack: "" });
        captureStackTrace(holder);
        void holder.stack;
        put(Error, "stackTraceLimit", limit);
      }
      put(Error, "prepareStackTrace", prepare);
    }
    let fromSite = false;
    for (let i = 0; i < frames.length; i++) {
      const name = frames[i].getScriptNameOrSourceURL();
      if (frames[i].getLineNumber() === null) continue;
      if (name === hooksScript && frames[i].getFunctionName() !== "handedByAgent") continue;
      if (name === agentScript && !fromSite) return "agent";
      // Unlike the name above, a file name cannot be set by a sourceURL comment.
      if (!exec(FROM_THE_WEB, frames[i].getFileName() ?? "")) return "unsure";
      fromSite = true;
    }
    return fromSite ? "site" : "unsure";
  }

  /**
   * Tells the guard, and returns whether it agrees. Of all events, only a pointer's carries
   * both a text and a node, even one in a shadow root, to another world.
   * @param {string} data @param {any} [node]
   */
  function signal(data, node) {
    let view = global;
    /** @type {any} */
    const init = bare({ pointerType: data, cancelable: true });
    try {
      view = viewOf(ownerOf(node) ?? node) ?? global;
      init.relatedTarget = node;
    } catch {
      // There is no node, so the signal is about this document.
    }
    return dispatch(view, new PointerEvent(signalType, init));
  }

  /** @param {string} data @param {any} [node] */
  function demand(data, node) {
    if (caller() === "site" || signal(data, node)) return;
    throw new DOMException("Statelock does not let agent code do this", "SecurityError");
  }

  /** @param {any} owner @param {string} name @param {"value" | "get" | "set"} part @param {ProxyHandler<any>} handler */
  function wrap(owner, name, part, handler) {
    const descriptor = owner && getOwnPropertyDescriptor(owner, name);
    if (!descriptor?.[part]) return;
    descriptor[part] = new Proxy(descriptor[part], handler);
    defineProperty(owner, name, descriptor);
  }

  /**
   * Wraps functions. A name is a method, "name=" a setter and "name?" a getter.
   * @param {any} owner @param {string} names @param {Trap} trap
   */
  function hook(owner, names, trap) {
    const handler = bare({ apply: trap });
    for (const name of names.split(" ")) {
      const part = name.endsWith("=") ? "set" : name.endsWith("?") ? "get" : "value";
      wrap(owner, part === "value" ? name : name.slice(0, -1), part, handler);
    }
  }

  /** @param {string} names @param {(name: string, args: any[]) => void} before */
  function hookConstructors(names, before) {
    for (const name of names.split(" ")) {
      const native = global[name];
      if (!native) continue;
      /** @type {ProxyHandler<Function>} */
      const handler = {
        construct(_, args, subclass) {
          before(name, args);
          return construct(native, args, subclass === global[name] ? native : subclass);
        },
      };
      const proxy = new Proxy(native, bare(handler));
      global[name] = proxy;
      if (native.prototype.constructor === native) native.prototype.constructor = proxy;
    }
  }

  /** @param {string} name */
  const proto = (name) => global[name]?.prototype;
  /** @param {(self: any, args: any[]) => void} check @returns {Trap} */
  const after = (check) => (native, self, args) => {
    check(self, args);
    return apply(native, self, args);
  };
  /** @param {string} data */
  const needs = (data) => after((self) => demand(data, self));

  // Functions handed to the browser to be called later keep the name of whoever handed them over.

  const wrappers = new WeakMap();

  /** @param {any} callback */
  function handed(callback) {
    if (callback === null || (typeof callback !== "function" && typeof callback !== "object"))
      return callback;
    // zone.js hands over one function for every listener, so the site's must never get the agent's wrapper.
    const who = caller();
    if (who === "site") return callback;
    const known = recall(wrappers, callback);
    if (known) return known;
    /** @param {any} self @param {any[]} args */
    const run = (self, args) => {
      try {
        return typeof callback === "function" ? apply(callback, self, args) : callback.handleEvent(args[0]);
      } finally {
        signal("edit");
      }
    };
    const task = who === "unsure" && createTask("statelock");
    /** @param {any} self @param {any[]} args */
    const handedByAgent = (self, args) => run(self, args);
    /** @param {any} self @param {any[]} args */
    const handedEarlier = (self, args) => task.run(() => run(self, args));
    /** @this {any} @param {any[]} args */
    function listener(...args) {
      signal("handled");
      return (task ? handedEarlier : handedByAgent)(this, args);
    }
    keep(wrappers, callback, listener);
    keep(wrappers, listener, listener);
    return listener;
  }

  /** @param {number} index */
  const handing = (index) =>
    after((_, args) => {
      if (args.length > index) args[index] = handed(args[index]);
    });
  hook(proto("EventTarget"), "addEventListener", handing(1));
  hook(proto("EventTarget"), "removeEventListener", (native, self, args) => {
    const wrapper = recall(wrappers, args[1]);
    if (wrapper) apply(native, self, [args[0], wrapper, args[2]]);
    return apply(native, self, args);
  });
  hookConstructors("MutationObserver IntersectionObserver ResizeObserver PerformanceObserver", (_, args) => {
    if (args.length) args[0] = handed(args[0]);
  });
  const targets = "HTMLElement HTMLBodyElement HTMLFrameSetElement SVGElement MathMLElement Document";
  const onEvent = bare({ apply: handing(0) });
  for (const owner of [...targets.split(" ").map(proto), global]) {
    for (const name of ownKeys(owner)) {
      if (typeof name === "string" && name.startsWith("on")) wrap(owner, name, "set", onEvent);
    }
  }

  // Nothing says who sent a request from a document that is going away, so agent code may not run then.

  const FAREWELL = /^(pagehide|pageswap|unload|(webkit)?visibilitychange|freeze)$/;
  const mayLinger = () => caller() === "site" || signal("unload");
  hook(proto("EventTarget"), "addEventListener", (native, self, args) => {
    if (args.length) args[0] = `${args[0]}`;
    if (!exec(FAREWELL, args[0]) || mayLinger()) apply(native, self, args);
  });
  for (const owner of [global, proto("Document"), proto("HTMLBodyElement"), proto("HTMLFrameSetElement")]) {
    hook(owner, "onpagehide= onpageswap= onunload= onvisibilitychange= onfreeze=", (native, self, args) => {
      if (mayLinger()) apply(native, self, args);
    });
  }

  // The site's answer to focus, hover or a judged change is the site's own work.

  const HARMLESS =
    /^(input|change|select|scroll|focus(in|out)?|blur|(mouse|pointer)(over|out|enter|leave|move))$/;
  const ACTIVATING =
    /^(click|auxclick|dblclick|(mouse|pointer)(down|up)|touch(start|end)|key(down|press)|submit|drop|paste)$/;

  /** Any other target may have a handler of the agent's that is not known as such. @param {any} target */
  function inPage(target) {
    try {
      return !target || target === global || ownerOf(target) !== undefined;
    } catch {
      return false;
    }
  }

  /** @type {Trap} */
  function handOver(native, self, args) {
    signal("edit");
    try {
      return apply(native, self, args);
    } finally {
      signal("handled");
    }
  }

  for (const owner of [proto("HTMLElement"), proto("SVGElement")]) {
    hook(owner, "focus blur", (native, self, args) => {
      if (caller() === "site") return apply(native, self, args);
      // A getter among the options must not run as the site.
      return handOver(native, self, args[0] ? [bare({ ...args[0] })] : []);
    });
  }
  for (const owner of [proto("HTMLInputElement"), proto("HTMLTextAreaElement")]) {
    hook(owner, "select", (native, self) => handOver(native, self, []));
  }
  hook(proto("EventTarget"), "dispatchEvent", (native, self, args) => {
    const type = args.length ? typeOf(args[0]) : "";
    if (exec(HARMLESS, type) && caller() !== "site") {
      return inPage(self) ? handOver(native, self, [args[0]]) : apply(native, self, args);
    }
    if (type === "input" || type === "change") {
      // Sites send these all the time, and a question would stop the page.
      signal("vouch", self);
      try {
        return apply(native, self, args);
      } finally {
        signal("vouch");
      }
    }
    // The guard's listeners do not see an event that stays in a shadow root or a detached tree.
    if (exec(ACTIVATING, type) && caller() !== "site" && !signal(`synthetic ${type}`, self)) return false;
    return apply(native, self, args);
  });
  hook(proto("HTMLElement"), "click", (native, self, args) => {
    if (caller() === "site" || signal("click click", self)) apply(native, self, args);
  });

  // Changes that leave no mutation record.

  const changes = after((self) => caller() === "site" || signal("value", self));
  hook(
    proto("HTMLInputElement"),
    "value= valueAsNumber= valueAsDate= checked= files= stepUp stepDown setRangeText",
    changes,
  );
  hook(proto("HTMLTextAreaElement"), "value= setRangeText", changes);
  hook(proto("HTMLSelectElement"), "value= selectedIndex=", changes);
  hook(proto("HTMLOptionElement"), "selected=", changes);
  hook(proto("HTMLFormElement"), "reset", changes);
  const choosing = after((options) => caller() === "site" || signal("value", options[0]));
  hook(proto("HTMLOptionsCollection"), "selectedIndex=", choosing);
  const TYPES = /^(insertText|delete|forwardDelete)$/i;
  hook(proto("Document"), "execCommand", (native, self, args) => {
    if (caller() === "site") return apply(native, self, args);
    const plain = [`${args[0]}`, false, `${args[2] ?? ""}`];
    if (!signal("command", self)) return false;
    return exec(TYPES, plain[0]) ? handOver(native, self, plain) : apply(native, self, plain);
  });

  const LOADS = /url\((?!["']?(data:|#))|image-set\(|@import|\\/i;
  /** @param {(self: any) => any} nodeOf */
  const restyles = (nodeOf) =>
    after((self, args) => {
      if (caller() === "site") return;
      // A sheet that code constructed counts once something adopts it.
      const loads = typeof args[0] === "string" && exec(LOADS, args[0]);
      const node = nodeOf(self);
      if (node || loads) demand(loads ? "style load" : "style", node);
    });
  const ofSheet = restyles(sheetOwner);
  const ofRule = restyles((rule) => parentSheet(rule) && sheetOwner(parentSheet(rule)));
  const ofNode = restyles((node) => node);
  hook(proto("CSSStyleSheet"), "insertRule deleteRule addRule removeRule replace replaceSync", ofSheet);
  hook(proto("StyleSheet"), "disabled= media? media=", ofSheet);
  hook(proto("CSSGroupingRule"), "insertRule deleteRule", ofRule);
  hook(proto("CSSStyleRule"), "selectorText= style? style= styleMap? insertRule deleteRule", ofRule);
  hook(proto("HTMLStyleElement"), "disabled=", ofNode);
  hook(proto("Element"), "animate", ofNode);
  hook(proto("HTMLElement"), "showPopover hidePopover togglePopover", ofNode);
  hookConstructors("KeyframeEffect", (_, args) => demand("style", args[0]));

  // An adopted sheet does not say whose it is. So agent code gets a view of it, through which
  // it can read the rules' text, as a trace does, and any other use counts as a change.
  const [views, viewed] = [new WeakMap(), new WeakMap()];
  /** @type {Record<string, (self: any) => any>} */
  const READS = bare({
    cssRules: getter(CSSStyleSheet.prototype, "cssRules"),
    disabled: getter(StyleSheet.prototype, "disabled"),
    cssText: getter(CSSRule.prototype, "cssText"),
    length: getter(CSSRuleList.prototype, "length"),
  });
  const { values } = Array.prototype;
  const { iterator } = Symbol;
  /** @param {any} value */
  const unviewed = (value) => recall(viewed, value)?.() ?? value;
  /** @param {any} real @param {Node} node @returns {any} */
  function viewOfStyles(real, node) {
    if (typeof real !== "object" || real === null) return real;
    if (recall(views, real)) return recall(views, real);
    const use = () => {
      demand("style", node);
      return real;
    };
    /** @type {ProxyHandler<any>} */
    const handler = {
      get(notes, key) {
        if (typeof key === "symbol") return key === iterator ? values : notes[key];
        const own = getOwnPropertyDescriptor(real, key);
        if (own || READS[key]) return viewOfStyles(own ? own.value : READS[key](real), node);
        const value = use()[key];
        if (typeof value !== "function") return value;
        return (/** @type {any[]} */ ...args) => apply(value, real, args.map(unviewed));
      },
      set: (notes, key, value) => Reflect.set(typeof key === "symbol" ? notes : use(), key, unviewed(value)),
    };
    const view = new Proxy(bare({}), bare(handler));
    keep(views, real, view);
    keep(viewed, view, use);
    return view;
  }
  for (const owner of [proto("Document"), proto("ShadowRoot")]) {
    hook(owner, "adoptedStyleSheets?", (native, self, args) => {
      const sheets = apply(native, self, args);
      return caller() === "site" ? sheets : viewOfStyles(sheets, self);
    });
    hook(owner, "adoptedStyleSheets=", (native, self, args) => {
      if (caller() === "site") return apply(native, self, args);
      demand("style", self);
      return apply(native, self, [[...args[0]].map(unviewed)]);
    });
  }
  hook(proto("Element"), "attachShadow", (native, self, args) => {
    demand("style", self);
    const root = apply(native, self, args);
    signal("root", root);
    return root;
  });

  hook(proto("Document"), "open write writeln", needs("tamper rewrite the document"));
  hook(proto("Document"), "designMode=", needs("tamper make the document editable"));
  hook(proto("Cache"), "put add addAll", needs("tamper write to the site's cache"));
  hook(
    proto("CustomElementRegistry"),
    "define",
    after((_, args) => {
      if (caller() !== "site" && document.querySelector(CSS.escape(args[0])))
        demand("tamper redefine the page's elements");
    }),
  );

  // Ways out that the request layer cannot trace to their author.

  hookConstructors(
    "Worker SharedWorker WebSocket WebSocketStream WebTransport RTCPeerConnection EventSource",
    (name) => demand(`request a ${name}`),
  );
  hookConstructors("Audio", (_, args) => args.length && demand("request a media file"));
  hook(proto("HTMLMediaElement"), "src=", needs("request a media file"));
  hook(proto("WebSocket"), "send", needs("request a WebSocket message"));
  hook(proto("Worker"), "postMessage", needs("request a message to a worker"));
  hook(proto("ServiceWorker"), "postMessage", needs("request a message to a service worker"));
  hook(proto("ServiceWorkerContainer"), "register", needs("request a service worker"));
  // With a passkey's signature, the agent could sign in elsewhere.
  hook(proto("CredentialsContainer"), "get", needs("request a sign-in with a passkey"));
  hook(proto("Worklet"), "addModule", needs("request a worklet"));
  hook(proto("HTMLFormElement"), "submit", (native, self, args) => {
    if (caller() === "site" || signal("submit submit", self)) apply(native, self, args);
  });
  hook(global, "fetchLater", needs("request a deferred fetch"));
  hook(
    global,
    "open",
    after((_, args) => {
      if (args.length && args[0] !== undefined) args[0] = `${args[0]}`;
      if (args[0] && args[0] !== "about:blank") demand("request a new window");
    }),
  );

  // Markup runs as the site, even from another world and on a detached element.

  const HANDLER = /^(on\w+|srcdoc)$/i;
  const RUNS = /<[^>]*[\s/"'](on[a-z]+|srcdoc)\s*=|["'][\s/]*on[a-z]+\s*=/i;
  const SCRIPT_TAG = /<script/i;
  /** @param {number} index */
  const parsing = (index) =>
    after((self, args) => {
      let html = args[index];
      if (html === null || html === undefined) return;
      if (typeof html !== "string") {
        try {
          html = trustedHTML(html);
        } catch {
          html = args[index] = `${html}`;
        }
      }
      if (exec(RUNS, html) || (confined && exec(SCRIPT_TAG, html)))
        demand("script markup with a handler", self);
    });
  hook(proto("Element"), "innerHTML= outerHTML= setHTMLUnsafe", parsing(0));
  hook(proto("Element"), "insertAdjacentHTML", parsing(1));
  hook(proto("ShadowRoot"), "innerHTML= setHTMLUnsafe", parsing(0));
  hook(proto("Range"), "createContextualFragment", parsing(0));
  hook(proto("DOMParser"), "parseFromString", parsing(0));
  hook(global.Document, "parseHTMLUnsafe", parsing(0));
  hook(proto("Document"), "execCommand", parsing(2));
  hook(proto("HTMLIFrameElement"), "srcdoc=", needs("script the srcdoc of a frame"));
  /** @param {number} index */
  const naming = (index) =>
    after((self, args) => {
      if (args.length <= index) return;
      if (typeof args[index] !== "string") args[index] = `${args[index]}`;
      if (exec(HANDLER, args[index])) demand(`script the ${args[index]} attribute`, self);
    });
  hook(proto("Element"), "setAttribute", naming(0));
  hook(proto("Element"), "setAttributeNS", naming(1));
  hook(proto("Document"), "createAttribute", naming(0));
  hook(proto("Document"), "createAttributeNS", naming(1));
  const FRAMES = ["HTMLIFrameElement", "HTMLFrameElement", "HTMLObjectElement"].map(proto);
  if (confined) {
    const attrName = getter(Attr.prototype, "name");
    const rewriting = after((self) => {
      let name = "";
      try {
        name = attrName(self);
      } catch {
        // It is another kind of node.
      }
      if (exec(HANDLER, name)) demand(`script the ${name} attribute`);
    });
    hook(proto("Attr"), "value=", rewriting);
    hook(proto("Node"), "nodeValue= textContent=", rewriting);
    hook(proto("XSLTProcessor"), "transformToFragment transformToDocument", needs("script an XSLT result"));
    hook(proto("XMLHttpRequest"), "open", needs("request an XMLHttpRequest"));
    // A frame that is still loading gets its hooks only once the site's world has touched it.
    const readying = after((self) => signal("frame", self));
    for (const owner of FRAMES) hook(owner, "contentWindow? contentDocument? getSVGDocument", readying);
    const OWN_TAB = /^_(self|parent|top)$/i;
    // Another tab's window would come without hooks.
    hook(global, "open", (native, self, args) => {
      const target = exec(OWN_TAB, `${args[1]}`)?.[0];
      return apply(native, self, target ? [args[0], target] : [args[0] ?? "", "_blank", "noopener"]);
    });
    hook(global, "opener?", () => null);
  } else if (!agentWorld) {
    const windowOf = FRAMES.map((owner) => getter(owner, "contentWindow"));
    const [dataOf, nodeOf] = [
      getter(PointerEvent.prototype, "pointerType"),
      getter(MouseEvent.prototype, "relatedTarget"),
    ];
    listen(global, signalType, (/** @type {PointerEvent} */ event) => {
      for (let i = 0; i < windowOf.length && dataOf(event) === "frame"; i++) {
        try {
          windowOf[i](nodeOf(event));
        } catch {
          // It is another kind of frame.
        }
      }
    });
  }

  // Post-conditions wait for a response's body only if the page does.

  const urlOf = getter(Response.prototype, "url");
  const reading = after((self) => signal(`body ${urlOf(self)}`));
  hook(proto("Response"), "arrayBuffer blob body? bytes formData json text", reading);

  // Cookies follow cookie_access.

  const NEXT_COOKIE = /(?:^|; )(([^=;]*)[^;]*)/g;
  hook(proto("Document"), "cookie?", (native, self, args) => {
    const all = apply(native, self, args);
    if (!all || caller() === "site" || signal("cookie", self)) return all;
    let given = "";
    NEXT_COOKIE.lastIndex = 0;
    for (let match = exec(NEXT_COOKIE, all); match?.[0]; match = exec(NEXT_COOKIE, all)) {
      if (signal(`cookie ${match[2]}`, self)) given += given ? `; ${match[1]}` : match[1];
    }
    return given;
  });
  hook(proto("CookieStore"), "get getAll", needs("cookie"));
  hook(proto("CookieChangeEvent"), "changed?", needs("cookie"));
}
