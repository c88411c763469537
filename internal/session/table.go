package session

import (
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
)

// A handler sees to it that a command is answered. It runs in the order of the
// command's channel, which waits until it returns.
type handler func(*command)

// dispatch gives a command that has come from the socket to its handler.
func (c *connection) dispatch(cmd *command) {
	c.Logger.Debug("command", "id", cmd.ID, "method", cmd.Method, "cdp_session", cmd.Session)
	cmd.connection, cmd.channel = c, c.channel(cmd.Session)
	switch {
	case cmd.channel == nil:
		cmd.answer(cdp.Message{Error: errNoSession})
	case cmd.Method == "Page.handleJavaScriptDialog" && !c.agent.withholds():
		// The commands before it may be waiting for this dialog to close.
		cmd.forward()
	default:
		awaitKeys := c.typing.inTurn(cmd.Message)
		cmd.channel.commands.Add(func() {
			awaitKeys()
			if !c.life.Frozen() && cmd.awaitTarget() && c.takeover.await() && !c.delivery.interrupts(cmd) {
				c.handlers.lookUp(cmd.Method)(cmd)
			}
		})
	}
}

// harmless lists, by domain, the methods that are forwarded as they are. They
// read, or change only how the browser shows or reports things.
var harmless = map[string]string{
	"Accessibility": "disable enable getPartialAXTree getFullAXTree getRootAXNode getAXNodeAndAncestors getChildAXNodes queryAXTree",
	"Animation":     "disable enable getCurrentTime getPlaybackRate releaseAnimations",
	"Audits":        "getEncodedResponse disable enable checkFormsIssues",
	"Autofill":      "disable enable",
	"Browser": "setPermission grantPermissions resetPermissions getVersion getHistograms getHistogram " +
		"getWindowBounds getWindowForTarget setWindowBounds setContentsSize",
	"CSS": "collectClassNames disable enable getBackgroundColors getComputedStyleForNode resolveValues getLonghandProperties " +
		"getInlineStylesForNode getAnimatedStylesForNode getMatchedStylesForNode getEnvironmentVariables getMediaQueries " +
		"getPlatformFontsForNode getStyleSheetText getLayersForNode getLocationForSelector trackComputedStyleUpdatesForNode " +
		"trackComputedStyleUpdates takeComputedStyleUpdates startRuleUsageTracking stopRuleUsageTracking takeCoverageDelta",
	"CacheStorage": "deleteCache deleteEntry requestCacheNames",
	"Console":      "clearMessages disable enable",
	"DOM": "collectClassNamesFromSubtree describeNode scrollIntoViewIfNeeded disable discardSearchResults enable focus " +
		"getAttributes getBoxModel getContentQuads getDocument getFlattenedDocument getNodesForSubtreeByStyle getNodeForLocation " +
		"getOuterHTML getRelayoutBoundary getSearchResults hideHighlight highlightNode highlightRect markUndoableState " +
		"performSearch pushNodeByPathToFrontend pushNodesByBackendIdsToFrontend querySelector querySelectorAll getTopLayerElements " +
		"getElementByRelation requestChildNodes requestNode setInspectedNode getFrameOwner getContainerForNode " +
		"getQueryingDescendantsForContainer getAnchorElement",
	"DOMSnapshot":       "disable enable getSnapshot captureSnapshot",
	"DOMStorage":        "clear disable enable getDOMStorageItems removeDOMStorageItem setDOMStorageItem",
	"DeviceAccess":      "enable disable cancelPrompt",
	"DeviceOrientation": "clearDeviceOrientationOverride setDeviceOrientationOverride",
	"Emulation": "canEmulate clearDeviceMetricsOverride clearGeolocationOverride resetPageScaleFactor setFocusEmulationEnabled " +
		"setAutoDarkModeOverride setCPUThrottlingRate setDefaultBackgroundColorOverride setSafeAreaInsetsOverride " +
		"setDeviceMetricsOverride setDevicePostureOverride clearDevicePostureOverride setScrollbarsHidden " +
		"setEmitTouchEventsForMouse setEmulatedMedia setEmulatedVisionDeficiency setEmulatedOSTextScale setGeolocationOverride " +
		"setIdleOverride clearIdleOverride setNavigatorOverrides setPageScaleFactor setTouchEmulationEnabled setLocaleOverride " +
		"setTimezoneOverride setVisibleSize setDataSaverOverride setHardwareConcurrencyOverride setUserAgentOverride " +
		"setAutomationOverride getScreenInfos",
	"Extensions": "getExtensions",
	"FedCm":      "enable disable dismissDialog",
	"IO":         "close read resolveBlob",
	"IndexedDB": "clearObjectStore deleteDatabase deleteObjectStoreEntries disable enable getMetadata requestDatabase " +
		"requestDatabaseNames",
	"Input":     "cancelDragging setIgnoreInputEvents setInterceptDrags",
	"Inspector": "disable enable",
	"Log":       "clear disable enable startViolationsReport stopViolationsReport",
	"Media":     "enable disable",
	"Memory":    "getDOMCounters",
	"Network": "canClearBrowserCache canClearBrowserCookies canEmulateNetworkConditions clearBrowserCache clearBrowserCookies " +
		"deleteCookies disable emulateNetworkConditions emulateNetworkConditionsByRule overrideNetworkState enable " +
		"configureDurableMessages getCertificate getResponseBody getRequestPostData searchInResponseBody setBypassServiceWorker " +
		"setCacheDisabled setCookie setCookies setExtraHTTPHeaders setUserAgentOverride streamResourceContent " +
		"getSecurityIsolationStatus",
	"Overlay": "disable enable hideHighlight highlightFrame highlightNode highlightQuad highlightRect setShowViewportSizeOnResize",
	"Page": "bringToFront captureScreenshot captureSnapshot clearDeviceMetricsOverride clearDeviceOrientationOverride " +
		"clearGeolocationOverride deleteCookie disable enable getAppManifest getFrameTree getLayoutMetrics getNavigationHistory " +
		"resetNavigationHistory getResourceContent getResourceTree handleJavaScriptDialog printToPDF screencastFrameAck " +
		"searchInResource getPermissionsPolicyState getOriginTrials setDeviceMetricsOverride setDeviceOrientationOverride " +
		"setFontFamilies setFontSizes setGeolocationOverride setLifecycleEventsEnabled setTouchEmulationEnabled startScreencast " +
		"stopScreencast setInterceptFileChooserDialog getAnnotatedPageContent",
	"Performance":         "disable enable setTimeDomain getMetrics",
	"PerformanceTimeline": "enable",
	"Preload":             "enable disable",
	"Profiler":            "disable enable setSamplingInterval start stop",
	"Runtime": "disable discardConsoleEntries enable getIsolateId getHeapUsage releaseObject releaseObjectGroup removeBinding " +
		"getExceptionDetails",
	"Schema":        "getDomains",
	"Security":      "disable enable",
	"ServiceWorker": "disable enable unregister",
	"Storage":       "getStorageKeyForFrame getStorageKey clearDataForOrigin clearDataForStorageKey setCookies clearCookies getUsageAndQuota",
	"SystemInfo":    "getProcessInfo",
	"Target": "activateTarget attachToBrowserTarget getBrowserContexts getTargetInfo getTargets " +
		"autoAttachRelated setDiscoverTargets",
	"WebMCP": "enable disable cancelInvocation",
}

var forwarded = methodsOf(harmless)

// methodsOf returns the set of the methods that are listed by domain, and of those that are listed in full.
func methodsOf(byDomain map[string]string, inFull ...string) map[string]bool {
	all := map[string]bool{}
	for domain, methods := range byDomain {
		for method := range strings.FieldsSeq(methods) {
			all[domain+"."+method] = true
		}
	}
	for method := range strings.FieldsSeq(strings.Join(inFull, " ")) {
		all[method] = true
	}
	return all
}

// edits change the DOM or a style sheet without code.
const edits = `DOM.copyTo DOM.moveTo DOM.removeAttribute DOM.removeNode DOM.setAttributeValue DOM.setAttributesAsText
	DOM.setNodeName DOM.setNodeValue DOM.setOuterHTML DOM.undo DOM.redo CSS.addRule CSS.createStyleSheet CSS.forcePseudoState
	CSS.setEffectivePropertyValueForNode CSS.setKeyframeKey CSS.setMediaText CSS.setContainerQueryText CSS.setSupportsText
	CSS.setScopeText CSS.setRuleSelector CSS.setStyleSheetText CSS.setStyleTexts`

// A table holds the handler of every other method that has one. A key that ends in a dot stands for the rest of its domain.
type table map[string]handler

// parts are those of a session that take commands.
type parts struct {
	who        evidence.Identity
	actions    *actions
	navigation *navigation
	targets    *targets
	code       *agentCode
	http       *agentHTTP
	uploads    *uploads
	downloads  *downloads
	// interception is used only under agent_code: free.
	interception *interception
	help         *help
}

func (t table) add(h handler, methods string) {
	for method := range strings.FieldsSeq(methods) {
		t[method] = h
	}
}

func newTable(p parts) table {
	t := table{}
	add := t.add
	add(p.actions.take, `Input.dispatchMouseEvent Input.emulateTouchFromMouseEvent Input.dispatchKeyEvent Input.insertText
		Input.imeSetComposition Input.dispatchTouchEvent Input.dispatchDragEvent Input.synthesizeTapGesture
		Input.synthesizeScrollGesture Input.synthesizePinchGesture`)
	add(p.navigation.navigate, "Page.navigate")
	add(p.navigation.revisit, "Page.reload Page.navigateToHistoryEntry")
	add(p.navigation.stopLoading, "Page.stopLoading")
	add(p.navigation.closePage, "Page.close Target.closeTarget")
	add(p.navigation.createTarget, "Target.createTarget")
	add(p.targets.createContext, "Target.createBrowserContext")
	add(p.targets.disposeContext, "Target.disposeBrowserContext")
	add(attachFlat, "Target.attachToTarget Target.setAutoAttach")
	add(p.targets.detach, "Target.detachFromTarget")
	add(p.targets.resume, "Runtime.runIfWaitingForDebugger")
	add(p.targets.closeBrowser, "Browser.close")
	add(func(c *command) { c.reply(cdp.Object{"session_id": p.who.SessionID, "agent_id": p.who.AgentID}) }, "Statelock.session")
	add(func(c *command) { c.reply(cdp.Object{"task": p.actions.gate.Task.JSON()}) }, "Statelock.task")
	add(p.actions.refusals.list, "Statelock.refusals")
	add(p.help.ask, evidence.MethodHelp)
	add(p.http.fetch, "Statelock.fetch")
	add(p.http.cookies, "Storage.getCookies Network.getCookies Network.getAllCookies Page.getCookies")

	add(p.uploads.begin, "Statelock.uploadFileBegin")
	add(p.uploads.addChunk, "Statelock.uploadFileChunk")
	add(p.uploads.end, "Statelock.uploadFileEnd")
	add(p.uploads.setFiles, "DOM.setFileInputFiles")
	add(p.downloads.setBehavior, "Browser.setDownloadBehavior")
	add(cancelDownload, "Browser.cancelDownload")
	add(p.downloads.list, "Statelock.downloads")
	add(p.downloads.read, "Statelock.downloadRead")

	add(p.code.evaluate, "Runtime.evaluate")
	add(p.code.callFunction, "Runtime.callFunctionOn")
	add(p.code.inspectObject, "Runtime.getProperties Runtime.awaitPromise DOMDebugger.getEventListeners")
	add(p.code.resolveNode, "DOM.resolveNode")
	add(p.code.createWorld, "Page.createIsolatedWorld")
	add(p.code.addInitScript, "Page.addScriptToEvaluateOnNewDocument")
	add(p.code.removeInitScript, "Page.removeScriptToEvaluateOnNewDocument")
	add(p.code.addBinding, "Runtime.addBinding")
	add(p.code.edit, edits)

	// Clients send these as they set up. Statelock keeps each setting to itself.
	add((*command).acknowledge, `Page.setDownloadBehavior Fetch.disable Debugger.disable
		Page.setPrerenderingAllowed Runtime.setAsyncCallStackDepth Runtime.setMaxCallStackSizeToCapture`)

	interception := forbidden("agent_network_interception", "the agent may not intercept, reroute or answer the browser's requests")
	add(interception, `Fetch. Network.setRequestInterception Network.continueInterceptedRequest
		Network.getResponseBodyForInterception Network.takeResponseBodyForInterceptionAsStream Security.handleCertificateError`)
	add(when("ignore", interception), "Security.setIgnoreCertificateErrors")
	add(when("override", interception), "Security.setOverrideCertificateErrors")
	add(forbidden("wrapped_command", "a wrapped command cannot be checked; attach with flatten: true"), "Target.sendMessageToTarget")
	add(forbidden("script_modification", "it rewrites the site's code"), "Debugger.setScriptSource")
	add(forbidden(gate.RuleTampering, "it changes what the site's code is working on"),
		"Debugger.setVariableValue Debugger.setReturnValue Debugger.evaluateOnCallFrame Debugger.restartFrame")
	add(forbidden("ungoverned_command", "it acts outside Statelock's checks"), `Target.exposeDevToolsProtocol Network.replayXHR
		Page.setDocumentContent Network.loadNetworkResource Autofill.trigger Target.setRemoteLocations Target.openDevTools Tethering.bind`)

	add(when("enabled", unavailable("the page's content security policy stays in force")), "Page.setBypassCSP")
	add(when("value", unavailable("Statelock's guard needs scripts")), "Emulation.setScriptExecutionDisabled")
	add(unavailable("Statelock's guard uses the debugger"), "Debugger. DOMDebugger. EventBreakpoints.")
	add(unavailable("it would show the agent the site's cookies"), "Tracing. HeapProfiler.")
	add(unavailable("a page's tool would act without a click that the policy could judge"), "WebMCP.invokeTool")
	add(unavailable("an extension could act outside Statelock. Stagehand 4 needs one; Stagehand 3 works without"), "Extensions.")
	add(unavailable("Statelock keeps the session's passkeys, which a saved session carries"), "WebAuthn.")
	if p.code.Policy.Free() {
		return t.free(p)
	}
	return t
}

func (t table) lookUp(method string) handler {
	if forwarded[method] {
		return (*command).forward
	}
	if h, ok := t[method]; ok {
		return h
	}
	domain, _, _ := strings.Cut(method, ".")
	if h, ok := t[domain+"."]; ok {
		return h
	}
	return unavailable(unknownMethod)
}

const unknownMethod = "it is not one of the methods that Statelock knows to be safe"

// forbidden makes a method a violation.
func forbidden(rule, why string) handler {
	return func(c *command) { c.forbid(rule, c.orFree(why)) }
}

// unavailable declines a method, and the session goes on.
func unavailable(why string) handler {
	return func(c *command) { c.decline("%.100s is not available: %s", c.Method, c.orFree(why)) }
}

// when applies h unless the parameter is false. Turning off what was never on needs no browser.
func when(parameter string, h handler) handler {
	return func(c *command) {
		var params map[string]any
		if !c.decode(&params) {
			return
		}
		if params[parameter] == false {
			c.acknowledge()
		} else {
			h(c)
		}
	}
}
