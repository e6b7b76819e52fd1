/* The FILE of an option that writes one: a path, a FIFO, or "-" for standard output. */
#pragma once

#include <stdbool.h>

/* Whether opening it would create a file. */
bool destination_is_new(const char *path);

/* Removes a file that was new. A symbolic link that led to it stays. */
void destination_remove(const char *path);

/* Gives a descriptor, or -1 and errno. It waits for a FIFO's reader, and empties no file. */
int destination_open(const char *path);

/*
 * For when nothing else can refuse the command. It empties a file, and if that is standard output,
 * under any name, sends all other output to standard error. Sets errno if it fails.
 */
bool destination_take(const char *path, int fd);
