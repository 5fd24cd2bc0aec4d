/* SPDX-License-Identifier: MIT */
#pragma once

#include <link.h>
#include <sys/auxv.h>

#include "frame.h"

#define VDSO_NAME "[vdso]"

/* Every 64-bit process on a machine has this same image. It ends with its section headers. */
static inline struct frame_cursor own_vdso(void)
{
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);

	return (struct frame_cursor){(const uint8_t *)header,
				     header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize
					    : 0};
}
