/* usage: loads COUNT LIBRARY... Opens, calls and closes each library in turn, so that they share an address.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

#include "workload.h"

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		calls_fn *calls = library ? (calls_fn *)dlsym(library, "library_calls") : NULL;

		if (!calls)
			errx(EXIT_FAILURE, "cannot load %s", argv[i]);
		calls(strtol(argv[1], NULL, 10));
		dlclose(library);
	}
	return EXIT_SUCCESS;
}
