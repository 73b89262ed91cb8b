// Package writv1 holds every request, reply and event, with named types for ids, codes and amounts.
//
// A [Token] never prints: fmt, loggers and ordinary JSON encoders show it as "[redacted]".
// Only [EncodeJSON], the binary form and [Token.Reveal] give the secret.
package writv1
