/* Moving bytes between frames and the application's memory. */
#pragma once

#include "wire/transport/keys.h"

/* A position in a scatter/gather list. */
struct sge_cursor {
	const struct accessor *accessor;
	const struct ibv_sge *sges;
	uint32_t offset; /* from the start of the list, which is long enough for the transfer */
};

/*
 * If `from` is NULL its bytes are absent: everything is checked and nothing is moved. A write makes
 * its last bytes visible last, so a program may poll them.
 */
enum memory_fault dma_write(const struct span *span, const uint8_t *from, size_t size);
enum memory_fault dma_gather(struct sge_cursor cursor, uint8_t *to, uint32_t size);
enum memory_fault dma_scatter(struct sge_cursor cursor, const uint8_t *from, uint32_t size);

/*
 * Makes `*bytes` the place of that many bytes for a frame. That is their own place, so that they
 * are copied as they are summed; or `space`, if they had to be gathered there.
 */
enum memory_fault dma_lend(const struct span *span, uint32_t size, uint8_t *space,
			   const uint8_t **bytes);
enum memory_fault dma_lend_list(struct sge_cursor cursor, uint32_t size, uint8_t *space,
				const uint8_t **bytes);

/* The aligned word of a span, safe for atomic instructions; or NULL if it is not mapped. */
uint64_t *dma_word(const struct span *span);
