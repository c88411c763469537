package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/statelock/statelock/internal/server/auth"
)

type keygenCommand struct {
	AgentID    string   `xor:"role" placeholder:"ID" help:"Make a key for this agent."`
	Reviewer   string   `xor:"role" placeholder:"ID" help:"Make a key for this reviewer."`
	Auditor    string   `xor:"role" placeholder:"ID" help:"Make a key for this auditor."`
	Dispatcher string   `xor:"role" placeholder:"ID" help:"Make a key for this dispatcher, which gives agents their tasks."`
	For        []string `placeholder:"AGENT" sep:"none" help:"An agent whose sessions the dispatcher may open. May be repeated."`
	Tenant     string   `default:"default" help:"The tenant that the key belongs to."`
	Append     string   `placeholder:"FILE" help:"Add the entry to this keys file, creating it if need be."`
}

func (keygenCommand) Help() string {
	return `The key is shown once, on standard error. Standard output gets a whole keys file or, with --append, the key alone.

Examples:

	statelock keygen --agent-id finance_agent --append keys.yaml > key.txt
	statelock keygen --reviewer approvals --tenant acme --append keys.yaml
	statelock keygen --dispatcher payables --for ap_agent --append keys.yaml`
}

func (c keygenCommand) holder() auth.Identity {
	switch {
	case c.Reviewer != "":
		return auth.Identity{Role: auth.Reviewer, ID: c.Reviewer, Tenant: c.Tenant}
	case c.Dispatcher != "":
		return auth.Identity{Role: auth.Dispatcher, ID: c.Dispatcher, Tenant: c.Tenant}
	case c.Auditor != "":
		return auth.Identity{Role: auth.Auditor, ID: c.Auditor, Tenant: c.Tenant}
	}
	return auth.Identity{Role: auth.Agent, ID: c.AgentID, Tenant: c.Tenant}
}

func (c keygenCommand) Validate() error {
	if strings.TrimSpace(c.holder().ID) == "" {
		return errors.New("name the key's holder with --agent-id, --reviewer, --auditor or --dispatcher")
	}
	if (c.Dispatcher == "") != (c.For == nil) || slices.ContainsFunc(c.For, func(id string) bool { return strings.TrimSpace(id) == "" }) {
		return errors.New("--dispatcher and --for go together, as in --dispatcher payables --for ap_agent")
	}
	if strings.TrimSpace(c.Tenant) == "" {
		return errors.New("--tenant is empty")
	}
	return nil
}

func (c keygenCommand) Run() error {
	who, key := c.holder(), auth.NewKey()
	if c.Append != "" {
		if err := auth.AppendKey(c.Append, who, auth.HashKey(key), c.For...); err != nil {
			return err
		}
	} else {
		file, err := auth.WithKey("keys file", nil, who, auth.HashKey(key), c.For...)
		if err != nil {
			return err
		}
		if _, err := os.Stdout.Write(file); err != nil {
			return err
		}
	}
	// Scripts take the key from the second line.
	fmt.Fprintf(os.Stderr, "API key for %s (only its hash is kept, so copy it now):\n%s\n", who.ID, key)
	if c.Append == "" {
		return nil
	}
	fmt.Fprintf(os.Stderr, "Added to %s in %s. A running server reads the file at SIGHUP, or when it is restarted.\n", who.Role.Section(), c.Append)
	out, errOut := os.Stdout.Stat()
	messages, errMessages := os.Stderr.Stat()
	if errors.Join(errOut, errMessages) == nil && os.SameFile(out, messages) {
		return nil
	}
	_, err := fmt.Println(key)
	return err
}

type hashKeyCommand struct{}

func (hashKeyCommand) Help() string {
	return "The result is the key_sha256 of a keys file entry.\n\nExample:\n\n\tstatelock hash-key < key.txt"
}

func (hashKeyCommand) Run() error {
	const limit = 64 << 10
	input, err := io.ReadAll(io.LimitReader(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)), limit))
	if err != nil {
		return err
	}
	key := strings.TrimSpace(string(input))
	switch {
	case key == "":
		return errors.New("standard input holds no key; try `statelock hash-key < key.txt`")
	case len(input) == limit || strings.Contains(key, "\n"):
		return errors.New("standard input holds more than a key; give one key, on one line")
	}
	_, err = fmt.Println(auth.HashKey(key))
	return err
}
