/*
 * Older releases of libibverbs, 44 among them, go through with ibv_fork_init although they have
 * heard that it is unneeded, and then keep registered pages from a child. Nothing is pinned here,
 * so their advice is ignored. The program's own is not.
 */
#include "provider/shim/hook.h"

#include <sys/mman.h>

#include "provider/shim/hosts.h"

HOOK int madvise(void *address, size_t size, int advice)
{
	if ((advice == MADV_DONTFORK || advice == MADV_DOFORK) && this_host() &&
	    is_in_libibverbs(__builtin_return_address(0)))
		return 0;
	return NEXT(madvise)(address, size, advice);
}
