/* SPDX-License-Identifier: MIT */
#pragma once

#include <sinkd/sinkd.h>

void monitor_stop(struct sinkd_client *client);
