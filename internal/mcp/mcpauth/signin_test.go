package mcpauth

import (
	"net/url"
	"testing"
)

func TestASignInUsesHTTPSOrStaysOnThisMachine(t *testing.T) {
	for addresses, want := range map[[2]string]bool{
		{"https://rooms.test/mcp", "https://id.test/token"}:    true,
		{"https://rooms.test/mcp", "http://id.test/token"}:     false,
		{"https://rooms.test/mcp", "https://localhost/token"}:  false,
		{"https://rooms.test/mcp", "file:///bin/sh"}:           false,
		{"http://127.0.0.1:1/mcp", "http://127.0.0.1:2/token"}: true,
	} {
		address, _ := url.Parse(addresses[1])
		if err := (&Account{URL: addresses[0]}).check(address); (err == nil) != want {
			t.Errorf("%v gave %v", addresses, err)
		}
	}
}
