package writv1

// AnyScope stands for every scope in a sign-in's list of scopes.
const AnyScope Scope = "*"
