package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/platform/atomicfile"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func (p *planner) planCredentials(context.Context) error {
	// kept has, for each of the file's credentials, the newest that is as it says. There are two while a token is rotated.
	kept := map[int]*writv1.Credential{}
	for _, have := range p.live {
		place := slices.IndexFunc(p.credentials, func(want credential) bool { return want.Role == have.Role && want.Name == have.Name })
		switch {
		case slices.Contains(p.deleted, have.Provider):
		case place >= 0 && sameCredential(have, p.credentials[place]):
			kept[place] = have
		case place >= 0 && have.Role == writv1.RoleAdmin:
			return errAdmin(have)
		case place >= 0:
			p.revokeCredential(Replace, have)
		case p.prune && p.has[Credentials] && have.Role != writv1.RoleAdmin:
			p.revokeCredential(Remove, have)
		}
	}
	for place, want := range p.credentials {
		step := &Step{Action: Keep, Section: Credentials, Name: callerName(want.Role, want.Name)}
		if have := kept[place]; have != nil {
			step.Note = "until " + have.ExpiresAt.String()
		} else {
			step.Action = Create
			step.run = func(ctx context.Context, step *Step) error { return p.createCredential(ctx, want, step) }
		}
		p.add(step)
	}
	return nil
}

func sameCredential(have *writv1.Credential, want credential) bool {
	claims := have.Claims
	if object, err := jsonvalue.ParseObject(claims); err == nil && len(claims) > 0 {
		claims = jsonvalue.Encode(object)
	}
	return slices.Equal(have.Tools, want.Tools) && slices.Equal(have.Tasks, want.Tasks) && have.Provider == want.Provider &&
		bytes.Equal(claims, want.Claims) && (want.TTL == 0 || have.ExpiresAt == have.CreatedAt.Add(want.TTL))
}

func (p *planner) revokeCredential(action Action, c *writv1.Credential) {
	p.add(&Step{
		Action: action, Section: Credentials, Name: callerName(c.Role, c.Name), Note: "revokes " + string(c.CredentialID),
		run: func(ctx context.Context, _ *Step) error { return p.revoke(ctx, c.CredentialID) },
	})
}

func (p *planner) revoke(ctx context.Context, id writv1.CredentialID) error {
	_, err := client.Do(ctx, p.client, api.CredentialRevoke, &writv1.CredentialRevokeRequest{CredentialID: id})
	return err
}

func (p *planner) createCredential(ctx context.Context, want credential, step *Step) error {
	created, err := client.Do(ctx, p.client, api.CredentialCreate, want.CredentialCreateRequest)
	if err != nil {
		return err
	}
	step.Note = "until " + created.ExpiresAt.String()
	if want.tokenFile == "" {
		return nil
	}
	if err := writeToken(want.tokenFile, created.Token); err != nil {
		// Otherwise the next run would keep a credential whose token nobody has.
		return errors.Join(err, p.revoke(ctx, created.CredentialID))
	}
	step.Note += ", with its token in " + want.tokenFile
	return nil
}

// writeToken replaces only an earlier token, so that a mistaken path destroys nothing.
func writeToken(path string, token writv1.Token) error {
	old, _ := os.ReadFile(path)
	old = bytes.TrimSpace(old)
	if len(old) > 0 {
		if _, err := writv1.Token(old).Claimed(); err != nil {
			return fmt.Errorf("%s holds something other than a token", path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(token.Reveal()+"\n"), 0o600)
}
