package cli

import (
	"github.com/spf13/cobra"

	"github.com/writ/writ/pkg/api"
)

// command is a hand-written command, and the words between "writ" and its own name.
type command struct {
	under string
	*cobra.Command
}

// commands lists the hand-written commands, each in a file of its own. One that has an operation's name, such
// as "policy push", replaces the command generated for it; to adjust that one instead, start from a.operation.
func (a *app) commands() []command {
	return []command{
		{"", a.console()},
		{"", a.apply()},
		{"", a.backup()},
		{"", a.demo()},
		{"", a.doctor()},
		{"", a.restore()},
		{"", a.serve()},
		{"", a.up()},
		{"", a.version()},
		{"approval", a.approvalWatch()},
		{"audit", a.auditQuery()},
		{"audit", a.auditShow()},
		{"audit", a.auditTail()},
		{"audit", a.auditTrace()},
		{"audit", a.auditReport()},
		{"audit", a.auditRecords()},
		{"audit", a.auditExport()},
		{"audit", a.auditVerify()},
		{"audit", a.auditCheckpoint()},
		{"audit", a.auditKey()},
		{"audit", a.alwaysJSON(api.AuditProve.Spec)},
		{"audit", a.alwaysJSON(api.AuditRead.Spec)},
		{"cluster", a.clusterInit()},
		{"cluster", a.clusterRecover()},
		{"hook", a.hookCatalog()},
		{"hook", a.hookInstall()},
		{"hook", a.hookRun()},
		{"hook", a.hookStatus()},
		{"hook", a.hookUninstall()},
		{"policy", a.policyInit()},
		{"policy", a.policyImport()},
		{"policy", a.policyCheck()},
		{"policy", a.policyTest()},
		{"policy", a.policyExplain()},
		{"policy", a.policySchema()},
		{"mcp", a.mcpAccept()},
		{"mcp", a.mcpAllow()},
		{"mcp", a.mcpHost()},
		{"mcp", a.mcpInit()},
		{"mcp", a.mcpLogin()},
		{"mcp", a.mcpLogout()},
		{"mcp", a.mcpRun()},
		{"mcp", a.mcpUndo()},
		{"policy", a.policyPush()},
		{"policy", a.policyGet()},
		{"policy", a.policyDiff()},
		{"policy", a.policyActivate()},
		{"policy", a.policyShadow()},
		{"policy", a.policyReplay()},
		{"policy", a.policySuggest()},
	}
}

// topics describes the commands that only hold others.
var topics = map[string]string{
	"approval":   "Ask a person, and record their answer",
	"audit":      "Search and check the audit log",
	"cluster":    "Set up and recover a cluster",
	"credential": "Manage the tokens of applications, agents, tool hosts and auditors",
	"hook":       "Put writ in front of a coding agent's tools",
	"key":        "Rotate the key that signs tokens for back ends",
	"limit":      "Show what is used of the policy's limits",
	"mcp":        "Put writ in front of MCP servers",
	"policy":     "Check, activate and explain policy",
	"provider":   "Accept the tokens of an identity provider",
	"session":    "Sign people in to the console, and out",
	"scope":      "List tenants and environments",
	"suspension": "Stop an agent, a tool, an action or a user, and let it go on",
	"serve":      "Run one service of a cluster",
	"task":       "Start a task that the policy defines",
	"thread":     "Open and end users' tasks",
	"ticket":     "Issue, narrow and revoke what a task may do",
	"webhook":    "Send events to a chat channel or a SIEM",
	"user":       "End everything that a user has open",
}
