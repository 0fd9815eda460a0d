// embed-host LIBRARY CODE: a program that is not PHP itself, and runs PHP code through libphp.so.

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	if (!library) {
		fprintf(stderr, "embed-host: %s\n",
		        argc == 3 ? dlerror() : "needs LIBRARY and CODE");
		return 2;
	}
	int (*init)(int, char **) = dlsym(library, "php_embed_init");
	int (*eval)(const char *, void *, const char *) = dlsym(library, "zend_eval_string");
	return !init || !eval || init(1, argv) != 0 || eval(argv[2], NULL, "embedded") != 0;
}
