package sandbox

import (
	"net"
	"net/netip"
	"slices"
)

var (
	// globalIPv6 leaves out loopback, local and multicast addresses, and those that translate to IPv4.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// specialRanges are not the public Internet, though netip calls them global and not private.
	specialRanges = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carriers, tailnets, and one cloud's metadata
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarks
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, with Teredo
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// public reports whether an address is on the public Internet and is none of own.
func public(address netip.Addr, own []netip.Addr) bool {
	address = address.Unmap()
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || globalIPv6.Contains(address)) &&
		!slices.ContainsFunc(specialRanges, func(special netip.Prefix) bool { return special.Contains(address) }) &&
		!slices.Contains(own, address)
}

// ownAddresses returns this machine's addresses. Even a public one leads past its firewall.
func ownAddresses() ([]netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	var own []netip.Addr
	for _, address := range assigned {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own, err
}
