package preflight

import (
	"errors"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestReplicasMustFitTheCluster(t *testing.T) {
	var clustered server
	if err := json.Unmarshal([]byte(`{"max_payload":8388608,"jetstream":{"config":{"sync_always":true},"meta":{"cluster_size":3}}}`), &clustered); err != nil {
		t.Fatal(err)
	}
	if few, enough, many := clustered.check(2), clustered.check(3), clustered.check(5); !errors.Is(few, ErrUnsafe) || enough != nil || many == nil {
		t.Errorf("2, 3 and 5 replicas on 3 servers gave %v, %v and %v", few, enough, many)
	}
}
