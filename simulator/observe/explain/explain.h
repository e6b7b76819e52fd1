/*
 * Says on standard error why something failed, and what --strict has found.
 *
 *     diagnostics.c    prints the lines, at a limited rate
 *     queue_pair.c     works out why a queue pair failed
 *     missed_fabric.c  notices a run that did not test what it was meant to
 */
#pragma once

#include "simulator/host/process.h"

/* One cable can fail a thousand queue pairs, so each kind of line has a token bucket. */
struct diagnostic_budget {
	uint64_t count;	   /* of all such lines */
	uint64_t withheld; /* how many were not printed, for want of a token */
	double spent;
	double time_s;
};

/* A zeroed one is ready for use. */
struct diagnostics {
	bool quiet; /* only the errors of --strict are printed */
	struct diagnostic_budget kinds[DIAGNOSTIC_KIND_COUNT];
};

/* diagnostics.c */

/* Prints a line about one of the NIC's queue pairs, or about the NIC's host if `qpn` is 0. */
void diagnostics_print(struct diagnostics *diagnostics, enum diagnostic_kind kind,
		       const struct nic *nic, uint32_t qpn, const struct text *text);

/* Prints the line that a process has sent in a CONTROL_DIAGNOSTIC. */
void diagnostics_accept(struct diagnostics *diagnostics, const struct process *process,
			const struct control_message *notice);

/* Says how many lines were withheld, and how many errors --strict found. */
void diagnostics_finish(const struct diagnostics *diagnostics);

/* Returns a process's text with only printable ASCII in it. A stray pointer may have damaged it. */
struct text diagnostics_clean(struct text text);

/* queue_pair.c */

/* Explains the failure that a process has reported in a CONTROL_QP_FAILED. */
void explain_failure(struct diagnostics *diagnostics, const struct process *process,
		     const struct control_message *notice);

/* Gives a warning of --strict if a queue pair that has gone asked too much of its peer at once. */
void explain_excess_reads(struct diagnostics *diagnostics, const struct host_qp *qp);

/* Adds words such as " were dropped on h1-s1 (loss)". */
void explain_loss(struct text *text, const struct loss *loss);

/* Returns the address as people write it. */
struct text explain_gid(const struct in6_addr *gid);

/* missed_fabric.c */

/*
 * Prints one line if the hosts talked only by sockets, or if no frame met the links' impairments.
 */
void explain_missed_fabric(struct cluster *cluster);
