/* SPDX-License-Identifier: MIT */
#include "json-text.h"

#include "text.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define DEPTH_SHOWN 4
#define KEY_SHOWN 64

struct token {
	const char *start;
	size_t length;
	unsigned line;
};

/* Follows strings and braces, which is enough for the part of a text that jansson has accepted. */
struct scanner {
	const char *at, *end;
	unsigned line;
	unsigned n_keys;
	size_t depth;
	struct token string;            /* the latest */
	struct token keys[DEPTH_SHOWN]; /* of the values that we are within */
};

static void scan_string(struct scanner *scanner)
{
	size_t length = 0, left = (size_t)(scanner->end - scanner->at);

	while (length < left && scanner->at[length] != '"')
		length += scanner->at[length] == '\\' ? 2 : 1;
	scanner->string = (struct token){scanner->at, MIN(length, left), scanner->line};
	scanner->at += MIN(length + 1, left);
}

static void set_key(struct scanner *scanner, struct token key)
{
	if (scanner->depth > 0 && scanner->depth <= DEPTH_SHOWN)
		scanner->keys[scanner->depth - 1] = key;
}

static void scan_one(struct scanner *scanner)
{
	switch (*scanner->at++) {
	case '"':
		scan_string(scanner);
		break;
	case '\n':
		scanner->line++;
		break;
	case ':':
		scanner->n_keys++;
		set_key(scanner, scanner->string);
		break;
	case ',':
		set_key(scanner, (struct token){0});
		break;
	case '{':
		scanner->depth++;
		break;
	case '}':
		set_key(scanner, (struct token){0});
		scanner->depth -= scanner->depth > 0;
		break;
	default:
		break;
	}
}

unsigned json_text_line_of_key(const struct json_text *text, unsigned ordinal)
{
	struct scanner scanner = {.at = text->bytes, .end = text->bytes + text->size, .line = 1};

	while (scanner.at < scanner.end && scanner.n_keys < ordinal)
		scan_one(&scanner);
	return scanner.string.line;
}

static const char *hint(const json_error_t *error)
{
	if (strstr(error->text, "near '/'") || strstr(error->text, "near '#'"))
		return "; JSON has no comments";
	if (strstr(error->text, "string or '}' expected near '}'"))
		return "; remove the comma before it";
	if (strstr(error->text, "'[' or '{' expected near end of file"))
		return "; write {} for the built-in settings";
	if (json_error_code(error) == json_error_invalid_utf8)
		return "; save the file as UTF-8";
	return "";
}

static void describe(const char *name, const char *bytes, const json_error_t *error, struct failure *failure)
{
	struct scanner scanner = {.at = bytes, .end = bytes + error->position};
	bool duplicate = json_error_code(error) == json_error_duplicate_key;
	char path[DEPTH_SHOWN * (KEY_SHOWN + 1)] = "";

	while (scanner.at < scanner.end)
		scan_one(&scanner);
	if (duplicate)
		set_key(&scanner, scanner.string);
	FOREACH_ELEMENT(key, scanner.keys)
		if (key->start)
			text_append(path, sizeof(path), "%s%.*s", *path ? "." : "",
				    (int)MIN(key->length, KEY_SHOWN), key->start);
	failure_set(failure, -EINVAL, "%s:%d: %s%s%s%s", name, MAX(error->line, 1), path, *path ? ": " : "",
		    duplicate ? "duplicate key; keep one of the two" : error->text, hint(error));
}

json_t *json_text_parse(const struct json_text *text, struct failure *failure)
{
	size_t mark = strlen(UTF8_BOM);
	json_error_t error;

	if (text->size < mark || memcmp(text->bytes, UTF8_BOM, mark) != 0)
		mark = 0;

	json_t *root = json_loadb(text->bytes + mark, text->size - mark, JSON_REJECT_DUPLICATES, &error);
	if (!root)
		describe(text->name, text->bytes + mark, &error, failure);
	return root;
}
