/* The private fields that libibverbs keeps behind a region and a queue pair. */
#include <string.h>

#include "provider/abi/private.h"

enum {
	MR_ACCESS = 1, /* in the tail, after the region's type */

	/* ibv_qp_ex grows at its end, and our own header may lack these. */
	ATOMIC_WRITE_OFFSET = offsetof(struct ibv_qp_ex, wr_abort) + sizeof(any_function),
	FLUSH_OFFSET = ATOMIC_WRITE_OFFSET + sizeof(any_function),
};

void abi_mr_set_access(struct abi_mr *mr, int access)
{
	mr->private_tail[MR_ACCESS] = access;
}

bool abi_has_atomic_write(void)
{
	return library.qp_mask_offset > ATOMIC_WRITE_OFFSET;
}

bool abi_has_flush(void)
{
	return library.qp_mask_offset > FLUSH_OFFSET;
}

void abi_qp_extend(struct abi_qp *qp, const struct abi_late_wr_ops *late)
{
	char *bytes = (char *)qp;

	if (abi_has_atomic_write())
		memcpy(bytes + ATOMIC_WRITE_OFFSET, &late->atomic_write,
		       sizeof(late->atomic_write));
	if (abi_has_flush())
		memcpy(bytes + FLUSH_OFFSET, &late->flush, sizeof(late->flush));
	memcpy(bytes + library.qp_mask_offset, &(uint32_t){ QP_IS_EXTENDED }, sizeof(uint32_t));
}
