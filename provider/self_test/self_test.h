/*
 * The self-test, which decides whether a libibverbs with an unknown private ABI can be used.
 * provider/abi finds where a library keeps each verb, but cannot see whether the library now passes
 * other arguments. So this program calls every verb of `struct abi_ops` through the library's
 * public interface, and checks by the effects that the arguments arrived. It is a plain verbs
 * program. simulator/run/new_abi.c runs it on a fabric of its own, where a crash harms nobody.
 *
 * The program ends at the first fault, with one line that names the verb.
 *
 *   main.c     the library, the device, and the reports of faults
 *   memory.c   domains, regions, windows and device memory
 *   queues.c   completion queues, shared receive queues, datagrams and XRC
 *   loop.c     a queue pair that is connected to itself, which carries the others' traffic
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

enum {
	PORT = 1,
	DEPTH = 8,
	MESSAGE_BYTES = 64,
	REMOTE_ACCESS = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
	FULL_ACCESS = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS,
};

/* What every part of the test uses. */
struct rig {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_ah_attr route; /* to the device itself */
	struct ibv_cq *cq;
	struct ibv_qp *loop;
	struct ibv_mr *mr; /* of `buffers` */
	struct {
		char source[MESSAGE_BYTES];
		char target[sizeof(struct ibv_grh) + MESSAGE_BYTES];
	} buffers;
};

/* main.c */

/* Notes the verb that is about to be called, from the call's text. Later faults name that verb. */
void begin_call(const char *call);

/* Ends the program unless `holds`. The line has the last verb, and then `fault`. */
void require(bool holds, const char *fault);

/* Each ends the program if the last verb failed. The second returns `object`. */
void require_success(int result);
void *require_object(void *object);

#define CALL(call)   (begin_call(#call), require_success(call))
#define CREATE(call) (begin_call(#call), (__typeof__(call))require_object(call))
#define EXPECT(fact) require(fact, "has the wrong effect: " #fact " is false")

/* memory.c and queues.c */

void test_memory(struct rig *rig);
void test_queues(struct rig *rig);

/* loop.c */

/* Creates the rig's completion queue, region and queue pair; and destroys them. */
void loop_open(struct rig *rig);
void loop_close(struct rig *rig);

/* Returns the attributes of a small queue pair that uses the rig's completion queue. */
struct ibv_qp_init_attr loop_attributes(const struct rig *rig, enum ibv_qp_type type);

/* Connects an RC queue pair to itself. */
void loop_connect(const struct rig *rig, struct ibv_qp *qp);

/* Returns the rig's source, which holds a message; or its target, which is cleared. */
struct ibv_sge loop_source(const struct rig *rig);
struct ibv_sge loop_empty_target(struct rig *rig);

/* Posts one signalled request that has the rig's source as its payload. */
void loop_post(const struct rig *rig, struct ibv_qp *qp, struct ibv_send_wr request);

/* Writes the rig's source to `address`, and waits for the completion. */
void loop_write(const struct rig *rig, uint64_t address, uint32_t rkey);

/* Waits for `count` completions, which must be successful. */
void loop_await(struct ibv_cq *cq, int count);

/* Returns whether `bytes` are the same as the rig's source. */
bool loop_has_message(const struct rig *rig, const void *bytes);
