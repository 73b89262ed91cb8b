package cli

import (
	"context"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"github.com/writ/writ/internal/domain/policy"
	"github.com/writ/writ/internal/platform/policydir"
	"github.com/writ/writ/internal/server/stack"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// followedFolder is the folder that "writ up" follows. It is activated when it changes, and only then, so a version that
// was activated by hand outlasts a restart.
type followedFolder struct {
	dir    string
	server *stack.Stack
	admin  *client.Client
	log    zerolog.Logger
}

// follow says which version is active, and activates each change until stop is called.
func (f followedFolder) follow(ctx context.Context) (active string, stop func(), err error) {
	files, err := policydir.Read(f.dir)
	if err != nil {
		return "", nil, err
	}
	active, err = f.begin(ctx, files)
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		policydir.Follow(ctx, f.dir, files, f.log, func(files map[string]string) error {
			version, err := f.activate(ctx, files)
			if err == nil {
				f.log.Info().Str("folder", f.dir).Int64("version", int64(version)).Msg("policy reloaded")
			}
			return err
		})
	})
	return active, func() { cancel(); following.Wait() }, nil
}

func (f followedFolder) begin(ctx context.Context, files map[string]string) (string, error) {
	digest := policy.Digest(files)
	active, stored, err := f.versions(ctx, digest)
	if err != nil {
		return "", err
	}
	// Where the data folder does not say what it followed, files that it has a version of are taken to be unchanged.
	followed, known := f.server.FollowedPolicy()
	unchanged := followed == digest || !known && stored
	if unchanged && active != nil && active.Digest != digest {
		const kept = "version %d of %s, which was activated by hand and stays until %s changes"
		return fmt.Sprintf(kept, active.Version, writv1.DefaultScope, f.dir), f.server.SetFollowedPolicy(digest)
	}
	version, err := f.activate(ctx, files)
	return fmt.Sprintf("%s, version %d of %s", f.dir, version, writv1.DefaultScope), err
}

// versions gives the active version, if there is one, and whether any version has the digest.
func (f followedFolder) versions(ctx context.Context, digest writv1.Digest) (active *writv1.PolicyVersionInfo, stored bool, err error) {
	for request := (&writv1.PolicyListRequest{}); ; {
		page, err := client.Do(ctx, f.admin, api.PolicyList, request)
		if err != nil {
			return nil, false, err
		}
		for _, version := range page.Versions {
			stored = stored || version.Digest == digest
			if version.Active {
				active = version
			}
		}
		if page.Cursor == "" || stored && active != nil {
			return active, stored, nil
		}
		request.Cursor = page.Cursor
	}
}

func (f followedFolder) activate(ctx context.Context, files map[string]string) (writv1.PolicyVersion, error) {
	reply, err := client.Do(ctx, f.admin, api.PolicyPush, &writv1.PolicyPushRequest{Files: files})
	if err != nil {
		return 0, err
	}
	return reply.Version, f.server.SetFollowedPolicy(policy.Digest(files))
}
