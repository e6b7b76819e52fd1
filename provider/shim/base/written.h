/* Enters the files that a program writes in its sweep's table. See wire/control/written.h. */
#pragma once

/*
 * Call this before a program overwrites or creates `path`, which is relative to the folder `at`.
 * Does nothing unless other runs go on beside this one. Leaves errno alone.
 */
void written_note(int at, const char *path);
