// Command statelock checks a browser agent's actions against a policy, and keeps evidence.
package main

import "github.com/statelock/statelock"

func main() { statelock.Main() }
