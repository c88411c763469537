package config

import (
	"errors"
	"net/url"
	"strings"
)

// The values of STATELOCK_LOG_FORMAT.
const (
	LogText = "text"
	LogJSON = "json"
)

// A Sandbox says whether Chromium runs in its sandbox.
type Sandbox string

// With SandboxAuto it is on wherever it can start.
const (
	SandboxAuto Sandbox = "auto"
	SandboxOn   Sandbox = "on"
	SandboxOff  Sandbox = "off"
)

// maxMessageBytes is the most that Chromium takes.
const maxMessageBytes = 100 << 20

func parseSandbox(text string) (any, error) {
	on, err := parseBool(text)
	switch {
	case strings.EqualFold(text, string(SandboxAuto)):
		return SandboxAuto, nil
	case err != nil:
		return nil, errors.New("must be auto, true or false")
	case on.(bool):
		return SandboxOn, nil
	}
	return SandboxOff, nil
}

// checkOperations adds to faults, which go by the names of fields.
func (s *Settings) checkOperations(faults map[string]error) {
	if s.LogFormat = strings.ToLower(s.LogFormat); s.LogFormat != LogText && s.LogFormat != LogJSON {
		faults["LogFormat"] = errors.New("must be text or json")
	}
	if s.MaxMessageBytes > maxMessageBytes {
		faults["MaxMessageBytes"] = errors.New("must be 104857600 at most, which is all that Chromium takes")
	}
	if s.ChromiumPoolSize > 1000 {
		faults["ChromiumPoolSize"] = errors.New("must be 1000 at most")
	}
	if s.AdvertiseURL = strings.TrimRight(s.AdvertiseURL, "/"); s.AdvertiseURL != "" {
		if u, err := url.Parse(s.AdvertiseURL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
			faults["AdvertiseURL"] = errors.New("must be like http://10.0.0.7:8010, with no path")
		}
	}
	if s.PublicURL != "" {
		u, err := url.Parse(strings.TrimRight(s.PublicURL, "/"))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || *u != (url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}) {
			faults["PublicURL"] = errors.New("must be like https://statelock.example.com or https://example.com/statelock")
		} else {
			// As a browser writes an origin.
			u.Host = strings.ToLower(strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]))
			s.PublicURL = u.String()
		}
	}
}
