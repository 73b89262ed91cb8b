package examples_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/writ/writ/internal/testing/idptest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/pkg/writtest"
	"github.com/writ/writ/proto/writv1"
)

type fileNames map[string]string

func (names fileNames) Name(_ context.Context, id string) (string, error) { return names[id], nil }

func TestAToolNamesItsResourcesForTheApprover(t *testing.T) {
	w := writtest.Start(t, writtest.Policy(`
resources: {file: id}
actions: {files.delete: {}}
agents: {tidy: {may_call: [files.delete]}}
tools: {delete_file: {action: files.delete, params: {properties: {id: {type: string}}, required: [id]}, resources: ["file:{id}"]}}
rules: [{id: deleting, effect: allow, actions: [files.delete]}]`))
	type file struct {
		ID string `json:"id"`
	}
	drive := fileNames{"13": "Budget.xlsx"}
	deleteFile := func(context.Context, client.Allowed, file) (bool, error) { return true, nil }

	tool := client.WithLabels(client.NewTool("delete_file", deleteFile), func(ctx context.Context, p file) (writv1.Labels, error) {
		name, err := drive.Name(ctx, p.ID)
		return writv1.Labels{writv1.Resource("file:" + p.ID): name}, err
	})

	w.Serve(tool)
	ticket := w.Issue(client.Object{"id": "sam"}, client.Terms{Agent: "tidy", Grants: client.Grants{client.Ask("files.delete", "file:*")}})
	reply, err := w.Agent("tidy").Call(t.Context(), ticket, client.Call{Tool: "delete_file", Params: file{"13"}})
	if err != nil {
		t.Fatal(err)
	}
	if labels := writtest.Do(w, w.App(), api.ApprovalGet, &writv1.ApprovalGetRequest{ApprovalID: reply.ApprovalID}).Labels; labels["file:13"] != "Budget.xlsx" {
		t.Errorf("the approver is shown %v", labels)
	}
}

func TestAToolHostConnectsWithItsPlatformsToken(t *testing.T) {
	d, platform := openDesk(t), idptest.Start()
	defer platform.Close()
	admin, err := client.Connect(d.NATSURL, d.AdminToken(), client.WithScope("acme/prod"))
	d.must(err)
	defer admin.Close()
	writtest.Do(d.Writ, admin, api.ProviderCreate, &writv1.ProviderCreateRequest{Name: "cluster", Issuer: platform.URL, Audience: "writ"})
	writtest.Do(d.Writ, admin, api.CredentialCreate, &writv1.CredentialCreateRequest{
		Role: writv1.RoleTool, Name: "orders", Tools: []writv1.ToolName{"get_order"}, Provider: "cluster", Claims: writv1.JSON(`{"sub":"orders"}`),
	})
	url, tokenFile := d.NATSURL, filepath.Join(t.TempDir(), "token")
	d.must(os.WriteFile(tokenFile, []byte(platform.Token(idptest.Claims{"sub": "orders"}).Reveal()), 0o600))

	c, err := client.Connect(url, "", client.WithTokenFile(tokenFile),
		client.WithScope("acme/prod"), client.As(writv1.RoleTool, "orders"))

	d.must(err)
	defer c.Close()
	check := &writv1.VerifyRequest{CapID: writv1.NewCapID(), CapToken: writv1.NewCapToken(), Agent: "reception", Tool: "get_order"}
	if reason := writtest.Do(d.Writ, c, api.Verify, check).Reason; reason != writv1.ReasonUnknownTicket {
		t.Errorf("its check of a made-up ticket got %s", reason)
	}
}
