/* A module map names its headers by path. Through this one it finds the library's on the include path. */
#include <preheat/preheat.h>
#include <preheat/tasks.h>
