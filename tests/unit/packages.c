// Paths as Composer, WordPress, Debian and the frameworks lay them out.

#include "libcommon/trace/package.h"
#include "tests/unit/check.h"

static bool is_of(const char *file, const char *name, bool is_application)
{
	const struct package package = package_of_file(str_from(file), STR(""));
	AUTO(buffer_free) struct buffer text = {0};
	package_add_name(&package, &text);
	return str_equal(buffer_str(&text), str_from(name)) &&
	       package.is_application == is_application;
}

static void a_path_names_its_package(void)
{
	CHECK(is_of("/var/www/vendor/laravel/framework/src/A.php", "laravel/framework", false));
	CHECK(is_of("/a/vendor/twig/twig/src/E.php(3) : eval()'d code", "twig/twig", false));
	CHECK(is_of("/a/vendor/composer/ClassLoader.php", "composer", false));
	CHECK(is_of("/a/vendor/autoload.php", "composer", false));
	CHECK(is_of("/usr/share/php/Symfony/Component/Yaml/A/B.php", "Symfony/Component/Yaml",
	            false));
	CHECK(is_of("/usr/share/php/Twig/Node/A.php", "Twig", false));
	CHECK(is_of("/w/wp-includes/class-wpdb.php", "WordPress", false));
	CHECK(is_of("/w/wp-settings.php", "WordPress", false));
	CHECK(is_of("/w/wp-content/plugins/shop/a/b.php", "plugin shop", true));
	CHECK(is_of("/w/wp-content/plugins/shop/vendor/a/b/c.php", "plugin shop", false));
	CHECK(is_of("/w/wp-content/mu-plugins/fix.php", "plugin fix", true));
	CHECK(is_of("/w/wp-content/themes/dark/index.php", "theme dark", true));
	CHECK(is_of("/a/var/cache/prod/ContainerX/getAService.php", "generated code", false));
	CHECK(is_of("/a/var/cache/prod/twig/0a/0a1b.php", "application", true));
	CHECK(is_of("/a/storage/framework/views/0a1b.php", "application", true));
	CHECK(is_of("/a/resources/views/vendor/mail/html/a.blade.php", "application", true));
	CHECK(is_of("/home/vendor/shop/src/A.php", "application", true));
	CHECK(is_of("@swoole/library/core/Coroutine.php", "swoole/library", false));
	CHECK(is_of("<internal>", "PHP", false));
}

// The depth of the application's frame among these files, or -1.
static int application_depth(const char *const *files)
{
	struct frame frames[8];
	const struct frame *pointers[8];
	struct stack stack = {.frames = pointers};
	for (; files[stack.depth]; stack.depth++) {
		frames[stack.depth] = (struct frame){.file = str_from(files[stack.depth])};
		pointers[stack.depth] = &frames[stack.depth];
	}
	const struct frame *found = stack_application_frame(&stack);
	return found ? (int)(found - frames) : -1;
}

#define DEPTH(...) application_depth((const char *const[]){__VA_ARGS__, NULL})

static void a_stack_has_the_applications_frame(void)
{
	CHECK(DEPTH("<internal>", "/a/vendor/b/c/D.php", "/a/src/E.php", "/a/index.php") == 2);
	CHECK(DEPTH("/srv/vendor/shop/src/E.php", "/srv/vendor/shop/public/index.php") == 0);
	CHECK(DEPTH("/srv/vendor/a/vendor/b/c/D.php", "/srv/vendor/a/bin/job.php") == 1);
	CHECK(DEPTH("/a/vendor/b/c/D.php", "/a/tests/T.php", "/a/vendor/phpunit/phpunit/run") == 1);
	CHECK(DEPTH("/a/vendor/b/c/D.php", "/a/vendor/phpunit/phpunit/run") == -1);
	CHECK(DEPTH("/w/wp-includes/a.php", "/w/wp-blog-header.php", "/w/index.php") == -1);
	CHECK(DEPTH("/w/wp-includes/a.php", "/w/wp-settings.php", "/w/wp-config.php") == -1);
	CHECK(DEPTH("/w/wp-includes/a.php", "/w/wp-config.php") == 1);
}

int main(void)
{
	a_path_names_its_package();
	a_stack_has_the_applications_frame();
	return EXIT_SUCCESS;
}
