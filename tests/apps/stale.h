/*
 * Checks of stale registrations, which programs run beside other users of memory hooks and signals.
 */
#pragma once

/* Each check needs the fixture's device to be open, and ends the process if it fails. */

/* Regions keep their pages through munmap, madvise, mprotect and the free of a large buffer. */
void check_kept_pages(void);

/* Pages that a raw system call took give an error completion, by way of a fault in the device. */
void check_lost_pages(void);
