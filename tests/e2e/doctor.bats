#!/usr/bin/env bats
# rocefab doctor, on a sound installation and on copies that lack something.

load helpers

# finds STATUS FINDING [PROGRAM]
finds() {
	expect "$1" rocefab doctor "${@:3}"
	assert_contains "$output" "$2"
}

copy_rocefab() {
	mkdir copy
	cp "$BUILD/rocefab" "$BUILD"/librocefab-*.so copy
	PATH=$PWD/copy:$PATH
}

@test "a sound machine passes, and has its libibverbs named" {
	drop_privileges
	finds 0 'libibverbs opens rocefab0'
	grep -E '^ok +libibverbs +/.*/libibverbs.so.1[.0-9]*, with the private ABI [0-9]+$' <<<"$output"
	assert_equal "$errors" ''
	assert_nothing_left
}

@test "a library that is missing or does not load is named" {
	copy_rocefab
	: >copy/librocefab-provider.so
	finds 1 'cannot open rocefab0'
	assert_contains "$errors" librocefab-provider.so
	rm copy/librocefab-shim.so
	finds 1 'librocefab-shim.so: No such file or directory'
}

@test "a libibverbs that is broken, or is not rdma-core's, is named" {
	mkdir lib
	: >lib/libibverbs.so.1
	LD_LIBRARY_PATH=lib finds 1 'FAIL  libibverbs'

	echo 'void verbs_register_driver_99(void) {}' | cc -shared -fPIC -o lib/libibverbs.so.1 -xc -
	LD_LIBRARY_PATH=$PWD/lib finds 1 'with the private ABI 99'
	assert_contains "$output" 'FAIL  device'
	assert_contains "$errors" 'this libibverbs has no ibv_get_device_list'
}

@test "a TMPDIR that will not do is named" {
	TMPDIR=$scratch/missing finds 1 'no fabric starts'
	assert_contains "$errors" TMPDIR
}

@test "a program is judged without being run" {
	finds 0 '/ibv_devinfo can be served' ibv_devinfo
	printf '#!/bin/sh\ntouch started\n' >script
	finds 1 'is not an executable file' ./script
	chmod +x script
	finds 0 'its interpreter /bin/sh can be served' ./script
	echo 'touch started' >script
	finds 0 'its interpreter /bin/sh can be served' ./script
	printf 'MZ\0\n' >script
	finds 1 'neither an ELF program' ./script
	finds 1 'is not found in PATH' no-such-program
	head -c 100 "$BUILD/rocefab" >script
	finds 1 'is damaged' ./script
	echo '#!./script' >script
	finds 1 'neither an ELF program' ./script
	[[ ! -e started ]]
}

@test "a static program cannot be served, nor a script that it interprets" {
	echo 'int main(void) { return 0; }' | cc -static -o static -xc -
	finds 1 './static is statically linked' ./static
	echo '#!/usr/bin/env -S A=b static -x' >script
	chmod +x script
	PATH=$PWD:$PATH finds 1 '/static is statically linked' ./script

	cc -o embedded "$ROOT/tests/programs/port_watch.c" -l:libibverbs.a -lnl-route-3 -lnl-3
	finds 1 'has libibverbs statically linked' ./embedded
}

@test "run and exec say when their command's sockets will miss the fabric" {
	echo 'int mark __attribute__((section(".go.buildinfo"))); int main(void) {}' | cc -o go -xc -
	echo 'int main(void) { return 0; }' | cc -static -o static -xc -
	expect 0 rocefab run -- ./go
	assert_contains "$errors" './go is a Go program, so its TCP and UDP sockets miss the fabric'
	expect 0 rocefab run -- rocefab exec h2 -- ./static
	assert_contains "$errors" './static is statically linked, so its TCP and UDP sockets miss the fabric'
	expect 0 rocefab run --quiet -- ./go
	assert_equal "$errors" ''
}

@test "a program that makes its system calls without libc is named" {
	echo 'int mark __attribute__((section(".go.buildinfo"))); int main(void) {}' | cc -o go -xc -
	finds 1 './go makes its system calls without libc' ./go
	cc -o raw -xc - <<-'END'
		#include <sys/syscall.h>
		#ifdef __aarch64__
		#define CALL(number) __asm__ volatile("mov x8, %0; svc 0" : : "i"(number))
		#else
		#define CALL(number) __asm__ volatile("syscall" : : "a"(number))
		#endif
		int main(void) { CALL(SYS_socket); CALL(SYS_connect); }
	END
	finds 1 './raw makes its system calls without libc' ./raw
	finds 0 'can be served' rocefab
}

@test "a program that is setuid to another user cannot be served" {
	drop_privileges
	expect 0 cp /bin/true own
	expect 0 chmod u+s own
	finds 0 'not for other users' ./own
	((EUID == 0)) || return 0
	install -m 4755 /bin/true others
	finds 1 './others is setuid' ./others
}
