package params

// List returns the first limit parameters by their names in a policy, such as form.amount,
// and whether those are all. A name that is given twice has both values.
func (r *Request) List(limit int) (values map[string][]string, whole bool) {
	r.parse()
	values, whole = map[string][]string{}, r.bodyErr == nil
	for _, p := range r.params {
		if limit == 0 {
			return values, false
		}
		if p.fragment {
			whole = false
		} else if name := string(p.source) + "." + p.name; p.file != nil && p.file.Name != "" {
			values[name+".filename"] = append(values[name+".filename"], p.file.Name)
			values[name+".type"] = append(values[name+".type"], p.file.Type)
			limit--
		} else if p.unusable == nil || p.Value != "" {
			values[name] = append(values[name], p.Value)
			limit--
		}
	}
	return values, whole
}
