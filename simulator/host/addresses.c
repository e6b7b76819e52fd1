#include <string.h>

#include "simulator/host/host.h"

uint64_t gid_key(const struct in6_addr *gid)
{
	uint64_t halves[2];

	memcpy(halves, gid, sizeof(halves));
	return hash_mix(hash_mix(0, halves[0]), halves[1]);
}

struct nic *nic_by_gid(const struct cluster *cluster, const struct in6_addr *gid)
{
	return map_get(&cluster->nics_by_gid, gid_key(gid));
}

static bool has_prefix(const struct in6_addr *address, const struct prefix *prefix)
{
	unsigned int bytes = prefix->bits / 8;
	unsigned int rest = prefix->bits % 8;

	return memcmp(address, &prefix->address, bytes) == 0 &&
	       (!rest ||
		(address->s6_addr[bytes] ^ prefix->address.s6_addr[bytes]) >> (8 - rest) == 0);
}

/*
 * 127.0.0.1 and ::1 mean "this host", so they are allowed only as exact addresses, not by a prefix.
 */
bool wire_allows(const struct cluster *cluster, const struct in6_addr *address)
{
	const struct wire_options *wire = &cluster->topology->wire;
	bool localhost = IN6_IS_ADDR_LOOPBACK(address) ||
			 (ip_is_ipv4(address) && address->s6_addr32[3] == htonl(INADDR_LOOPBACK));
	bool unspecified =
		ip_is_ipv4(address) ? !address->s6_addr32[3] : IN6_IS_ADDR_UNSPECIFIED(address);

	if (ip_is_ipv4(address) != ip_is_ipv4(&wire->address) || ip_is_multicast(address) ||
	    unspecified || nic_by_gid(cluster, address))
		return false;
	for (size_t i = 0; i < wire->allowed_count; i++) {
		const struct prefix *prefix = &wire->allowed[i];

		if (has_prefix(address, prefix) && (!localhost || prefix->bits == 128))
			return true;
	}
	return false;
}

struct nic *gateway_towards(const struct nic *source, const struct in6_addr *address)
{
	const struct cluster *cluster = source->cluster;
	const struct wire_options *wire = &cluster->topology->wire;

	return source->index == wire->inside && wire_allows(cluster, address)
		       ? &cluster->nics[wire->outside]
		       : NULL;
}

bool is_external(const struct nic *source, const struct in6_addr *address)
{
	const struct nic *nic = nic_by_gid(source->cluster, address);

	return nic ? nic->model->settings.guest : gateway_towards(source, address) != NULL;
}

bool nic_finds_neighbour(const struct nic *nic, const struct in6_addr *address)
{
	const struct nic *peer = nic_by_gid(nic->cluster, address);

	if (!peer)
		return ip_is_multicast(address) || gateway_towards(nic, address);
	return peer->model->island == nic->model->island;
}

void resolve_mac(const struct cluster *cluster, const struct in6_addr *gid, uint8_t mac[MAC_BYTES])
{
	const struct nic *nic = nic_by_gid(cluster, gid);
	const uint8_t *low = &gid->s6_addr[12];

	if (nic)
		memcpy(mac, nic->identity.mac, MAC_BYTES);
	else if (!ip_is_multicast(gid))
		memset(mac, 0, MAC_BYTES);
	else if (ip_is_ipv4(gid))
		memcpy(mac, (uint8_t[]){ 0x01, 0x00, 0x5e, low[1] & 0x7f, low[2], low[3] },
		       MAC_BYTES);
	else
		memcpy(mac, (uint8_t[]){ 0x33, 0x33, low[0], low[1], low[2], low[3] }, MAC_BYTES);
}
