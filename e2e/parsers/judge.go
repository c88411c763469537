//go:build ignore

// Judges each request on standard input by the policy file that is named, and prints the verdict with what its rules read.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/statelock/statelock/internal/policy"
)

func main() {
	data, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	set, err := policy.LoadAsEnforced(policy.File{Name: os.Args[1], Data: data})
	if err != nil {
		log.Fatal(err)
	}
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); in.More(); {
		var r struct {
			policy.Request
			Agent string
		}
		if err := in.Decode(&r); err != nil {
			log.Fatal(err)
		}
		agent, _ := set.Agent(r.Agent)
		v := agent.Request(r.Request, policy.Observation{}, nil)
		_ = out.Encode(map[string]any{"allowed": v.Allowed, "reason": v.Reason, "read": v.Parameters})
	}
}
