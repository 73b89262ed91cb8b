package cli

import (
	"cmp"
	"fmt"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
	"github.com/writ/writ/services/gateway/console"
)

const publicURLUsage = "the gateway's `URL` as browsers reach it, if that is not where it listens"

func (a *app) console() *cobra.Command {
	cmd := &cobra.Command{
		Use: "console", Short: "Print a one-time link that signs in to the web console",
		Long: `Print a link that signs one person in to the web console. It works once, within 10 minutes.

Without --as it is for you, under your login name, with the audit pages. A person sees only the approvals that
they may decide: by default, those of the threads that were opened for their id.` + roles(api.SessionLink.Spec),
		Example: `  writ console` + "\n" + `  writ console --as u12` + "\n" + `  writ console --as kim --attributes '{"role":"manager"}' --auditor` +
			"\n" + `  writ console --scopes '*'`,
	}
	flags, who := cmd.Flags(), a.personFlags(cmd)
	auditor := flags.Bool("auditor", false, "also show the audit pages, from which agents can be suspended and tickets revoked")
	scopes := flags.StringSlice("scopes", nil, "other `scopes` to which the person may switch, with commas, or * for all")
	approval := flags.String("approval", "", "the `id` of an approval to open, in place of the inbox")
	gateway := flags.String("public-url", "", publicURLUsage)
	fromEnvironment(flags, "public-url")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !flags.Changed("as") {
			if err := who.self(); err != nil {
				return err
			}
			*auditor = *auditor || !flags.Changed("auditor")
		}
		person, err := who.json()
		if err != nil {
			return err
		}
		address := cmp.Or(*gateway, a.server)
		if address != "" && !strings.HasPrefix(strings.ToLower(address), "http") {
			return usagef("give the gateway's http or https address with --public-url")
		}
		c, err := a.connectTo(func(local stack.Address) string {
			address = cmp.Or(address, console.Reachable(local.HTTP))
			return local.HTTP
		})
		if err != nil {
			return err
		}
		defer c.Close()
		request := &writv1.SessionLinkRequest{Person: person, Auditor: *auditor}
		for _, scope := range *scopes {
			request.Scopes = append(request.Scopes, writv1.Scope(scope))
		}
		link, err := client.Do(cmd.Context(), c, api.SessionLink, request)
		if err != nil {
			return err
		}
		url := api.SignInURL(address, link.LinkToken, writv1.ApprovalID(*approval))
		fmt.Fprintf(a.stderr, "This link signs in %s once, until %s. Keep it from agents.\n", visible.Line(who.id), link.ExpiresAt)
		return a.reportValue(struct {
			URL       string      `json:"url"`
			ExpiresAt writv1.Time `json:"expires_at"`
		}{url, link.ExpiresAt}, url)
	}
	return cmd
}

// person is an approver, as flags.
type person struct {
	app            *app
	id, attributes string
}

func (a *app) personFlags(cmd *cobra.Command) *person {
	p := &person{app: a}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&p.id, "as", "", "the person's `id`, as applications give it when they open a thread")
	cmd.Flags().StringVar(&p.attributes, "attributes", "", "what approvers conditions may read of them, as `JSON` or @FILE")
	return p
}

// self makes the person whoever runs the command.
func (p *person) self() error {
	self, err := user.Current()
	if err != nil {
		return usagef("give --as, since your login name is unknown: %w", err)
	}
	p.id = self.Username
	return nil
}

func (p *person) json() (writv1.JSON, error) {
	text, err := p.app.expandFlag("attributes", p.attributes)
	if err != nil {
		return nil, err
	}
	attributes, err := jsonvalue.ParseObject([]byte(text))
	if err != nil {
		return nil, usagef("--attributes: %s", writv1.AsFailure(err).Message)
	}
	if id, given := attributes["id"]; p.id == "" || (given && id != p.id) {
		return nil, usagef("--as must give the person's id, and --attributes no other")
	}
	attributes["id"] = p.id
	return jsonvalue.Encode(attributes), nil
}
