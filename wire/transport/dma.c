#include "wire/transport/dma.h"

#include <string.h>

static enum memory_fault dma_read(const struct span *span, uint8_t *to, size_t size)
{
	if (span->guard)
		return span->guard->read(to, span->bytes, size) ? MEMORY_OK : MEMORY_UNMAPPED;
	memcpy(to, span->bytes, size);
	return MEMORY_OK;
}

/* The largest aligned word that ends the range: a flag of that size is never seen torn. */
static size_t last_word_bytes(const uint8_t *start, size_t size)
{
	size_t word = sizeof(uint64_t);

	while (word > size || ((uintptr_t)start + size) & (word - 1))
		word /= 2;
	return word;
}

static void store_release(void *to, const uint8_t *from, size_t size)
{
	union {
		uint64_t u64;
		uint32_t u32;
		uint16_t u16;
	} word;

	switch (size) {
	case sizeof(uint64_t):
		memcpy(&word, from, sizeof(uint64_t));
		__atomic_store_n((uint64_t *)to, word.u64, __ATOMIC_RELEASE);
		break;
	case sizeof(uint32_t):
		memcpy(&word, from, sizeof(uint32_t));
		__atomic_store_n((uint32_t *)to, word.u32, __ATOMIC_RELEASE);
		break;
	case sizeof(uint16_t):
		memcpy(&word, from, sizeof(uint16_t));
		__atomic_store_n((uint16_t *)to, word.u16, __ATOMIC_RELEASE);
		break;
	default:
		__atomic_store_n((uint8_t *)to, *from, __ATOMIC_RELEASE);
	}
}

enum memory_fault dma_write(const struct span *span, const uint8_t *from, size_t size)
{
	if (!from || !size)
		return MEMORY_OK;

	size_t tail = last_word_bytes(span->bytes, size);
	size_t body = size - tail;

	if (span->guard) {
		bool mapped = span->guard->write(span->bytes, from, body) &&
			      span->guard->write(span->bytes + body, from + body, tail);

		return mapped ? MEMORY_OK : MEMORY_UNMAPPED;
	}
	memcpy(span->bytes, from, body);
	store_release(span->bytes + body, from + body, tail);
	return MEMORY_OK;
}

/* Steps over the next run of at most `limit` contiguous bytes, whose whole entry must be valid. */
static enum memory_fault next_run(struct sge_cursor *cursor, unsigned int access, uint32_t limit,
				  struct span *span, uint32_t *size)
{
	while (cursor->offset >= cursor->sges->length)
		cursor->offset -= cursor->sges++->length;

	enum memory_fault fault = keys_resolve(cursor->accessor, cursor->sges, access, span);

	if (fault)
		return fault;
	span->bytes += cursor->offset;
	*size = MIN(limit, cursor->sges->length - cursor->offset);
	cursor->offset += *size;
	return MEMORY_OK;
}

enum memory_fault dma_gather(struct sge_cursor cursor, uint8_t *to, uint32_t size)
{
	enum memory_fault fault = MEMORY_OK;
	struct span span;

	for (uint32_t done = 0, run = 0; done < size && !fault; done += run) {
		fault = next_run(&cursor, 0, size - done, &span, &run);
		if (!fault)
			fault = dma_read(&span, to + done, run);
	}
	return fault;
}

enum memory_fault dma_lend(const struct span *span, uint32_t size, uint8_t *space,
			   const uint8_t **bytes)
{
	*bytes = span->guard ? space : span->bytes;
	return span->guard ? dma_read(span, space, size) : MEMORY_OK;
}

enum memory_fault dma_lend_list(struct sge_cursor cursor, uint32_t size, uint8_t *space,
				const uint8_t **bytes)
{
	struct sge_cursor rest = cursor;
	struct span span;
	uint32_t run;

	if (size && next_run(&rest, 0, size, &span, &run) == MEMORY_OK && run == size)
		return dma_lend(&span, size, space, bytes);
	*bytes = space;
	return dma_gather(cursor, space, size);
}

enum memory_fault dma_scatter(struct sge_cursor cursor, const uint8_t *from, uint32_t size)
{
	enum memory_fault fault = MEMORY_OK;
	struct span span;

	for (uint32_t done = 0, run = 0; done < size && !fault; done += run) {
		fault = next_run(&cursor, IBV_ACCESS_LOCAL_WRITE, size - done, &span, &run);
		if (!fault && from)
			fault = dma_write(&span, from + done, run);
	}
	return fault;
}

uint64_t *dma_word(const struct span *span)
{
	if (span->guard && !span->guard->writable(span->bytes))
		return NULL;
	return (uint64_t *)(void *)span->bytes;
}
