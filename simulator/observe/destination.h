/* The FILE of an option that writes one: a path, a FIFO, or "-" for standard output. */
#pragma once

#include <stdbool.h>

bool destination_is_standard_output(const char *path);

/* Gives a descriptor, or -1 and errno. It waits for a FIFO's reader, and empties no file. */
int destination_open(const char *path);

/* For when nothing else can refuse the command. Sets errno if it fails. */
bool destination_empty(const char *path, int fd);
