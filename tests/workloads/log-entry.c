/* Sends its standard input, lines of FIELD=VALUE, to the journal as one entry. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

int main(void)
{
	const struct sockaddr_un journal = {AF_UNIX, "/run/systemd/journal/socket"};
	char entry[4096];

	size_t size = fread(entry, 1, sizeof(entry), stdin);
	int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
	if (sendto(fd, entry, size, 0, (const struct sockaddr *)&journal, sizeof(journal)) < 0) {
		perror("log-entry");
		return 1;
	}
	return 0;
}
