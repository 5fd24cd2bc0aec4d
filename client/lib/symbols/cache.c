/* SPDX-License-Identifier: MIT */
#include "cache.h"

#include <pwd.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "fileio.h"

#define LINKS ".build-id"
#define TEMPORARY_MAX 32

static char *trim(char *text, const char *unwanted)
{
	size_t length = strlen(text);

	while (length > 0 && strchr(unwanted, text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, unwanted);
}

/* Takes "dir" in the section [buildid], if the file has it. */
static void read_perf_config(const char *path, char root[static PATH_MAX])
{
	_cleanup_fclose_ FILE *file = fopen(path, "re");
	char line[PATH_MAX];
	bool in_section = false;

	while (file && fgets(line, sizeof(line), file)) {
		line[strcspn(line, "#;")] = '\0';
		char *value = trim(line, " \t\r\n");
		char *key = trim(strsep(&value, "="), " \t");

		if (key[0] == '[')
			in_section = strcasecmp(key, "[buildid]") == 0;
		else if (in_section && value && strcasecmp(key, "dir") == 0)
			(void)snprintf(root, PATH_MAX, "%s", trim(value, " \t\""));
	}
}

void cache_find_root(char root[static PATH_MAX])
{
	const char *home = secure_getenv("HOME");
	const char *only_config = secure_getenv("PERF_CONFIG");
	char path[PATH_MAX];
	char strings[4096];
	struct passwd entry;
	struct passwd *user;

	if (!home || home[0] == '\0') /* as in a system service */
		home = getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &user) == 0 && user
			       ? user->pw_dir
			       : "";

	(void)snprintf(root, PATH_MAX, "%s/.debug", home);
	(void)snprintf(path, sizeof(path), "%s/.perfconfig", home);
	if (!only_config)
		read_perf_config("/etc/perfconfig", root);
	read_perf_config(only_config ? only_config : path, root);
}

int cache_open(void)
{
	char root[PATH_MAX];

	cache_find_root(root);
	if (streq(root, "/dev/null"))
		return -EOPNOTSUPP;
	if (mkdir(root, 0755) < 0 && errno != EEXIST)
		return negative_errno();

	int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? negative_errno() : fd;
}

static const char *file_name(const char *path)
{
	return streq(path, VDSO_NAME) ? "vdso" : "elf";
}

uint64_t cache_lookup(int root_fd, struct build_id id, const char *path)
{
	char text[BUILD_ID_TEXT_MAX];
	char entry[128];
	struct stat status;

	build_id_format(id, text);
	(void)snprintf(entry, sizeof(entry), LINKS "/%.2s/%s/%s", text, text + 2, file_name(path));

	_cleanup_close_ int fd = open_regular_file(root_fd, entry);
	if (fd < 0 || !build_id_equal(build_id_of_file(fd), id) || fstat(fd, &status) < 0)
		return 0;
	return (uint64_t)status.st_size;
}

/* Makes and opens a folder below the root, which no ".." or link in the path can leave. */
static int open_folder(int root_fd, const char *path)
{
	_cleanup_free_ char *copy = strdup(path);
	_cleanup_close_ int fd = copy ? duplicate_fd(root_fd) : -ENOMEM;
	char *rest = copy;

	for (const char *name; fd >= 0 && (name = strsep(&rest, "/"));) {
		if (name[0] == '\0' || streq(name, ".") || streq(name, ".."))
			return -EINVAL;
		if (mkdirat(fd, name, 0755) < 0 && errno != EEXIST)
			return negative_errno();

		_cleanup_close_ int parent = take_fd(&fd);
		fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0)
			return negative_errno();
	}
	return take_fd(&fd);
}

static void make_temporary_name(char name[static TEMPORARY_MAX])
{
	unsigned random = 0;

	(void)!getrandom(&random, sizeof(random), GRND_NONBLOCK);
	(void)snprintf(name, TEMPORARY_MAX, ".new-%d-%08x", gettid(), random);
}

/* Gives a finished temporary its real name, or else removes it. */
static int publish(int folder, const char *temporary, const char *name, int result)
{
	if (result >= 0 && renameat(folder, temporary, folder, name) < 0)
		result = negative_errno();
	if (result < 0)
		(void)unlinkat(folder, temporary, 0);
	return result;
}

static int link_entry(int root_fd, const char *id_text, const char *entry)
{
	char path[PATH_MAX + 128];
	char temporary[TEMPORARY_MAX];

	(void)snprintf(path, sizeof(path), LINKS "/%.2s", id_text);
	_cleanup_close_ int folder = open_folder(root_fd, path);
	if (folder < 0)
		return folder;

	(void)snprintf(path, sizeof(path), "../../%s", entry);
	make_temporary_name(temporary);
	return symlinkat(path, folder, temporary) < 0 ? negative_errno()
						      : publish(folder, temporary, id_text + 2, 0);
}

static int copy_file(int from, int to)
{
	struct stat before;
	struct stat after;
	off_t offset = 0;

	if (fstat(from, &before) < 0)
		return negative_errno();
	while (offset < before.st_size) {
		ssize_t n =
			TEMP_FAILURE_RETRY(sendfile(to, from, &offset, (size_t)(before.st_size - offset)));
		if (n <= 0)
			return n < 0 ? negative_errno() : -ESTALE;
	}

	if (fstat(from, &after) < 0 || after.st_size != before.st_size ||
	    after.st_mtim.tv_sec != before.st_mtim.tv_sec || after.st_mtim.tv_nsec != before.st_mtim.tv_nsec)
		return -ESTALE;
	return 0;
}

/* The bytes are the image's if there is one, and otherwise the fd's. */
static int add(int root_fd, struct build_id id, const char *path, int fd, const struct buffer *image)
{
	char text[BUILD_ID_TEXT_MAX];
	char entry[PATH_MAX + BUILD_ID_TEXT_MAX];
	char temporary[TEMPORARY_MAX];

	(void)snprintf(entry, sizeof(entry), "%s/%s", path + (path[0] == '/'), build_id_format(id, text));
	if (id.size < 2 || strncmp(entry, LINKS "/", strlen(LINKS "/")) == 0)
		return -EINVAL;

	_cleanup_close_ int folder = open_folder(root_fd, entry);
	if (folder < 0)
		return folder;

	/* Private, since the original may be in a folder that others cannot enter. */
	make_temporary_name(temporary);
	_cleanup_close_ int copy = openat(folder, temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (copy < 0)
		return negative_errno();

	int r = image ? write_full(copy, image->data, image->size) : copy_file(fd, copy);
	if (r >= 0 && !build_id_equal(build_id_of_file(copy), id))
		r = -ESTALE;
	r = publish(folder, temporary, file_name(path), r);
	return r < 0 ? r : link_entry(root_fd, text, entry);
}

int cache_add_file(int root_fd, struct build_id id, const char *path, int fd)
{
	return path[0] == '/' ? add(root_fd, id, path, fd, NULL) : -EINVAL;
}

int cache_add_vdso(int root_fd, struct build_id id, const struct buffer *image)
{
	return add(root_fd, id, VDSO_NAME, -1, image);
}
