// Package pgtree holds the nodes of PostgreSQL's parse tree that the SQL guard accepts. See tree.proto.
package pgtree
