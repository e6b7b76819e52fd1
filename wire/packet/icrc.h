/*
 * The invariant CRC: CRC-32 from the IP header to the end of the pad, with the fields that a
 * router may change read as ones.
 */
#pragma once

#include "wire/base/base.h"

/* `frame` is well formed, and `size` ends with the place of the ICRC. */
void icrc_store(uint8_t *frame, size_t size);
bool icrc_check(const uint8_t *frame, size_t size);

/*
 * For a frame that lacks its payload too, though not its pad. The ICRC is of the bytes that were
 * copied, even if their owner is changing them.
 */
void icrc_copy_and_store(uint8_t *frame, size_t size, const uint8_t *payload, size_t payload_bytes);

/*
 * For an IPv4 frame with ID 0 in the place of one that could not be seen: finds the ID that makes
 * its ICRC right, if there is one. That uses up 16 of the check's 32 bits.
 */
bool icrc_recover_ipv4_id(const uint8_t *frame, size_t size, uint16_t *id);
