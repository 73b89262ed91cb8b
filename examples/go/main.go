// Command go is an application, a tool host and an agent in one program, for the support desk's policy.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

type lookup struct {
	OrderID string `json:"order_id"`
}

func getOrder(_ context.Context, call client.Allowed, p lookup) (string, error) {
	return fmt.Sprintf("order %s of %s has shipped", p.OrderID, call.UserID), nil
}

func main() {
	ctx, url := context.Background(), os.Getenv("WRIT_SERVER")

	// An operator creates credentials once, and gives each program only its own.
	admin := must(client.Connect(url, writv1.Token(os.Getenv("WRIT_TOKEN")), client.WithScope(writv1.Scope(os.Getenv("WRIT_SCOPE")))))
	as := func(role writv1.Role, name string, tools ...writv1.ToolName) *client.Client {
		request := &writv1.CredentialCreateRequest{Role: role, Name: name, Tools: tools, TTL: writv1.Minute}
		return must(client.Connect(url, must(client.Do(ctx, admin, api.CredentialCreate, request)).Token))
	}
	app, agent, orders := as(writv1.RoleApp, "shop"), as(writv1.RoleAgent, "reception"), as(writv1.RoleTool, "lookups", "get_order")

	// The tool host wraps a function.
	host := must(orders.Serve(client.NewTool("get_order", getOrder)))
	defer host.Close()

	// The application holds the user's login, and says what this task may do.
	thread := must(app.OpenThread(ctx, client.Task{User: client.Object{"id": "sam"}}))
	ticket := must(thread.Issue(ctx, client.Terms{
		Agent:  "reception",
		Grants: client.Grants{client.Allow("orders.read", "order:9821")},
	}))

	// The agent calls the tool.
	for _, id := range []string{"9821", "7040"} {
		fmt.Println(must(agent.Call(ctx, ticket, client.Call{Tool: "get_order", Params: lookup{OrderID: id}})))
	}
	if err := thread.End(ctx); err != nil {
		log.Print(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
