/*
 * Linked into tests/programs/transfer, this takes the fences out of its plans.
 *
 * Soft-RoCE in Linux 6.1 never sends a fenced request again while it, or any after it, is a read or
 * an atomic that has been sent. The specification has a fence wait only for those before it.
 */
#include "tests/programs/transfer/plan.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(plan_make) __real_plan_make, __wrap_plan_make;

void __wrap_plan_make(struct plan *plan, const struct settings *settings, uint32_t round,
		      enum side side, uint8_t *memory)
{
	__real_plan_make(plan, settings, round, side, memory);
	for (uint32_t i = 0; i < settings->qps * settings->depth; i++)
		plan->steps[i].flags &= ~(unsigned int)IBV_SEND_FENCE;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
