// Package demo is Statelock's demonstration: a small site with invoices to pay
// ([Site]), an accounts-payable run on it ([Dispatch]), and a check of an installation ([Check]).
package demo

import _ "embed"

// AgentID is the agent that Check connects as.
const AgentID = "finance_reconciliation_agent"

// Policy is a copy of policies/default.yaml, which go:embed cannot reach from
// here. A test fails when the two differ.
//
//go:generate cp ../../../policies/default.yaml policy.yaml
//go:embed policy.yaml
var Policy []byte
