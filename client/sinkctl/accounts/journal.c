/* SPDX-License-Identifier: MIT */
#include "journal.h"

#include <pwd.h>
#include <systemd/sd-journal.h>

#define DAEMON_USER "sinkd-daemon"

/* Without the right to read the system journal, it opens all the same, and seems to be empty. */
static int open_journal(sd_journal **ret, struct sinkd_error *error)
{
	int r = sd_journal_open(ret, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);

	if (r >= 0)
		r = sd_journal_next(*ret);
	if (r > 0)
		return 0;
	if (r < 0 && r != -EACCES)
		return error_set(error, SINKD_ERROR_IO, r, "cannot open the journal: %m");
	if (geteuid() == 0)
		return error_set(
			error, SINKD_ERROR_IO, -ENOENT,
			"the accounts are in the system journal, and there is none: see Storage= in journald.conf(5)");
	return error_set(
		error, SINKD_ERROR_DENIED, -EACCES,
		"the accounts are in the system journal, which you may not read: use sudo, or join the group systemd-journal");
}

static int match_sender(sd_journal *journal, uid_t uid)
{
	char match[32];

	(void)snprintf(match, sizeof(match), "_UID=%u", uid);
	return sd_journal_add_match(journal, match, strlen(match));
}

/* Anyone can log an entry with sinkd's fields, but journald itself adds the sender's _UID. */
static int select_ends(sd_journal *journal, uint64_t since_usec)
{
	static const char ends[] = "SINKD_EVENT=end";
	const struct passwd *daemon = getpwnam(DAEMON_USER);

	int r = sd_journal_add_match(journal, ends, strlen(ends));
	if (r >= 0)
		r = match_sender(journal, 0);
	if (r >= 0 && daemon)
		r = match_sender(journal, daemon->pw_uid);
	if (r < 0)
		return r;
	return since_usec > 0 ? sd_journal_seek_realtime_usec(journal, since_usec)
			      : sd_journal_seek_head(journal);
}

/* NULL if the entry has no such field, or it cannot be read. */
static char *copy_field(sd_journal *journal, const char *name)
{
	size_t size, skipped = strlen(name) + 1;
	const void *field;

	if (sd_journal_get_data(journal, name, &field, &size) < 0)
		return NULL;
	return strndup((const char *)field + skipped, size - skipped);
}

static int add_entry(sd_journal *journal, uint64_t since_usec, struct ledger *ledger)
{
	uint64_t logged_usec;

	/* If the clock was ever set back, older entries follow the one that the seek found. */
	int r = sd_journal_get_realtime_usec(journal, &logged_usec);
	if (r < 0 || logged_usec < since_usec)
		return r;

	_cleanup_free_ char *uid = copy_field(journal, "SINKD_UID");
	_cleanup_free_ char *sinks = copy_field(journal, "SINKD_SINKS");
	_cleanup_free_ char *held = copy_field(journal, "SINKD_HELD_USEC");
	_cleanup_free_ char *waited = copy_field(journal, "SINKD_WAITED_USEC");
	return ledger_add(ledger, &(struct end_record){uid, sinks, held, waited});
}

int journal_read_ends(uint64_t since_usec, struct ledger *ledger, struct sinkd_error *error)
{
	_cleanup_(sd_journal_closep) sd_journal *journal = NULL;

	int r = open_journal(&journal, error);
	if (r < 0)
		return r;

	r = select_ends(journal, since_usec);
	while (r >= 0 && (r = sd_journal_next(journal)) > 0)
		r = add_entry(journal, since_usec, ledger);
	return r < 0 ? error_set(error, SINKD_ERROR_IO, r,
				 "cannot read the journal: %m; try 'journalctl --verify'")
		     : 0;
}
