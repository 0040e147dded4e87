#!/usr/bin/env bash
# Tests the Java API on the desktop JVM. Needs a configured release build.
set -euo pipefail
cd "$(dirname "$0")/.."

cmake --build build/release --target preheat_jni preheat_tasks_jni
library=build/release/tests/jni/libpreheat_jni.so
tasks_library=build/release/tests/jni/libpreheat_tasks_jni.so
classes=build/release/java
jars=/usr/share/java/junit4.jar:/usr/share/java/gson.jar

# The first library also shows the C API, which the second calls.
exports() { nm --dynamic --defined-only --format=just-symbols "$1" | sort; }
diff <({ .ci/public_functions.sh && echo JNI_OnLoad; } | sort) <(exports $library)
diff <(echo JNI_OnLoad) <(exports $tasks_library)
alignments=$(readelf --wide --segments $library $tasks_library | awk '$1 == "LOAD" { print $NF }' | sort -u)
[[ $alignments == 0x4000 ]] || { echo "the libraries are not aligned for 16 KB pages: $alignments"; exit 1; }

# The API keeps to Java 8, as Android 7 does.
rm -rf $classes
quick=(-J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC)
javac "${quick[@]}" --release 8 -Xlint:all,-options -Xdoclint:all,-missing -Werror -d $classes \
  platforms/android/src/main/java/org/preheat/*.java
javac "${quick[@]}" -cp $classes:$jars -d $classes tests/platforms/android/*.java

# -Xcheck:jni only prints most of the faults that it finds, so the log is searched for warnings.
LC_ALL=C.UTF-8 java -Xcheck:jni -XX:TieredStopAtLevel=1 --add-opens java.base/java.io=ALL-UNNAMED \
  -Djava.library.path="$(dirname $library)" -cp $classes:$jars org.junit.runner.JUnitCore \
  $(basename --suffix=.java tests/platforms/android/*Test.java) 2>&1 | tee $classes/log.txt
if grep --quiet --ignore-case warning $classes/log.txt; then
  echo "java: the JVM warned"
  exit 1
fi
