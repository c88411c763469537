package logins

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

var lenient = jsontext.AllowInvalidUTF8(true)

// A State is what a browser keeps of the sites that it is logged in to.
type State struct {
	Cookies  []Cookie  `json:"cookies"`
	Sites    []Site    `json:"sites"`
	Passkeys []Passkey `json:"passkeys,omitempty"`
}

// A Passkey has the members that CDP gives and takes. Its bytes are in base64.
type Passkey struct {
	ID           string `json:"credentialId"`
	Discoverable bool   `json:"isResidentCredential"`
	Site         string `json:"rpId"`
	PrivateKey   string `json:"privateKey"`
	User         string `json:"userHandle,omitempty"`
	Count        int    `json:"signCount"`
	UserName     string `json:"userName,omitempty"`
	DisplayName  string `json:"userDisplayName,omitempty"`
}

// A Cookie has the members that CDP gives and takes.
type Cookie struct {
	Name     string `json:"name"`
	Value    string `json:"value"`
	Domain   string `json:"domain"`
	Path     string `json:"path"`
	Secure   bool   `json:"secure"`
	HTTPOnly bool   `json:"httpOnly"`
	SameSite string `json:"sameSite,omitempty"`
	// Expires is in seconds since 1970. It is -1 for a cookie that ends with the browser.
	Expires   float64 `json:"expires"`
	Priority  string  `json:"priority,omitempty"`
	Scheme    string  `json:"sourceScheme,omitempty"`
	Port      int     `json:"sourcePort,omitzero"`
	Partition struct {
		Site      string `json:"topLevelSite"`
		CrossSite bool   `json:"hasCrossSiteAncestor"`
	} `json:"partitionKey,omitzero"`
}

// A Place is where a browser keeps storage: an iframe's is apart for each site that embeds it.
type Place struct {
	Origin string `json:"origin"`
	// Within is the origin of the top page, if that is another.
	Within string `json:"within,omitempty"`
}

// A Site is the storage of one place.
type Site struct {
	Place Place `json:"place"`
	// Items has a key for each item of localStorage and each IndexedDB database.
	// Only the script that reads them from a page knows their form.
	Items map[string]string `json:"items"`
}

// with returns s with the changes that lead from before to after.
func (s State) with(before, after State) State {
	cookies := merge(s.cookies(), before.cookies(), after.cookies())
	var merged State
	for _, key := range slices.Sorted(maps.Keys(cookies)) {
		merged.Cookies = append(merged.Cookies, cookies[key])
	}
	passkeys := merge(s.passkeys(), before.passkeys(), after.passkeys())
	for _, id := range slices.Sorted(maps.Keys(passkeys)) {
		merged.Passkeys = append(merged.Passkeys, passkeys[id])
	}
	sites, old := s.sites(), before.sites()
	for _, site := range after.Sites {
		sites[site.Place] = merge(sites[site.Place], old[site.Place], site.Items)
	}
	for place, items := range sites {
		merged.Sites = append(merged.Sites, Site{place, items})
	}
	slices.SortFunc(merged.Sites, func(a, b Site) int {
		return cmp.Or(cmp.Compare(a.Place.Within, b.Place.Within), cmp.Compare(a.Place.Origin, b.Place.Origin))
	})
	return merged
}

func (s State) cookies() map[string]Cookie {
	all := map[string]Cookie{}
	for _, c := range s.Cookies {
		// A fraction of a second does not survive being restored, and would look like a change.
		c.Expires = float64(int64(c.Expires))
		all[fmt.Sprintf("%q %q %q %v", c.Domain, c.Path, c.Name, c.Partition)] = c
	}
	return all
}

func (s State) passkeys() map[string]Passkey {
	all := map[string]Passkey{}
	for _, key := range s.Passkeys {
		all[key.ID] = key
	}
	return all
}

func (s State) sites() map[Place]map[string]string {
	all := map[Place]map[string]string{}
	for _, site := range s.Sites {
		all[site.Place] = site.Items
	}
	return all
}

// merge applies to stored what was set or removed between before and after.
// A removal spares a value that another session has since renewed.
func merge[V comparable](stored, before, after map[string]V) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, stored)
	for key, old := range before {
		if _, kept := after[key]; !kept && merged[key] == old {
			delete(merged, key)
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || old != value {
			merged[key] = value
		}
	}
	return merged
}
