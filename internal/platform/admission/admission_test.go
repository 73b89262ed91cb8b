package admission_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/writ/writ/internal/platform/admission"
	"github.com/writ/writ/proto/writv1"
)

func TestOnlyARefusedCredentialEndsTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusal := writv1.Unauthenticated.Errorf("revoked")
		answers := []error{nil, writv1.Unavailable.Errorf("no issuer"), nil, refusal}
		ctx := admission.While(t.Context(), func(context.Context) (err error) {
			err, answers = answers[0], answers[1:]
			return err
		})
		<-ctx.Done()
		if !errors.Is(context.Cause(ctx), refusal) {
			t.Errorf("it ended with %v", context.Cause(ctx))
		}
	})
}
