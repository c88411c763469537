// Package credentials takes cookies and credential headers out of the CDP messages that
// an agent receives. Its functions never change their input, and what they do not take
// out stays the same byte for byte. What cannot be parsed becomes {}.
package credentials

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Event returns the params of an event without credentials.
func Event(method string, params jsontext.Value) jsontext.Value {
	switch method {
	case "Network.dataReceived", "Network.loadingFinished", "Network.loadingFailed",
		"Network.requestServedFromCache", "Network.resourceChangedPriority", "Network.policyUpdated",
		"Network.eventSourceMessageReceived", "Network.webSocketCreated", "Network.webSocketClosed",
		"Network.webSocketFrameReceived", "Network.webSocketFrameSent", "Network.webSocketFrameError":
		return params
	case "Preload.prerenderStatusUpdated":
		return redact(params)
	case "Target.receivedMessageFromTarget":
		// It wraps a message of any kind, which for a result does not even name its method.
		return nothing()
	}
	// Whole domains are filtered, so that an event which a later Chromium adds is too.
	switch domain, _, _ := strings.Cut(method, "."); domain {
	case "Network", "Fetch", "Audits":
		return redact(params)
	}
	return params
}

// Result returns the result of a command without credential headers. The results of
// commands that read cookies go to Cookies instead; given to Result, they lose them all.
func Result(method string, result jsontext.Value) jsontext.Value {
	switch method {
	case "CacheStorage.requestEntries", "Network.loadNetworkResource":
		return redact(result)
	case "Storage.getCookies", "Network.getCookies", "Network.getAllCookies", "Page.getCookies":
		return jsontext.Value(`{"cookies":[]}`)
	}
	return result
}

func nothing() jsontext.Value { return jsontext.Value(`{}`) }
