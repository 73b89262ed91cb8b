package egress

import (
	"net/netip"
	"slices"
)

var (
	// globalIPv6 is the only block from which public IPv6 addresses are assigned.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// nat64 holds an IPv4 address in its last four bytes. It is how an IPv6-only network reaches IPv4 hosts.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")

	// special is what netip calls global unicast, and not private, but the internet does not route.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // This network.
		netip.MustParsePrefix("100.64.0.0/10"),    // Carrier-grade NAT, overlay networks and some clouds' metadata.
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent.
		netip.MustParsePrefix("192.0.0.0/24"),     // Protocol assignments.
		netip.MustParsePrefix("192.0.2.0/24"),     // Documentation.
		netip.MustParsePrefix("198.18.0.0/15"),    // Benchmarking.
		netip.MustParsePrefix("198.51.100.0/24"),  // Documentation.
		netip.MustParsePrefix("203.0.113.0/24"),   // Documentation.
		netip.MustParsePrefix("240.0.0.0/4"),      // Reserved.
		netip.MustParsePrefix("2001::/23"),        // Protocol assignments, such as Teredo tunnels.
		netip.MustParsePrefix("2001:db8::/32"),    // Documentation.
		netip.MustParsePrefix("2002::/16"),        // 6to4 tunnels.
	}
)

// IsPublic reports whether address is a host on the internet, and not on this machine or a network near it.
func IsPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	if !address.IsGlobalUnicast() || address.IsPrivate() || (address.Is6() && !globalIPv6.Contains(address)) {
		return false
	}
	return !slices.ContainsFunc(special, func(block netip.Prefix) bool { return block.Contains(address) })
}
