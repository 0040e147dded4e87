/* The version of these headers. preheat_version() gives that of the library which a program runs with.
 *
 * The three numbers are the only place where the version is written: CMake, Gradle and the Python package read them.
 */
#ifndef PREHEAT_VERSION_H_
#define PREHEAT_VERSION_H_

#define PREHEAT_VERSION_MAJOR 0
#define PREHEAT_VERSION_MINOR 3
#define PREHEAT_VERSION_PATCH 0

/* The version as one number that grows with each release, for tests such as
 * `#if PREHEAT_VERSION >= PREHEAT_MAKE_VERSION(0, 3, 0)`. */
#define PREHEAT_MAKE_VERSION(major, minor, patch) (1000000 * (major) + 1000 * (minor) + (patch))
#define PREHEAT_VERSION PREHEAT_MAKE_VERSION(PREHEAT_VERSION_MAJOR, PREHEAT_VERSION_MINOR, PREHEAT_VERSION_PATCH)

/* The version as a string literal, in the form that preheat_version() gives. */
#define PREHEAT_VERSION_STRING \
  PREHEAT_SPELL_VERSION(PREHEAT_VERSION_MAJOR, PREHEAT_VERSION_MINOR, PREHEAT_VERSION_PATCH)
#define PREHEAT_SPELL_VERSION(major, minor, patch) PREHEAT_SPELL_NUMBERS(major, minor, patch)
#define PREHEAT_SPELL_NUMBERS(major, minor, patch) #major "." #minor "." #patch

#endif /* PREHEAT_VERSION_H_ */
