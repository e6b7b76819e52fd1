/* What the files of this folder ask of each other. host.h has the map. */
#pragma once

#include "simulator/clock/clock.h"
#include "simulator/host/accounts.h"
#include "simulator/host/relay.h"

/* process.c */

/* Gives the process its device. Returns 0 with descriptors in `welcome`, or an errno. */
int process_attach(struct process *process, struct nic *nic, struct control_packet *welcome);

/* A slot is an index in the arrays of the shared page. Taking one needs process_has_slot. */
bool process_has_slot(const struct process *process);
uint32_t process_take_slot(struct process *process);
void process_free_slot(struct process *process, uint32_t slot);

/* device_setup.c */
void device_setup_describe(struct process *process);

/* Tells every process of the rules as they are now. */
void device_setup_review(struct cluster *cluster);

/* Tells the observers how often a process that is ending has called each verb. */
void device_setup_sum_up_calls(const struct process *process);

/* Brings the fabric's counts for verb faults up to date with the process's own. */
void device_setup_count_faults(struct process *process);

/* hotplug.c */

/* Acts on a change of the network, if it is a change to a device. */
void hotplug_apply(struct cluster *cluster, const struct change *change);

/* Call this when the NIC's port has gone down or come up, before its processes are told. */
void hotplug_port_changed(struct nic *nic);

/* Copies the GID table of the process's NIC to its shared page. */
void hotplug_share_gids(const struct process *process);

/* queue_pair.c */

/* Returns a new queue pair, or NULL if the process or its NIC has too many. */
struct host_qp *host_qp_create(struct process *process, enum service service);
void host_qp_connect(struct host_qp *qp, const struct in6_addr *gid, uint32_t peer_qpn);

/* Gives a shared XRC target to another process, whose replica has that slot. */
void host_qp_move(struct host_qp *qp, struct process *process, uint32_t slot);

/* The queue pair receives nothing from now on, but the frames in its NIC still leave. */
void host_qp_destroy(struct host_qp *qp, enum peer_departure departure);

/* Frees each destroyed queue pair whose last frame has left. */
void host_qps_retire(struct cluster *cluster);

/* relay.c */
void relay_arrived(struct fabric_client *client, uint32_t nic, const struct frame *frame);
struct nic_queue *relay_find_queue(struct fabric_client *client, uint32_t nic, uint32_t qpn);

/* Builds the record that takes a frame to a process. `record` has room for the frame's bytes. */
void relay_fill_record(struct record *record, const struct frame *frame, uint8_t withdrawals);

/* direct.c */

/* Returns whether the two processes have a direct channel, which it makes if it can. */
bool direct_connect(struct process *process, struct process *partner);
void direct_disconnect_all(struct process *process);

/* last_replies.c */

/* Notes a reply that has taken the switched path, and so need not be sent again. */
void last_replies_note_sent(struct host_qp *qp, const struct frame_stamp *stamp,
			    const struct packet *reply);

/* Sends the replies that the queue pair's receipts show to be still owed. */
void last_replies_send(struct host_qp *qp);

/* multicast.c */
struct group {
	struct list node;
	struct in6_addr gid;
	struct process **members;
	uint32_t member_count;
};

/* Returns the group with that address, or NULL if it has no member. */
struct group *multicast_find(const struct cluster *cluster, const struct in6_addr *gid);
void multicast_join(struct process *process, const struct in6_addr *gid);
void multicast_leave(struct process *process, struct group *group);

/* Lists each NIC that has a member of the group in the frame, once. `group` may be NULL. */
void multicast_address(const struct group *group, struct frame *frame);

/* accounts.c */

/* Brings the counters of links up to date with what the queue pair has sent directly. */
void accounts_count_direct(struct host_qp *qp);

/* Moves counters from the shared page of a process on that NIC into `sum`. */
void accounts_take_shared(struct nic *nic, struct counters *sum, struct counters *shared);
void accounts_close(struct cluster *cluster);

/* evidence.c */

/* `port` is NULL if the place of the loss is not known. */
void evidence_note_loss(struct cluster *cluster, const struct frame *frame, const struct port *port,
			const char *reason);

/* `qp` is the queue pair that the frame is for, or NULL. */
void evidence_note_arrival(struct cluster *cluster, struct host_qp *qp, const struct frame *frame);
void evidence_note_departure(struct host_qp *qp, enum peer_departure departure);
