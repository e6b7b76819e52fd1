/*
 * The names by which rocefab and the programs of a run find each other: environment variables, the
 * entries of the run's folder, and rocefab's libraries.
 */
#pragma once

/* rocefab sets these environment variables for each program. */
#define FOLDER_VARIABLE	 "ROCEFAB_DIR"	/* the absolute path of the run's folder */
#define HOST_VARIABLE	 "ROCEFAB_HOST" /* the name of the program's host */
#define ADDRESS_VARIABLE "ROCEFAB_ADDR" /* the IPv4 address of that host's first NIC */

/* `rocefab env` also sets this, which moves a shell's programs to the host that it names. */
#define ENTER_VARIABLE "ROCEFAB_ENTER"

/* Under virtual time, this is the number of an inherited descriptor of CLOCK_FOLDER. */
#define CLOCK_VARIABLE "ROCEFAB_CLOCK"

/* Where runs go on at once, this is the run's tag and then the path of its table. See written.h. */
#define WRITTEN_VARIABLE "ROCEFAB_WRITTEN"

/* The user may set these. */
#define LINK_VARIABLE	     "ROCEFAB_LINK"	   /* the default of --link */
#define PRIVATE_ABI_VARIABLE "ROCEFAB_PRIVATE_ABI" /* accepts that ABI without the self-test */

/* The run's folder is in TMPDIR, and has one of these names. */
#define RUN_FOLDER_TEMPLATE "rocefab-XXXXXX" /* for mkdtemp(3) */
#define UP_FOLDER_PREFIX    "rocefab-up-"    /* followed by the user's id and a hash */

/* Every run's folder has these entries. */
#define CONTROL_SOCKET	"control"	      /* see control.h */
#define HOST_TABLE_FILE "hosts"		      /* see host_table.h */
#define BIN_FOLDER	"bin"		      /* first on each program's PATH */
#define PROGRAM_LINK	BIN_FOLDER "/rocefab" /* a symbolic link to rocefab itself */
#define SSH_LINK	BIN_FOLDER "/ssh"     /* another, by which rocefab stands in for ssh */
#define LIB_LINK	"lib"		      /* a symbolic link to the folder of the libraries */

/* A run under virtual time also has this folder, with these two files. */
#define CLOCK_FOLDER "clock"
#define TURNS_FILE   "turns"   /* see turns.h */
#define CPUINFO_FILE "cpuinfo" /* /proc/cpuinfo, with the virtual time stamp counter's speed */

/* These entries are made when they are needed. */
#define HOST_ROOT_PREFIX    "root-" /* root-HOST has that host's own system files */
#define HOST_TMPDIR_PREFIX  "tmp."  /* tmp.HOST is the TMPDIR of `rocefab ssh HOST` */
#define GUEST_SOCKET_SUFFIX ".sock" /* a virtual machine's NIC connects to HOST.sock */

/* The folder of `rocefab up` also has these. */
#define LOG_FILE     "log"     /* the daemon's standard error */
#define OUTCOME_FILE "outcome" /* its exit status and final statistics, as JSON */
#define LABEL_LINK   "label"   /* a symbolic link whose target text describes the fabric */
#define OUTER_LINK   "outer"   /* a symbolic link to the folder of the run in which `up` ran */

/* The libraries and the self-test are in the same folder as rocefab itself. */
#define SHIM_FILE      "librocefab-shim.so"
#define PLUGIN_FILE    "librocefab-provider.so"
#define TIME_FILE      "librocefab-time.so"
#define SELF_TEST_FILE "rocefab-self-test"
