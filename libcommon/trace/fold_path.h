// Paths, URLs, names and commands without the parts that vary or may be secret.
//
// A number, UUID, hash or token becomes {id}, an e-mail address {email}, and a date {date}. A token
// is told by its looks, so one that reads like a word or a slug stays. Each function adds at most
// FOLDED_PATH_MAX bytes, and none adds a query string. `is_cut` says that the text is only the
// start.
#pragma once

#include "libcommon/base/buffer.h"

enum {
	FOLDED_PATH_MAX = 256,
};

// What a client asked for: "/products/17?page=2" gives "/products/{id}".
void fold_url_path(struct str uri, bool is_cut, struct buffer *out);

// "https://me:pw@example.com:8443/users/7?key=k" gives "example.com:8443/users/{id}".
// The scheme may be missing, as curl allows.
void fold_url(struct str url, bool is_cut, struct buffer *out);

// What fopen() takes: "/tmp/sess_8f3a..." gives "/tmp/sess_{id}". A URL keeps its scheme.
void fold_file_path(struct str path, bool is_cut, struct buffer *out);

// A name that a program put together: "save_post_17" gives "save_post_{id}".
void fold_name(struct str name, bool is_cut, struct buffer *out);

// The program that a shell command starts: "LANG=C /usr/bin/convert a.png" gives "convert".
// It adds nothing if that cannot be told.
void fold_command(struct str command, bool is_cut, struct buffer *out);
