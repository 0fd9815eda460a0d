// Stands in for the C library's lookups of users and groups in static programs, and reads
// /etc/passwd and /etc/group alone.
//
// glibc's own load the modules that /etc/nsswitch.conf names. Those belong to the C library of the
// system that the program was copied to, and crash one that was linked with another.

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

// `name` is NULL to find a user by number.
static struct passwd *find_user(const char *name, uid_t uid)
{
	FILE *file = fopen("/etc/passwd", "re");
	if (!file)
		return NULL;
	struct passwd *user;
	do
		user = fgetpwent(file);
	while (user && (name ? strcmp(user->pw_name, name) != 0 : user->pw_uid != uid));
	fclose(file);
	return user;
}

struct passwd *getpwnam(const char *name)
{
	return find_user(name, 0);
}

struct passwd *getpwuid(uid_t uid)
{
	return find_user(NULL, uid);
}

struct group *getgrnam(const char *name)
{
	FILE *file = fopen("/etc/group", "re");
	if (!file)
		return NULL;
	struct group *group;
	do
		group = fgetgrent(file);
	while (group && strcmp(group->gr_name, name) != 0);
	fclose(file);
	return group;
}
