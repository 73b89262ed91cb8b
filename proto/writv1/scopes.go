package writv1

// AnyScope stands for every scope in a sign-in's list of scopes.
const AnyScope Scope = "*"

// MaxSessionScopes is how many scopes a sign-in may list, besides its own.
const MaxSessionScopes = 16
