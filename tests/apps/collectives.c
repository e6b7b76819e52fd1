/*
 * An MPI job that checks every element of allreduce and alltoall, from one element to sizes that
 * need a rendezvous. Each rank then prints its host. A wrong element aborts the job.
 */
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	ROUNDS = 4,
	MAX_COUNT = 1 << 15,
	COUNT_FACTOR = 8,
};

struct job {
	int rank;
	int size;
	uint64_t *sent;
	uint64_t *received;
	uint64_t step; /* counts collectives, so that none can pass on an earlier one's bytes */
};

/* Element `index` of what rank `from` sends in this step. */
static uint64_t element(const struct job *job, int from, int index)
{
	return (job->step << 48 | (uint64_t)from << 32 | (uint64_t)index) * 0x9e3779b97f4a7c15;
}

static void check(const struct job *job, const char *collective, int index, uint64_t wanted)
{
	if (job->received[index] == wanted)
		return;
	fprintf(stderr, "rank %d: element %d of %s is %#" PRIx64 ", not %#" PRIx64 "\n", job->rank,
		index, collective, job->received[index], wanted);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void start_step(struct job *job, int count)
{
	job->step++;
	for (int i = 0; i < count; i++)
		job->sent[i] = element(job, job->rank, i);
}

static void check_allreduce(struct job *job, int count)
{
	start_step(job, count);
	MPI_Allreduce(job->sent, job->received, count, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++) {
		uint64_t sum = 0;

		for (int from = 0; from < job->size; from++)
			sum += element(job, from, i);
		check(job, "allreduce", i, sum);
	}
}

static void check_alltoall(struct job *job, int count)
{
	start_step(job, count * job->size);
	MPI_Alltoall(job->sent, count, MPI_UINT64_T, job->received, count, MPI_UINT64_T,
		     MPI_COMM_WORLD);
	for (int from = 0; from < job->size; from++)
		for (int i = 0; i < count; i++)
			check(job, "alltoall", from * count + i,
			      element(job, from, job->rank * count + i));
}

int main(int argc, char **argv)
{
	char host[MPI_MAX_PROCESSOR_NAME];
	struct job job = { 0 };
	int length;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
	MPI_Comm_size(MPI_COMM_WORLD, &job.size);
	MPI_Get_processor_name(host, &length);

	size_t room = (size_t)job.size * MAX_COUNT;
	uint64_t *buffers = calloc(2 * room, sizeof(*buffers));

	if (!buffers)
		return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	job.sent = buffers;
	job.received = buffers + room;

	for (int round = 0; round < ROUNDS; round++) {
		for (int count = 1; count <= MAX_COUNT; count *= COUNT_FACTOR) {
			check_allreduce(&job, count);
			check_alltoall(&job, count);
		}
	}
	printf("rank %d of %d on %s: %" PRIu64 " collectives are right\n", job.rank, job.size, host,
	       job.step);
	free(buffers);
	return MPI_Finalize();
}
