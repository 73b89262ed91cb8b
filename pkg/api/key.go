package api

import "github.com/writ/writ/proto/writv1"

// KeyRotate replaces the key that signs a scope's call tokens and exports.
var KeyRotate = Declare[writv1.KeyRotateRequest, writv1.KeyRotateReply](Spec{
	Name: "key.rotate", Restricts: true,
	Summary: "Replace the key that signs call tokens and exported tickets",
	Example: `{}`,
})

var keyOps = []*Spec{
	KeyRotate.Spec,
}

// KeySetPath is where a gateway serves a scope's public keys as a JWKS.
func KeySetPath(scope writv1.Scope) string { return "/jwks/" + string(scope) }
