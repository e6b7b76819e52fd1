#include "simulator/fabric/frame.h"

#include <string.h>

#include "simulator/must.h"
#include "wire/packet/packet.h"

static const size_t class_bytes[FRAME_SIZE_CLASSES] = { 256, MAX_FRAME_BYTES };

static size_t size_class(uint32_t stored)
{
	return stored > class_bytes[0];
}

void frame_pool_init(struct frame_pool *pool)
{
	for (size_t i = 0; i < FRAME_SIZE_CLASSES; i++)
		list_init(&pool->free[i]);
}

void frame_pool_free(struct frame_pool *pool)
{
	for (size_t i = 0; i < FRAME_SIZE_CLASSES; i++)
		list_for_each(struct frame, frame, &pool->free[i], node)
			free(frame);
}

struct frame *frame_new(struct frame_pool *pool, const uint8_t *bytes, uint32_t size)
{
	uint32_t stored = bytes ? size : 0;
	size_t class = size_class(stored);
	/* The one freed last is the likeliest to be in the cache. */
	struct frame *frame = list_last(&pool->free[class], struct frame, node);

	if (frame)
		list_remove(&frame->node);
	else
		frame = must_calloc(1, sizeof(*frame) + class_bytes[class]);
	*frame = (struct frame){ .size = size, .stored = stored };
	if (bytes)
		memcpy(frame->bytes, bytes, size);
	return frame;
}

struct frame *frame_copy(struct frame_pool *pool, const struct frame *frame)
{
	struct frame *copy = frame_new(pool, frame->stored ? frame->bytes : NULL, frame->size);

	memcpy(copy, frame, offsetof(struct frame, bytes));
	copy->node = (struct list){ 0 };
	copy->members = NULL;
	copy->member_count = 0;
	return copy;
}

void frame_free(struct frame_pool *pool, struct frame *frame)
{
	free(frame->members);
	list_append(&pool->free[size_class(frame->stored)], &frame->node);
}
