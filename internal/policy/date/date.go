// Package date reads the dates that pages and requests hold, and refuses any that could be two days.
package date

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"

	"github.com/statelock/statelock/internal/policy/text"
)

// A Day counts days from 1 January 1970.
type Day int64

const secondsInDay = 24 * 60 * 60

// Of returns the day that a time's own zone has.
func Of(t time.Time) Day {
	year, month, day := t.Date()
	return Day(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsInDay)
}

func (d Day) String() string { return time.Unix(int64(d)*secondsInDay, 0).UTC().Format(time.DateOnly) }

var (
	timeOfDay = regexp.MustCompile(`(T|,? (at )?)\d\d?:\d\d[\d:.]*( ?(?i:[ap]\.?m\.?))?( ?[A-Z]{1,5})?( ?[-+][\d:]+)?$`)
	yearFirst = regexp.MustCompile(`^(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?$`)
	yearLast  = regexp.MustCompile(`^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})$`)
	// These spell the month, in English.
	layouts = []string{"January 2 2006", "Jan 2 2006", "2 January 2006", "2 Jan 2006"}
	plainly = strings.NewReplacer("Sept.", "Sep", "Sept ", "Sep ", "Sept-", "Sep ", ",", "", ".", "", "-", " ")

	monthFirst = []string{"US", "PH", "PR", "GU", "VI", "AS", "MP", "FM", "MH", "PA"}
	// These write a year that comes last after either order, or never write it last.
	unsettled = []string{"CA", "CN", "JP", "KR", "TW", "HU", "LT", "MN"}

	errNoDate = errors.New("it is not written like 2026-03-14, 14 March 2026 or, with a locale, 14.03.2026")
	errOrder  = errors.New(`its day cannot be told from its month; give its field or request a "locale" that settles it, such as en-US or en-GB`)
)

// Parse reads a date. locale is a BCP 47 name, or "". Of a date with a time it takes the day as it is written.
func Parse(written, locale string) (Day, error) {
	written = timeOfDay.ReplaceAllString(text.Clean(written), "")
	if m := yearFirst.FindStringSubmatch(written); m != nil {
		return numbered(m[1], m[2], m[3])
	}
	if m := yearLast.FindStringSubmatch(written); m != nil {
		switch region, _ := language.Make(locale).Region(); {
		case locale == "" || slices.Contains(unsettled, region.String()):
			return 0, errOrder
		case slices.Contains(monthFirst, region.String()):
			return numbered(m[3], m[1], m[2])
		}
		return numbered(m[3], m[2], m[1])
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, plainly.Replace(written)); err == nil {
			return Of(t), nil
		}
	}
	return 0, errNoDate
}

func numbered(year, month, day string) (Day, error) {
	t, err := time.Parse("2006 1 2", year+" "+month+" "+day)
	if err != nil {
		return 0, errors.New("there is no such day")
	}
	return Of(t), nil
}
