package yamldoc

import "go.yaml.in/yaml/v4"

// Editable copies the node as a document, with its comments and with aliases and merge keys written out, so that
// a change in one place changes no other. It is nil for an absent node.
func (n Node) Editable() *yaml.Node {
	if !n.Present() {
		return nil
	}
	return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{n.expanded()}}
}

func (n Node) expanded() *yaml.Node {
	copied := *n.yaml
	copied.Anchor, copied.Content = "", nil
	switch {
	case n.IsMapping():
		for _, entry := range n.Entries() {
			copied.Content = append(copied.Content, entry.Key.expanded(), entry.Value.expanded())
		}
	case n.IsList():
		for _, item := range n.Items() {
			copied.Content = append(copied.Content, item.expanded())
		}
	}
	return &copied
}
