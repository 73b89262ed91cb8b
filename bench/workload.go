package main

import (
	"strings"

	"github.com/writ/writ/internal/testing/idptest"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// podClaims are those of a Kubernetes service account's token, which is about 1 KB with them.
func podClaims() idptest.Claims {
	uid := strings.Repeat("0", 36)
	named := func(name string) idptest.Claims { return idptest.Claims{"name": name, "uid": uid} }
	return idptest.Claims{"sub": "system:serviceaccount:shop:orders", "jti": uid, "kubernetes.io": idptest.Claims{
		"namespace": "shop", "node": named("pool-1-4f7d"), "pod": named("orders-6d4b75cb6d-x2x9k"), "serviceaccount": named("orders"),
	}}
}

// workloadTokens compares the two kinds of token over HTTP, where each check carries one. NATS sees a token only at connecting.
func workloadTokens(b *session) error {
	s, _, err := b.startLoaded(work{min(b.tickets, 10_000), rules}, uncountedTicket)
	if err != nil {
		return err
	}
	provider := idptest.Start()
	defer provider.Close()
	if _, err := client.Do(b.ctx, s.admin, api.ProviderCreate, &writv1.ProviderCreateRequest{
		Name: "cluster", Issuer: provider.URL, Audience: idptest.Audience,
	}); err != nil {
		return err
	}
	if _, err := client.Do(b.ctx, s.admin, api.CredentialCreate, &writv1.CredentialCreateRequest{
		Role: writv1.RoleTool, Name: "orders", Tools: []writv1.ToolName{writv1.AnyTool},
		Provider: "cluster", Claims: writv1.JSON(`{"sub":"system:serviceaccount:shop:orders"}`),
	}); err != nil {
		return err
	}
	secret, err := s.overHTTP()
	if err != nil {
		return err
	}
	workload, err := s.overHTTPWith("writ, workload token", "Authorization: Bearer "+provider.Token(podClaims()).Reveal()+"\r\nWrit-Scope: default/dev\r\n")
	if err != nil {
		return err
	}
	r, err := b.compare(full, workload, secret)
	if err == nil {
		b.report.throughput("Checks over HTTP with a workload token", "writ's own token", r[0], r[1], 0.9, 0.95)
	}
	return err
}
