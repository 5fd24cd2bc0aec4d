/* SPDX-License-Identifier: MIT */
/*
 * Lets a test ask the broker how much of its heap is in use, by reading the fifo that HEAP_GAUGE names.
 * The resident size would not do: ASan keeps a record of every thread that ever ran, and all freed pages.
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Null in a build without ASan. */
extern size_t asan_bytes_in_use(void) __asm__("__sanitizer_get_current_allocated_bytes")
	__attribute__((weak));

static void *answer_readers(void *fifo)
{
	sigset_t all;

	sigfillset(&all);
	(void)pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (int fd; (fd = open(fifo, O_WRONLY | O_CLOEXEC)) >= 0; close(fd))
		dprintf(fd, "%zu\n", asan_bytes_in_use ? asan_bytes_in_use() : mallinfo2().uordblks);
	return NULL;
}

__attribute__((constructor)) static void start_gauge(void)
{
	char *fifo = getenv("HEAP_GAUGE");
	pthread_t thread;

	if (fifo && pthread_create(&thread, NULL, answer_readers, fifo) == 0)
		pthread_detach(thread);
}
