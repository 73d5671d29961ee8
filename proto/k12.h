/* KangarooTwelve (KT128 of RFC 9861), with which Slurm hashes the bodies of messages. */
#pragma once

#include "proto/buf.h"

void k12(struct bytes message, struct bytes customization, uint8_t *digest, size_t digest_size);
