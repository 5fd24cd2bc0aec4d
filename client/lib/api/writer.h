/* SPDX-License-Identifier: MIT */
#pragma once

#include "reader.h"

DEFINE_CLEANUP(struct sinkd_writer *, sinkd_writer_free)

int writer_check_arguments(int input_fd, int output_fd, unsigned flags, struct sinkd_error *error);
