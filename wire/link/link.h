/*
 * A link carries records between two processes, in order and without loss, however slow either
 * is. Records are built and read in place, and travel in batches. Nothing here blocks.
 *
 * Senders of bulk data ask link_has_room first. That leaves room for the small records that must
 * not wait, such as the ACK that has to be on its way before a program may exit. What does not fit
 * at all waits in memory, as the backlog, and leaves with a later link_flush.
 */
#pragma once

#include "wire/link/envelope.h"

#define LINK_MIN_BUFFER_BYTES	  (32 * KIB)
#define LINK_DEFAULT_BUFFER_BYTES MIB

struct link;

/*
 * Makes the two ends of a link, as descriptors to pass to link_open in any process. With `looped`
 * there is only fds[0], which receives what it sends. Returns false with errno set.
 */
bool link_create(size_t buffer_bytes, bool looped, int fds[2]);

/* Takes the descriptor, also on failure. */
struct link *link_open(int fd, uint64_t secret);
void link_close(struct link *link);

/* Readable when link_receive may have something. */
int link_fd(const struct link *link);

/* An errno once the link could not keep its promise, else 0. */
int link_error(const struct link *link);

bool link_has_room(const struct link *link);
size_t link_backlog_bytes(const struct link *link);

/* Space for a record with a frame of up to that size. It is sent only if committed. */
struct envelope *link_reserve(struct link *link, size_t max_frame_bytes);
void link_commit(struct link *link);

/* Sends a record that has no frame. */
void link_send(struct link *link, const struct envelope *record);

/* Call after a round of sending or receiving: it also returns credit to the other end. */
void link_flush(struct link *link);

/*
 * Takes the next batch, if there is one. The caller then reads link_next until it gives NULL. Each
 * record is valid until the next call, which releases it.
 */
bool link_receive(struct link *link);
const struct envelope *link_next(struct link *link);
