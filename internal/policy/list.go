package policy

import (
	"fmt"
	"slices"
	"strings"
)

// listSeparator joins the items of a read: list field, so that a list is locked,
// remembered, recorded and redacted as any text is. No item holds it.
const listSeparator = "\n"

// holdsItems reports whether the field is read as a list.
func (f *field) holdsItems() bool {
	return f.query != nil && f.query.Read == "list" || slices.Contains(strings.Split(f.jsonPath, "."), "*")
}

// isList reports whether it is remembered as one, and not as an item for each key in another.
func (f *field) isList() bool { return f.holdsItems() && (f.by == nil || !f.by.holdsItems()) }

// extractItems applies the field's pattern to each item. To skip one that does
// not match would leave a line out of a sum.
func (f *field) extractItems(raw string) Value {
	items := strings.Split(raw, listSeparator)
	for i, item := range items {
		value, found, err := f.pattern.Extract(item)
		if err != nil {
			return Value{Problem: err.Error()}
		} else if !found {
			return Value{Problem: fmt.Sprintf("its pattern did not match item %d", i+1)}
		}
		items[i] = value
	}
	raw = strings.Join(items, listSeparator)
	return Value{Text: raw, Found: strings.TrimSpace(raw) != "", locale: f.locale, list: true}
}
