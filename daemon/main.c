/* SPDX-License-Identifier: MIT */
#include <getopt.h>
#include <signal.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>

#include "audit.h"
#include "connection.h"
#include "loop.h"
#include "reload.h"
#include "server.h"

struct arguments {
	struct config_source config;
	bool check_only;
	const char *sysfs_root;
};

/* In the order of construction. */
struct daemon {
	struct arguments arguments;
	struct policy policy;
	struct fd_store *fd_store;
	struct topology *topology;
	struct event_base *loop;
	struct event *signals[3];
	struct event *watchdog;
	struct reloader *reloader;
	struct reload_listener reload_listener;
	struct connection *connection;
	struct callers *callers;
	struct polkit *polkit;
	struct broker *broker;
	struct server *server;
};

static void daemon_done(struct daemon *daemon)
{
	server_free(daemon->server);
	broker_free(daemon->broker);
	polkit_free(daemon->polkit);
	callers_free(daemon->callers);
	connection_free(daemon->connection);
	reloader_free(daemon->reloader);
	event_freep(&daemon->watchdog);
	FOREACH_ELEMENT(event, daemon->signals)
		event_freep(event);
	if (daemon->loop)
		event_base_free(daemon->loop);
	topology_free(daemon->topology);
	fd_store_free(daemon->fd_store);
	policy_done(&daemon->policy);
}

static void on_reloaded(struct reload_listener *listener, struct policy *policy,
			const struct failure *failure)
{
	struct daemon *daemon = container_of(listener, struct daemon, reload_listener);

	(void)sd_notify(0, "READY=1");
	if (!policy) {
		audit_note(LOG_ERR, "Keeping the old settings: %s", failure->message);
		return;
	}
	policy_done(&daemon->policy);
	daemon->policy = *policy;
	audit_note(LOG_INFO, "Reloaded the configuration");
}

static void on_signal(evutil_socket_t signal, _unused_ short what, void *userdata)
{
	struct daemon *daemon = userdata;

	if (signal == SIGHUP) {
		(void)sd_notify(0, "RELOADING=1");
		reloader_request(daemon->reloader);
		return;
	}
	/* The unit's RestartKillSignal= is how we tell a restart from a stop. */
	(void)sd_notify(0, "STOPPING=1");
	broker_shut_down(daemon->broker, signal == SIGINT ? SHUTDOWN_FOR_RESTART : SHUTDOWN_FOR_GOOD);
}

static void on_watchdog(_unused_ evutil_socket_t fd, _unused_ short what, _unused_ void *userdata)
{
	(void)sd_notify(0, "WATCHDOG=1");
}

static int make_loop(struct daemon *daemon)
{
	static const int signals[ELEMENTSOF(daemon->signals)] = {SIGTERM, SIGINT, SIGHUP};
	uint64_t watchdog_usec;

	/* On the coarse clock, a timer could fire before the arbiter agrees that its time has come. */
	struct event_config *config = event_config_new();
	if (!config)
		return -ENOMEM;
	(void)event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_IGNORE_ENV);
	daemon->loop = event_base_new_with_config(config);
	event_config_free(config);
	if (!daemon->loop)
		return -ENOMEM;

	for (size_t i = 0; i < ELEMENTSOF(signals); i++) {
		daemon->signals[i] =
			event_watch(daemon->loop, signals[i], EV_SIGNAL | EV_PERSIST, on_signal, daemon);
		if (!daemon->signals[i])
			return -ENOMEM;
	}
	if (sd_watchdog_enabled(0, &watchdog_usec) > 0) {
		daemon->watchdog = event_new(daemon->loop, -1, EV_PERSIST, on_watchdog, NULL);
		if (!daemon->watchdog)
			return -ENOMEM;
		timer_set(daemon->watchdog, watchdog_usec / 2);
	}
	daemon->reload_listener.reloaded = on_reloaded;
	return reloader_new(daemon->loop, daemon->arguments.config, &daemon->reload_listener,
			    &daemon->reloader);
}

static int make_broker(struct daemon *daemon, sd_bus *bus)
{
	int r = callers_new(bus, daemon->loop, &daemon->callers);
	if (r < 0)
		return r;
	r = polkit_new(bus, &daemon->policy, &daemon->polkit);
	if (r < 0)
		return r;

	struct broker_setup setup = {
		.loop = daemon->loop,
		.polkit = daemon->polkit,
		.policy = &daemon->policy,
		.topology = daemon->topology,
		.worker_program = SINKD_WORKER_PATH,
		.state_directory = getenv("STATE_DIRECTORY"),
		.fd_store = daemon->fd_store,
	};
	return broker_new(&setup, &daemon->broker);
}

static int start(struct daemon *daemon, struct failure *failure)
{
	int r = fd_store_new(&daemon->fd_store);
	if (r < 0)
		return fail(failure, r, "cannot take over systemd's fd store: %m");
	r = topology_new(daemon->arguments.sysfs_root, &daemon->topology);
	if (r < 0)
		return fail(failure, r, "cannot read the CoreSight devices in %s: %m",
			    daemon->arguments.sysfs_root);
	r = make_loop(daemon);
	if (r < 0)
		return fail(failure, r, "cannot make the event loop: %m");
	r = connection_new(daemon->loop, &daemon->connection);
	if (r < 0)
		return fail(failure, r, "cannot connect to the system bus: %m");

	sd_bus *bus = connection_bus(daemon->connection);
	r = make_broker(daemon, bus);
	if (r < 0)
		return fail(failure, r, "cannot start the broker: %m");

	struct server_setup setup = {bus,
				     daemon->callers,
				     daemon->polkit,
				     &daemon->policy,
				     daemon->broker,
				     daemon->topology,
				     daemon->loop};
	r = server_new(&setup, &daemon->server);
	if (r == -EEXIST)
		return fail(failure, r, "another sinkd owns " BUS_NAME "; stop it first");
	if (r < 0)
		return fail(failure, r, "cannot own " BUS_NAME ": %m; is sinkd's bus policy installed?");
	return 0;
}

/* Without the bus nobody can control a lease, but their readers still get the rest, and a reason. */
static int run(struct daemon *daemon, struct failure *failure)
{
	int lost = 0;

	do {
		if (lost == 0 && (lost = connection_prepare(daemon->connection)) < 0)
			broker_shut_down(daemon->broker, SHUTDOWN_FOR_RESTART);
		if (event_base_loop(daemon->loop, EVLOOP_ONCE) < 0)
			return fail(failure, -EIO, "the event loop failed");
	} while (!event_base_got_exit(daemon->loop));

	return lost < 0 ? fail(failure, lost, "lost the system bus: %m") : 0;
}

static void print_usage(FILE *file)
{
	(void)fputs("Usage: sinkd [OPTIONS]\n"
		    "\n"
		    "Leases Arm CoreSight sinks over D-Bus. Start it with 'systemctl start sinkd'.\n"
		    "\n"
		    "  --config FILE        read FILE instead of " SINKD_CONFIG_PATH "\n"
		    "  --check-config FILE  validate FILE, and print the values that it puts in force\n"
		    "  --sysfs DIR          look for devices in DIR instead of /sys\n"
		    "  --version            show the version\n"
		    "  -h, --help           show this help\n",
		    file);
}

/* An exit status, or -1 to go on. */
static int parse_arguments(int argc, char **argv, struct arguments *ret)
{
	static const struct option options[] = {
		{"config", required_argument, NULL, 'c'}, {"check-config", required_argument, NULL, 'k'},
		{"sysfs", required_argument, NULL, 's'},  {"version", no_argument, NULL, 'v'},
		{"help", no_argument, NULL, 'h'},         {0},
	};

	*ret = (struct arguments){.config = {SINKD_CONFIG_PATH, .optional = true}, .sysfs_root = "/sys"};
	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) >= 0;)
		switch (option) {
		case 'c':
		case 'k':
			/* The file to check wins, wherever it stands. */
			if (option == 'k' || !ret->check_only)
				ret->config = (struct config_source){.path = optarg};
			ret->check_only |= option == 'k';
			break;
		case 's':
			ret->sysfs_root = optarg;
			break;
		case 'v':
			(void)puts("sinkd " SINKD_VERSION);
			return EX_OK;
		case 'h':
			print_usage(stdout);
			return EX_OK;
		default:
			print_usage(stderr);
			return EX_USAGE;
		}
	if (optind < argc) {
		print_usage(stderr);
		return EX_USAGE;
	}
	ret->config.n_cpus = topology_count_cpus(ret->sysfs_root);
	return -1;
}

static int check_config(struct config_source source)
{
	struct failure failure;
	struct policy policy;

	if (config_load(source, &policy, &failure) < 0) {
		(void)fprintf(stderr, "sinkd: %s\n", failure.message);
		return EX_CONFIG;
	}
	(void)printf("%s is valid, and puts these values in force:\n", source.path);
	int r = config_print(&policy, stdout);
	policy_done(&policy);
	return r < 0 ? EX_IOERR : EX_OK;
}

int main(int argc, char **argv)
{
	_cleanup_(daemon_done) struct daemon daemon = {0};
	struct failure failure;

	int status = parse_arguments(argc, argv, &daemon.arguments);
	if (status >= 0)
		return status;
	if (daemon.arguments.check_only)
		return check_config(daemon.arguments.config);

	(void)signal(SIGPIPE, SIG_IGN);
	if (config_load(daemon.arguments.config, &daemon.policy, &failure) < 0) {
		audit_note(LOG_ERR, "%s", failure.message);
		return EX_CONFIG;
	}
	if (start(&daemon, &failure) < 0) {
		audit_note(LOG_ERR, "%s", failure.message);
		return EXIT_FAILURE;
	}
	if (topology_check(daemon.topology, &failure) < 0)
		audit_note(LOG_NOTICE, "No sinks to lease: %s", failure.message);
	(void)sd_notify(0, "READY=1");

	if (run(&daemon, &failure) < 0) {
		audit_note(LOG_ERR, "%s", failure.message);
		return EXIT_FAILURE;
	}
	return EX_OK;
}
