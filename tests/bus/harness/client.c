/* SPDX-License-Identifier: MIT */
/* The bus takes a connection's identity from whoever called connect(), so a child does that for us. */
#include "harness.h"

#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "pidfd.h"

#define GROUP_FOR_ROOT_RUNS 64000
#define ORDER_EXEC 'x'

static struct client *clients;

/* The bus turns away a uid that has no account, so these are ones that every system has. */
uid_t user_uid(enum user user)
{
	static const char *const accounts[] = {
		[ALICE] = "daemon", [BOB] = "bin", [CAROL] = "nobody", [ROOT] = "root"};

	if (getuid() != 0 && user == ALICE)
		return getuid();

	const struct passwd *account = getpwnam(accounts[user]);
	if (getuid() != 0 || !account)
		skip();
	return account ? account->pw_uid : (uid_t)-1;
}

gid_t trusted_group(void)
{
	return getuid() == 0 ? GROUP_FOR_ROOT_RUNS : getgid();
}

static bool become(enum user user, uid_t uid)
{
	gid_t group = trusted_group();

	if (getuid() == 0 &&
	    (setgroups(user == ALICE || user == BOB, &group) < 0 || setgid(uid) < 0 || setuid(uid) < 0))
		return false;
	return prctl(PR_SET_DUMPABLE, 1) == 0;
}

/* Acknowledges its connection, then each order to turn undumpable or to exec. Exits with the test. */
static void run_child(enum user user, uid_t uid, int bus_socket, int orders)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char byte = 0;

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", world.dir.path);
	if (!become(user, uid) || connect(bus_socket, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    dup2(orders, STDIN_FILENO) < 0)
		_exit(EXIT_FAILURE);
	closefrom(3);
	while (write(STDIN_FILENO, &byte, 1) == 1 && read(STDIN_FILENO, &byte, 1) == 1) {
		if (byte == ORDER_EXEC)
			(void)execl("/bin/sh", "sh", "-c", "echo >&0; read -r _", NULL);
		(void)prctl(PR_SET_DUMPABLE, 0);
	}
	_exit(EXIT_SUCCESS);
}

static void await_child(const struct client *client)
{
	char byte;

	assert_int_equal(read(client->orders, &byte, 1), 1);
}

struct client *connect_as(enum user user)
{
	uid_t uid = user_uid(user);
	struct client *client = keep(calloc(1, sizeof(*client)));
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), pair[2];
	const char *name;

	assert_ok(fd);
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	assert_ok(client->pid = fork());
	if (client->pid == 0)
		run_child(user, uid, fd, pair[1]);
	closep(&pair[1]);
	client->orders = pair[0];
	client->pidfd = pidfd_acquire(client->pid, 0);
	client->next = clients;
	clients = client;
	await_child(client);

	assert_ok(sd_bus_new(&client->bus));
	assert_ok(sd_bus_set_fd(client->bus, fd, fd));
	assert_ok(sd_bus_set_bus_client(client->bus, true));
	assert_ok(sd_bus_start(client->bus));
	assert_ok(sd_bus_get_unique_name(client->bus, &name));
	return client;
}

void disconnect(struct client *client)
{
	sd_bus_close(client->bus);
}

void end_process(struct client *client)
{
	if (pidfd_signal(client->pidfd, SIGKILL) == 0)
		(void)waitpid(client->pid, NULL, 0);
}

void make_undumpable(struct client *client)
{
	assert_int_equal(write(client->orders, "", 1), 1);
	await_child(client);
}

void make_exec(struct client *client)
{
	assert_int_equal(write(client->orders, &(char){ORDER_EXEC}, 1), 1);
	await_child(client);
}

void clients_end(void)
{
	for (; clients; clients = clients->next) {
		sd_bus_close_unref(clients->bus);
		end_process(clients);
		closep(&clients->pidfd);
		closep(&clients->orders);
	}
}
