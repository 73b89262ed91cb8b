package local

import (
	"crypto/sha256"
	"fmt"
	"os/user"
	"path/filepath"
	"regexp"

	"github.com/writ/writ/proto/writv1"
)

var unfitForScope = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// Scope is a folder's own scope in a tenant, the same on every run.
func Scope(tenant, folder string) writv1.Scope {
	name := filepath.Base(folder)
	if name == "policy" {
		name = filepath.Base(filepath.Dir(folder))
	}
	sum := sha256.Sum256([]byte(folder))
	return writv1.Scope(fmt.Sprintf("%s/%.40s-%x", tenant, unfitForScope.ReplaceAllString(name, "-"), sum[:4]))
}

// User is the id of whoever runs this process.
func User() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return "local"
}
