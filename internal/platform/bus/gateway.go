package bus

import (
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/proto/writv1"
)

// GatewayAddress asks a gateway where browsers reach it, so that its public URL is set in one place.
var GatewayAddress = api.Declare[writv1.Empty, writv1.GatewayAddress](api.Spec{Name: "gateway.address"})
