/* Private to cgroup/: where the witness is pinned. */
#pragma once

#define BPFFS "/sys/fs/bpf"

/* BPFFS/drover/<node>/<layout>; the caller frees it. */
char *witness_folder(const char *node);

/* Undoes witness_open. */
void witness_close(void);
