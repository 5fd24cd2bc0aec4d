/* SPDX-License-Identifier: MIT */
/* Traces 100 regions of itself into perf.data, which then holds every call of inside() and none of outside().
 */
#include <err.h>
#include <fcntl.h>
#include <sinkd/sinkd.h>

static struct sinkd_error error;
static volatile int total;

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", error.message);
}

__attribute__((noinline)) static void inside(void)
{
	total++;
}

__attribute__((noinline)) static void outside(void)
{
	total--;
}

int main(void)
{
	struct sinkd_request *request = sinkd_request_new();
	struct sinkd_client *client;
	struct sinkd_lease *lease;

	check(sinkd_client_new(&client, &error));
	sinkd_request_set_thread(request, 0);
	check(sinkd_acquire(client, request, &lease, &error));

	for (int window = 1; window <= 100; window++) {
		outside();
		check(sinkd_lease_start(lease, &error));
		for (int i = 0; i < window; i++)
			inside();
		check(sinkd_lease_stop(lease, &error));
		outside();
	}

	check(sinkd_lease_save(lease, open("perf.data", O_RDWR | O_CREAT, 0600), 0, NULL, &error));
	sinkd_lease_free(lease);
	sinkd_request_free(request);
	sinkd_client_free(client);
}
