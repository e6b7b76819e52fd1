/*
 * A profile is all that tells one device from another: its limits, its features and whose rules it
 * follows. A profile starts as one of the models in model.c, and a topology's keys then change it.
 */
#pragma once

#include "wire/base/base.h"
#include "wire/device/gids.h"
#include "wire/transport/verbs.h"

enum {
	MAX_DEVICES = 8,
	DEVICE_NAME_BYTES = 64,
	PORT_NUMBER = 1, /* of a device's only port */
};

/* The limits of the default model. */
enum {
	DEFAULT_MAX_SGE = 16,
	MAX_QUEUE_DEPTH = 1 << 15,
	MAX_CQ_DEPTH = (1 << 22) - 1,
	MAX_INLINE_BYTES = 512,
};

/* What any model can have. */
enum {
	MAX_REGIONS = (1 << 19) - 1,
	MAX_QPS_PER_DEVICE = 1 << 22,
};

enum device_model {
	MODEL_ROCEFAB,
	MODEL_CONNECTX,
	MODEL_SOFT_ROCE,
	MODEL_INFINIBAND,
	MODEL_IWARP,
	MODEL_COUNT,
};

/* The protocol whose rules programs meet. Frames are RoCEv2 under all three. */
enum rdma_protocol {
	PROTOCOL_ROCE,
	PROTOCOL_INFINIBAND,
	PROTOCOL_IWARP,
};

/* The features that some model lacks. */
enum feature {
	FEATURE_UNRELIABLE = 1 << 0, /* UC, UD, address handles and multicast */
	FEATURE_XRC = 1 << 1,
	FEATURE_IMMEDIATE_DATA = 1 << 2,
	FEATURE_FLUSH = 1 << 3, /* and atomic write */
	FEATURE_WINDOWS = 1 << 4,
	FEATURE_REREGISTRATION = 1 << 5,
	FEATURE_DEVICE_MEMORY = 1 << 6,
	FEATURE_PARENT_DOMAINS = 1 << 7, /* and thread domains */
	FEATURE_EXTENDED_QUEUES = 1 << 8,
	FEATURE_TIMESTAMPS = 1 << 9,
	FEATURE_CQ_RESIZING = 1 << 10,
	FEATURE_SRQ_RESIZING = 1 << 11,
	FEATURE_RATE_LIMIT = 1 << 12,
};

struct device_profile {
	enum device_model model;
	enum rdma_protocol protocol;
	uint32_t lacks; /* enum feature */
	uint32_t vendor_id;
	uint32_t vendor_part_id;

	uint32_t mtu;
	uint32_t max_inline;
	uint32_t max_sge;
	uint32_t max_read_sge; /* 0 means max_sge */
	uint32_t max_queue_depth;
	uint32_t max_cq_depth;
	uint32_t max_rd_atomic;
	uint32_t max_message_bytes;
	uint32_t max_qp; /* of all processes together; with 0, only each process has a limit */
	uint32_t max_ah;
	uint32_t max_mr;
	uint64_t max_mr_bytes;
	/* The total size of one process's regions, except on-demand ones. 0 is unlimited. */
	uint64_t max_pinned_bytes;

	/*
	 * By the wall clock, how long a message waits for a late listener or receive. With 0, the
	 * run's clock chooses.
	 */
	uint64_t grace_ps;

	bool atomics;
	bool odp;
	/* Refuse what Linux refuses on a NIC. Without this, the device is lenient: leniency.h. */
	bool enforces_linux_rules;
	bool follows_mlx5;    /* in the sizes of queues, in errnos and in completions */
	bool is_virtual;      /* sysfs shows no PCI device */
	bool flap_moves_gids; /* the IP addresses leave the GID table while the link is down */

	struct gid_table gids; /* as it is at first */
};

/* Returns the profile's MTU in the encoding of libibverbs. */
static inline enum ibv_mtu profile_mtu(const struct device_profile *profile)
{
	return (enum ibv_mtu)(IBV_MTU_256 + __builtin_ctz(profile->mtu / 256));
}

/* Returns how many SGEs a read may have. */
static inline uint32_t profile_read_sges(const struct device_profile *profile)
{
	return profile->max_read_sge ? profile->max_read_sge : profile->max_sge;
}

/* Bits of device_cap_flags_ex that only newer headers name. */
#define DEVICE_FLUSH_GLOBAL (UINT64_C(1) << 38)
#define DEVICE_ATOMIC_WRITE (UINT64_C(1) << 40)

/* Returns the device's flags, as in device_cap_flags_ex. */
static inline uint64_t profile_capabilities(const struct device_profile *profile)
{
	uint64_t flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_SYS_IMAGE_GUID |
			 IBV_DEVICE_MEM_MGT_EXTENSIONS;

	if (profile->protocol != PROTOCOL_IWARP)
		flags |= IBV_DEVICE_RC_RNR_NAK_GEN;
	if (!(profile->lacks & FEATURE_SRQ_RESIZING))
		flags |= IBV_DEVICE_SRQ_RESIZE;
	if (!(profile->lacks & FEATURE_WINDOWS))
		flags |= IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	if (!(profile->lacks & FEATURE_XRC))
		flags |= IBV_DEVICE_XRC;
	if (!(profile->lacks & FEATURE_FLUSH))
		flags |= DEVICE_FLUSH_GLOBAL | DEVICE_ATOMIC_WRITE;
	return flags;
}

/* Returns the device's type of node. */
static inline enum ibv_node_type profile_node_type(const struct device_profile *profile)
{
	return profile->protocol == PROTOCOL_IWARP ? IBV_NODE_RNIC : IBV_NODE_CA;
}

/* Returns the port's port_cap_flags. */
static inline uint32_t profile_port_capabilities(const struct device_profile *profile)
{
	return IBV_PORT_CM_SUP | (profile->protocol == PROTOCOL_ROCE ? IBV_PORT_IP_BASED_GIDS : 0);
}

/* Returns the LID of the port's subnet manager, or 0 if the port has none. */
static inline uint16_t profile_manager_lid(const struct device_profile *profile)
{
	return profile->protocol == PROTOCOL_INFINIBAND;
}
