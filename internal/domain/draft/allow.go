package draft

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/proto/writv1"
)

// AllowedFile holds the rules that Allow adds.
const AllowedFile = "allowed.yaml"

// Allow gives the text of AllowedFile with a rule that lets one tool run without a question. It refuses where such a
// rule would change nothing, or would take a decision from others.
func Allow(files map[string]string, name writv1.ToolName) (string, error) {
	bundle, err := policy.Load(files)
	if err != nil {
		return "", err
	}
	tool, id := bundle.Tool(name), writv1.RuleID("always-"+name)
	switch {
	case tool == nil || tool.Action == "":
		return "", fmt.Errorf("the policy has no tool %.100q with an action of its own", name)
	case bundle.Action(tool.Action).HighRisk || bundle.HasApprovers(tool):
		return "", fmt.Errorf("%s is high-risk or has approvers, which no rule of this kind changes", name)
	case !bundle.Action(tool.Action).OtherwiseConfirm || slices.ContainsFunc(bundle.Rules(), func(r *policy.Rule) bool { return r.ID == id }):
		return "", fmt.Errorf("%s does not ask for want of an allow rule: see the policy's confirm rules, and the task's ask", name)
	}
	text := strings.TrimRight(files[AllowedFile], "\r\n")
	if text == "" {
		text = "# The tools that you have chosen not to be asked about.\nrules:"
	}
	text += fmt.Sprintf("\n  - {id: %s, effect: allow, actions: [%s], when: [%s]}\n", flow(string(id)), flow(tool.Action), condition(fmt.Sprintf("tool == %q", name)))
	files = maps.Clone(files)
	files[AllowedFile] = text
	if _, err := policy.Load(files); err != nil {
		return "", fmt.Errorf("a rule cannot be added at the end of %s:\n%w", AllowedFile, err)
	}
	return text, nil
}
