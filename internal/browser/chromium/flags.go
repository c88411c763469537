package chromium

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var baseFlags = []string{
	"--headless",
	"--remote-debugging-pipe",
	"--window-size=1280,720",
	"--hide-scrollbars",
	"--mute-audio",
	"--force-color-profile=srgb",
	"--disable-popup-blocking",
	"--disable-prompt-on-repost",
	"--disable-dev-shm-usage", // A container's /dev/shm is 64 MiB by default.

	// The headless shell puts all sites in one process unless told otherwise.
	"--site-per-process",
	// A page restored from this cache comes back without a load that could be observed.
	"--disable-back-forward-cache",
	// UDP is invisible to request interception and to a proxy.
	"--disable-quic",
	"--force-webrtc-ip-handling-policy=disable_non_proxied_udp",

	// The agent may work in any tab, so none is slowed for being in the background.
	"--disable-background-timer-throttling",
	"--disable-backgrounding-occluded-windows",
	"--disable-renderer-backgrounding",
	"--disable-ipc-flooding-protection",
	"--disable-hang-monitor",

	// Nothing leaves the browser that no page asked for.
	"--disable-background-networking",
	"--disable-breakpad",
	"--disable-client-side-phishing-detection",
	"--disable-component-extensions-with-background-pages",
	"--disable-component-update",
	"--disable-default-apps",
	"--disable-domain-reliability",
	"--disable-extensions",
	"--disable-field-trial-config",
	"--disable-sync",
	"--metrics-recording-only",
	"--no-default-browser-check",
	"--no-first-run",
	"--disable-search-engine-choice-screen",

	// The user's keyring is not the session's.
	"--password-store=basic",
	"--use-mock-keychain",
}

var disabledFeatures = []string{
	// The browser itself sends the requests of these, and does not pause them.
	"Prerender2", "ServiceWorkerAutoPreload", "ServiceWorkerSyntheticResponse", "FetchRetry",
	"Reporting", "NetworkErrorLogging", "DeviceBoundSessions",
	"FedCm", "EmailVerificationProtocol", "WebPayments",
	"ConversionMeasurement", "InterestGroupStorage", "SharedStorageAPI",
	// These call Google's services.
	"AutofillServerCommunication", "MediaRouter", "DialMediaRouteProvider", "NetworkTimeServiceQuerying",
	"OptimizationHints", "Translate",
	// This one drops input that arrives just after a navigation.
	"PaintHolding",
	"HttpsUpgrades",
}

// These send such requests too. Pages find them missing, as in a browser that never had them.
var disabledWebAPIs = []string{"BackgroundFetch", "FedCm", "PaymentRequest"}

// The headless shell has no switch for speculation-rules prefetches. These leave its
// scheduler room for none at a time.
var enabledFeatures = []string{
	"PrefetchSchedulerTesting:kPrefetchSchedulerTestingActiveSetSizeLimitForBase/0/kPrefetchSchedulerTestingActiveSetSizeLimitForBurst/0",
}

// NoEarlyHints is the only flag that keeps a site from having any URL preloaded, without a
// pause, by a 103 answer. Chromium heeds those only over HTTP/2.
const NoEarlyHints = "--disable-http2"

// preferences holds what a full Chromium takes from its profile and not from a flag.
const preferences = `{
"net": {"network_prediction_options": 2},
"webrtc": {"ip_handling_policy": "disable_non_proxied_udp"},
"plugins": {"always_open_pdf_externally": true},
"ssl": {"error_override_allowed": false},
"credentials_enable_service": false,
"autofill": {"profile_enabled": false, "credit_card_enabled": false},
"safebrowsing": {"enabled": false}
}`

func writeProfile(dir string) error {
	profile := filepath.Join(dir, "profile", "Default")
	if err := os.MkdirAll(profile, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(profile, "Preferences"), []byte(preferences), 0o600)
}

func flags(opts Options, dir string) []string {
	all := append(slices.Clone(baseFlags), "--user-data-dir="+filepath.Join(dir, "profile"))
	if !opts.Sandbox {
		all = append(all, "--no-sandbox")
	}
	// Chromium heeds only the last of a repeated flag, so the caller's lists are added to ours.
	lists := map[string][]string{
		"--enable-features": enabledFeatures, "--disable-features": disabledFeatures, "--disable-blink-features": disabledWebAPIs,
	}
	for _, arg := range opts.Args {
		if name, more, _ := strings.Cut(arg, "="); lists[name] != nil {
			lists[name] = append(slices.Clip(lists[name]), more)
		} else {
			all = append(all, arg)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		all = append(all, name+"="+strings.Join(lists[name], ","))
	}
	return append(all, "about:blank")
}

// environment passes on only what the browser needs to run and to render text. The
// server's own variables may hold secrets.
func environment(dir string) []string {
	env := []string{"HOME=" + dir, "TMPDIR=" + dir}
	for _, name := range []string{
		"PATH", "LANG", "LANGUAGE", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH", "CHROME_DEVEL_SANDBOX",
	} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
