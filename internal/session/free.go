package session

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/policy"
)

// freed lists, by domain, the further methods that are forwarded as they are under agent_code: free.
// Whatever they lead to in a page has to pass the same pause as any request.
var freed = methodsOf(map[string]string{
	"Animation":    "resolveAnimation seekAnimations setPaused setPlaybackRate setTiming",
	"Autofill":     "setAddresses trigger",
	"CSS":          "forceStartingStyle setLocalFontsEnabled setPropertyRulePropertyName",
	"CacheStorage": "requestCachedResponse requestEntries",
	"DOM":          "forceShowPopover getDetachedDomNodes getNodeStackTraces resolveNode setNodeStackTracesEnabled",
	"Emulation": "addScreen clearDisplayFeaturesOverride getOverriddenSensorInformation removeScreen setDisabledImageTypes " +
		"setDisplayFeaturesOverride setDocumentCookieDisabled setPrimaryScreen setScriptExecutionDisabled setSensorOverrideEnabled " +
		"setSensorOverrideReadings setVirtualTimePolicy updateScreen",
	"Fetch":     "continueWithAuth disable getResponseBody takeResponseBodyAsStream",
	"IndexedDB": "requestData",
	"Network":   "replayXHR setBlockedURLs setCookieControls",
	"Page": "addScriptToEvaluateOnLoad addScriptToEvaluateOnNewDocument createIsolatedWorld removeScriptToEvaluateOnLoad " +
		"removeScriptToEvaluateOnNewDocument setBypassCSP setDocumentContent setWebLifecycleState",
	"Profiler": "getBestEffortCoverage startPreciseCoverage stopPreciseCoverage takePreciseCoverage",
	"Runtime": "addBinding awaitPromise compileScript getProperties globalLexicalScopeNames setAsyncCallStackDepth " +
		"setMaxCallStackSizeToCapture",
	"ServiceWorker": "deliverPushMessage dispatchPeriodicSyncEvent dispatchSyncEvent setForceUpdateOnPageLoad skipWaiting " +
		"startWorker stopAllWorkers stopWorker updateRegistration",
	"Storage": "overrideQuotaForOrigin",
	"Target":  "getDevToolsTarget",
	"WebMCP":  "invokeTool",
}, edits)

// debugging lists those that reach into any running script.
var debugging = methodsOf(map[string]string{
	"DOMDebugger": "getEventListeners removeDOMBreakpoint removeEventListenerBreakpoint removeXHRBreakpoint setBreakOnCSPViolation " +
		"setDOMBreakpoint setEventListenerBreakpoint setXHRBreakpoint",
	"Debugger": "continueToLocation disable enable evaluateOnCallFrame getPossibleBreakpoints getScriptSource getStackTrace pause " +
		"removeBreakpoint restartFrame resume searchInContent setAsyncCallStackDepth setBlackboxExecutionContexts setBlackboxPatterns " +
		"setBlackboxedRanges setBreakpoint setBreakpointByUrl setBreakpointOnFunctionCall setBreakpointsActive " +
		"setInstrumentationBreakpoint setPauseOnExceptions setReturnValue setScriptSource setSkipAllPauses setVariableValue " +
		"stepInto stepOut stepOver",
	"EventBreakpoints": "disable removeInstrumentationBreakpoint setInstrumentationBreakpoint",
	"HeapProfiler": "collectGarbage disable enable getHeapObjectId getObjectByHeapObjectId getSamplingProfile startSampling " +
		"startTrackingHeapObjects stopSampling stopTrackingHeapObjects takeHeapSnapshot",
	"Runtime": "queryObjects runScript terminateExecution",
})

// free returns the table for agent_code: free.
func (t table) free(p parts) table {
	for method := range freed {
		t[method] = onTheWeb((*command).forward)
	}
	for method := range debugging {
		t[method] = onTheWeb(outsideServiceWorkers)
	}
	code := &freeCode{p.code.core, p.code.refusals, p.uploads}
	t.add(onTheWeb(code.run), "Runtime.evaluate Runtime.callFunctionOn")
	t.add(p.interception.enable, "Fetch.enable")
	t.add(p.interception.resume, "Fetch.continueRequest Fetch.continueResponse Fetch.failRequest Fetch.fulfillRequest")
	// A false certificate would forge a response.
	t.add((*command).acknowledge, "Security.setIgnoreCertificateErrors")
	t.add(unavailable("a false certificate would forge a response; "+trustCertificate), "Security.setOverrideCertificateErrors Security.handleCertificateError")
	t.add(unavailable("its request would not be paused for the policy; use fetch in the page"), "Network.loadNetworkResource")
	t.add(unavailable("use the Fetch domain"), `Network.setRequestInterception Network.continueInterceptedRequest
		Network.getResponseBodyForInterception Network.takeResponseBodyForInterceptionAsStream`)
	t.add(unavailable(unknownMethod), "Fetch. Debugger. DOMDebugger. EventBreakpoints. HeapProfiler.")
	return t
}

// orFree adds to the reason why a command is not carried out that it would be under agent_code: free, if so.
func (c *command) orFree(why string) string {
	if !c.connection.Policy.Free() && (freed[c.Method] || debugging[c.Method] || strings.HasPrefix(c.Method, "Fetch.") || c.Method == "Security.setIgnoreCertificateErrors") {
		return why + ". " + policy.FreeWouldAllow
	}
	return why
}

// onTheWeb keeps h from the browser's own pages, such as the address bar's, whose scripts have the browser's rights.
func onTheWeb(h handler) handler {
	return func(c *command) {
		// The sessions of the browser and of its tabs run no scripts.
		if kind := c.channel.targetType; followed[kind] || kind == "worklet" || kind == "tab" || kind == "browser" || c.Session == "" {
			h(c)
		} else {
			c.decline("%s is not available in the browser's own pages, which act outside Statelock's checks", c.Method)
		}
	}
}

// outsideServiceWorkers keeps the agent from the listener by which Statelock keeps page loads from such a worker.
func outsideServiceWorkers(c *command) {
	if c.channel.targetType == "service_worker" {
		c.decline("%s is not available in a service worker, where it could have page loads sent unjudged", c.Method)
	} else {
		c.forward()
	}
}

// freeCode runs the agent's code wherever it asks, as it is.
type freeCode struct {
	*core
	refusals *refusals
	uploads  *uploads
}

// operates finds code that stands in for input. Clients also run code to wait and to read, which no refusal should be put down to.
var operates = regexp.MustCompile(`\.(click|dispatchEvent|requestSubmit|submit|selectOptions)\(`)

// maxDeed leaves out the libraries that clients inject.
const maxDeed = 16 << 10

func (s *freeCode) run(c *command) {
	if c.Method == "Runtime.callFunctionOn" && c.target != nil && c.target.HasPages() && (s.uploads.takeBuffers(c) || s.refusals.stopRetry(c)) {
		return
	}
	if c.target != nil && c.target.HasPages() && len(c.Params) < maxDeed && operates.Match(c.Params) {
		if top := c.target.Tab.Top(); top != nil {
			s.gate.CodeActs(top.Place())
		}
	}
	params := c.Params
	if c.channel.targetType == "service_worker" {
		// The console's own functions list a worker's listeners.
		params = cdp.With(params, cdp.Object{"includeCommandLineAPI": nil, "replMode": nil})
	}
	refusedSince := s.refusals.watchRequests()
	c.send(params, func(m cdp.Message) {
		// The page says only that its request failed.
		if why := refusedSince(); why != nil && bytes.Contains(m.Result, []byte(`"exceptionDetails"`)) {
			m.Result = rewordException(m.Result, func(text string) string {
				first, stack, _ := strings.Cut(text, "\n")
				return first + " (" + why.Message + ")\n" + stack
			})
			s.gate.TakeRefusal()
		}
		c.relay(m)
	})
}
