package stack_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/writ/writ/internal/platform/bus"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/provision"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/internal/testing/pgtest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// companyConfig is a server that has accounts of its own, with the lines that writ.conf asks for.
const companyConfig = `
include writ.conf
listen: "127.0.0.1:-1"
max_payload: 8MB
jetstream { store_dir: STORE, sync_interval: always }
system_account: OPS
accounts {
  SERVICES { jetstream: enabled, users: [{user: billing, password: billing-password}] }
  WRIT: $WRIT_ACCOUNT
  CALLERS: $WRIT_CALLERS_ACCOUNT
  OPS { users: [{user: ops, password: ops-password}, $WRIT_SYSTEM_USER_1] }
}
authorization { timeout: 5, auth_callout: $WRIT_CALLOUT }
`

// existingNATS starts one server, or a cluster of several, and gives the first.
func existingNATS(t *testing.T, config string, size int) (*server.Server, stack.Cluster) {
	dir := t.TempDir()
	must(provision.Write(dir, provision.Plan{ExistingNATS: true}))
	var servers []*server.Server
	var urls []string
	routes := freeAddresses(size)
	for i, route := range routes {
		name := fmt.Sprint("n", i)
		own := strings.ReplaceAll(config, "STORE", strconv.Quote(filepath.Join(dir, name)))
		if size > 1 {
			own += fmt.Sprintf("server_name: %s\ncluster {name: corp, listen: %q, routes: [\"nats://%s\"]}\n", name, route, strings.Join(routes, `", "nats://`))
		}
		s := startNATS(t, filepath.Join(dir, name+".conf"), own)
		servers, urls = append(servers, s), append(urls, s.ClientURL())
	}
	secret := must(bus.ParseSecret(string(must(os.ReadFile(filepath.Join(dir, provision.BusSecretFile))))))
	return servers[0], stack.Cluster{URL: strings.Join(urls, ","), Secret: secret, Replicas: 3, AdminToken: writv1.NewRootToken()}
}

func freeAddresses(n int) (addresses []string) {
	for range n {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func startNATS(t *testing.T, file, config string) *server.Server {
	must(0, os.WriteFile(file, []byte(config), 0o600))
	options := must(server.ProcessConfigFile(file))
	options.NoSigs, options.NoLog = true, true
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return s
}

func TestWritLivesBesideAnotherAccountsUsers(t *testing.T) {
	company, cluster := existingNATS(t, companyConfig, 3)
	cluster.Wait = time.Minute // The servers must first elect a leader.
	// They get in while no issuer is running.
	billing := must(nats.Connect(cluster.URL, nats.UserInfo("billing", "billing-password"), nats.NoReconnect()))
	defer billing.Close()
	must(nats.Connect(cluster.URL, nats.UserInfo("ops", "ops-password"))).Close()
	heard := must(billing.SubscribeSync(">"))
	must(0, billing.Flush())

	config := stack.Config{Database: pgtest.Database(t)}
	for _, name := range []stack.Service{stack.Audit, stack.Policy, stack.Issuer, stack.Verifier} {
		t.Cleanup(must(stack.Serve(t.Context(), name, config, cluster)).Close)
	}
	d := desk{t: t, admin: must(client.Connect(cluster.URL, cluster.AdminToken))}
	defer d.admin.Close()
	do(d, api.PolicyPush, &writv1.PolicyPushRequest{Files: must(policydir.Read("../../../examples/support-desk/policy"))})
	d.expect(d.order(nil), writv1.ReasonOK)
	d.logged(&writv1.AuditQueryRequest{Kind: writv1.EventDecision}, 1)

	must(0, billing.Flush())
	if n, _, _ := heard.Pending(); n > 0 {
		t.Errorf("another account heard %d of writ's messages", n)
	}
	must(0, heard.Unsubscribe())
	root := writv1.Caller{Scope: writv1.DefaultScope, Role: writv1.RoleAdmin, Name: writv1.RootName}
	if _, err := billing.Request(api.OpSubject(root, api.CredentialList.Name), []byte("{}"), time.Minute); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("another account's request gave %v", err)
	}
	if _, err := nats.Connect(cluster.URL, nats.UserInfo("billing", "wrong")); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a wrong password gave %v", err)
	}

	credential := do(d, api.CredentialCreate, &writv1.CredentialCreateRequest{Role: writv1.RoleApp, Name: "shop"})
	app := must(nats.Connect(cluster.URL, nats.Token(credential.Token.Reveal()), nats.NoReconnect()))
	defer app.Close()
	do(d, api.CredentialRevoke, &writv1.CredentialRevokeRequest{CredentialID: credential.CredentialID})
	eventually(t, "a revoked caller is disconnected", app.IsClosed)

	// The company goes on changing its own users.
	must(0, company.Reload())
	must(0, billing.Flush())
	eventually(t, "writ answers after a reload", func() bool {
		_, err := client.Do(t.Context(), d.admin, api.CredentialList, &writv1.Empty{})
		return err == nil
	})
	d.expect(d.order(nil), writv1.ReasonOK)
}

func TestANATSServerThatCannotHoldWritIsRefusedWithTheCause(t *testing.T) {
	key := must(nkeys.CreateOperator())
	operator := must(jwt.NewOperatorClaims(must(key.PublicKey())).Encode(key))
	for cause, config := range map[string]string{
		"operator mode":         "listen: \"127.0.0.1:-1\"\nresolver: MEMORY\noperator: " + operator,
		"system_account":        strings.Replace(companyConfig, "system_account: OPS", "", 1),
		"sync_interval: always": strings.Replace(companyConfig, ", sync_interval: always", "", 1),
	} {
		_, cluster := existingNATS(t, config, 1)
		if _, err := stack.Serve(t.Context(), stack.Verifier, stack.Config{}, cluster); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}
