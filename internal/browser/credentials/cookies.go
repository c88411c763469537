package credentials

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Cookies filters the result of Storage.getCookies, Network.getCookies,
// Network.getAllCookies or Page.getCookies down to the cookies that allow accepts, and
// lists each cookie's name as given or withheld. The domain is as Chromium reports it,
// with a leading dot if the cookie also goes to subdomains.
func Cookies(result jsontext.Value, allow func(name, domain string) bool) (filtered jsontext.Value, given, withheld []string, err error) {
	var all struct {
		Cookies []jsontext.Value `json:"cookies"`
	}
	// The parser's errors may quote the input, so they are not passed on.
	if json.Unmarshal(result, &all, jsontext.AllowInvalidUTF8(true)) != nil || all.Cookies == nil {
		return nothing(), nil, nil, errors.New("the browser's answer is not a list of cookies")
	}
	filtered = jsontext.Value(`{"cookies":[`)
	for i, raw := range all.Cookies {
		var cookie struct {
			Name   *string `json:"name"`
			Domain *string `json:"domain"`
		}
		if json.Unmarshal(raw, &cookie, jsontext.AllowInvalidUTF8(true)) != nil || cookie.Name == nil || cookie.Domain == nil {
			return nothing(), nil, nil, fmt.Errorf("cookie %d in the browser's answer lacks a name or a domain", i+1)
		}
		if !allow(*cookie.Name, *cookie.Domain) {
			withheld = append(withheld, *cookie.Name)
			continue
		}
		if len(given) > 0 {
			filtered = append(filtered, ',')
		}
		filtered, given = append(filtered, raw...), append(given, *cookie.Name)
	}
	return append(filtered, "]}"...), given, withheld, nil
}
