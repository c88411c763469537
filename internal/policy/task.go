package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy/jsontree"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A Task is the work that a dispatcher has given a session. It never changes. The nil Task has no members.
type Task struct {
	raw  jsontext.Value
	root *jsontree.Node
}

const (
	taskPrefix = "task."

	// MaxTaskBytes bounds a task's JSON.
	MaxTaskBytes = 48 << 10
	maxTaskDepth = 16
	// A number of more digits does not pass unchanged through a program that holds it as a float.
	maxTaskDigits = 15
)

// ParseTask reads a task's JSON. Nothing, or null, gives nil.
func ParseTask(data []byte) (*Task, error) {
	if len(data) > MaxTaskBytes {
		return nil, fmt.Errorf("the task is larger than %d KiB; split it over several sessions", MaxTaskBytes>>10)
	} else if len(data) == 0 {
		return nil, nil
	}
	root, err := jsontree.Parse(data, maxTaskDepth)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the task %w", err)
	case root == nil:
		return nil, nil
	case !root.IsMap:
		return nil, errors.New(`the task must be a JSON object, such as {"invoice": "1042"}`)
	}
	for name, leaf := range root.Walk("task") {
		digits := leaf.Text
		if strings.Contains(digits, ".") {
			digits = strings.TrimRight(digits, "0")
		}
		if leaf.Number && len(strings.TrimLeft(strings.ReplaceAll(digits, ".", ""), "-0")) > maxTaskDigits {
			return nil, fmt.Errorf("%.100s has more than %d digits, and would lose some in most programs; write it as a text, in quotes", name, maxTaskDigits)
		}
	}
	return &Task{raw: jsontext.Value(strings.TrimPrefix(string(data), "\ufeff")), root: root}, nil
}

// JSON returns the task as it was given, or nil. The caller must not change it.
func (t *Task) JSON() jsontext.Value {
	if t == nil {
		return nil
	}
	return t.raw
}

func (t *Task) tree() *jsontree.Node {
	if t == nil {
		return nil
	}
	return t.root
}

// names lists those of its texts and numbers, such as task.invoices.0.amount.
func (t *Task) names() (names []string) {
	for name, n := range t.tree().Walk("task") {
		if n.Single() {
			names = append(names, name)
		}
	}
	return names
}

var memberForm = regexp.MustCompile(`^[A-Za-z_]\w*(\.[\w-]+)*$`)

func (l *loader) task(judge *Agent, at yamlfile.Pos, members []string) {
	for i, name := range members {
		if !memberForm.MatchString(name) {
			l.fail(at.Item("task", i), "write the name of a member that the task must have, such as invoice or payee.iban")
		}
	}
	judge.taskMembers = append(judge.taskMembers, members...)
}

// CheckTask fails if the task lacks a member that the agent's policies list.
func (a *Agent) CheckTask(t *Task) error {
	lacking := slices.DeleteFunc(slices.Clone(a.Latest().taskMembers), func(name string) bool { return t.tree().At(name) != nil })
	if slices.Sort(lacking); len(lacking) == 0 {
		return nil
	} else if t == nil {
		return fmt.Errorf("this agent needs a task with %s; open its session by POST /sessions, with a dispatcher's key", strings.Join(slices.Compact(lacking), ", "))
	}
	return fmt.Errorf("the task lacks %s, which this agent's policy lists", strings.Join(slices.Compact(lacking), ", "))
}
