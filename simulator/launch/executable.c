#include "simulator/launch/executable.h"

#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "wire/base/base.h"

/* The linker's name for this program's own ELF header. */
extern const Elf64_Ehdr __ehdr_start;

enum {
	MAX_INTERPRETERS = 4, /* the longest chain of scripts that is followed, as in Linux */
	MAX_SCRIPT_LINE = 256,
	MAX_CALL_BYTES = 32, /* of code, from loading a system call's number to making the call */
};

struct image {
	char path[PATH_MAX];
	struct stat file;
	char *bytes;
	size_t size;
};

bool diagnose(struct diagnosis *diagnosis, bool healthy, const char *format, ...)
{
	va_list values;

	diagnosis->healthy = healthy;
	va_start(values, format);
	vsnprintf(diagnosis->text, sizeof(diagnosis->text), format, values);
	va_end(values);
	return healthy;
}

static bool is_executable(struct image *image)
{
	return stat(image->path, &image->file) == 0 && S_ISREG(image->file.st_mode) &&
	       access(image->path, X_OK) == 0;
}

static bool find(struct image *image, const char *name, struct diagnosis *diagnosis)
{
	const char *list = getenv("PATH");

	snprintf(image->path, sizeof(image->path), "%s", name);
	if (strchr(image->path, '/')) {
		if (access(name, F_OK) != 0)
			return diagnose(diagnosis, false, "%s: %s", name, strerror(errno));
		return is_executable(image) ||
		       diagnose(diagnosis, false, "%s is not an executable file", name);
	}
	for (list = list ? list : _PATH_DEFPATH;; list++) {
		int length = (int)strcspn(list, ":");

		snprintf(image->path, sizeof(image->path), "%.*s%s%s", length, list,
			 length ? "/" : "", name);
		if (is_executable(image))
			return true;
		list += length;
		if (!*list)
			return diagnose(diagnosis, false, "%s is not found in PATH", name);
	}
}

static bool load(struct image *image, struct diagnosis *diagnosis)
{
	image->size = (size_t)image->file.st_size;
	if (!image->size)
		return diagnose(diagnosis, false, "%s is empty", image->path);

	int fd = open(image->path, O_RDONLY | O_CLOEXEC);

	image->bytes = fd < 0 ? MAP_FAILED : mmap(NULL, image->size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (image->bytes == MAP_FAILED)
		diagnose(diagnosis, false, "cannot read %s: %s", image->path, strerror(errno));
	if (fd >= 0)
		close(fd);
	return image->bytes != MAP_FAILED;
}

/*
 * Copies bytes from the file, or returns false if they lie outside it. Every offset that comes from
 * the file must be read through this function.
 */
static bool fetch(const struct image *image, uint64_t offset, void *to, size_t size)
{
	if (offset > image->size || size > image->size - offset)
		return false;
	memcpy(to, image->bytes + offset, size);
	return true;
}

static bool contains(const struct image *image, const char *text)
{
	return memmem(image->bytes, image->size, text, strlen(text)) != NULL;
}

/* Returns whether the file is text, by the shells' test: its first line has no NUL. */
static bool is_text(const struct image *image)
{
	size_t length = strnlen(image->bytes, image->size);

	return length == image->size || memchr(image->bytes, '\n', length);
}

/*
 * Finds a script's interpreter, or returns false if the file is not a script. For "#!/usr/bin/env
 * python3" the interpreter is python3. For text with no "#!" it is the shell, as in execvp(3).
 */
static bool read_interpreter(const struct image *image, char name[static MAX_SCRIPT_LINE])
{
	char line[MAX_SCRIPT_LINE] = { 0 };
	char *rest;

	memcpy(line, image->bytes, MIN(image->size, sizeof(line) - 1));
	line[strcspn(line, "\n")] = '\0';

	const char *word = strncmp(line, "#!", 2) == 0 ? strtok_r(line + 2, " \t", &rest) : NULL;

	if (!word && !is_text(image))
		return false;
	snprintf(name, MAX_SCRIPT_LINE, "%s", word ? word : _PATH_BSHELL);
	if (strcmp(basename(name), "env") != 0)
		return true;
	do
		word = strtok_r(NULL, " \t", &rest);
	while (word && (word[0] == '-' || strchr(word, '=')));
	if (word)
		snprintf(name, MAX_SCRIPT_LINE, "%s", word);
	return true;
}

/*
 * Reads the path of the program's dynamic loader, and leaves `loader` empty if there is none.
 * Returns false if the file is damaged.
 */
static bool read_loader(const struct image *image, const Elf64_Ehdr *header,
			char loader[static PATH_MAX])
{
	for (size_t i = 0; i < header->e_phnum; i++) {
		Elf64_Phdr segment;

		if (!fetch(image, header->e_phoff + i * sizeof(segment), &segment, sizeof(segment)))
			return false;
		if (segment.p_type == PT_INTERP)
			return segment.p_filesz < PATH_MAX &&
			       fetch(image, segment.p_offset, loader, segment.p_filesz);
	}
	return true;
}

/* Returns whether the code loads that system call's number, and soon afterwards makes a call. */
static bool makes_system_call(const struct image *image, uint32_t number)
{
#ifdef __aarch64__
	const uint32_t load_number[] = { 0xd2800008 | number << 5 }; /* mov x8, number */
	const uint32_t call[] = { 0xd4000001 };			     /* svc 0 */
#else
	const uint8_t load_number[] = { 0xb8, (uint8_t)number, 0, 0, 0 }; /* mov eax, number */
	const uint8_t call[] = { 0x0f, 0x05 };				  /* syscall */
#endif
	const char *end = image->bytes + image->size;

	for (const char *at = image->bytes;
	     (at = memmem(at, (size_t)(end - at), load_number, sizeof(load_number))); at++)
		if (memmem(at, MIN((size_t)(end - at), MAX_CALL_BYTES), call, sizeof(call)))
			return true;
	return false;
}

static bool has_section(const struct image *image, const Elf64_Ehdr *header, const char *name)
{
	Elf64_Shdr names;

	return fetch(image, header->e_shoff + header->e_shstrndx * sizeof(names), &names,
		     sizeof(names)) &&
	       names.sh_offset <= image->size && names.sh_size <= image->size - names.sh_offset &&
	       memmem(image->bytes + names.sh_offset, names.sh_size, name, strlen(name) + 1);
}

/* Go's runtime makes all its own system calls. */
static bool is_go(const struct image *image, const Elf64_Ehdr *header)
{
	return has_section(image, header, ".go.buildinfo");
}

/* Data may happen to look like one call, so two are required. */
static bool opens_sockets_without_libc(const struct image *image, const Elf64_Ehdr *header)
{
	return is_go(image, header) ||
	       (makes_system_call(image, SYS_socket) &&
		(makes_system_call(image, SYS_bind) || makes_system_call(image, SYS_connect)));
}

/* Returns the reason why the loader would ignore LD_PRELOAD for this user, or NULL. */
static const char *privilege(const struct image *image)
{
	const mode_t setgid = S_ISGID | S_IXGRP;

	if (image->file.st_mode & S_ISUID && image->file.st_uid != getuid())
		return "is setuid";
	if ((image->file.st_mode & setgid) == setgid && image->file.st_gid != getgid())
		return "is setgid";
	if (getuid() != 0 && getxattr(image->path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

static bool read_header(const struct image *image, Elf64_Ehdr *header)
{
	return fetch(image, 0, header, sizeof(*header)) &&
	       memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

static bool check_binary(const struct image *image, struct diagnosis *diagnosis)
{
	const char *path = image->path;
	char loader[PATH_MAX] = { 0 };
	Elf64_Ehdr header;

	if (!read_header(image, &header))
		return diagnose(diagnosis, false,
				"%s is neither an ELF program nor a script that can run", path);
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine)
		return diagnose(diagnosis, false,
				"%s is built for another kind of processor than rocefab is", path);
	if (!read_loader(image, &header, loader))
		return diagnose(diagnosis, false, "%s is damaged", path);
	if (!*loader)
		return diagnose(
			diagnosis, false,
			"%s is statically linked, so it makes its system calls without the "
			"machine's libc, and the shim cannot be preloaded; link it dynamically",
			path);
	if (strstr(loader, "ld-musl"))
		return diagnose(diagnosis, false, "%s uses musl, and the shim needs glibc", path);
	if (privilege(image))
		return diagnose(diagnosis, false,
				"%s %s, so the loader ignores the shim; run a plain copy", path,
				privilege(image));
	/*
	 * These two strings occur together only in libibverbs, so they reveal a statically linked
	 * copy.
	 */
	if (contains(image, "class/infiniband_verbs") && contains(image, "RDMAV_HUGEPAGES_SAFE") &&
	    !contains(image, "libibverbs.so"))
		return diagnose(diagnosis, false,
				"%s has libibverbs statically linked, which takes no plugin; link "
				"that dynamically",
				path);
	if (opens_sockets_without_libc(image, &header))
		return diagnose(
			diagnosis, false,
			"%s makes its system calls without libc, so its TCP and UDP sockets "
			"are the machine's, and miss the fabric; its RDMA can be served",
			path);
	return diagnose(diagnosis, true, "%s can be served%s", path,
			image->file.st_mode & (S_ISUID | S_ISGID)
				? ", though it is setuid or setgid, and so not for other users"
				: "");
}

void executable_diagnose(const char *name, struct diagnosis *diagnosis)
{
	char interpreter[MAX_SCRIPT_LINE];
	const char *next = name;
	struct image image;
	int depth = 0;

	for (; find(&image, next, diagnosis) && load(&image, diagnosis); depth++) {
		bool is_script = depth < MAX_INTERPRETERS && read_interpreter(&image, interpreter);

		if (!is_script)
			check_binary(&image, diagnosis);
		munmap(image.bytes, image.size);
		if (!is_script)
			break;
		next = interpreter;
	}
	if (depth) {
		struct diagnosis inner = *diagnosis;

		diagnose(diagnosis, inner.healthy, "%s is a script, and its interpreter %s", name,
			 inner.text);
	}
}

void executable_warn_if_off_fabric(const char *name)
{
	char loader[PATH_MAX] = { 0 };
	struct diagnosis unused;
	struct image image;
	Elf64_Ehdr header;

	if (!find(&image, name, &unused) || !load(&image, &unused))
		return;
	if (read_header(&image, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	    read_loader(&image, &header, loader) && (!*loader || is_go(&image, &header)))
		warnx("%s is %s, so its TCP and UDP sockets miss the fabric: no delay, outage or "
		      "partition affects them",
		      name, *loader ? "a Go program" : "statically linked");
	munmap(image.bytes, image.size);
}
