/* The part of rdma-core's private ABI that has stayed the same since IBVERBS_PRIVATE_34. */
#pragma once

#include <stdatomic.h>

#include "provider/abi/abi.h"

enum {
	MATCH_MODALIAS = 2,
	UNKNOWN_DRIVER_ID = 0,
	QP_IS_EXTENDED = 1 << 1,

	/* Upper bounds on the sizes that differ between releases, with room to grow. */
	MAX_SLOTS = 256,
	MAX_CONTEXT_FRONT_BYTES = 1024,

	/*
	 * A struct that we allocate and the library uses ends with this many words of zeros. A
	 * newer library keeps its new members there, since no self-test would notice an overrun.
	 */
	SPARE_WORDS = 16,
};

struct verbs_match_ent {
	void *driver_data;
	union {
		const char *modalias;
		uint64_t driver_id;
	};
	uint16_t vendor;
	uint16_t device;
	uint8_t kind; /* 0 ends a table */
};

struct verbs_device {
	struct ibv_device device;
	const struct verbs_device_ops *ops;
	atomic_int refcount;
	void *entry[2];
	void *sysfs;
	uint64_t core_support;
	uint64_t spare[SPARE_WORDS];
};

/* A context is a `void *` here, since the library's verbs_context may differ from our header's. */
struct verbs_device_ops {
	const char *name;
	uint32_t match_min_abi_version;
	uint32_t match_max_abi_version;
	const struct verbs_match_ent *match_table;
	const struct verbs_device_ops **static_providers;
	bool (*match_device)(void *sysfs);
	void *(*alloc_context)(struct ibv_device *device, int cmd_fd, void *private_data);
	void *(*import_context)(struct ibv_device *device, int cmd_fd);
	struct verbs_device *(*alloc_device)(void *sysfs);
	void (*uninit_device)(struct verbs_device *device);
	uint64_t spare[SPARE_WORDS];
};

/* The start of ibv_mr_init_attr, which our own header may lack. It grows at its end. */
struct mr_request {
	size_t length;
	int access;
	uint64_t comp_mask;
	uint64_t iova;
	void *address;
	uint64_t spare[SPARE_WORDS];
};

enum {
	MR_HAS_IOVA = 1 << 0,
	MR_HAS_ADDRESS = 1 << 1,
};

/* Implements ibv_reg_mr_ex with the driver's reg_mr. Returns the MR, or NULL with errno set. */
struct ibv_mr *reg_mr_extended(struct ibv_pd *pd, struct mr_request *request);

/* verbs_context_ops is a table of these, each verb in a slot that depends on the release. */
typedef void (*any_function)(void);

/* The loaded libibverbs: its functions, and the layouts that have been detected in it. */
struct library {
	const struct abi_driver *driver;

	void (*register_driver)(const struct verbs_device_ops *ops);
	void *(*alloc_context)(struct ibv_device *device, int cmd_fd, size_t size,
			       uintptr_t context_offset, uint32_t driver_id);
	void (*set_ops)(void *verbs_context, const any_function *ops);
	void (*uninit_context)(void *verbs_context);
	struct ibv_context *(*open_device)(struct ibv_device *device);
	int (*close_device)(struct ibv_context *context);
	struct ibv_qp_ex *(*qp_to_qp_ex)(struct ibv_qp *qp);
	/* Older releases lack these two, which are then NULL. */
	struct ibv_mr *(*reg_mr_ex)(struct ibv_pd *pd, struct mr_request *request);
	int (*query_port_speed)(struct ibv_context *context, uint32_t port, uint64_t *speed);

	size_t context_front_bytes;  /* of verbs_context, before its ibv_context */
	size_t qp_mask_offset;	     /* of verbs_qp.comp_mask, which follows ibv_qp_ex */
	any_function ops[MAX_SLOTS]; /* the driver's verbs */
};

extern struct library library;

/* Finds the functions of the libibverbs in `handle`, or prints why not and returns false. */
bool library_bind(void *handle);

/*
 * Detects the layouts, and puts each of the driver's verbs in its slot of library.ops. Call after
 * library_bind. Prints the cause and returns false on failure.
 */
bool library_detect_layouts(const struct abi_driver *driver);
