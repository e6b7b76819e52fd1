/*
 * The provider's interface to libibverbs. rdma-core does not install the header for its private
 * ABI, and changes the layouts behind that ABI between releases. So this folder detects the layouts
 * at run time, in the library that the process has loaded. No code outside this folder knows a
 * layout.
 *
 *   abi.h      what provider/verbs uses, and the table of verbs that it fills in
 *   private.h  the private structs that have stayed the same
 *   library.c  finds the library's private functions, and has an unknown version tested
 *   layout.c   detects the layouts that differ between releases
 *   context.c  allocates contexts, and serves the one command that libibverbs writes itself
 *   objects.c  sets the private fields of a region and a queue pair
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

/* libibverbs keeps private fields behind these two structs, and may add more. Zero them. */
struct abi_mr {
	struct ibv_mr ibv;
	int private_tail[16];
};

struct abi_qp {
	union {
		struct ibv_qp ibv;
		struct ibv_qp_ex ex;
		uint64_t private_tail[64];
	};
};

/* The verbs of a device. One that is NULL, or that the library lacks, fails with EOPNOTSUPP. */
struct abi_ops {
	int (*advise_mr)(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
			 struct ibv_sge *sges, uint32_t sge_count);
	struct ibv_dm *(*alloc_dm)(struct ibv_context *context, struct ibv_alloc_dm_attr *attr);
	struct ibv_mw *(*alloc_mw)(struct ibv_pd *pd, enum ibv_mw_type type);
	struct ibv_pd *(*alloc_parent_domain)(struct ibv_context *context,
					      struct ibv_parent_domain_init_attr *attr);
	struct ibv_pd *(*alloc_pd)(struct ibv_context *context);
	struct ibv_td *(*alloc_td)(struct ibv_context *context, struct ibv_td_init_attr *attr);
	void (*async_event)(struct ibv_context *context, struct ibv_async_event *event);
	int (*attach_mcast)(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
	int (*bind_mw)(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
	int (*close_xrcd)(struct ibv_xrcd *xrcd);
	void (*cq_event)(struct ibv_cq *cq);
	struct ibv_ah *(*create_ah)(struct ibv_pd *pd, struct ibv_ah_attr *attr);
	struct ibv_cq *(*create_cq)(struct ibv_context *context, int cqe,
				    struct ibv_comp_channel *channel, int comp_vector);
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *context,
					  struct ibv_cq_init_attr_ex *attr);
	struct ibv_qp *(*create_qp)(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *attr);
	struct ibv_srq *(*create_srq)(struct ibv_pd *pd, struct ibv_srq_init_attr *attr);
	struct ibv_srq *(*create_srq_ex)(struct ibv_context *context,
					 struct ibv_srq_init_attr_ex *attr);
	int (*dealloc_mw)(struct ibv_mw *mw);
	int (*dealloc_pd)(struct ibv_pd *pd);
	int (*dealloc_td)(struct ibv_td *td);
	int (*dereg_mr)(struct abi_mr *mr);
	int (*destroy_ah)(struct ibv_ah *ah);
	int (*destroy_cq)(struct ibv_cq *cq);
	int (*destroy_qp)(struct ibv_qp *qp);
	int (*destroy_srq)(struct ibv_srq *srq);
	int (*detach_mcast)(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
	void (*free_context)(struct ibv_context *context);
	int (*free_dm)(struct ibv_dm *dm);
	int (*get_srq_num)(struct ibv_srq *srq, uint32_t *number);
	int (*modify_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
	int (*modify_qp_rate_limit)(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr);
	int (*modify_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
	struct ibv_qp *(*open_qp)(struct ibv_context *context, struct ibv_qp_open_attr *attr);
	struct ibv_xrcd *(*open_xrcd)(struct ibv_context *context, struct ibv_xrcd_init_attr *attr);
	int (*poll_cq)(struct ibv_cq *cq, int count, struct ibv_wc *wc);
	int (*post_recv)(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
	int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
	int (*post_srq_recv)(struct ibv_srq *srq, struct ibv_recv_wr *wr,
			     struct ibv_recv_wr **bad_wr);
	int (*query_device_ex)(struct ibv_context *context,
			       const struct ibv_query_device_ex_input *input,
			       struct ibv_device_attr_ex *attr, size_t attr_size);
	int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);
	int (*query_port_speed)(struct ibv_context *context, uint32_t port, uint64_t *speed);
	int (*query_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init_attr);
	int (*query_rt_values)(struct ibv_context *context, struct ibv_values_ex *values);
	int (*query_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr);
	struct ibv_mr *(*reg_dm_mr)(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
				    size_t length, unsigned int access);
	struct ibv_mr *(*reg_mr)(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
				 int access);
	int (*req_notify_cq)(struct ibv_cq *cq, int solicited_only);
	int (*rereg_mr)(struct abi_mr *mr, int flags, struct ibv_pd *pd, void *address,
			size_t length, int access);
	int (*resize_cq)(struct ibv_cq *cq, int cqe);
};

/* The driver, which provider/verbs defines and plugin.c passes to library_detect_layouts. */
struct abi_driver {
	const struct abi_ops *ops;
	size_t context_size; /* of the driver's own state, which starts zeroed */

	/*
	 * Sets up a new context, and its `async_fd`, which libibverbs closes with the context.
	 * Returns 0 or an errno.
	 */
	int (*open)(struct ibv_context *context);

	/* Returns a completion channel's descriptor, which libibverbs closes; or -1 and errno. */
	int (*create_channel)(struct ibv_context *context);
};

/* Returns the driver's own state in a context, which is `context_size` bytes long. */
void *abi_context_state(struct ibv_context *context);

/* Frees a context, with the driver's state. This is the last step of free_context. */
void abi_context_free(struct ibv_context *context);

/* Records a region's access flags where libibverbs looks for them. */
void abi_mr_set_access(struct abi_mr *mr, int access);

/* The members of ibv_qp_ex that only some releases have. */
struct abi_late_wr_ops {
	void (*atomic_write)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
			     const void *value);
	void (*flush)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t length,
		      uint8_t placement, uint8_t selectivity);
};

/* Returns whether the loaded libibverbs has ibv_wr_atomic_write. */
bool abi_has_atomic_write(void);

/* Returns whether the loaded libibverbs has ibv_wr_flush. */
bool abi_has_flush(void);

/* Makes ibv_qp_to_qp_ex accept `qp`, and stores those of `late` that the library has room for. */
void abi_qp_extend(struct abi_qp *qp, const struct abi_late_wr_ops *late);
