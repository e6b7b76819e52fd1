#include "wire/transport/send_queue.h"

#include <criterion/criterion.h>

static struct send_queue queue;

static void create(void)
{
	struct ibv_qp_cap cap = { .max_send_wr = 3, .max_send_sge = 2, .max_inline_data = 41 };

	cr_assert(send_queue_init(&queue, &cap));
}

static void destroy(void)
{
	send_queue_free(&queue);
}

TestSuite(send_queue, .init = create, .fini = destroy, .timeout = 60);

Test(send_queue, it_holds_exactly_what_it_was_created_for)
{
	static const uint8_t bytes[41];
	const struct ibv_sge sges[3] = { { .length = UINT32_MAX }, { .length = 2 } };
	struct send_request *request = send_queue_stage(&queue, 0);

	cr_expect_not(send_request_set_sges(&queue, request, sges, 3));
	cr_expect(send_request_set_sges(&queue, request, sges, 2));
	cr_expect_eq(request->length, UINT64_C(0x100000001));

	request = send_queue_stage(&queue, 2);
	cr_expect(send_request_add_inline(&queue, request, bytes, 40));
	cr_expect_not(send_request_add_inline(&queue, request, bytes, 2));
	cr_expect_not(send_request_add_inline(&queue, request, bytes, SIZE_MAX));
	cr_expect(send_request_add_inline(&queue, request, bytes, 1));
	cr_expect_null(send_queue_stage(&queue, 3));
}

/* A bit for each work request opcode that the service has. */
static uint32_t requests_of(enum service service)
{
	uint32_t bits = 0;

	for (unsigned int opcode = 0; opcode < 32; opcode++)
		bits |= request_kind(service, opcode) ? 1U << opcode : 0;
	return bits;
}

Test(send_queue, each_service_has_its_requests)
{
	uint32_t ud = 1 << IBV_WR_SEND | 1 << IBV_WR_SEND_WITH_IMM;
	uint32_t uc = ud | 1 << IBV_WR_RDMA_WRITE | 1 << IBV_WR_RDMA_WRITE_WITH_IMM |
		      1 << IBV_WR_BIND_MW | 1 << IBV_WR_LOCAL_INV;
	uint32_t rc = uc | 1 << IBV_WR_SEND_WITH_INV | 1 << IBV_WR_RDMA_READ |
		      1 << IBV_WR_ATOMIC_CMP_AND_SWP | 1 << IBV_WR_ATOMIC_FETCH_AND_ADD |
		      1 << WR_FLUSH | 1 << WR_ATOMIC_WRITE;

	cr_expect(requests_of(SERVICE_UD) == ud && requests_of(SERVICE_UC) == uc);
	cr_expect(requests_of(SERVICE_RC) == rc && requests_of(SERVICE_XRC) == rc);
}
