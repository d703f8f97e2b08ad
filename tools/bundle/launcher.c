// The oxcl command of a package. All its code is in the driver's library, at the path DRIVER.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

int main(void) {
    // As Rust's runtime does, so that no output file takes the place of a closed stream.
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
    // Linking it instead would put its clGetPlatformInfo before the loader's, for other drivers too.
    void *driver = dlopen(DRIVER, RTLD_NOW | RTLD_LOCAL);
    int (*command)(void) = driver ? dlsym(driver, "oxcl_main") : NULL;
    if (!command) {
        fprintf(stderr, "error: %s\n", dlerror());
        return 1;
    }
    return command();
}
